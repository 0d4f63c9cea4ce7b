//! The seam between the harness and a language. Nothing outside this folder knows one by name.

/// A regular expression that is compiled on first use.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        &*REGEX
    }};
}

mod cargo;
mod julia;
mod lines;
pub mod llvm;
mod native;
mod sample;
mod saved;
mod source_files;
mod wording;

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::config::{self, Config, Goal, OwnKeys, Variant, Written};
use crate::fault::{Fault, Mistake};
use crate::host::Host;
use crate::model::{AssertionKind, Outcome, SkipReason};
use crate::plan::{Graph, StepKind, Target};
use crate::sandbox::Container;
use crate::syntax::Language;
use crate::toolchain::{Compiler, Toolchain};

/// All that the harness needs from one language: its compiler, its packages and the meaning of its logs.
pub trait Ecosystem: Sync {
    fn info(&self) -> &'static EcosystemInfo;

    /// Finds the packages that `config` selects, and refuses names that do not exist. It starts
    /// no container and downloads no package.
    fn select<'a>(&self, host: &'a Host, config: &'a Config) -> Result<Box<dyn Selection + 'a>, Fault>;

    /// Whether a log that starts like this is one of its own.
    fn recognises(&self, log: &str) -> bool;

    /// Says why a log failed, from the log alone.
    fn explain(&self, log: &mut dyn Read) -> io::Result<Outcome>;

    /// The names of the packages that `folder` stands for in `paths`. The compiler's own source has none.
    fn package_names(&self, host: &Host, config: &Config, folder: &Path) -> Result<Vec<String>, Fault>;

    /// Makes a step's container ready for a person: for `command`, or else for a shell.
    fn open_for_shell(&self, container: &mut Container, command: &[String]);
}

/// An ecosystem's names, and what it can be asked for.
pub struct EcosystemInfo {
    pub name: &'static str,
    pub compiler: &'static dyn Compiler,
    pub language: &'static Language,
    pub has_probes: bool,
    /// All the keys of `[packages]` that it takes. It reads for itself those that `Packages` does not have.
    pub package_keys: &'static [&'static str],
    /// The schema of those, if it has any.
    pub own_keys: Option<OwnKeys>,
    /// Those of its own keys that select packages.
    pub selecting_keys: &'static [&'static str],
    pub goals: &'static [Goal],
    /// Whether resolving takes so long that a large run should do it as it goes.
    pub plans_in_batches: bool,
    /// The kind of step that a package's dependents wait for.
    pub compiling: StepKind,
    /// The kinds of assertion of which even a release of its compiler has some.
    pub release_assertions: &'static [AssertionKind],
    /// The variable that gives a package's tests their threads.
    pub threads: &'static str,
    /// The fields of a request's `configuration` that give its compiler's version, and arguments for it.
    pub version_field: &'static str,
    pub args_field: &'static str,
    /// The usual registry as `owner/repository`, if it is one on GitHub whose branches a request can name.
    pub registry: Option<&'static str>,
    /// Advice for a configuration that selects nothing.
    pub how_to_select: &'static str,
}

/// The packages and probes that an ecosystem has found for a configuration, ready to be planned.
pub trait Selection {
    /// Whether there is neither a package nor a probe.
    fn is_empty(&self) -> bool;

    /// Each selected package with those that it needs, directly or not, as far as that is known
    /// without a download. They come in the order of their names.
    fn closures(&self) -> Result<Vec<(String, Vec<&str>)>, Fault>;

    /// As [`Self::closures`], one at a time. Those of a whole registry can take more memory than all else.
    fn each_closure<'s>(&'s self, take: &mut dyn FnMut(String, Vec<&'s str>)) -> Result<(), Fault> {
        self.closures()?.into_iter().for_each(|(name, needs)| take(name, needs));
        Ok(())
    }

    /// Leaves out all other packages.
    fn keep_only(&mut self, names: &BTreeSet<String>);

    /// Writes what gives every shard the versions that the packages would get now. `compilers` has each variant's
    /// version or commit, where that is known.
    fn save(&self, files: PlanFiles<'_>, compilers: &[Option<String>]) -> Result<(), Fault>;

    /// The selected packages at a glance, for compilers of `versions` where those are known.
    fn outline(&self, versions: &[Option<String>]) -> Result<Vec<Outline>, Fault>;

    /// A `dry` planner downloads nothing, and leaves unplanned what would need it.
    fn planner<'p>(&'p self, variants: &'p [InstalledVariant<'p>], dry: bool) -> Result<PlanSubjects<'p>, Fault>;

    /// Of the packages `names`, those that would get other versions on the variant at `place` if it were the only
    /// one. Each target's `differences` are against the versions that it has beside the other `variants`.
    fn plan_newest(
        &self,
        _variants: &[InstalledVariant<'_>],
        _place: usize,
        _names: &BTreeSet<&str>,
        _graph: &mut Graph,
    ) -> Result<Vec<Target>, Fault> {
        Ok(Vec::new())
    }
}

/// Resolves and downloads some of a selection for each variant, and adds their steps to the graph.
pub type PlanSubjects<'a> = Box<dyn Fn(Subjects<'_>, &mut Graph) -> Result<Vec<Target>, Fault> + 'a>;

/// The part of a selection that is to be planned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subjects<'a> {
    All,
    Probes,
    /// By its name in [`Selection::closures`].
    Package(&'a str),
    Packages(&'a BTreeSet<&'a str>),
}

impl Subjects<'_> {
    pub fn has_package(self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Probes => false,
            Self::Package(own) => own == name,
            Self::Packages(names) => names.contains(name),
        }
    }

    pub fn has_probes(self) -> bool {
        matches!(self, Self::All | Self::Probes)
    }
}

/// The files in this folder of a saved plan that fix packages' versions. An ecosystem writes those that it needs.
#[derive(Clone, Copy)]
pub struct PlanFiles<'a>(pub &'a Path);

impl PlanFiles<'_> {
    /// A copy of the registry at `place` in the configuration.
    pub fn registry(self, place: usize) -> PathBuf {
        self.0.join(if place == 0 { "registry.tar.gz".to_owned() } else { format!("registry-{}.tar.gz", place + 1) })
    }

    /// The packages and their versions, where the registry cannot be copied.
    pub fn versions(self) -> PathBuf {
        self.0.join("versions.json")
    }
}

/// A variant with its toolchain.
#[derive(Clone, Copy)]
pub struct InstalledVariant<'a> {
    /// Its place in the configuration.
    pub index: usize,
    pub variant: &'a Variant,
    pub toolchain: &'a Toolchain,
}

/// A selected package with its expected version on each variant, known without planning it.
pub struct Outline {
    pub name: String,
    /// For each variant: the version to expect, if it is known, or why it is skipped.
    pub versions: Vec<Result<Option<String>, SkipReason>>,
}

/// The first is the default.
pub const ALL: &[&dyn Ecosystem] = &[&julia::Julia, &cargo::Cargo];

/// Says why a log of any ecosystem failed, in whichever form it was saved.
pub fn explain(log: impl Read) -> io::Result<Outcome> {
    let owner = |text: &str| ALL.iter().find(|ecosystem| ecosystem.recognises(text));
    let mut log = saved::PlainLog::open(log, |text| owner(text).is_some())?;
    let mut start = Vec::new();
    log.by_ref().take(1 << 16).read_to_end(&mut start)?;
    owner(&String::from_utf8_lossy(&start)).unwrap_or(&ALL[0]).explain(&mut start.as_slice().chain(log))
}

/// The ecosystem of a configuration, which must know all the keys of its `[packages]`.
pub fn of(config: &Config) -> Result<&'static dyn Ecosystem, Fault> {
    let ecosystem = named(&config.ecosystem)?;
    let EcosystemInfo { name, package_keys, .. } = ecosystem.info();
    let takes = |ecosystem: &dyn Ecosystem, key: &str| ecosystem.info().package_keys.contains(&key);
    let Some(key) = config.packages.keys.iter().find(|key| !takes(ecosystem, &key.value)) else { return Ok(ecosystem) };
    let mistake = if ALL.iter().any(|other| takes(*other, &key.value)) {
        key.mistake(format!("`{}` does nothing in the ecosystem `{name}`", key.value))
    } else {
        let message = format!("unknown key `{}`, expected one of `{}`", key.value, package_keys.join("`, `"));
        key.mistake(message).suggest(&key.value, package_keys.iter().copied())
    };
    Err(mistake.into())
}

/// A goal or a probe that the ecosystem would ignore is a mistake: the user expects it to do something.
pub fn check_goal_and_probes(ecosystem: &dyn Ecosystem, config: &Config) -> Result<(), Mistake> {
    let (EcosystemInfo { name, goals, has_probes, .. }, packages) = (ecosystem.info(), &config.packages);
    if !goals.contains(&packages.goal) {
        let place = packages.keys.iter().find(|key| key.value == "goal").and_then(|key| key.place.clone());
        let goals = Vec::from_iter(goals.iter().map(Goal::to_string));
        let mistake = Mistake::new(format!("the ecosystem `{name}` has no goal `{}`", packages.goal));
        return Err(mistake.at(place).help(format!("it has `{}`", goals.join("`, `"))));
    }
    match config.probes.first() {
        Some(probe) if !has_probes => {
            Err(Mistake::new(format!("the ecosystem `{name}` has no probes or benchmarks, such as `{}`", probe.name)))
        }
        _ => Ok(()),
    }
}

/// The JSON Schema of a configuration for any ecosystem.
pub fn config_schema() -> serde_json::Value {
    config::schema(ALL.iter().filter_map(|ecosystem| ecosystem.info().own_keys))
}

/// The empty name means the default.
pub fn named(name: &Written<String>) -> Result<&'static dyn Ecosystem, Fault> {
    let found = ALL.iter().find(|ecosystem| name.value.is_empty() || ecosystem.info().name == name.value);
    found.copied().ok_or_else(|| {
        let names: Vec<_> = ALL.iter().map(|ecosystem| ecosystem.info().name).collect();
        let mistake = name.mistake(format!("this version has no ecosystem `{}`", name.value));
        mistake.help(format!("it has `{}`", names.join("`, `"))).into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(ecosystem: &str, line: &str) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("pkgeval.toml");
        std::fs::write(&path, format!("ecosystem = \"{ecosystem}\"\n[packages]\n{line}")).unwrap();
        of(&Config::load_template(Some(&path), &[]).unwrap()).err().map(|fault| fault.describe())
    }

    #[test]
    fn the_schema_describes_every_key_and_has_those_of_packages_that_the_ecosystems_take() {
        let schema = config_schema();
        let keys = |table: &serde_json::Value| table["properties"].as_object().cloned().unwrap_or_default();
        let taken = BTreeSet::from_iter(ALL.iter().flat_map(|one| one.info().package_keys).map(ToString::to_string));
        assert_eq!(BTreeSet::from_iter(keys(&schema["properties"]["packages"]).keys().cloned()), taken);
        for (name, table) in keys(&schema) {
            for (key, value) in keys(table.get("items").unwrap_or(&table)) {
                assert!(value["description"].is_string(), "{name}.{key}");
            }
        }
        assert_eq!(schema["properties"]["variant"]["items"]["required"], serde_json::json!(["name"]));
    }

    #[test]
    fn a_key_of_packages_is_taken_or_refused_by_its_ecosystem() {
        assert_eq!(refusal("cargo", "share_features = true"), None);
        assert_eq!(refusal("julia", "top = 5"), None);
        for (ecosystem, line, start) in [
            ("julia", "share_features = true", "`share_features` does nothing in the ecosystem `julia`"),
            ("cargo", "coverage = []", "`coverage` does nothing in the ecosystem `cargo`"),
            ("julia", "tpo = 5", "unknown key `tpo`"),
            ("cargo", "feature.a = []", "unknown key `feature`"),
        ] {
            let message = refusal(ecosystem, line).unwrap();
            assert!(message.starts_with(start), "{message}");
        }
    }
}
