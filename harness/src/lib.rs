//! pkgeval tells a compiler developer what a change does to everybody else's code.
//!
//! The supported interface is the command line, the configuration file and `results.json`. This
//! library only lets another program be that command line.

mod bisect;
mod bounds;
mod cli;
mod config;
mod ecosystem;
mod evaluate;
mod fault;
mod github;
mod host;
mod judge;
mod model;
mod plan;
mod pull;
mod reduce;
mod report;
mod sandbox;
mod schedule;
mod secret;
mod shard;
mod store;
mod toolchain;

pub use cli::main;
