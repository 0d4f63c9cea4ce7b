//! Counts, failure by failure, how often each side of a package's reruns has what the baseline's first run lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::failures::{Difference, FailureId, by_signature, new_failures};
use super::sequential::{Decision, Rule};
use crate::model::{AssertionKind, NewFailure, Observation, Rate, Status};

/// In how many runs of the baseline and of the candidate.
type Counts = [u32; 2];

/// Counts how often each new failure comes back in a package's reruns, on the baseline and on the variant.
pub struct Recurrence {
    reference: Observation,
    confirm: u32,
    baseline_assertions: Vec<AssertionKind>,
    runs: Counts,
    baseline_is_steady: bool,
    /// A corrupted heap crashes somewhere else each time, and no one signature would ever recur.
    any_failure: Counts,
    any_crash: Counts,
    each: BTreeMap<FailureId, Counts>,
    /// As the candidate first had them, each with its signature's failures.
    sightings: Vec<(NewFailure, BTreeMap<FailureId, BTreeSet<String>>)>,
}

impl Recurrence {
    /// `reference` is the baseline's first run.
    pub fn new(reference: Observation, confirm: u32, baseline_assertions: &[AssertionKind]) -> Self {
        Self {
            reference,
            confirm,
            baseline_assertions: baseline_assertions.to_vec(),
            runs: [1, 0],
            baseline_is_steady: true,
            any_failure: [0; 2],
            any_crash: [0; 2],
            each: BTreeMap::new(),
            sightings: Vec::new(),
        }
    }

    pub fn add_baseline(&mut self, seen: &Observation) {
        let reference = self.reference.clone();
        let found = new_failures(&reference, seen);
        self.baseline_is_steady &= found.is_empty() && new_failures(seen, &reference).is_empty();
        self.count(0, &found);
    }

    pub fn add_candidate(&mut self, seen: &Observation) {
        let reference = self.reference.clone();
        let found = new_failures(&reference, seen);
        self.count(1, &found);
        for failure in by_signature(&found, seen) {
            if !self.sightings.iter().any(|(known, _)| known.failure.signature == failure.failure.signature) {
                self.sightings.push((failure, BTreeMap::new()));
            }
        }
        for one in found {
            // A test whose message varies stays with the first.
            let by_id = self.sightings.iter().position(|(_, ids)| ids.contains_key(&one.id));
            let by_signature =
                || self.sightings.iter().position(|(known, _)| known.failure.signature == one.failure.signature);
            if let Some(index) = by_id.or_else(by_signature) {
                self.sightings[index].1.entry(one.id).or_default().extend(one.test);
            }
        }
        self.sightings.retain(|(_, ids)| !ids.is_empty());
    }

    fn count(&mut self, side: usize, found: &[Difference<'_>]) {
        self.runs[side] += 1;
        self.any_failure[side] += u32::from(!found.is_empty());
        self.any_crash[side] += u32::from(found.iter().any(|one| matches!(one.id, FailureId::Crash { .. })));
        for id in BTreeSet::from_iter(found.iter().map(|one| &one.id)) {
            self.each.entry(id.clone()).or_default()[side] += 1;
        }
    }

    fn rates(&self, counts: Counts) -> [Rate; 2] {
        [0, 1].map(|side| Rate { seen: counts[side], runs: self.runs[side] })
    }

    fn decide(&self, counts: Counts) -> Decision {
        let rule =
            Rule { confirm: self.confirm, baseline_is_steady: self.baseline_is_steady, failures: self.each.len() };
        let [baseline, candidate] = self.rates(counts);
        rule.decide(baseline, candidate)
    }

    /// A baseline without that kind of assertion cannot fail it, however often it is run.
    fn is_new_assertion(&self, failure: &NewFailure, counts: Counts) -> bool {
        counts[0] == 0 && failure.failure.assertion_kind().is_some_and(|kind| !self.baseline_assertions.contains(&kind))
    }

    pub fn has_new_assertion(&self) -> bool {
        self.sightings.iter().any(|(failure, ids)| ids.keys().any(|id| self.is_new_assertion(failure, self.each[id])))
    }

    pub fn has_failed_once_without_a_crash(&self) -> bool {
        (self.any_failure[1], self.any_crash[1]) == (1, 0)
    }

    pub fn decision(&self) -> Decision {
        let all = [&self.any_failure, &self.any_crash].into_iter().chain(self.each.values());
        let decisions = Vec::from_iter(all.filter(|counts| counts[1] > 0).map(|&counts| self.decide(counts)));
        match (decisions.contains(&Decision::Real), self.has_new_assertion()) {
            (true, _) => Decision::Real,
            // It is certain, and goes on only for its rate.
            (false, true) if self.runs[1] < self.confirm => Decision::Open,
            (false, true) => Decision::Real,
            (false, false) if decisions.contains(&Decision::Open) => Decision::Open,
            (false, false) => Decision::Chance,
        }
    }

    /// All that the candidate has had, with its rates. If the package has `regressed`, those that show it are
    /// confirmed, and come first.
    pub fn failures(&self, regressed: bool) -> Vec<NewFailure> {
        let lead = |counts: Counts| i64::from(counts[1]) - i64::from(counts[0]);
        let stands = |failure: &NewFailure, counts: Counts| {
            counts == [0, self.runs[1]]
                || self.decide(counts) == Decision::Real
                || self.is_new_assertion(failure, counts)
        };
        let rated = self.sightings.iter().map(|(failure, ids)| {
            let best = ids.keys().map(|id| self.each[id]).max_by_key(|&counts| lead(counts)).unwrap_or_default();
            let confirmed = regressed && stands(failure, best);
            let telling = ids.iter().filter(|(id, _)| !confirmed || stands(failure, self.each[id]));
            let tests = telling.flat_map(|(_, tests)| tests.iter().cloned()).collect();
            let [baseline, candidate] = self.rates(best);
            (lead(best), NewFailure { tests, baseline, candidate, confirmed, ..failure.clone() })
        });
        let mut rated = Vec::from_iter(rated);
        if regressed && !rated.iter().any(|(_, failure)| failure.confirmed) {
            // Only their sum has recurred, and the commonest stands for it.
            let is_crash = |failure: &NewFailure| failure.failure.reason.status() == Status::Crash;
            let crashes = self.decide(self.any_crash) == Decision::Real;
            let commonest = rated.iter_mut().rev().max_by_key(|(lead, failure)| (crashes && is_crash(failure), *lead));
            if let Some((_, failure)) = commonest {
                failure.confirmed = true;
            }
        }
        rated.sort_by_key(|(_, failure)| !failure.confirmed);
        rated.into_iter().map(|(_, failure)| failure).collect()
    }
}
