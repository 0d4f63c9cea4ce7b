//! The seam between the harness and a language. Nothing outside this folder knows one by name.

mod julia;

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::Path;

use crate::config::{Config, Variant, Written};
use crate::fault::Fault;
use crate::host::Host;
use crate::model::{Outcome, SkipReason};
use crate::plan::{Graph, Target};
use crate::sandbox::Container;
use crate::toolchain::{Compiler, Toolchain};

pub trait Ecosystem: Sync {
    fn name(&self) -> &'static str;

    fn compiler(&self) -> &dyn Compiler;

    /// Finds the packages that `config` selects, and refuses names that do not exist. It starts
    /// no container and downloads no package.
    fn select<'a>(&self, host: &'a Host, config: &'a Config) -> Result<Box<dyn Selection + 'a>, Fault>;

    /// Says why a log failed, from the log alone.
    fn explain(&self, log: &mut dyn Read) -> io::Result<Outcome>;

    /// The name of the package in `folder`, if there is one.
    fn package_name(&self, folder: &Path) -> Option<String>;

    /// The syntax of its probes, if it has any.
    fn grammar(&self) -> Option<tree_sitter::Language>;

    /// Makes a step's container ready for a person: for `command`, or else for a shell.
    fn open_for_shell(&self, container: &mut Container, command: &[String]);
}

pub trait Selection {
    /// Whether there is neither a package nor a probe.
    fn is_empty(&self) -> bool;

    /// Each selected package with those that it needs, directly or not, as far as that is known
    /// without a download. They come in the order of their names.
    fn closures(&self) -> Result<Vec<(String, Vec<&str>)>, Fault>;

    /// Leaves out all other packages.
    fn keep_only(&mut self, names: &BTreeSet<String>);

    /// Writes the registry as it is now into a tarball, unless the selection needs none.
    fn save_registry(&self, tarball: &Path) -> Result<(), Fault>;

    /// The selected packages at a glance, for compilers of `versions` where those are known.
    fn outline(&self, versions: &[Option<String>]) -> Result<Vec<Outline>, Fault>;

    /// Resolves and downloads each package and probe for each variant, and adds their steps to
    /// `graph`. A `dry` plan downloads nothing, and leaves unplanned what would need it.
    fn plan(&self, variants: &[Equipped<'_>], dry: bool, graph: &mut Graph) -> Result<Vec<Target>, Fault>;
}

/// A variant with its toolchain.
#[derive(Clone, Copy)]
pub struct Equipped<'a> {
    /// Its place in the configuration.
    pub index: usize,
    pub variant: &'a Variant,
    pub toolchain: &'a Toolchain,
}

pub struct Outline {
    pub name: String,
    /// For each variant: the version to expect, if it is known, or why it is skipped.
    pub versions: Vec<Result<Option<String>, SkipReason>>,
}

/// The first is the default.
const ALL: &[&dyn Ecosystem] = &[&julia::Julia];

pub fn default() -> &'static dyn Ecosystem {
    ALL[0]
}

/// The empty name means the default.
pub fn named(name: &Written<String>) -> Result<&'static dyn Ecosystem, Fault> {
    let found = ALL.iter().find(|ecosystem| name.value.is_empty() || ecosystem.name() == name.value);
    found.copied().ok_or_else(|| {
        let names: Vec<_> = ALL.iter().map(|ecosystem| ecosystem.name()).collect();
        let mistake = name.mistake(format!("this version has no ecosystem `{}`", name.value));
        mistake.help(format!("it has `{}`", names.join("`, `"))).into()
    })
}
