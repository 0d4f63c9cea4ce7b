//! Groups a run's new failures by what caused them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Index;
use crate::model::{Change, Failure, NewFailure, Observation, Run, Status, Verdict};

/// The failures with one signature on one variant. A package can be among several causes.
pub struct Cause<'a> {
    /// The package at fault. It need not have been selected.
    pub root: &'a str,
    pub failure: &'a Failure,
    pub certainty: Certainty,
    /// The one that shows the cause best comes first.
    pub cases: Vec<Case<'a>>,
}

/// How firmly the reruns have established that a failure is new.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    Confirmed,
    /// The run ended before its reruns did.
    Unconfirmed,
    /// A crash that came too rarely to be told from chance.
    Occasional,
}

/// One package's share in a cause.
pub struct Case<'a> {
    pub change: &'a Change,
    pub new: &'a NewFailure,
    pub baseline: &'a Observation,
    pub candidate: &'a Observation,
}

impl Cause<'_> {
    pub fn is_crash(&self) -> bool {
        self.failure.reason.status() == Status::Crash
    }
}

/// Crashes first, and then by how much each takes down.
pub fn causes<'a>(run: &'a Run, index: &Index<'a>) -> Vec<Cause<'a>> {
    let mut groups: BTreeMap<_, Vec<Case<'a>>> = BTreeMap::new();
    for change in &run.changes {
        let Some((baseline, candidate)) = index.sides(change) else { continue };
        for (new, certainty) in change.failures.iter().filter_map(|new| Some((new, certainty(change, new)?))) {
            let case = Case { change, new, baseline, candidate };
            groups.entry((&change.variant, certainty, &new.failure.signature)).or_default().push(case);
        }
    }
    let mut causes = Vec::from_iter(groups.into_iter().map(|((_, certainty, _), cases)| cause(certainty, cases)));
    causes.sort_by_key(|cause| {
        let tests: usize = cause.cases.iter().map(|case| case.new.tests.len()).sum();
        (!cause.is_crash(), cause.certainty, Reverse(cause.cases.len()), cause.root, Reverse(tests))
    });
    causes
}

/// `None` for what is no cause. A failed assertion is never noise, even if the baseline has it now and then.
fn certainty(change: &Change, new: &NewFailure) -> Option<Certainty> {
    let crashes_only_here = new.failure.reason.status() == Status::Crash && new.baseline.seen == 0;
    let is_declared = change.verdict == Verdict::Changed && change.confirmation.is_none();
    if change.verdict == Verdict::Regressed && new.confirmed {
        Some(Certainty::Confirmed)
    } else if change.unconfirmed {
        Some(Certainty::Unconfirmed)
    } else if !is_declared && (crashes_only_here || new.failure.assertion_kind().is_some()) {
        Some(Certainty::Occasional)
    } else {
        None
    }
}

fn cause(certainty: Certainty, mut cases: Vec<Case<'_>>) -> Cause<'_> {
    let was_rerun = |case: &Case<'_>| case.change.confirmation.as_ref().is_some_and(|seen| seen.through.is_empty());
    cases.sort_by_key(|case| {
        (case.new.blame().is_some(), case.new.blocked_by.is_some(), !was_rerun(case), &case.change.subject)
    });
    let Case { change, new, .. } = cases[0];
    Cause { root: new.blame().unwrap_or(&change.subject), failure: &new.failure, certainty, cases }
}
