//! Runs a step's source as a program, and tells whether an edit of it still shows the change.

mod candidates;
mod criterion;
mod guide;

use std::time::{Duration, Instant};

use super::endpoints::Endpoints;
use crate::evaluate::Watch;
use crate::fault::{Fault, Mistake};
use crate::judge::Judge;
use crate::model::{Limits, Status};
use crate::plan::{Finding, Graph, Pending, Priority, Purpose, Reducer, Rerun, Step, StepId, Steps};
use crate::syntax::{Edit, Source};
pub use candidates::{Candidate, CandidateSearch, Shown};
pub use criterion::Criterion;

/// An edit can leave a loop without its end, so a program gets only this multiple of the last one's time.
const TIME_FACTOR: f64 = 4.0;
const LEAST_SECONDS: u64 = 16;

/// The means to run programs on the two variants of a difference.
pub struct Programs<'a> {
    pub endpoints: &'a Endpoints<'a>,
    reducers: [Box<dyn Reducer>; 2],
    pub deadline: Option<Instant>,
}

impl<'a> Programs<'a> {
    pub fn new(endpoints: &'a Endpoints<'a>, deadline: Option<Instant>) -> Result<Self, Fault> {
        let reducer = |variant| endpoints.reducer(&endpoints.graph, endpoints.steps[variant]);
        let Some((baseline, candidate)) = reducer(0).zip(reducer(1)) else {
            let mistake =
                Mistake::new(format!("the change in {} has no source that can be reduced", endpoints.origin.name));
            let help = "a probe's file can be, and a package that fails or differs as it compiles, loads or is tested";
            return Err(mistake.help(help).into());
        };
        Ok(Self { endpoints, reducers: [baseline, candidate], deadline })
    }

    /// The package's tests without those that pass, if they then still show a failure that comes every time.
    pub fn failing_tests(
        endpoints: &'a Endpoints<'a>,
        deadline: Option<Instant>,
    ) -> Result<Option<(Self, Source)>, Fault> {
        let has_other_tests = endpoints.symptom.bad.tests.as_ref().is_some_and(|tests| tests.passed > 0);
        let is_new = endpoints.symptom.failure().is_some_and(|(side, _)| side == 1);
        let (Ok(programs), true) =
            (Self::new(endpoints, deadline), has_other_tests && is_new && endpoints.runs_per_check == 1)
        else {
            return Ok(None);
        };
        let shown = programs.first_that_shows(Self::first_cut(&programs.original()?).into_iter())?.flatten();
        Ok(shown.map(|shown| (programs, shown.source)))
    }

    pub fn reducer(&self, variant: usize) -> &dyn Reducer {
        &*self.reducers[variant]
    }

    pub fn criterion(&self) -> Criterion<'_> {
        Criterion::new(&self.endpoints.symptom, self.reducer(1))
    }

    pub fn step(&self, variant: usize, source: &Source, purpose: Purpose, graph: &Graph) -> Step {
        self.reducers[variant].step(source, purpose, graph)
    }

    /// Asks for one run of a `candidate`.
    pub fn want(
        &self,
        variant: usize,
        candidate: &Candidate,
        purpose: Purpose,
        rerun: Rerun,
        steps: &mut Steps,
    ) -> StepId {
        let step = self.step(variant, &candidate.source, purpose, &steps.graph);
        let time = candidate.time.map_or(step.limits.time, |time| time.min(step.limits.time));
        let step = steps.graph.add(Step { rerun: Some(rerun), limits: Limits { time, ..step.limits }, ..step });
        steps.want([step], if matches!(rerun, Rerun::Timing(_)) { Priority::Alone } else { Priority::Normal }).ok();
        step
    }

    /// There is no verdict at the deadline.
    pub fn run<J: Judge>(&self, judge: J) -> Result<Option<J::Verdict>, Fault> {
        run_quietly(self.endpoints, self.deadline, judge)
    }

    /// Runs one step to its end, and gives what `read` makes of it.
    pub fn run_once<T>(&self, step: &Step, read: impl Fn(&Steps, StepId) -> T) -> Result<Option<T>, Fault> {
        self.run(|steps: &mut Steps| -> Result<T, Pending> {
            let step = steps.graph.add(step.clone());
            steps.want([step], Priority::Normal).map(|()| read(steps, step))
        })
    }

    /// What a program's run leaves on each variant.
    pub fn findings(&self, source: &Source, purpose: Purpose) -> Result<Option<Vec<Finding>>, Fault> {
        self.run(|steps: &mut Steps| {
            let wanted = [0, 1].map(|variant| steps.graph.add(self.step(variant, source, purpose, &steps.graph)));
            steps.want(wanted, Priority::Normal)?;
            let finding = |step| {
                steps.entry(step).map_or_else(|| steps.outcome(step).into(), |entry| entry.record.finding.clone())
            };
            Ok(wanted.map(finding).into())
        })
    }

    /// The step's own source, with the lines that its failure names.
    pub fn original(&self) -> Result<Source, Fault> {
        let criterion = self.criterion();
        let reducer = self.reducer(criterion.side);
        let seen = self.endpoints.symptom.sides()[criterion.side];
        Ok(guide::guided(
            Source::new(self.endpoints.evaluator.ecosystem.info().language, reducer.original()?),
            &criterion,
            seen,
            self.endpoints.log.as_deref(),
        )?)
    }

    /// `original` with only the tests that lead to the failure, if there are others.
    pub fn first_cut(original: &Source) -> Option<Source> {
        let edits = (original.language.other_tests)(original);
        (!edits.is_empty()).then(|| original.with_program(Edit::apply(&edits, &original.program)))
    }

    /// The first of `sources` that shows the change, unless the time ends before that is known.
    pub fn first_that_shows(&self, sources: impl Iterator<Item = Source>) -> Result<Option<Option<Shown>>, Fault> {
        for source in sources {
            let mut only = Some(Candidate { source, time: None, number: 0 });
            match self.run(CandidateSearch::new(self, &self.criterion(), &mut || Ok(only.take())))?.transpose()? {
                Some(None) => {}
                shown => return Ok(shown),
            }
        }
        Ok(Some(None))
    }

    /// The source of `shown`, with the lines that its failure names.
    pub fn guided(&self, shown: &Shown) -> Result<Source, Fault> {
        let criterion = self.criterion();
        Ok(guide::guided(shown.source.clone(), &criterion, &shown.sides[criterion.side], shown.log.as_deref())?)
    }
}

impl Shown {
    /// The limit for its edits. It moves in large steps, so that their stored runs are found again.
    pub fn time_for_edits(&self) -> Option<Duration> {
        let seconds = self.sides.iter().filter_map(|seen| seen.duration).fold(0.0, f64::max) * TIME_FACTOR;
        let has_ended = self.sides.iter().all(|seen| seen.outcome.status() != Status::Killed);
        has_ended.then(|| Duration::from_secs(LEAST_SECONDS.max(seconds as u64).next_power_of_two()))
    }
}

/// Runs a judge on a copy of the graph, which so holds no more than one search has tried.
pub fn run_quietly<J: Judge>(
    endpoints: &Endpoints<'_>,
    deadline: Option<Instant>,
    mut judge: J,
) -> Result<Option<J::Verdict>, Fault> {
    let mut driver = endpoints.evaluator.driver(endpoints.graph.clone());
    driver.is_quiet = true;
    driver.deadline = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let verdict = driver.run_watched("Narrowing", &mut judge, |_, _| Ok(false), |_, _| Watch::GoOn { until: None })?;
    endpoints.evaluator.host.check_interrupt()?;
    Ok(verdict)
}
