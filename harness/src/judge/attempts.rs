//! Single runs of a package or a probe, for the searches that choose each one by the last result.

use super::observe::observe_benchmark;
use super::{TimeComparison, add_measures, observe};
use crate::model::{Observation, Outcome};
use crate::plan::{Graph, Pending, Priority, Rerun, RerunOptions, Role, StepId, Steps, Target, Work};

/// The chance of calling a bad compiler good, in one check.
const RISK: f64 = 0.002;
const MOST_RUNS: u32 = 200;

/// Enough runs to see, all but surely, what comes at that `rate`.
pub fn runs_for(rate: f64) -> u32 {
    ((RISK.ln() / (1.0 - rate).ln()).ceil() as u32).clamp(1, MOST_RUNS)
}

/// The harness failed on an attempt, which therefore says nothing.
#[derive(Debug, thiserror::Error)]
#[error("cannot evaluate {subject} on {variant}: {message}")]
pub struct AttemptError {
    subject: String,
    variant: String,
    message: String,
}

/// One run on the nth variant. Attempts count from 1.
#[derive(Clone, Copy)]
pub struct AttemptId {
    pub variant: usize,
    pub attempt: u32,
}

/// One package or probe that is planned on some variants. Nothing runs until it is asked for.
pub struct Attempts {
    /// One for each variant.
    pub targets: Vec<Target>,
    pub variants: Vec<String>,
    /// The one benchmark of a suite that is meant.
    pub benchmark: Option<String>,
    /// The step that later attempts repeat, if that is not the last one.
    pub repeated: Option<Role>,
}

/// What a judge gets for attempts: their results once they have ended, unless the harness failed.
pub type Attempted<T> = Result<Result<T, AttemptError>, Pending>;

/// What came of a step that a search has asked for, once it has ended.
pub fn observe_attempt(steps: &Steps, step: StepId) -> Result<Option<Observation>, AttemptError> {
    let (subject, variant) = (&steps.graph[step].subject, &steps.graph[step].variant);
    let Some(mut seen) = steps.get(step).map(|_| observe(steps, step, variant)) else { return Ok(None) };
    if let Outcome::Error(message) = seen.outcome {
        return Err(AttemptError { subject: subject.clone(), variant: variant.to_string(), message });
    }
    steps.entry(step).iter().for_each(|entry| add_measures(&mut seen, &entry.record));
    Ok(Some(seen))
}

impl Attempts {
    /// The name of the package or probe.
    pub fn subject(&self) -> String {
        let name = &self.targets[0].name;
        self.benchmark.as_ref().map_or_else(|| name.clone(), |benchmark| format!("{name}/{benchmark}"))
    }

    /// Asks for them side by side.
    pub fn results(&self, ids: impl IntoIterator<Item = AttemptId>, steps: &mut Steps) -> Attempted<Vec<Observation>> {
        let wanted = Vec::from_iter(ids.into_iter().map(|id| (id, self.step(id, steps))));
        steps.want(wanted.iter().filter_map(|&(_, step)| step), Priority::Normal)?;
        Ok(wanted.into_iter().map(|(id, step)| self.result(id, step, steps)).collect())
    }

    /// Its time on `variant` against the first variant, if it has one on both.
    pub fn time_comparison(&self, variant: usize, steps: &mut Steps) -> Attempted<Option<TimeComparison>> {
        let ids = [0, variant].map(|variant| AttemptId { variant, attempt: 1 });
        let [first, second] = ids.map(|id| self.step(id, steps));
        let comparison = |seen: Vec<Observation>| {
            TimeComparison::new([first?, second?], [&seen[0], &seen[1]], self.benchmark.as_deref())
        };
        Ok(self.results(ids, steps)?.map(comparison))
    }

    pub fn error(&self, variant: usize, message: &str) -> AttemptError {
        let (subject, variant) = (self.targets[0].name.clone(), self.variants[variant].clone());
        AttemptError { subject, variant, message: message.to_owned() }
    }

    /// The step that later attempts repeat on `variant`.
    pub fn repeated_step(&self, variant: usize, graph: &Graph) -> Option<StepId> {
        let last = self.targets[variant].step()?;
        Some(graph.below(last).into_iter().find(|&step| Some(graph[step].role()) == self.repeated).unwrap_or(last))
    }

    /// Makes all attempts on `variant` run `step`.
    pub fn replace_step(&mut self, variant: usize, step: StepId) {
        self.targets[variant].work = Work::Step { step, pass_means: None };
        self.repeated = None;
    }

    fn step(&self, id: AttemptId, steps: &mut Steps) -> Option<StepId> {
        let graph = &mut steps.graph;
        if id.attempt == 1 {
            return self.targets[id.variant].step();
        }
        let benchmarks = self.benchmark.iter().map(|name| (name.clone(), 1)).collect();
        // A run has confirmed the change with these very reruns.
        let beside = self.repeated_step(usize::from(id.variant == 0), graph);
        let options = RerunOptions { benchmarks, ..RerunOptions::new(Rerun::Attempt(id.attempt), beside) };
        Some(graph.add_rerun(self.repeated_step(id.variant, graph)?, options))
    }

    fn result(&self, id: AttemptId, step: Option<StepId>, steps: &Steps) -> Result<Observation, AttemptError> {
        let (target, variant) = (&self.targets[id.variant], &self.variants[id.variant]);
        let seen = step.map(|step| observe_attempt(steps, step)).transpose()?.flatten();
        let seen = match (seen, target.outcome(steps)) {
            (Some(seen), _) => Observation { variant: variant.clone(), ..seen },
            (None, Outcome::Error(message)) => return Err(self.error(id.variant, &message)),
            (None, outcome) => Observation::new(variant, outcome),
        };
        let benchmark = step.zip(self.benchmark.as_deref());
        Ok(benchmark
            .and_then(|(step, name)| observe_benchmark(steps, step, (&target.name, &seen), name))
            .unwrap_or(seen))
    }
}
