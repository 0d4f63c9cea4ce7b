//! Finds revisions of which CI has a build, so that a search builds only inside its last gap.

use std::collections::HashMap;

use super::range::RevisionRange;
use super::search::Search;
use crate::evaluate::Evaluator;
use crate::fault::Fault;

/// After so many revisions without a build, which are spread over the suspects, the rest are taken to have none.
const MOST_MISSES: usize = 24;

/// What the servers have said of a range. Asking them downloads nothing.
pub struct PublishedBuilds<'a> {
    evaluator: &'a Evaluator<'a>,
    range: &'a RevisionRange,
    answers: HashMap<usize, Option<bool>>,
}

impl<'a> PublishedBuilds<'a> {
    pub fn new(evaluator: &'a Evaluator<'a>, range: &'a RevisionRange) -> Self {
        Self { evaluator, range, answers: HashMap::new() }
    }

    /// The revision to check where the search wants `wanted`, which is one of its steps if it `is_step`.
    pub fn instead_of(&mut self, wanted: usize, is_step: bool, search: &Search<'_>) -> Result<usize, Fault> {
        let Some(is_published) = self.ask(wanted)? else { return Ok(wanted) };
        if is_step && let Some(nightly) = self.nightly_after(wanted, search)? {
            return Ok(nightly);
        }
        if is_published {
            return Ok(wanted);
        }
        for _ in 0..MOST_MISSES {
            let missing =
                self.answers.iter().filter(|(_, answer)| **answer != Some(true)).map(|(&revision, _)| revision);
            let Some(revision) = search.next_on_main_line(&Vec::from_iter(missing)) else { break };
            if self.ask(revision)? == Some(true) {
                return Ok(revision);
            }
        }
        Ok(wanted)
    }

    /// `None` where builds from CI do not come into question.
    pub fn ask(&mut self, revision: usize) -> Result<Option<bool>, Fault> {
        if let Some(&answer) = self.answers.get(&revision) {
            return Ok(answer);
        }
        let answer = self.evaluator.is_published(&self.range.variant(revision))?;
        self.answers.insert(revision, answer);
        Ok(answer)
    }

    /// Nightlies come first, since they are kept when the builds around them have expired.
    fn nightly_after(&mut self, revision: usize, search: &Search<'_>) -> Result<Option<usize>, Fault> {
        let commit = self.evaluator.nightly_after(&self.range.variant(revision))?;
        let nightly = commit.and_then(|commit| self.range.ids.iter().position(|id| *id == commit));
        Ok(match nightly {
            Some(nightly) if search.is_open(nightly) && self.ask(nightly)? == Some(true) => Some(nightly),
            _ => None,
        })
    }
}
