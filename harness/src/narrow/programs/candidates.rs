//! Pure: the first of a row of programs that still shows the change.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use super::{Criterion, Programs};
use crate::fault::Fault;
use crate::judge::{Judge, TimeComparison, TimeJudge, observe_attempt};
use crate::model::{Observation, TimeChange};
use crate::plan::{Rerun, StepId, Steps};
use crate::syntax::Source;

/// To miss a crash that comes only sometimes costs one cut, so a program gets only a part of a compiler's runs.
const SHARE_OF_RUNS: u32 = 3;

/// A program to try.
pub struct Candidate {
    pub source: Source,
    /// Its limit, if that is less than the step's.
    pub time: Option<Duration>,
    /// For whoever has offered it.
    pub number: usize,
}

/// A program that shows the change.
pub struct Shown {
    pub source: Source,
    pub number: usize,
    /// Its results on the baseline and on the other variant.
    pub sides: [Observation; 2],
    /// That of the run which showed it.
    pub log: Option<PathBuf>,
}

/// One candidate, as far as it has got. The variant that must stay good runs first: most edits break a program,
/// and that run need not say why.
struct Try {
    candidate: Candidate,
    other: StepId,
    runs: Vec<StepId>,
    timing: Option<TimeJudge>,
    result: Option<Option<Shown>>,
}

/// The judge of the programs that `offer` gives. It tries as many at once as there are jobs, and its verdict is as
/// if it had tried one after the other.
pub struct CandidateSearch<'a> {
    programs: &'a Programs<'a>,
    criterion: &'a Criterion<'a>,
    offer: &'a mut dyn FnMut() -> Result<Option<Candidate>, Fault>,
    tries: VecDeque<Try>,
}

impl Judge for CandidateSearch<'_> {
    type Verdict = Result<Option<Shown>, Fault>;

    fn advance(&mut self, _: &[StepId], steps: &mut Steps) -> Option<Self::Verdict> {
        self.search(steps).transpose()
    }
}

impl<'a> CandidateSearch<'a> {
    pub fn new(
        programs: &'a Programs<'a>,
        criterion: &'a Criterion<'a>,
        offer: &'a mut dyn FnMut() -> Result<Option<Candidate>, Fault>,
    ) -> Self {
        Self { programs, criterion, offer, tries: VecDeque::new() }
    }

    fn search(&mut self, steps: &mut Steps) -> Result<Option<Option<Shown>>, Fault> {
        let jobs = if self.criterion.symptom.is_timed() { 1 } else { self.programs.endpoints.evaluator.jobs() };
        loop {
            let mut tries = std::mem::take(&mut self.tries);
            for one in tries.iter_mut().filter(|one| one.result.is_none()) {
                one.result = self.result(one, steps)?;
            }
            tries.retain(|one| !matches!(one.result, Some(None)));
            self.tries = tries;
            if let Some(shown) = self.tries.front_mut().and_then(|first| first.result.take()) {
                return Ok(Some(shown));
            }
            // Nothing after one that shows it can be the first.
            if self.tries.len() >= jobs || self.tries.iter().any(|one| one.result.is_some()) {
                return Ok(None);
            }
            let Some(candidate) = (self.offer)()? else { return Ok(self.tries.is_empty().then_some(None)) };
            let other = self.want(1 - self.criterion.side, &candidate, 1, steps);
            self.tries.push_back(Try { candidate, other, runs: Vec::new(), timing: None, result: None });
        }
    }

    fn want(&self, variant: usize, candidate: &Candidate, run: u32, steps: &mut Steps) -> StepId {
        let rerun = if self.criterion.symptom.is_timed() { Rerun::Timing(0) } else { Rerun::Attempt(run) };
        self.programs.want(variant, candidate, self.criterion.purpose(variant), rerun, steps)
    }

    /// `None` while it waits for a step.
    fn result(&self, one: &mut Try, steps: &mut Steps) -> Result<Option<Option<Shown>>, Fault> {
        let Criterion { side, symptom, .. } = *self.criterion;
        let Some(other) = observe_attempt(steps, one.other)? else { return Ok(None) };
        if !self.criterion.allows(&other) {
            tracing::trace!(
                "program {} breaks: {:?}",
                one.candidate.number,
                other.outcome.failure().map(|failure| &failure.evidence)
            );
            return Ok(Some(None));
        }
        for run in 0..self.programs.endpoints.runs_per_check.div_ceil(SHARE_OF_RUNS) {
            if one.runs.len() == run as usize {
                one.runs.push(self.want(side, &one.candidate, run + 1, steps));
            }
            let step = one.runs[run as usize];
            let Some(mut seen) = observe_attempt(steps, step)? else { return Ok(None) };
            if !self.criterion.shows(&other, &seen) {
                continue;
            }
            if symptom.is_timed() {
                let comparisons = Vec::from_iter(TimeComparison::new([one.other, step], [&other, &seen], None));
                let settings = self.programs.endpoints.question.config.performance;
                let judge = one.timing.get_or_insert_with(|| TimeJudge::new(settings, comparisons));
                let Some(timings) = judge.advance(&[], steps) else { return Ok(None) };
                seen.timing = timings.into_iter().next().flatten().map(Box::new);
                let is_sure = |change| matches!(change, TimeChange::Slower | TimeChange::Faster);
                if !seen
                    .timing
                    .as_ref()
                    .is_some_and(|timing| is_sure(timing.change) && symptom.has_most_of(timing.ratio.ratio))
                {
                    continue;
                }
            }
            let sides = if side == 0 { [seen, other] } else { [other, seen] };
            let (Candidate { source, number, .. }, log) = (&one.candidate, steps.entry(step).map(|entry| entry.log()));
            return Ok(Some(Some(Shown { source: source.clone(), number: *number, sides, log })));
        }
        Ok(Some(None))
    }
}
