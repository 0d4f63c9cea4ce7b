//! Single runs of a package or a probe, for the searches that choose each one by the last result.

use super::observe::observe_benchmark;
use super::{TimeComparison, add_measures, observe};
use crate::model::{Observation, Outcome};
use crate::plan::{Pending, Priority, Rerun, RerunOptions, Role, StepId, Steps, Target};

/// The harness failed on an attempt, which therefore says nothing.
#[derive(Debug, thiserror::Error)]
#[error("cannot evaluate {subject} on {variant}: {message}")]
pub struct AttemptError {
    subject: String,
    variant: String,
    message: String,
}

/// One run of the nth package or probe on the nth variant. Attempts count from 1.
#[derive(Clone, Copy)]
pub struct AttemptId {
    pub subject: usize,
    pub variant: usize,
    pub attempt: u32,
}

/// Packages and probes that are planned on some variants. Nothing runs until it is asked for.
pub struct Attempts {
    pub targets: Vec<Target>,
    pub variants: Vec<String>,
    /// The one benchmark of a suite that is meant.
    pub benchmark: Option<String>,
    /// The step that later attempts repeat, if that is not the last one.
    pub repeated: Option<Role>,
}

/// What a judge gets for attempts: their results once they have ended, unless the harness failed.
pub type Attempted<T> = Result<Result<T, AttemptError>, Pending>;

impl Attempts {
    /// The name of the first package or probe.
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

    /// The first subject's time on `variant` against the first variant, if it has one on both.
    pub fn time_comparison(&self, variant: usize, steps: &mut Steps) -> Attempted<Option<TimeComparison>> {
        let ids = [0, variant].map(|variant| AttemptId { subject: 0, variant, attempt: 1 });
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

    fn target(&self, id: AttemptId) -> &Target {
        let mut targets = self.targets.iter().filter(|target| target.variant == id.variant);
        targets.nth(id.subject).expect("every subject has a target on every variant")
    }

    fn step(&self, id: AttemptId, steps: &mut Steps) -> Option<StepId> {
        let (last, graph) = (self.target(id).step()?, &mut steps.graph);
        if id.attempt == 1 {
            return Some(last);
        }
        let step = graph.below(last).into_iter().find(|&step| Some(graph[step].role()) == self.repeated);
        let benchmarks = self.benchmark.iter().map(|name| (name.clone(), 1)).collect();
        let options = RerunOptions { benchmarks, ..RerunOptions::new(Rerun::Attempt(id.attempt), None) };
        Some(graph.add_rerun(step.unwrap_or(last), options))
    }

    fn result(&self, id: AttemptId, step: Option<StepId>, steps: &Steps) -> Result<Observation, AttemptError> {
        let (target, variant) = (self.target(id), &self.variants[id.variant]);
        let mut seen = match step {
            Some(step) => observe(steps, step, variant),
            None => Observation::new(variant, target.outcome(steps)),
        };
        if let Outcome::Error(message) = &seen.outcome {
            return Err(self.error(id.variant, message));
        }
        if let Some(entry) = step.and_then(|step| steps.entry(step)) {
            add_measures(&mut seen, &entry.record);
        }
        let benchmark = step.zip(self.benchmark.as_deref());
        Ok(benchmark
            .and_then(|(step, name)| observe_benchmark(steps, step, (&target.name, &seen), name))
            .unwrap_or(seen))
    }
}
