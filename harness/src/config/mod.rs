//! A TOML file becomes a validated [`Config`], or a mistake that points at its line.

mod file;
mod included;
mod limits;
mod packages;
mod performance;
mod probe;
mod run;
mod schema;
mod spanned;
mod store;
mod tags;
#[cfg(test)]
mod tests;
mod variant;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::fault::{Fault, Mistake};
use crate::model::{Key, Limits, Shard};
use crate::secret;
use file::File;
pub use file::{Written, read_text};
pub use included::Included;
pub use limits::Time;
pub use packages::{Goal, Packages, RegistrySource, Sample};
pub use performance::{PAIRS_PER_LOOK, Performance};
pub use probe::{Code, Probe};
pub use run::{Baseline, KnownFailure, RunSettings};
pub use schema::{OwnKeys, schema};
pub use spanned::Spanned;
pub use store::{RemoteMode, StoreSettings};
pub use tags::{Predicate, predicate};
pub use variant::{GitSource, Packed, Source, Variant, is_assignment};

/// A validated configuration: which variants to compare, on which packages and probes, under which limits.
#[derive(Debug, Clone)]
pub struct Config {
    /// As the user gave it.
    pub path: PathBuf,
    pub ecosystem: Written<String>,
    /// The first is the baseline.
    pub variants: Vec<Variant>,
    pub packages: Packages,
    pub probes: Vec<Probe>,
    /// Those that this run leaves out. Their names and their local packages still count.
    pub other_probes: Vec<Probe>,
    /// The default for every variant.
    pub image: Option<String>,
    pub run: RunSettings,
    pub performance: Performance,
    pub store: StoreSettings,
    pub known: Vec<KnownFailure>,
    pub limits: Limits,
    pub package_limits: BTreeMap<String, Written<Limits>>,
    /// Equal for files that say the same, wherever they lie and however they are laid out.
    pub identity: Key,
    /// The history that its runs are added to.
    pub series: Option<Key>,
    /// Its selection is the regressions of a run that was no all-clear for the rest.
    pub repeats_incomplete_run: bool,
    /// The packages that are selected because they had regressed, or seemed to, in an earlier run.
    pub repeated_regressions: BTreeSet<String>,
    /// For a shard: which one, and its packages in the fixed split.
    pub share: Option<(Shard, BTreeSet<String>)>,
    /// Whether it is a shard that claims packages as it goes, and has all of them selected for that.
    pub claims_work: bool,
    /// Whether the file names a pull request on GitHub as a variant. A saved plan puts its commit in that place.
    pub has_pull_request: bool,
    /// The file in which a saved plan has brought the history from another store.
    pub saved_history: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Raw {
    /// "julia", which is the default, or "cargo".
    ecosystem: Option<Spanned<String>>,
    /// Your own image to run in, for every variant.
    image: Option<String>,
    /// The compilers to compare. The first is the baseline.
    #[serde(default)]
    variant: Vec<Spanned<variant::Raw>>,
    /// What to evaluate, and how far.
    #[serde(default)]
    packages: packages::Raw,
    /// The limits of each step.
    #[serde(default)]
    limits: limits::Raw,
    /// Small programs whose values, allocations, code and times are compared.
    #[serde(default)]
    probe: Vec<probe::Raw>,
    /// Suites of BenchmarkTools.
    #[serde(default)]
    benchmark: Vec<probe::RawSuite>,
    /// How time is sampled, and which changes count.
    #[serde(default)]
    performance: Performance,
    /// How differences are looked for and confirmed.
    #[serde(default)]
    run: RunSettings,
    /// Failures that are not to count as regressions.
    #[serde(default)]
    known: Vec<run::RawKnown>,
    /// A store that many machines share.
    #[serde(default)]
    store: store::Raw,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Fault> {
        let config = Self::load_template(Some(path), &[])?;
        if config.variants.is_empty() {
            let mistake = Mistake::new(format!("{} has no variant", path.display()));
            return Err(mistake
                .help("add a [[variant]] with a name and a source, or start from `pkgeval init`")
                .into());
        }
        Ok(config)
    }

    /// For a caller that brings variants of its own, with these names. Without a file, everything has its default.
    pub fn load_template(path: Option<&Path>, own_variants: &[&str]) -> Result<Self, Fault> {
        let file = path.map_or_else(|| Ok(File::empty()), File::read)?;
        let mut table: toml::Table = file.parse()?;
        table.iter().for_each(|(key, value)| learn_secrets(key, value));
        // Where results are kept changes none of them.
        table.remove("store");
        let raw: Raw = file.parse()?;
        file.check_names("variant", raw.variant.iter().map(|variant| &variant.get_ref().name))?;
        let suites = raw.benchmark.iter().map(|suite| &suite.name);
        file.check_names("probe or benchmark", raw.probe.iter().map(|probe| &probe.name).chain(suites))?;

        let variants = raw.variant.into_iter().map(|variant| variant::validate(variant, raw.image.as_ref(), &file));
        let (mut variants, packages) = (variants.collect::<Result<Vec<_>, _>>()?, raw.packages.validate(&file)?);
        variants.iter_mut().for_each(|variant| variant.require_tools_for(packages.goal));
        let names =
            Vec::from_iter(variants.iter().map(|variant| variant.name.as_str()).chain(own_variants.iter().copied()));
        let (limits, package_limits) = raw.limits.validate(&file)?;
        let probes = raw.probe.into_iter().map(|probe| probe.validate(&file));
        let suites = raw.benchmark.into_iter().map(|suite| suite.validate(&file));
        Ok(Self {
            path: path.map(Path::to_owned).unwrap_or_default(),
            identity: Key::of("configuration").with(&table).finish(),
            series: match &raw.run.history {
                Some(name) => Some(Key::of("named series").with(name).finish()),
                None => path
                    .and_then(|path| path.canonicalize().ok())
                    .map(|path| Key::of("series").with(&path.to_string_lossy()).finish()),
            },
            repeats_incomplete_run: false,
            repeated_regressions: BTreeSet::new(),
            share: None,
            claims_work: false,
            has_pull_request: variants.iter().any(Variant::is_pull_request),
            saved_history: None,
            other_probes: Vec::new(),
            image: raw.image,
            ecosystem: raw.ecosystem.map_or_else(|| Written::nowhere(String::new()), |name| file.written(name)),
            packages,
            probes: probes.chain(suites).collect::<Result<_, _>>()?,
            run: raw.run,
            performance: raw.performance,
            store: raw.store.validate(&file)?,
            known: raw.known.into_iter().map(|known| known.validate(&names, &file)).collect::<Result<_, _>>()?,
            variants,
            limits,
            package_limits,
        })
    }

    pub fn runs_baseline_on_failure(&self) -> bool {
        (self.run.baseline == Baseline::OnFailure || self.run.budget.is_some()) && self.variants.len() > 1
    }

    /// Whether its variants are the two sides of a change to a package.
    pub fn compares_a_library(&self) -> bool {
        self.variants.iter().any(|variant| variant.package_commit.is_some())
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

    pub fn keep_probes(&mut self, is_kept: impl Fn(&Probe) -> bool) {
        self.other_probes.extend(self.probes.extract_if(.., |probe| !is_kept(probe)));
    }

    pub fn all_probes(&self) -> impl Iterator<Item = &Probe> {
        self.probes.iter().chain(&self.other_probes)
    }

    /// The packages that `[limits.package]` and `[[known]]` speak of.
    pub fn mentioned_packages(&self) -> impl Iterator<Item = Written<String>> {
        let limited = self
            .package_limits
            .iter()
            .map(|(name, limits)| Written { value: name.clone(), place: limits.place.clone() });
        let names = limited.chain(self.known.iter().map(|known| known.package.clone()));
        names.filter(|name| self.all_probes().all(|probe| probe.name != name.value))
    }

    /// Evaluates only these packages and probes.
    pub fn narrow(&mut self, packages: Vec<String>, probes: &[String]) -> Result<(), Fault> {
        let names = || self.probes.iter().map(|probe| probe.name.as_str());
        if let Some(unknown) = probes.iter().find(|wanted| !names().any(|name| name == *wanted)) {
            let mistake = Mistake::new(format!("{} has no probe `{unknown}`", self.path.display()));
            return Err(mistake.suggest(unknown, names()).into());
        }
        self.keep_probes(|probe| probes.contains(&probe.name));
        self.packages.only = Some(packages);
        Ok(())
    }
}

fn learn_secrets(key: &str, value: &toml::Value) {
    match value {
        toml::Value::String(text) => secret::learn_variable(key, text),
        toml::Value::Table(table) => table.iter().for_each(|(key, value)| learn_secrets(key, value)),
        toml::Value::Array(items) => {
            // An option's value can be the next argument.
            let mut option = "";
            for item in items {
                learn_secrets(option, item);
                option = item.as_str().filter(|text| text.starts_with("--") && !text.contains('=')).unwrap_or("");
            }
        }
        _ => {}
    }
}
