//! Groups a run's new failures by what caused them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Index;
use crate::model::{Change, ChangeKind, Failure, Observation, Outcome, Run, Status, Verdict};

/// The failures with one signature on one variant.
pub struct Cause<'a> {
    /// The package at fault. It need not have been selected.
    pub root: &'a str,
    pub failure: &'a Failure,
    /// The one that shows the cause best comes first.
    pub cases: Vec<Case<'a>>,
}

pub struct Case<'a> {
    pub change: &'a Change,
    pub baseline: &'a Observation,
    pub candidate: &'a Observation,
}

impl Cause<'_> {
    pub fn is_crash(&self) -> bool {
        self.failure.reason.status() == Status::Crash
    }

    pub fn is_unconfirmed(&self) -> bool {
        self.cases[0].change.unconfirmed
    }

    /// Otherwise it is unconfirmed, or a crash that comes only sometimes.
    pub fn is_regression(&self) -> bool {
        self.cases[0].change.verdict == Verdict::Regressed
    }
}

/// Crashes first, and then by how much each takes down.
pub fn causes<'a>(run: &'a Run, index: &Index<'a>) -> Vec<Cause<'a>> {
    let mut groups: BTreeMap<_, Vec<Case<'a>>> = BTreeMap::new();
    for change in run.changes.iter().filter(|change| change.kind == ChangeKind::Status && belongs(change)) {
        if let Some((baseline, candidate)) = index.sides(change)
            && let Some(failure) = candidate.outcome.failure()
        {
            groups.entry((&change.variant, change.verdict, &failure.signature)).or_default().push(Case {
                change,
                baseline,
                candidate,
            });
        }
    }
    let mut causes: Vec<_> = groups.into_values().filter_map(cause).collect();
    causes.sort_by_key(|cause| (!cause.is_crash(), !cause.is_regression(), Reverse(cause.cases.len()), cause.root));
    causes
}

fn belongs(change: &Change) -> bool {
    let crashes_only_here =
        change.confirmation.as_ref().is_some_and(|seen| seen.candidate.crashes > 0 && seen.baseline.crashes == 0);
    change.verdict == Verdict::Regressed
        || change.unconfirmed
        || (change.verdict == Verdict::Flaky && crashes_only_here)
}

fn cause(mut cases: Vec<Case<'_>>) -> Option<Cause<'_>> {
    let was_rerun = |case: &Case<'_>| case.change.confirmation.as_ref().is_some_and(|seen| seen.through.is_empty());
    let is_blocked = |case: &Case<'_>| matches!(case.candidate.outcome, Outcome::Blocked { .. });
    cases.sort_by_key(|case| {
        (case.candidate.outcome.blame().is_some(), is_blocked(case), !was_rerun(case), &case.change.subject)
    });
    let (change, outcome) = cases.first().map(|case| (case.change, &case.candidate.outcome))?;
    Some(Cause { root: outcome.blame().unwrap_or(&change.subject), failure: outcome.failure()?, cases })
}
