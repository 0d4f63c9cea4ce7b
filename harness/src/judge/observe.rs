//! From a step's end to an observation.

use std::collections::HashMap;

use super::Attachments;
use crate::config::Config;
use crate::model::{Observation, Outcome, Reading, SkipReason, Subject, timestamp};
use crate::plan::{Ended, Record, StepId, Steps, Target};

/// What came of `step`.
pub fn observe(steps: &Steps, step: StepId, variant: &str) -> Observation {
    let seen = Observation::new(variant, steps.outcome(step));
    let decider = steps.decider(step);
    let Some(Ended::Ran { entry, reused, .. }) = steps.get(decider) else { return seen };
    Observation {
        cached: *reused,
        step: Some(steps.graph[decider].key),
        finished: Some(timestamp(entry.created)),
        duration: Some(entry.record.usage.seconds),
        precompile_misses: entry.record.finding.misses.clone(),
        reading: entry.record.finding.reading.as_deref().cloned().unwrap_or_default(),
        survived_crashes: entry.record.finding.crashes.clone(),
        tests: entry.record.finding.tests.clone(),
        ..seen
    }
}

/// The same, with the log of the step that decided it.
pub fn observe_with_log(steps: &Steps, step: StepId, variant: &str, files: &mut Attachments) -> Observation {
    Observation { log: files.step_log(steps, steps.decider(step)), ..observe(steps, step, variant) }
}

/// The row of a `benchmark`, from the name and the row of its suite, whose step is `step`. `None` if the suite did
/// not get as far as its benchmarks.
pub fn observe_benchmark(
    steps: &Steps,
    step: StepId,
    (suite, row): (&str, &Observation),
    benchmark: &str,
) -> Option<Observation> {
    if row.outcome != Outcome::Pass {
        return None;
    }
    let absent = (Outcome::Skip(SkipReason::Incompatible), Reading::default());
    let (outcome, reading) = steps.entry(step)?.record.finding.members.get(benchmark).cloned().unwrap_or(absent);
    Some(Observation {
        outcome,
        reading,
        suite: Some(suite.to_owned()),
        known: None,
        survived_crashes: Vec::new(),
        without_crashes: None,
        version_differences: Vec::new(),
        ..row.clone()
    })
}

/// Adds to `seen` the measures of a step of its package.
pub fn add_measures(seen: &mut Observation, record: &Record) {
    seen.measures.extend(&record.finding.measures);
    seen.measured_by.extend(record.finding.measures.keys().map(|&measure| (measure, record.process)));
}

/// The step of each row that has one.
pub struct RowSteps<'a>(HashMap<(Subject<'a>, &'a str), StepId>);

impl<'a> RowSteps<'a> {
    pub fn new(config: &'a Config, targets: impl IntoIterator<Item = &'a Target>) -> Self {
        let with_step = |target: &'a Target| {
            Some(((target.subject(), config.variants[target.variant].name.as_str()), target.step()?))
        };
        Self(targets.into_iter().filter_map(with_step).collect())
    }

    /// A benchmark's is its suite's.
    pub fn of(&self, subject: Subject<'_>, seen: &Observation) -> Option<StepId> {
        self.0.get(&(Subject { name: seen.configured(subject.name), ..subject }, seen.variant.as_str())).copied()
    }
}
