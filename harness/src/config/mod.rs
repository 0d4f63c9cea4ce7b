//! A TOML file becomes a validated [`Config`], or a mistake that points at its line.

mod file;
mod limits;
mod packages;
mod performance;
mod probe;
mod run;
mod tags;
#[cfg(test)]
mod tests;
mod variant;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use crate::fault::{Fault, Mistake};
use crate::model::Limits;
use file::File;
pub use file::Written;
pub use limits::Time;
pub use packages::{Goal, Packages, RegistrySource};
pub use performance::{PAIRS_PER_LOOK, Performance};
pub use probe::{Code, Probe};
pub use run::{Baseline, KnownFailure, RunSettings};
pub use tags::Predicate;
pub use variant::{GitSource, Location, Source, Variant};

#[derive(Debug, Clone)]
pub struct Config {
    /// As the user gave it.
    pub path: PathBuf,
    pub ecosystem: Written<String>,
    /// The first is the baseline.
    pub variants: Vec<Variant>,
    pub packages: Packages,
    pub probes: Vec<Probe>,
    pub run: RunSettings,
    pub performance: Performance,
    pub known: Vec<KnownFailure>,
    pub limits: Limits,
    pub package_limits: BTreeMap<String, Written<Limits>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Raw {
    ecosystem: Option<Spanned<String>>,
    image: Option<String>,
    #[serde(default)]
    variant: Vec<Spanned<variant::Raw>>,
    #[serde(default)]
    packages: packages::Raw,
    #[serde(default)]
    limits: limits::Raw,
    #[serde(default)]
    probe: Vec<probe::Raw>,
    #[serde(default)]
    benchmark: Vec<probe::RawSuite>,
    #[serde(default)]
    performance: Performance,
    #[serde(default)]
    run: RunSettings,
    #[serde(default)]
    known: Vec<run::RawKnown>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Fault> {
        let file = File::read(path)?;
        let raw: Raw = file.parse()?;
        if raw.variant.is_empty() {
            let mistake = Mistake::new(format!("{} has no variant", path.display()));
            return Err(mistake
                .help("add a [[variant]] with a name and a source, or start from `pkgeval init`")
                .into());
        }
        file.check_names("variant", raw.variant.iter().map(|variant| &variant.get_ref().name))?;
        let suites = raw.benchmark.iter().map(|suite| &suite.name);
        file.check_names("probe or benchmark", raw.probe.iter().map(|probe| &probe.name).chain(suites))?;

        let variants = raw.variant.into_iter().map(|variant| variant::validate(variant, raw.image.as_ref(), &file));
        let variants = variants.collect::<Result<Vec<_>, _>>()?;
        let (limits, package_limits) = raw.limits.validate(&file)?;
        let probes = raw.probe.into_iter().map(|probe| probe.validate(&file));
        let suites = raw.benchmark.into_iter().map(|suite| suite.validate(&file));
        Ok(Self {
            path: path.to_owned(),
            ecosystem: raw.ecosystem.map_or_else(|| Written::nowhere(String::new()), |name| file.written(name)),
            packages: raw.packages.validate(&file)?,
            probes: probes.chain(suites).collect::<Result<_, _>>()?,
            run: raw.run,
            performance: raw.performance,
            known: raw.known.into_iter().map(|known| known.validate(&variants, &file)).collect::<Result<_, _>>()?,
            variants,
            limits,
            package_limits,
        })
    }

    /// The limits of the steps of a package or a probe.
    pub fn limits_for(&self, subject: &str) -> Limits {
        self.package_limits.get(subject).map_or(self.limits, |own| own.value)
    }

    /// The index of a variant.
    pub fn place_of(&self, name: &str) -> Result<usize, Fault> {
        self.variants.iter().position(|variant| variant.name == name).ok_or_else(|| {
            let mistake = Mistake::new(format!("{} has no variant `{name}`", self.path.display()));
            mistake.suggest(name, self.variants.iter().map(|variant| variant.name.as_str())).into()
        })
    }

    /// Evaluates only these packages and probes.
    pub fn narrow(&mut self, packages: Vec<String>, probes: &[String]) -> Result<(), Fault> {
        let names = || self.probes.iter().map(|probe| probe.name.as_str());
        if let Some(unknown) = probes.iter().find(|wanted| !names().any(|name| name == *wanted)) {
            let mistake = Mistake::new(format!("{} has no probe `{unknown}`", self.path.display()));
            return Err(mistake.suggest(unknown, names()).into());
        }
        self.probes.retain(|probe| probes.contains(&probe.name));
        self.packages.only = Some(packages);
        Ok(())
    }
}
