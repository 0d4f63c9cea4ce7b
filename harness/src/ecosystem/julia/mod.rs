//! Julia: its compilers, registries, packages and logs.
//!
//! Environments are resolved here and written out as `Project.toml` and `Manifest.toml`, so no step
//! runs Pkg. The drivers need only Julia's code loading, which is the same from 1.6 on.

/// A regular expression that is compiled on first use.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        &*REGEX
    }};
}

mod artifacts;
mod code;
mod compiler;
mod coverage;
mod environment;
mod imports;
mod local;
mod log;
mod package;
mod planner;
mod project;
mod registry;
mod release;
mod resolve;
mod select;
mod sources;
mod stdlib;
mod steps;
mod version;

use std::io::{self, Read};
use std::path::Path;

use super::{Ecosystem, Selection};
use crate::config::Config;
use crate::fault::Fault;
use crate::host::Host;
use crate::model::Outcome;
use crate::sandbox::Container;
use crate::toolchain::Compiler;

pub struct Julia;

impl Ecosystem for Julia {
    fn name(&self) -> &'static str {
        "julia"
    }

    fn compiler(&self) -> &dyn Compiler {
        self
    }

    fn select<'a>(&self, host: &'a Host, config: &'a Config) -> Result<Box<dyn Selection + 'a>, Fault> {
        Ok(Box::new(select::Selected::new(host, config)?))
    }

    fn explain(&self, log: &mut dyn Read) -> io::Result<Outcome> {
        let mut scanner = log::Scanner::new();
        let mut buffer = vec![0; 1 << 16];
        loop {
            match log.read(&mut buffer)? {
                0 => return Ok(scanner.explain()),
                length => scanner.feed(&buffer[..length]),
            }
        }
    }

    fn package_name(&self, folder: &Path) -> Option<String> {
        project::Project::read(folder).ok()?.filter(|project| project.uuid.is_some())?.name
    }

    fn grammar(&self) -> Option<tree_sitter::Language> {
        Some(tree_sitter_julia::LANGUAGE.into())
    }

    fn open_for_shell(&self, container: &mut Container, command: &[String]) {
        steps::open_for_shell(container, command);
    }
}
