//! What a step may use, and what it did use.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The time, memory and other resources that one step's container may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub time: Duration,
    pub idle: Duration,
    /// In bytes, as are `disk` and `log`.
    pub memory: u64,
    pub disk: u64,
    pub processes: u32,
    pub log: u64,
    pub cpus: u32,
    pub network: bool,
    /// Whether to start a virtual display. Unset, the ecosystem decides from the dependencies.
    pub display: Option<bool>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_mins(45),
            idle: Duration::from_mins(10),
            memory: 8 << 30,
            disk: 20 << 30,
            processes: 4096,
            log: 1 << 20,
            cpus: 1,
            network: false,
            display: None,
        }
    }
}

/// The time and the memory that a step used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: Option<f64>,
    /// In bytes.
    pub peak_memory: Option<u64>,
}
