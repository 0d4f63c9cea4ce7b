//! A package's `Project.toml`.

use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::release::{Dependency, Origin, Release, is_package_name};
use super::version::{self, Version, VersionError, Versions};
use crate::bounds;
use crate::model::OneOrMany;

/// Why a `Project.toml` cannot be read or used.
#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error("{name} is not valid at line {line}: {message}")]
    Invalid { name: String, line: usize, message: String },
    #[error("a [compat] entry is not valid")]
    Compat(#[from] VersionError),
    #[error("`{0}` is in [targets], but not in [extras]")]
    Target(String),
    #[error("cannot read {name}")]
    Unreadable { name: String, source: io::Error },
}

/// A parsed `Project.toml`: a package's identity, its dependencies and their compatible versions.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Project {
    pub name: Option<String>,
    pub uuid: Option<Uuid>,
    pub version: Option<String>,
    entryfile: Option<String>,
    /// The older name of `entryfile`.
    path: Option<String>,
    syntax: Syntax,
    pub deps: BTreeMap<String, Uuid>,
    pub weakdeps: BTreeMap<String, Uuid>,
    pub extensions: BTreeMap<String, OneOrMany>,
    pub preferences: toml::Table,
    extras: BTreeMap<String, Uuid>,
    targets: BTreeMap<String, Vec<String>>,
    compat: BTreeMap<String, String>,
    sources: BTreeMap<String, Source>,
    pub workspace: Workspace,
}

/// The `[workspace]` table of a `Project.toml`, which lists projects that share one manifest.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Workspace {
    /// The folders of its members, relative to the project.
    pub projects: Vec<PathBuf>,
}

#[derive(Debug, Clone, Default, Deserialize)]
struct Syntax {
    julia_version: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
struct Source {
    path: Option<PathBuf>,
    url: Option<String>,
    rev: Option<String>,
    subdir: Option<String>,
}

/// Whose project names a repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ProjectOwner {
    User,
    Registered(Uuid),
    Stranger,
}

/// An entry of `[sources]` that names a repository, or only a revision of the one that the registry has.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RemoteSource {
    pub owner: ProjectOwner,
    pub name: String,
    pub url: Option<String>,
    pub rev: Option<String>,
    pub subdir: Option<String>,
}

impl Project {
    /// The project in `folder`, if it has one.
    pub fn read(folder: &Path) -> Result<Option<Self>, ProjectError> {
        read_toml(folder, "Project.toml")
    }

    pub fn allowed(&self, name: &str) -> Result<Versions, VersionError> {
        self.compat.get(name).map_or_else(|| Ok(version::any()), |text| version::compat(text))
    }

    /// The file that holds the package's module, if that is not in the usual place.
    pub fn entry_file(&self) -> Option<&str> {
        self.path.as_deref().or(self.entryfile.as_deref())
    }

    /// The version of Julia whose syntax its code has: the one that it states, or else the oldest that it supports.
    /// With neither, it is the Julia that runs it.
    pub fn syntax(&self) -> Option<Version> {
        let oldest = || match version::compat(self.compat.get("julia")?).ok()?.bounding_range()?.0 {
            Bound::Included(oldest) | Bound::Excluded(oldest) => Some(*oldest),
            Bound::Unbounded => None,
        };
        self.syntax.julia_version.as_ref().and_then(|stated| stated.parse().ok()).or_else(oldest)
    }

    /// `None` for a project that is no package.
    pub fn release(&self, origin: Origin) -> Result<Option<Release>, ProjectError> {
        let (Some(name), Some(uuid)) = (&self.name, self.uuid) else { return Ok(None) };
        let release = Release {
            uuid,
            name: name.as_str().into(),
            version: self.version.as_deref().unwrap_or("0").parse()?,
            label: self.version.clone(),
            origin,
            julia: self.allowed("julia")?,
            dependencies: self.dependencies()?,
        };
        Ok(is_package_name(name).then_some(release))
    }

    /// Its `[deps]` and `[weakdeps]`. What is in both is weak, where Julia knows of such.
    pub fn dependencies(&self) -> Result<Vec<Dependency>, VersionError> {
        let names: BTreeMap<_, _> = self.deps.iter().chain(&self.weakdeps).collect();
        let dependency = |(name, uuid): (&String, &Uuid)| {
            let (listed, weak) = (self.deps.contains_key(name), self.weakdeps.contains_key(name));
            Ok(Dependency { listed, weak, ..Dependency::on(name, *uuid, self.allowed(name)?) })
        };
        names.into_iter().map(dependency).collect()
    }

    /// What `[targets]` adds for `test` or for `build`.
    pub fn target(&self, target: &str) -> Result<Vec<Dependency>, ProjectError> {
        let dependency = |name: &String| {
            let uuid = [&self.extras, &self.weakdeps, &self.deps].into_iter().find_map(|table| table.get(name));
            Ok(Dependency::on(name, *uuid.ok_or_else(|| ProjectError::Target(name.clone()))?, self.allowed(name)?))
        };
        self.targets.get(target).into_iter().flatten().map(dependency).collect()
    }

    /// Whether it needs that package, for itself or for a target.
    pub fn lists(&self, uuid: Uuid) -> bool {
        [&self.deps, &self.weakdeps, &self.extras].iter().any(|table| table.values().any(|listed| *listed == uuid))
    }

    /// Those of its own dependencies, and of what is `wanted` besides.
    pub fn remote_sources(&self, owner: ProjectOwner, wanted: &[Dependency]) -> impl Iterator<Item = RemoteSource> {
        let is_needed = |name: &str| self.deps.contains_key(name) || wanted.iter().any(|one| *one.name == *name);
        let is_remote = |source: &Source| source.path.is_none() && (source.url.is_some() || source.rev.is_some());
        let remote = self.sources.iter().filter(move |(name, source)| is_needed(name) && is_remote(source));
        remote.map(move |(name, Source { url, rev, subdir, .. })| RemoteSource {
            owner,
            name: name.clone(),
            url: url.clone(),
            rev: rev.clone(),
            subdir: subdir.clone(),
        })
    }

    /// The folders that `[sources]` names, relative to the project.
    pub fn source_paths(&self) -> impl Iterator<Item = &Path> {
        self.sources.values().filter_map(|source| source.path.as_deref())
    }
}

/// Reads `JuliaNAME` or else `NAME`, as Julia does for each of its project files.
pub fn read_toml<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<Option<T>, ProjectError> {
    let Some(name) = [format!("Julia{name}"), name.to_owned()].into_iter().find(|name| folder.join(name).is_file())
    else {
        return Ok(None);
    };
    let bytes = bounds::TEXT
        .read(&folder.join(&name))
        .map_err(|source| ProjectError::Unreadable { name: name.clone(), source })?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    toml::from_str(&text).map(Some).map_err(|error| {
        let line =
            text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count() + 1;
        ProjectError::Invalid { name, line, message: error.message().to_owned() }
    })
}
