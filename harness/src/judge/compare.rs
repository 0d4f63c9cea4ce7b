//! What the difference between two results means, before any rerun.

use std::collections::{BTreeMap, HashMap};

use super::failures::{by_signature, new_failures};
use super::sites_beyond;
use super::standing::{Standing, standing};
use crate::model::{Allocation, Change, ChangeKind, Observation, Outcome, Run, Subject, Verdict};

/// The kinds of difference that one pair of results can show. Time takes many pairs.
const KINDS: [ChangeKind; 5] =
    [ChangeKind::Status, ChangeKind::Allocation, ChangeKind::Output, ChangeKind::RuntimeCalls, ChangeKind::Coverage];

pub(super) fn compare(kind: ChangeKind, baseline: &Observation, candidate: &Observation) -> Option<Verdict> {
    let (before, after) = (&baseline.reading, &candidate.reading);
    let both_work = baseline.outcome == Outcome::Pass && candidate.outcome == Outcome::Pass;
    match kind {
        ChangeKind::Status => compare_status(baseline, candidate),
        _ if !both_work => None,
        ChangeKind::Allocation => compare_allocations(before.allocation?, after.allocation?),
        ChangeKind::Output => (answer(baseline) != answer(candidate)).then_some(Verdict::Regressed),
        ChangeKind::RuntimeCalls => {
            let were_read = before.runtime_calls.is_some() && after.runtime_calls.is_some();
            let differ = !sites_beyond(before, after).is_empty() || !sites_beyond(after, before).is_empty();
            (were_read && differ).then_some(Verdict::Changed)
        }
        ChangeKind::Coverage => {
            (baseline.coverage.as_ref()?.files != candidate.coverage.as_ref()?.files).then_some(Verdict::Changed)
        }
        ChangeKind::Time => None,
    }
}

/// What a probe returned and printed.
pub(super) fn answer(seen: &Observation) -> [&Option<String>; 2] {
    [&seen.reading.value, &seen.reading.output]
}

fn compare_status(baseline: &Observation, candidate: &Observation) -> Option<Verdict> {
    let (before, after) = (baseline.own_outcome(), candidate.own_outcome());
    let both_ran = ![before, after].map(standing).contains(&Standing::Unsupported);
    if !new_failures(baseline, candidate).is_empty() {
        Some(Verdict::Regressed)
    } else if both_ran && !new_failures(candidate, baseline).is_empty() {
        Some(Verdict::Improved)
    } else if standing(before) == Standing::Unseen || standing(after) == Standing::Unseen {
        None
    } else {
        (standing(before) != standing(after) || before.reason() != after.reason()).then_some(Verdict::Changed)
    }
}

fn compare_allocations(before: Allocation, after: Allocation) -> Option<Verdict> {
    use std::cmp::Ordering::*;
    match (after.bytes.cmp(&before.bytes), after.allocations.cmp(&before.allocations)) {
        (Equal, Equal) => None,
        (Greater | Equal, Greater | Equal) => Some(Verdict::Regressed),
        (Less | Equal, Less | Equal) => Some(Verdict::Improved),
        (Greater, Less) | (Less, Greater) => Some(Verdict::Changed),
    }
}

/// A run's rows by subject and variant.
pub struct Index<'a> {
    rows: HashMap<(Subject<'a>, &'a str), &'a Observation>,
    baseline: &'a str,
}

impl<'a> Index<'a> {
    pub fn new(run: &'a Run) -> Self {
        let rows = run.observations().map(|(subject, seen)| ((subject, seen.variant.as_str()), seen)).collect();
        Self { rows, baseline: run.variants.first().map_or("", |variant| &variant.name) }
    }

    pub fn get(&self, subject: Subject<'a>, variant: &'a str) -> Option<&'a Observation> {
        self.rows.get(&(subject, variant)).copied()
    }

    /// The baseline's row and the candidate's.
    pub fn sides(&self, change: &'a Change) -> Option<(&'a Observation, &'a Observation)> {
        self.get(change.about(), self.baseline).zip(self.get(change.about(), &change.variant))
    }
}

/// Compares every other variant with the first.
pub fn changes(run: &Run) -> Vec<Change> {
    let index = Index::new(run);
    let mut changes = Vec::new();
    for (subject, seen) in run.observations().filter(|(_, seen)| seen.variant != index.baseline) {
        let Some(baseline) = index.get(subject, index.baseline) else { continue };
        for (kind, verdict) in KINDS.into_iter().filter_map(|kind| Some((kind, compare(kind, baseline, seen)?))) {
            let mut change = Change::new(subject, &seen.variant, kind, verdict);
            let is_one_sided = [baseline, seen].iter().any(|seen| standing(&seen.outcome) == Standing::Unsupported);
            if is_one_sided && seen.suite.is_some() {
                change.note = Some("this benchmark exists on one side only".to_owned());
            }
            match kind {
                ChangeKind::Status => changes.extend(status_changes(change, baseline, seen)),
                _ => changes.push(change),
            }
        }
    }
    changes
}

/// A crash in a step that the package needs is a change of its own, since it takes other reruns.
fn status_changes(mut change: Change, baseline: &Observation, candidate: &Observation) -> Vec<Change> {
    let fixed = new_failures(candidate, baseline);
    change.fixed_tests = fixed.iter().filter_map(|one| one.test.clone()).collect();
    if change.verdict != Verdict::Regressed {
        change.crashed_step =
            if fixed.iter().all(|one| one.step.is_some()) { fixed.first().and_then(|one| one.step) } else { None };
        return vec![change];
    }
    if candidate.known.is_some() {
        (change.verdict, change.note) = (Verdict::Changed, Some("a known failure".to_owned()));
    }
    let mut by_step: BTreeMap<_, Vec<_>> = BTreeMap::new();
    new_failures(baseline, candidate).into_iter().for_each(|one| by_step.entry(one.step).or_default().push(one));
    let of_step = |(crashed_step, found): (_, Vec<_>)| {
        let failures = by_signature(&found, candidate);
        Change { crashed_step, failures, unreached_tests: unreached(baseline, candidate), ..change.clone() }
    };
    by_step.into_iter().map(of_step).collect()
}

/// For each test set, how many of the baseline's tests a candidate that stopped early never ran.
fn unreached(baseline: &Observation, candidate: &Observation) -> BTreeMap<String, u64> {
    let (Some(old), new) = (&baseline.tests, candidate.tests.as_deref()) else { return BTreeMap::new() };
    let has_stopped = match new {
        Some(new) => !new.stops.is_empty() && new.runs() < old.runs(),
        None => candidate.own_outcome().failure().is_some(),
    };
    if !has_stopped {
        return BTreeMap::new();
    }
    let lost = |(set, runs): (&String, &u64)| (set.clone(), runs.saturating_sub(new.map_or(0, |new| new.runs_in(set))));
    old.sets.iter().map(lost).filter(|(_, lost)| *lost > 0).collect()
}
