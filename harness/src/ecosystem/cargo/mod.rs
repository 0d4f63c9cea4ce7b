//! Rust: its toolchains, crates and logs.
//!
//! This machine's cargo resolves and downloads. In the containers each toolchain's own cargo works
//! offline on vendored sources, since a new cargo cannot drive a much older rustc.

mod choice;
mod compiler;
mod freeze;
mod keys;
mod list;
mod local;
mod lock;
mod log;
mod named;
mod past_bounds;
mod planner;
mod pool;
mod prepare;
mod repositories;
mod resolve;
mod root;
mod rules;
mod saved;
mod select;
mod selected;
mod steps;
mod survey;
mod syntax;
mod tool;

use std::io::{self, Read};
use std::path::Path;

use schemars::SchemaGenerator;

use super::{Ecosystem, EcosystemInfo, Selection};
use crate::config::{Config, Goal};
use crate::fault::Fault;
use crate::host::Host;
use crate::model::{AssertionKind, Outcome};
use crate::plan::StepKind;
use crate::sandbox::Container;

/// The Rust ecosystem: rustc as the compiler, and crates as the packages.
pub struct Cargo;

static INFO: EcosystemInfo = EcosystemInfo {
    name: "cargo",
    compiler: &Cargo,
    language: &syntax::RUST,
    has_probes: false,
    package_keys: &[
        "select",
        "paths",
        "lockfile",
        "git",
        "all",
        "top",
        "sample",
        "seed",
        "crate_list",
        "features",
        "no_default_features",
        "share_features",
        "registry",
        "dependents_of",
        "direct_dependents_of",
        "past_bounds",
        "exclude",
        "goal",
        "cap_lints",
    ],
    own_keys: Some(SchemaGenerator::subschema_for::<keys::Raw>),
    selecting_keys: &["lockfile", "git"],
    goals: &[Goal::Test, Goal::Build, Goal::Check, Goal::Clippy, Goal::Doc],
    plans_in_batches: true,
    compiling: StepKind::Compile,
    release_assertions: &[AssertionKind::Runtime],
    threads: "RUST_TEST_THREADS",
    version_field: "rust",
    args_field: "rustc_args",
    registry: None,
    how_to_select: "add `select`, `paths`, `lockfile`, `git`, `top`, `all` or `dependents_of` under [packages]",
};

impl Ecosystem for Cargo {
    fn info(&self) -> &'static EcosystemInfo {
        &INFO
    }

    fn select<'a>(&self, host: &'a Host, config: &'a Config) -> Result<Box<dyn Selection + 'a>, Fault> {
        Ok(Box::new(selected::Selected::new(host, config)?))
    }

    fn recognises(&self, log: &str) -> bool {
        log::is_cargos(log)
    }

    fn explain(&self, log: &mut dyn Read) -> io::Result<Outcome> {
        let mut transcript = log::Transcript::default();
        super::lines::pour(log, |bytes| transcript.feed(bytes, &mut |_| {}))?;
        Ok(transcript.finish([]).explain())
    }

    fn package_names(&self, host: &Host, config: &Config, folder: &Path) -> Result<Vec<String>, Fault> {
        // rustc's source is a workspace too, and is told by its build script.
        if !folder.join("Cargo.toml").exists() || (folder.join("x.py").exists() && folder.join("configure").exists()) {
            return Ok(Vec::new());
        }
        local::names(&tool::Tool::find(host, &config.path)?, folder)
    }

    fn open_for_shell(&self, container: &mut Container, command: &[String]) {
        container.set_env(steps::MESSAGES, "human");
        container.open_for_shell(command);
    }
}
