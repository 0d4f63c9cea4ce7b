//! End-to-end tests of the `pkgeval` program, on real containers and real compilers.
//!
//! They share one store under `target/`, so that each toolchain is installed once.

mod bisecting;
mod budget;
mod building;
mod chance;
mod commands;
mod comparing;
mod crate_measures;
mod crate_modes;
mod crate_selection;
mod crate_tests;
mod crates;
mod explaining;
mod faults;
mod isolation;
mod like_cargo;
mod like_pkg;
mod local_packages;
mod machine;
mod manual;
mod private_packages;
mod probes;
mod published;
mod pulls;
mod reducing;
mod registries;
mod released;
mod remote;
mod reuse;
mod reused_containers;
mod rust_toolchains;
mod secrets;
mod shards;
mod streaming;
mod support;
mod toolchains;
mod users_files;
mod verdicts;
