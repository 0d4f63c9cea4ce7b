//! A package's `Project.toml`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::release::{Dependency, Origin, Release, is_package_name};
use super::version::{self, VersionError, Versions};
use crate::bounds;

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
    pub entryfile: Option<String>,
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

#[derive(Debug, Clone, Deserialize)]
struct Source {
    path: Option<PathBuf>,
}

/// A TOML value that may be written as a single item or as a list.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
pub enum OneOrMany<T = String> {
    One(T),
    Many(Vec<T>),
}

impl<T> OneOrMany<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

impl Project {
    /// The project in `folder`, if it has one.
    pub fn read(folder: &Path) -> Result<Option<Self>, ProjectError> {
        read_toml(folder, "Project.toml")
    }

    pub fn allowed(&self, name: &str) -> Result<Versions, VersionError> {
        self.compat.get(name).map_or_else(|| Ok(version::any()), |text| version::compat(text))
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
