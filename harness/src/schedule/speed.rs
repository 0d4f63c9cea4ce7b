//! Corrects what steps are expected to take by what the steps of this run have taken.

use std::collections::HashMap;

use super::Costs;
use crate::plan::{Step, StepKind};

/// The record counts as much as this many seconds of steps that have agreed with it.
const WEIGHT_OF_THE_RECORD: f64 = 10.0;

/// The wall time of the steps that have passed, by kind.
#[derive(Default)]
pub struct Speed(HashMap<StepKind, Sums>);

#[derive(Default, Clone, Copy)]
struct Sums {
    /// Of the steps that have a record: what they took now, and then.
    now: f64,
    then: f64,
    /// Of the others.
    seconds: f64,
    count: f64,
}

impl Speed {
    pub fn measure(&mut self, costs: &Costs, step: &Step, seconds: f64) {
        let sums = self.0.entry(step.kind).or_default();
        match costs.recorded_seconds(step) {
            Some(then) => (sums.now, sums.then) = (sums.now + seconds, sums.then + then),
            None => (sums.seconds, sums.count) = (sums.seconds + seconds, sums.count + 1.0),
        }
    }

    pub fn seconds(&self, costs: &Costs, step: &Step) -> f64 {
        let Sums { now, then, seconds, count } = self.0.get(&step.kind).copied().unwrap_or_default();
        let expected = match costs.seconds_of(step.kind, &step.name()) {
            (_, false) if count > 0.0 => seconds / count,
            (recorded, _) => recorded * (now + WEIGHT_OF_THE_RECORD) / (then + WEIGHT_OF_THE_RECORD),
        };
        expected.min(step.limits.time.as_secs_f64())
    }
}
