//! Expects each step to cost what it did last time, and orders and estimates by that.

use std::collections::HashMap;

use crate::host::Host;
use crate::plan::{Graph, Step, StepId, StepKind};
use crate::store::{Cost, StepCosts};

/// The time and the memory to expect of steps.
pub struct Costs {
    history: StepCosts,
    /// What this process has learnt. Estimates leave it out, so that they stay the same while a step is queued.
    learnt: StepCosts,
    /// For a step that has never run: the mean of its kind.
    typical: HashMap<StepKind, f64>,
}

/// Assumed of a step that has never run.
const USUAL_MEMORY: u64 = 2 << 30;

impl Costs {
    /// A history that cannot be read leaves only guesses. Whoever writes to it says so.
    pub fn recorded(host: &Host) -> Self {
        Self::new(host.store.costs().unwrap_or_default())
    }

    pub fn new(history: StepCosts) -> Self {
        let guesses = [
            (StepKind::Build, 10.0),
            (StepKind::Compile, 2.0),
            (StepKind::Precompile, 5.0),
            (StepKind::Test, 30.0),
            (StepKind::Probe, 3.0),
            (StepKind::Narrow, 3.0),
        ];
        let typical = guesses.map(|(kind, guess)| {
            let prefix = kind.title("");
            let known: Vec<_> =
                history.iter().filter(|(title, _)| title.starts_with(&prefix)).map(|(_, cost)| cost.seconds).collect();
            (kind, if known.is_empty() { guess } else { known.iter().sum::<f64>() / known.len() as f64 })
        });
        Self { history, learnt: StepCosts::new(), typical: typical.into() }
    }

    /// Takes what a step did cost, and gives what to expect of it next time.
    pub(super) fn learn(&mut self, step: &Step, cost: Cost, passed: bool) -> Cost {
        let known = self.learnt.get(&step.title()).or(self.history.get(&step.title()));
        let cost = if passed { cost } else { cost.at_least(known) };
        self.learnt.insert(step.title(), cost);
        cost
    }

    /// The time that `subject`'s step of this kind should take, and whether that is on record.
    pub fn seconds_of(&self, kind: StepKind, subject: &str) -> (f64, bool) {
        self.history.get(&kind.title(subject)).map_or((self.typical[&kind], false), |cost| (cost.seconds, true))
    }

    pub fn seconds(&self, step: &Step) -> f64 {
        self.seconds_of(step.kind, &step.name()).0
    }

    pub(super) fn recorded_seconds(&self, step: &Step) -> Option<f64> {
        self.history.get(&step.title()).map(|cost| cost.seconds)
    }

    pub(super) fn memory(&self, step: &Step) -> u64 {
        let recorded = self.history.get(&step.title()).and_then(|cost| cost.memory);
        recorded.map_or(USUAL_MEMORY, |peak| peak.saturating_add(peak / 4)).min(step.limits.memory)
    }

    /// For each of `steps`, which are in the graph's order: the time from its start to the end of
    /// the longest chain that waits for it.
    fn path_lengths(&self, graph: &Graph, steps: &[StepId]) -> HashMap<StepId, f64> {
        let mut lengths: HashMap<_, _> = steps.iter().map(|&step| (step, 0.0)).collect();
        for &step in steps.iter().rev() {
            let length = lengths[&step] + self.seconds(&graph[step]);
            lengths.insert(step, length);
            for need in &graph[step].needs {
                lengths.entry(need.step).and_modify(|after| *after = length.max(*after));
            }
        }
        lengths
    }

    /// How long `steps` and `other_work` seconds take on `jobs` cores, if no chain is longer.
    pub fn estimate(&self, graph: &Graph, steps: &[StepId], other_work: f64, jobs: usize) -> f64 {
        let work = steps.iter().map(|&step| self.seconds(&graph[step])).sum::<f64>() + other_work;
        self.path_lengths(graph, steps).into_values().fold(work / jobs as f64, f64::max)
    }
}
