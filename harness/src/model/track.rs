//! How a package has fared over the runs of one configuration.

use serde::{Deserialize, Serialize};

use super::{Observation, Outcome, Status};

/// How many runs a track shows one by one.
const RECENT: usize = 10;

/// One package's statuses on one variant, over the runs of a configuration.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Track {
    /// The oldest first, and this run last.
    pub recent: Vec<Status>,
    pub runs: u32,
    /// In how many of them its reruns disagreed.
    pub flaky: u32,
    /// The first of the runs that have all failed since.
    pub failing_since: Option<Moment>,
}

/// One run in a package's history: when it started, and with which compiler.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub started: String,
    /// Of the compiler.
    pub version: String,
    pub commit: Option<String>,
}

impl Track {
    /// Whether `seen` says anything of its package.
    pub fn counts(seen: &Observation) -> bool {
        match seen.outcome {
            Outcome::Skip(reason) => !reason.is_untried(),
            Outcome::Error(_) => false,
            Outcome::Pass | Outcome::Failed(_) | Outcome::Blocked { .. } => true,
        }
    }

    pub fn add(&mut self, seen: &Observation, is_flaky: bool, now: &Moment) {
        self.recent.push(seen.outcome.status());
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
        // A stored result is no further evidence.
        if !seen.cached || self.runs == 0 {
            self.runs += 1;
            self.flaky += u32::from(is_flaky);
        }
        self.failing_since = seen.outcome.failure().map(|_| self.failing_since.take().unwrap_or_else(|| now.clone()));
    }

    /// The status in the run before, if that was another.
    pub fn changed_from(&self) -> Option<Status> {
        self.recent.last_chunk().and_then(|&[before, now]| (before != now).then_some(before))
    }
}
