//! pkgeval tells a compiler developer what a change does to everybody else's code.
//!
//! The supported interface is the command line, the configuration file and `results.json`. This
//! library only lets another program be that command line.

mod bounds;
mod cli;
mod config;
mod ecosystem;
mod evaluate;
mod fault;
mod github;
mod history;
mod host;
mod judge;
mod model;
mod narrow;
mod plan;
mod pull;
mod report;
mod run_folder;
mod sandbox;
mod schedule;
mod secret;
mod shard;
mod simulation;
mod store;
mod syntax;
mod tls;
mod toolchain;

pub use cli::main;

/// For the benchmarks, which run without containers. It may change at any time.
#[doc(hidden)]
pub mod benchmark {
    pub use crate::cli::main_with;
    pub use crate::history::ImportedRun;
    pub use crate::host::Host;
    pub use crate::model::{LastTest, Moment, Run, State, Verdict};
    pub use crate::sandbox::{Capacity, Container, Exit, Sandbox, SandboxError};
    pub use crate::simulation::{
        Cluster, ClusterRun, Does, Machine, Package, Script, Simulation, Timeline, Turn, World,
    };
    pub use crate::store::StepCosts;
}
