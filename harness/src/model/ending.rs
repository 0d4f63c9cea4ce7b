//! What is known of a process's end without reading its log.

use serde::{Deserialize, Serialize};

use super::Reason;

/// The line that the harness writes into a log just before it signals a step. What follows it is
/// the answer to that signal, and says nothing about how the step would have ended.
pub const STOP_MARKER: &str = "pkgeval: stopping this step";

/// Why the harness stopped a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    TimeLimit,
    Idle,
    DiskLimit,
}

/// The structured evidence about how a container's command ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// As a shell gives it: 128 plus the number of a fatal signal.
    pub exit_code: i64,
    pub stopped: Option<Stop>,
    /// The kernel killed a process of the step, perhaps a child, for want of memory.
    pub out_of_memory: bool,
    /// The kernel refused the step a process or a thread.
    pub out_of_processes: bool,
}

impl Ending {
    /// The limit that the step ran into.
    pub fn limit(&self) -> Option<Reason> {
        match self.stopped {
            _ if self.out_of_memory => Some(Reason::MemoryLimit),
            _ if self.out_of_processes => Some(Reason::ProcessLimit),
            Some(Stop::TimeLimit) => Some(Reason::TimeLimit),
            Some(Stop::Idle) => Some(Reason::Idle),
            Some(Stop::DiskLimit) => Some(Reason::DiskLimit),
            None => None,
        }
    }
}
