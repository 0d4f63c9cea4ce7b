//! What every command that runs steps starts from: a selection, compilers, a graph and a driver.

use std::io;
use std::sync::Arc;

use super::Driver;
use crate::config::{Config, Source, Variant};
use crate::ecosystem::{self, Ecosystem, InstalledVariant, Selection};
use crate::fault::{Fault, Mistake};
use crate::host::{Host, processor};
use crate::plan::{Graph, Machine};
use crate::sandbox::{Capacity, Docker, Sandbox};
use crate::schedule::Threads;
use crate::toolchain::{self, Toolchain};

/// The means to evaluate an ecosystem's packages on this machine.
#[derive(Clone)]
pub struct Evaluator<'a> {
    pub host: &'a Host,
    pub ecosystem: &'static dyn Ecosystem,
    /// For images and compilers.
    pub docker: Arc<Docker>,
    /// For packages' steps.
    pub sandbox: Arc<dyn Sandbox>,
    /// Whether to ignore stored compilations and results.
    pub fresh: bool,
}

impl<'a> Evaluator<'a> {
    pub fn toolchains(&self, variants: &[&Variant]) -> Result<Vec<Toolchain>, Fault> {
        toolchain::obtain(self.host, &self.docker, self.ecosystem.info().compiler, variants)
    }

    /// The inner error says why this one cannot be had.
    pub fn toolchain_if_usable(&self, variant: &Variant) -> Result<Result<Toolchain, String>, Fault> {
        toolchain::obtain_if_usable(self.host, &self.docker, self.ecosystem.info().compiler, variant, self.fresh)
    }

    /// `None` if it would have to be downloaded or built.
    pub fn stored_toolchain(&self, variant: &Variant) -> Result<Option<Toolchain>, Fault> {
        toolchain::stored(self.host, &self.docker, self.ecosystem.info().compiler, variant)
    }

    pub fn releases(&self, source: &Source) -> Result<Vec<semver::Version>, Fault> {
        toolchain::releases(self.host, self.ecosystem.info().compiler, source)
    }

    /// The nightlies from one of the `ends` to the other, if both are dated nightlies.
    pub fn nightlies(&self, ends: [&Source; 2]) -> Result<Option<Vec<String>>, Fault> {
        let [Source::Release { version: from, .. }, Source::Release { version: to, mirror }] = ends else {
            return Ok(None);
        };
        self.ecosystem.info().compiler.nightlies(self.host, [from, to], mirror.as_deref())
    }

    /// `None` for a variant that would not take CI's build, or if the server cannot be reached.
    pub fn is_published(&self, variant: &Variant) -> Result<Option<bool>, Fault> {
        toolchain::is_published(self.host, self.ecosystem.info().compiler, variant)
    }

    /// The commit of the first nightly after a `git` variant's own, if that could stand in for a build of it.
    pub fn nightly_after(&self, variant: &Variant) -> Result<Option<String>, Fault> {
        toolchain::nightly_after(self.host, self.ecosystem.info().compiler, variant)
    }

    /// How many steps run at once.
    pub fn jobs(&self) -> usize {
        self.host.jobs.unwrap_or(self.sandbox.capacity().cores)
    }

    pub fn empty_graph(&self) -> io::Result<Graph> {
        let machine = self.sandbox.capacity();
        Ok(Graph::new(Machine {
            processor: Some(processor()?),
            capacity: Some(Capacity { memory: machine.memory_for_steps(), ..machine }),
            unenforced: self.docker.unenforced_limits(),
        }))
    }

    pub fn driver(&self, graph: Graph) -> Driver<'a> {
        Driver::new(self.host, Threads::new(self.host, Arc::clone(&self.sandbox)), graph, self.fresh)
    }
}

/// Refuses a configuration whose selection is mistaken. It needs neither a compiler nor a container.
pub fn select<'a>(host: &'a Host, config: &'a Config) -> Result<Box<dyn Selection + 'a>, Fault> {
    let ecosystem = ecosystem::of(config)?;
    ecosystem::check_goal_and_probes(ecosystem, config)?;
    let mut selection = ecosystem.select(host, config)?;
    if let (Some((_, names)), false) = (&config.share, config.claims_work) {
        selection.keep_only(names);
    } else if selection.is_empty() {
        let mistake = Mistake::new(format!("{} selects no package and has no probe", config.path.display()));
        return Err(mistake.help(ecosystem.info().how_to_select).into());
    }
    Ok(selection)
}

/// Numbers `variants` in their order.
pub fn installed<'a>(variants: impl IntoIterator<Item = (&'a Variant, &'a Toolchain)>) -> Vec<InstalledVariant<'a>> {
    let numbered = variants.into_iter().enumerate();
    numbered.map(|(index, (variant, toolchain))| InstalledVariant { index, variant, toolchain }).collect()
}
