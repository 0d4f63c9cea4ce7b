//! Julia: its compilers, registries, packages and logs.
//!
//! Environments are resolved here and written out as `Project.toml` and `Manifest.toml`, so no step
//! runs Pkg. The drivers need only Julia's code loading, which is the same from 1.6 on.

mod artifacts;
mod code;
mod compiler;
mod coverage;
mod environment;
mod imports;
mod layout;
mod local;
mod log;
mod package;
mod planner;
mod project;
mod registry;
mod release;
mod remote;
mod resolve;
mod select;
mod selected;
mod server;
mod sources;
mod stdlib;
mod steps;
mod syntax;
mod version;
mod workspace;

use std::io::{self, Read};
use std::path::Path;

use super::{Ecosystem, EcosystemInfo, Selection};
use crate::config::{Config, Goal};
use crate::fault::Fault;
use crate::host::Host;
use crate::model::Outcome;
use crate::plan::StepKind;
use crate::sandbox::Container;

/// The Julia ecosystem: `julia` as the compiler, and a Pkg registry as the source of packages.
pub struct Julia;

static INFO: EcosystemInfo = EcosystemInfo {
    name: "julia",
    compiler: &Julia,
    language: &syntax::JULIA,
    has_probes: true,
    package_keys: &[
        "select",
        "paths",
        "registry",
        "all",
        "top",
        "sample",
        "seed",
        "dependents_of",
        "direct_dependents_of",
        "coverage",
        "past_bounds",
        "exclude",
        "goal",
    ],
    own_keys: None,
    selecting_keys: &[],
    goals: &[Goal::Test, Goal::Load, Goal::Precompile],
    plans_in_batches: false,
    compiling: StepKind::Precompile,
    release_assertions: &[],
    threads: "JULIA_NUM_THREADS",
    version_field: "julia",
    args_field: "julia_args",
    registry: Some("JuliaRegistries/General"),
    how_to_select: "add `select`, `paths`, `top`, `all` or `dependents_of` under [packages], a [[probe]] or a [[benchmark]]",
};

impl Ecosystem for Julia {
    fn info(&self) -> &'static EcosystemInfo {
        &INFO
    }

    fn select<'a>(&self, host: &'a Host, config: &'a Config) -> Result<Box<dyn Selection + 'a>, Fault> {
        Ok(Box::new(selected::Selected::new(host, config)?))
    }

    fn recognises(&self, log: &str) -> bool {
        regex!(r"(?m)\.jl:[0-9]|^Julia Version |^ERROR: |PkgEval|^pkgeval: (?:build|precompile|probe) ").is_match(log)
    }

    fn explain(&self, log: &mut dyn Read) -> io::Result<Outcome> {
        let mut scanner = log::Scanner::new();
        super::lines::pour(log, |bytes| scanner.feed(bytes))?;
        Ok(scanner.explain())
    }

    fn package_names(&self, _: &Host, _: &Config, folder: &Path) -> Result<Vec<String>, Fault> {
        let project = project::Project::read(folder).ok().flatten().filter(|project| project.uuid.is_some());
        Ok(Vec::from_iter(project.and_then(|project| project.name)))
    }

    fn open_for_shell(&self, container: &mut Container, command: &[String]) {
        steps::open_for_shell(container, command);
    }
}
