//! What a container's cgroup has counted, as `supervise.sh` has copied it.

use super::Facts;
use super::stage::{COUNTERS, Stage};

/// The counters at the end of a command. There are none if it has not ended.
pub struct Cgroup(Facts);

impl Cgroup {
    pub fn of(stage: &Stage) -> Self {
        Self(stage.read_facts(COUNTERS))
    }

    /// Whether the kernel has killed a process for want of memory.
    pub fn has_killed(&self) -> bool {
        self.count(&["memory.events.oom_kill", "memory.oom_control.oom_kill"]) > Some(0)
    }

    pub fn has_refused_a_process(&self) -> bool {
        self.count(&["pids.events.max"]) > Some(0)
    }

    /// Of memory, in bytes.
    pub fn peak(&self) -> Option<u64> {
        self.count(&["memory.peak", "memory.max_usage_in_bytes"])
    }

    /// cgroup v2 has no peak before Linux 5.19, but it counts how often the limit was hit.
    pub fn has_kept_below(&self, memory: u64) -> bool {
        self.peak().is_some_and(|peak| peak < memory / 10 * 8) || self.count(&["memory.events.oom"]) == Some(0)
    }

    pub fn cpu_seconds(&self) -> Option<f64> {
        let seconds = |name, per_second| Some(self.count(&[name])? as f64 / per_second);
        seconds("cpuacct.usage", 1e9).or(seconds("cpu.stat.usage_usec", 1e6))
    }

    /// A counter under any of its names: cgroup v1 and v2 spell them differently.
    fn count(&self, names: &[&str]) -> Option<u64> {
        names.iter().find_map(|name| self.0.get(*name)?.parse().ok())
    }
}
