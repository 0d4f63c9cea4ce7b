//! Sorts outcomes by what they can show.

use crate::model::{Outcome, Phase, Reason, SkipReason, Status};

/// What an outcome says about the compiler. A blocked package says what its blocker does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Works,
    /// It loads, and has no tests that could say more.
    Loads,
    Fails,
    Crashes,
    Unsupported,
    Unseen,
}

/// Whether it was to be run, and could not be for a reason that has nothing to do with the compiler.
pub fn is_missing(outcome: &Outcome) -> bool {
    standing(outcome) == Standing::Unseen && outcome.status() != Status::Skip
}

pub fn standing(outcome: &Outcome) -> Standing {
    match outcome {
        Outcome::Pass => Standing::Works,
        // Its source could not be fetched, whatever the compiler.
        Outcome::Failed(failure) if (failure.reason, failure.phase) == (Reason::Network, Some(Phase::Resolve)) => {
            Standing::Unseen
        }
        Outcome::Failed(failure) | Outcome::Blocked { failure, .. } => match failure.reason.status() {
            Status::Crash => Standing::Crashes,
            _ => Standing::Fails,
        },
        Outcome::Skip(SkipReason::NoTests) => Standing::Loads,
        Outcome::Skip(SkipReason::Incompatible) => Standing::Unsupported,
        Outcome::Skip(
            SkipReason::Excluded
            | SkipReason::NotDependent
            | SkipReason::NotNeeded
            | SkipReason::FailedBefore
            | SkipReason::OverBudget,
        )
        | Outcome::Error(_) => Standing::Unseen,
    }
}
