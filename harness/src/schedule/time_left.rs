//! Estimates how long the queued steps will take, from what the steps of this run have taken.

use std::collections::HashMap;

use super::Costs;
use crate::plan::{Step, StepKind};

/// Running totals for each kind of step, from which the remaining time of a run is estimated.
#[derive(Default)]
pub struct TimeLeft(HashMap<StepKind, Sums>);

/// For one kind of step. Work is a time multiplied by the share of the machine that it takes.
#[derive(Default)]
struct Sums {
    /// Of the queued steps: the seconds that those with a record took last time, and how many have none.
    recorded_seconds: f64,
    unrecorded: f64,
    /// Of the steps that have run.
    work: f64,
    count: f64,
    /// Of those of them that have a record.
    work_of_recorded: f64,
    seconds_on_record: f64,
}

impl TimeLeft {
    pub fn add(&mut self, costs: &Costs, step: &Step) {
        self.count(costs, step, 1.0);
    }

    pub fn remove(&mut self, costs: &Costs, step: &Step) {
        self.count(costs, step, -1.0);
    }

    fn count(&mut self, costs: &Costs, step: &Step, sign: f64) {
        let sums = self.0.entry(step.kind).or_default();
        match costs.recorded_seconds(step) {
            Some(seconds) => sums.recorded_seconds += sign * seconds,
            None => sums.unrecorded += sign,
        }
    }

    pub fn measure(&mut self, costs: &Costs, step: &Step, work: f64) {
        let sums = self.0.entry(step.kind).or_default();
        (sums.work, sums.count) = (sums.work + work, sums.count + 1.0);
        if let Some(seconds) = costs.recorded_seconds(step) {
            (sums.work_of_recorded, sums.seconds_on_record) =
                (sums.work_of_recorded + work, sums.seconds_on_record + seconds);
        }
    }

    /// `None` while there are steps of which neither their record nor this run tells anything.
    pub fn seconds(&self, cores: usize) -> Option<f64> {
        let of_kind = |sums: &Sums| {
            // This corrects for a compiler or a machine that is slower than the recorded one.
            let factor = match sums.seconds_on_record > 0.0 {
                true => sums.work_of_recorded / sums.seconds_on_record,
                false => 1.0 / cores as f64,
            };
            let unrecorded = sums.unrecorded * sums.work / sums.count.max(1.0);
            (sums.unrecorded == 0.0 || sums.count > 0.0).then_some(sums.recorded_seconds.max(0.0) * factor + unrecorded)
        };
        self.0.values().map(of_kind).sum()
    }
}
