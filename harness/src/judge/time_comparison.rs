//! Times pairs of steps in fresh processes that take turns on one core.

use std::collections::BTreeMap;

use super::{Judge, timing};
use crate::config::{PAIRS_PER_LOOK, Performance};
use crate::model::{Observation, Outcome, Timing};
use crate::plan::{BenchmarkSelection, Priority, Rerun, RerunOptions, StepId, Steps};

/// One probe's or benchmark's time against its baseline's.
pub struct TimeComparison {
    pair: [StepId; 2],
    /// For a benchmark: its name in its suite, and the baseline's calls for one sample.
    benchmark: Option<(String, u64)>,
    samples: Vec<(f64, f64)>,
    is_open: bool,
    timing: Option<Timing>,
}

impl TimeComparison {
    /// `None` unless both `sides`, which are what came of `pair`, have a time.
    pub fn new(pair: [StepId; 2], sides: [&Observation; 2], benchmark: Option<&str>) -> Option<Self> {
        let benchmark = benchmark.map(String::from).zip(sides[0].reading.evaluations);
        let can_run = sides.iter().all(|seen| seen.outcome == Outcome::Pass && seen.reading.seconds.is_some());
        can_run.then_some(Self { pair, benchmark, samples: Vec::new(), is_open: true, timing: None })
    }

    fn seconds(&self, steps: &Steps, step: StepId) -> Option<f64> {
        let finding = &steps.entry(step)?.record.finding;
        let reading = match &self.benchmark {
            Some((name, _)) => &finding.members.get(name)?.1,
            None => finding.reading.as_deref()?,
        };
        reading.seconds.filter(|&seconds| seconds > 0.0)
    }
}

/// Goes on with each comparison until it is decided.
pub struct TimeJudge {
    settings: Performance,
    comparisons: Vec<TimeComparison>,
    rounds: u32,
    /// For each pair of steps, its reruns in the rounds that were last asked for.
    reruns: BTreeMap<[StepId; 2], Vec<[StepId; 2]>>,
}

impl TimeJudge {
    pub fn new(settings: Performance, comparisons: Vec<TimeComparison>) -> Self {
        Self { settings, comparisons, rounds: 0, reruns: BTreeMap::new() }
    }

    fn add_samples(&mut self, steps: &Steps) {
        let count = self.comparisons.len();
        for comparison in self.comparisons.iter_mut().filter(|comparison| comparison.is_open) {
            for pair in self.reruns.get(&comparison.pair).into_iter().flatten() {
                let [baseline, candidate] = pair.map(|step| comparison.seconds(steps, step));
                comparison.samples.extend(baseline.zip(candidate));
            }
            if comparison.samples.len() == self.rounds as usize {
                comparison.timing = timing(&comparison.samples, count, self.settings);
            }
            comparison.is_open = comparison.samples.len() == self.rounds as usize && comparison.timing.is_none();
        }
    }

    /// A suite's reruns are for its open comparisons only.
    fn want_next_rounds(&mut self, steps: &mut Steps) {
        let mut selections: BTreeMap<_, BenchmarkSelection> = BTreeMap::new();
        for comparison in self.comparisons.iter().filter(|comparison| comparison.is_open) {
            selections.entry(comparison.pair).or_default().extend(comparison.benchmark.clone());
        }
        let first = self.rounds + 1;
        self.rounds = self.settings.processes.0.min(self.rounds + PAIRS_PER_LOOK);
        self.reruns.clear();
        // Round by round, so that a disturbance meets few of any one probe's processes.
        for round in first..=self.rounds {
            for (&pair, selection) in &selections {
                let mut reruns = pair;
                // The sides take turns to go first, which cancels a drift.
                for side in [round as usize % 2, 1 - round as usize % 2] {
                    let options = RerunOptions::new(Rerun::Timing(round), Some(pair[1 - side]));
                    reruns[side] =
                        steps.graph.add_rerun(pair[side], RerunOptions { benchmarks: selection.clone(), ..options });
                    steps.want([reruns[side]], Priority::Alone).ok();
                }
                self.reruns.entry(pair).or_default().push(reruns);
            }
        }
    }
}

impl Judge for TimeJudge {
    /// For each comparison. There is none if a process gave no time.
    type Verdict = Vec<Option<Timing>>;

    fn advance(&mut self, _: &[StepId], steps: &mut Steps) -> Option<Self::Verdict> {
        while steps.is_idle() {
            for pair in self.reruns.values().flatten() {
                steps.want_on_one_machine(pair, Priority::Alone).ok()?;
            }
            if self.rounds > 0 {
                self.add_samples(steps);
            }
            self.want_next_rounds(steps);
            if self.reruns.is_empty() {
                return Some(self.comparisons.iter().map(|comparison| comparison.timing.clone()).collect());
            }
        }
        None
    }
}
