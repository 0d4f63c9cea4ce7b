//! Pure: which of some smaller programs still shows the change.

use crate::judge::{AttemptError, AttemptId, Attempted, Attempts, Judge, Symptom};
use crate::model::Observation;
use crate::plan::{Pending, StepId, Steps};

/// The judge of the programs that are the subjects of `attempts`.
pub struct CandidateCheck<'a> {
    pub attempts: &'a Attempts,
    pub programs: usize,
    pub symptom: &'a Symptom,
    /// How many runs a program gets in which to show it.
    pub runs: u32,
}

impl Judge for CandidateCheck<'_> {
    /// The place of the first that does, with its results on the two sides. The later ones need not end.
    type Verdict = Result<Option<(usize, [Observation; 2])>, AttemptError>;

    fn advance(&mut self, _: &[StepId], steps: &mut Steps) -> Option<Self::Verdict> {
        let all = Vec::from_iter((0..self.programs).map(|place| self.sides_if_shown(place, steps)));
        for (place, sides) in all.into_iter().enumerate() {
            if let Some(sides) = sides.ok()?.transpose() {
                return Some(sides.map(|sides| Some((place, sides))));
            }
        }
        Some(Ok(None))
    }
}

impl CandidateCheck<'_> {
    fn sides_if_shown(&self, subject: usize, steps: &mut Steps) -> Attempted<Option<[Observation; 2]>> {
        // Only a first attempt reads the generated code and takes the time, and neither is needed here.
        let mut result = |variant, run| -> Result<_, Pending> {
            let results = self.attempts.results([AttemptId { subject, variant, attempt: 2 + run }], steps)?;
            Ok(results.map(|mut results| results.remove(0)))
        };
        for run in 0..self.runs {
            match result(1, run)? {
                Ok(candidate) if self.symptom.may_persist(&candidate) => {
                    let persists = |baseline| {
                        self.symptom.persists(&baseline, &candidate).then_some([baseline, candidate.clone()])
                    };
                    return Ok(result(0, 0)?.map(persists));
                }
                Ok(_) => {}
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(Ok(None))
    }
}
