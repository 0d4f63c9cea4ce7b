//! Keeps a bounded record of a log's crashes and internal errors, with one of each kind if there are many.

use super::crash::{Crash, InternalError};
use super::rules;
use crate::model::{Failure, Reason};

const KEPT: usize = 64;
/// How many lines may come between two banners of one process, where they do not name it.
const SAME_PROCESS: u64 = 20;

/// The crashes and internal compiler errors found in a log so far, kept in bounded memory.
#[derive(Debug, Clone, Default)]
pub struct Crashes {
    all: Vec<Crash>,
    /// One for each crash but the last, whose stack may still grow.
    kinds: Vec<Kind>,
    internal: Vec<Failure>,
    /// The internal error that is being read.
    pub open_internal: Option<InternalError>,
}

#[derive(Debug, Clone)]
struct Kind {
    signature: String,
    /// Whether it is a repeat, whether it lacks a stack, and its reason. The greatest is dropped first.
    dispensable: (bool, bool, Reason),
}

impl Crashes {
    pub fn all(&self) -> &[Crash] {
        &self.all
    }

    pub fn last_mut(&mut self) -> Option<&mut Crash> {
        self.all.last_mut()
    }

    pub fn push(&mut self, mut crash: Crash) {
        if let Some(last) = self.all.last() {
            // Several threads may crash at once, and a signal handler may crash too.
            let near = !last.finished && crash.at - last.end <= SAME_PROCESS && crash.on_worker == last.on_worker;
            if crash.pid == last.pid && (crash.pid.is_some() || near) {
                crash.process = last.process;
            }
            let Failure { signature, reason, .. } = last.failure("");
            let repeat = self.kinds.iter().any(|kind| kind.signature == signature && !kind.dispensable.1);
            self.kinds.push(Kind { signature, dispensable: (repeat, !last.trace.printed, reason) });
        }
        if self.all.len() == KEPT {
            let index = (0..KEPT).max_by_key(|&index| self.kinds[index].dispensable).unwrap_or_default();
            self.all.remove(index);
            self.kinds.remove(index);
        }
        self.all.push(crash);
    }

    /// Ends the internal error that is being read.
    pub fn close_internal(&mut self) {
        let Some(error) = self.open_internal.take().filter(InternalError::is_real) else { return };
        if self.internal.len() < KEPT {
            let failure = error.failure();
            if self.internal.iter().all(|known| known.signature != failure.signature) {
                self.internal.push(failure);
            }
        }
    }

    /// The distinct internal errors of the compiler.
    pub fn internal(&self) -> &[Failure] {
        &self.internal
    }

    /// The gravest failure of the process that had `crash`, and of equals the first.
    pub fn failure_of(&self, crash: &Crash, subject: &str) -> Failure {
        let banners = self.all.iter().filter(|other| other.process == crash.process);
        let credible = banners.filter(|other| other.trace.printed || other.words.is_some());
        let gravest =
            credible.map(|other| other.failure(subject)).min_by_key(|failure| rules::precedence(failure.reason));
        gravest.unwrap_or_else(|| crash.failure(subject))
    }
}
