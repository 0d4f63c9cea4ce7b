//! Pure: whether one compiler shows the change, in as few runs as that takes.

use crate::judge::{AttemptError, AttemptId, Attempts, Judge};
use crate::model::{Observation, Sign};
use crate::plan::{StepId, Steps};

/// The judge of one revision.
pub struct RevisionCheck<'a> {
    pub attempts: &'a Attempts,
    pub variant: usize,
    pub sign: &'a dyn Fn(&Observation) -> Sign,
    /// How many runs must all be good, and how many of them may run at once.
    pub runs: u32,
    pub jobs: usize,
}

impl Judge for RevisionCheck<'_> {
    /// With the reason, if it is skipped.
    type Verdict = Result<(Sign, Option<String>), AttemptError>;

    fn advance(&mut self, _: &[StepId], steps: &mut Steps) -> Option<Self::Verdict> {
        let (mut results, mut pending) = (Vec::new(), 0);
        for attempt in 1..=self.runs {
            match self.attempts.results([AttemptId { variant: self.variant, attempt }], steps) {
                Ok(Ok(seen)) if (self.sign)(&seen[0]) == Sign::Bad => return Some(Ok((Sign::Bad, None))),
                Ok(Ok(seen)) => results.extend(seen),
                Ok(Err(error)) => return Some(Err(error)),
                Err(_) => pending += 1,
            }
            // The first run is often the last.
            if pending == self.jobs || (pending, attempt) == (1, 1) {
                break;
            }
        }
        if pending > 0 {
            return None;
        }
        if results.iter().any(|seen| (self.sign)(seen) == Sign::Good) {
            return Some(Ok((Sign::Good, None)));
        }
        let other =
            results[0].outcome.failure().map_or_else(|| results[0].state(), |failure| failure.signature.clone());
        Some(Ok((Sign::Skipped, Some(format!("it gives something else: {other}")))))
    }
}
