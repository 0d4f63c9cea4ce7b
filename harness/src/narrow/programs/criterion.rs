//! Pure: what another program must do to count as showing the same change.

use std::collections::BTreeSet;

use crate::judge::Symptom;
use crate::model::{ChangeKind, Failure, Observation, Sign};
use crate::plan::{Purpose, Reducer};

/// A symptom, in terms that hold when code has moved.
#[derive(Clone)]
pub struct Criterion<'a> {
    pub symptom: &'a Symptom,
    reducer: &'a dyn Reducer,
    /// The variant that shows it. That is the baseline for a failure that has been fixed.
    pub side: usize,
    /// The signature that it must keep, for a change in status.
    wanted: Option<String>,
    /// Those that the other variant may still have.
    allowed: BTreeSet<String>,
}

impl<'a> Criterion<'a> {
    pub fn new(symptom: &'a Symptom, reducer: &'a dyn Reducer) -> Self {
        let (side, failure) = symptom.failure().unzip();
        let wanted = failure.map(|failure| reducer.without_places(&failure.signature));
        let mut criterion = Self { symptom, reducer, side: side.unwrap_or(1), wanted, allowed: BTreeSet::new() };
        criterion.tighten(symptom.sides()[1 - criterion.side]);
        criterion
    }

    /// From now on the other variant may have only the failures of its result `other`.
    pub fn tighten(&mut self, other: &Observation) {
        self.allowed = other.failures().map(|failure| self.gist(failure)).collect();
        self.allowed.retain(|gist| Some(gist) != self.wanted.as_ref());
    }

    fn gist(&self, failure: &Failure) -> String {
        self.reducer.without_places(&failure.signature)
    }

    pub fn is_wanted(&self, failure: &Failure) -> bool {
        self.wanted.as_ref() == Some(&self.gist(failure))
    }

    pub fn purpose(&self, variant: usize) -> Purpose {
        match self.wanted {
            _ if self.symptom.is_measured() => Purpose::Measures,
            Some(_) if variant == self.side || !self.allowed.is_empty() => Purpose::Failure,
            _ => Purpose::Pass,
        }
    }

    /// Whether the variant that does not show it is as good as it was.
    pub fn allows(&self, other: &Observation) -> bool {
        let is_allowed = other.failures().all(|failure| self.allowed.contains(&self.gist(failure)));
        is_allowed && (self.symptom.kind() != ChangeKind::Output || self.symptom.sign(other) == Sign::Good)
    }

    pub fn shows(&self, other: &Observation, seen: &Observation) -> bool {
        match self.wanted {
            Some(_) => self.sign(seen) == Sign::Bad,
            None => self.symptom.persists(other, seen),
        }
    }

    /// Of a program's result on any compiler, for a change in status.
    pub fn sign(&self, seen: &Observation) -> Sign {
        match seen.failures().any(|failure| self.is_wanted(failure)) {
            true => Sign::Bad,
            false if self.allows(seen) => Sign::Good,
            false => Sign::Skipped,
        }
    }
}
