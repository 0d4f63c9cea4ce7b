//! `[packages]`: what to evaluate, and how far.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use globset::{Glob, GlobSet, GlobSetBuilder};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::Spanned;
use super::file::{File, Written};
use crate::fault::Fault;
use crate::model::{OneOrMany, is_url};

/// The validated `[packages]` table: which packages are selected, from which registries, and for which goal.
#[derive(Debug, Clone)]
pub struct Packages {
    /// Names, each with an optional `@version`.
    pub select: Vec<Written<String>>,
    pub paths: Vec<Written<PathBuf>>,
    /// There is at least one.
    pub registries: Vec<Written<RegistrySource>>,
    pub all: bool,
    pub top: Option<usize>,
    pub sample: Option<Sample>,
    pub dependents_of: Vec<Written<String>>,
    pub direct_dependents_of: Vec<Written<String>>,
    /// The packages whose tests count the lines that they run.
    pub coverage: Vec<Written<String>>,
    /// Whether dependents get a variant's pre-release or new major version of a package though their bounds exclude it.
    pub past_bounds: Option<bool>,
    pub exclude: GlobSet,
    pub goal: Goal,
    /// From the command line: these names take the place of the selection.
    pub only: Option<Vec<String>>,
    /// The file in which a saved plan has fixed the selection and its versions.
    pub saved_versions: Option<PathBuf>,
    /// The keys that the file gives, or that an option stands for. No ecosystem has a use for all of them.
    pub keys: Vec<Written<String>>,
    /// For an ecosystem that has keys of its own.
    pub file: File,
}

impl Packages {
    pub fn selects_any(&self) -> bool {
        !self.select.is_empty() || !self.paths.is_empty() || self.has_rule()
    }

    /// Whether it selects packages that it does not name.
    pub fn has_rule(&self) -> bool {
        self.all || self.sample.is_some() || self.has_narrower_rule()
    }

    /// Whether its rules start from the whole registry, as a sample does that has no other rule to draw from.
    pub fn means_all(&self) -> bool {
        self.all || (self.sample.is_some() && !self.has_narrower_rule())
    }

    fn has_narrower_rule(&self) -> bool {
        self.top.is_some() || !self.dependents_of.is_empty() || !self.direct_dependents_of.is_empty()
    }
}

/// How many to keep of the packages that rules choose, and the seed that decides which.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub size: usize,
    pub seed: u64,
}

/// Where the package registry is read from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RegistrySource {
    /// The ecosystem's usual one.
    Default,
    Named(String),
    Folder(PathBuf),
    Tarball(PathBuf),
    TarballUrl(String),
    Git(String),
}

impl RegistrySource {
    pub fn read(written: &Spanned<String>, file: &File) -> Result<Written<Self>, Fault> {
        Ok(Written { value: registry(written, file)?, place: Some(file.place(written.span())) })
    }
}

/// What is attempted with each selected package, such as running its tests or only compiling it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Goal {
    #[default]
    Test,
    Load,
    Precompile,
    Build,
    Check,
    Clippy,
    Doc,
}

#[derive(Deserialize)]
struct Keys {
    #[serde(default)]
    packages: BTreeMap<Spanned<String>, IgnoredAny>,
}

/// The `[packages]` table as it is written, before validation. Any other key is the ecosystem's to read or to refuse.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Raw {
    /// Names, each with an optional @version.
    select: Vec<Spanned<String>>,
    /// Local packages.
    paths: Vec<Spanned<String>>,
    /// A name, a folder, a tarball or a git URL, or a list of such.
    registry: Option<Spanned<OneOrMany>>,
    /// The whole registry.
    all: bool,
    /// This many of the packages with the most dependents.
    top: Option<usize>,
    /// This many packages, chosen at random.
    sample: Option<NonZeroUsize>,
    /// Another seed gives another sample.
    seed: Option<Spanned<u64>>,
    /// All that depend on these packages, directly or not.
    dependents_of: Vec<Spanned<String>>,
    /// Those that depend on these packages directly.
    direct_dependents_of: Vec<Spanned<String>>,
    /// Packages whose tests count the lines that they run.
    coverage: Vec<Spanned<String>>,
    /// Whether a variant's own packages are used even where a dependent's bounds exclude them.
    past_bounds: Option<bool>,
    /// Patterns such as "Huge*".
    exclude: Vec<Spanned<String>>,
    /// How far each package is taken. The default is "test".
    goal: Goal,
}

impl Raw {
    pub fn validate(self, file: &File) -> Result<Packages, Fault> {
        let mut exclude = GlobSetBuilder::new();
        for pattern in &self.exclude {
            exclude.add(Glob::new(pattern.get_ref()).map_err(|error| file.mistake(pattern, error.to_string()))?);
        }
        if let (Some(seed), None) = (&self.seed, self.sample) {
            return Err(file.mistake(seed, "`seed` does nothing without `sample`").into());
        }
        Ok(Packages {
            select: self.select.into_iter().map(|name| file.written(name)).collect(),
            paths: self.paths.iter().map(|path| file.written_folder(path)).collect::<Result<_, _>>()?,
            registries: match &self.registry {
                Some(written) => registries(written, file)?,
                None => vec![Written::nowhere(RegistrySource::Default)],
            },
            all: self.all,
            top: self.top,
            sample: self.sample.map(|size| Sample { size: size.get(), seed: self.seed.map_or(0, Spanned::into_inner) }),
            dependents_of: self.dependents_of.into_iter().map(|name| file.written(name)).collect(),
            direct_dependents_of: self.direct_dependents_of.into_iter().map(|name| file.written(name)).collect(),
            coverage: self.coverage.into_iter().map(|name| file.written(name)).collect(),
            past_bounds: self.past_bounds,
            exclude: exclude.build()?,
            goal: self.goal,
            only: None,
            saved_versions: None,
            keys: file.parse::<Keys>()?.packages.into_keys().map(|key| file.written(key)).collect(),
            file: file.clone(),
        })
    }
}

fn registries(written: &Spanned<OneOrMany>, file: &File) -> Result<Vec<Written<RegistrySource>>, Fault> {
    let each = |text: &String| RegistrySource::read(&Spanned::new(written.span(), text.clone()), file);
    match written.get_ref().as_slice() {
        [] => Err(file.mistake(written, "this names no registry").help("leave it out for the usual one").into()),
        texts => texts.iter().map(each).collect(),
    }
}

fn registry(written: &Spanned<String>, file: &File) -> Result<RegistrySource, Fault> {
    let text = written.get_ref();
    if is_url(text) {
        let is_packed = |url: &url::Url| [".tar.gz", ".tgz"].iter().any(|end| url.path().to_lowercase().ends_with(end));
        return Ok(match url::Url::parse(text).ok().filter(is_packed) {
            Some(url) if url.scheme() == "file" => {
                let path = url.to_file_path().map_err(|()| file.mistake(written, "this is no file of this machine"))?;
                RegistrySource::Tarball(file.existing(&Spanned::new(written.span(), path.display().to_string()))?)
            }
            Some(_) => RegistrySource::TarballUrl(text.clone()),
            None => RegistrySource::Git(text.clone()),
        });
    }
    if !text.contains(['/', '\\', '.']) && !file.locate(text).exists() {
        return Ok(RegistrySource::Named(text.clone()));
    }
    let path = file.existing(written)?;
    Ok(if path.is_dir() { RegistrySource::Folder(path) } else { RegistrySource::Tarball(path) })
}
