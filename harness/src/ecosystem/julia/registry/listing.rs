//! What a registry says of one package.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use pubgrub::Ranges;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::RegistryError;
use super::files::Files;
use crate::ecosystem::julia::project::OneOrMany;
use crate::ecosystem::julia::release::{Dependency, Origin, Release};
use crate::ecosystem::julia::version::{self, Version, VersionError, Versions};
use crate::host::tree::TreeHash;

/// A package's entry in a registry. Its versions and dependencies are read on first use.
pub struct Listing {
    pub uuid: Uuid,
    pub name: Arc<str>,
    path: String,
    files: Arc<Files>,
    versions: OnceLock<Result<Catalogue, RegistryError>>,
    dependencies: OnceLock<Result<Dependencies, RegistryError>>,
}

/// One registered version of a package, with the hash of its source tree.
pub struct Published {
    pub version: Version,
    pub label: String,
    pub tree: TreeHash,
    pub yanked: bool,
    release: OnceLock<Arc<Release>>,
}

/// Names with their values, each for a range of the package's own versions.
type Sections<T> = Vec<(Versions, Vec<(Arc<str>, T)>)>;

struct Catalogue {
    /// Newest first.
    published: Vec<Published>,
    compat: Sections<Versions>,
}

struct Dependencies {
    listed: Sections<Uuid>,
    weak: Sections<Uuid>,
    weak_compat: Sections<Versions>,
}

#[derive(Deserialize)]
struct VersionRow {
    #[serde(rename = "git-tree-sha1")]
    tree: TreeHash,
    #[serde(default)]
    yanked: bool,
}

impl Listing {
    pub(super) fn new(uuid: Uuid, name: &str, path: String, files: &Arc<Files>) -> Self {
        Self {
            uuid,
            name: name.into(),
            path,
            files: Arc::clone(files),
            versions: OnceLock::new(),
            dependencies: OnceLock::new(),
        }
    }

    /// Newest first, yanked ones included.
    pub fn published(&self) -> Result<&[Published], RegistryError> {
        Ok(&self.catalogue()?.published)
    }

    pub fn runs_on(&self, published: &Published, julia: Version) -> Result<bool, RegistryError> {
        let mut ranges = rows_for(&self.catalogue()?.compat, published.version).filter(|(name, _)| &**name == "julia");
        Ok(ranges.all(|(_, range)| range.contains(&julia)))
    }

    /// The packages that a version needs on today's Julia, which takes no look at their ranges.
    pub fn required_by(&self, version: Version) -> Result<Vec<&str>, RegistryError> {
        let Dependencies { listed, weak, .. } = self.dependencies()?;
        let is_weak = |uuid: &Uuid| rows_for(weak, version).any(|(_, other)| other == uuid);
        Ok(rows_for(listed, version).filter(|(_, uuid)| !is_weak(uuid)).map(|(name, _)| &**name).collect())
    }

    pub fn release<'a>(&self, published: &'a Published) -> Result<&'a Arc<Release>, RegistryError> {
        if let Some(release) = published.release.get() {
            return Ok(release);
        }
        let (compat, sections, version) = (&self.catalogue()?.compat, self.dependencies()?, published.version);
        let allowed = |wanted: &str| {
            let ranges = rows_for(compat, version).chain(rows_for(&sections.weak_compat, version));
            ranges.filter(|(name, _)| &**name == wanted).fold(version::any(), |all, (_, range)| all.intersection(range))
        };
        let mut dependencies = BTreeMap::new();
        for (rows, is_weak) in [(&sections.listed, false), (&sections.weak, true)] {
            for (name, uuid) in rows_for(rows, version).filter(|(name, _)| &**name != "julia") {
                let new = || Dependency {
                    uuid: *uuid,
                    name: Arc::clone(name),
                    versions: allowed(name),
                    listed: !is_weak,
                    weak: false,
                };
                dependencies.entry(name).or_insert_with(new).weak |= is_weak;
            }
        }
        let release = Release {
            uuid: self.uuid,
            name: Arc::clone(&self.name),
            version,
            label: Some(published.label.clone()),
            origin: Origin::Registry(published.tree),
            julia: allowed("julia"),
            dependencies: dependencies.into_values().collect(),
        };
        Ok(published.release.get_or_init(|| Arc::new(release)))
    }

    /// The URL of its git repository.
    pub fn repository(&self) -> Result<Option<String>, RegistryError> {
        #[derive(Deserialize, Default)]
        struct Package {
            repo: Option<String>,
        }
        Ok(self.parse::<Package>("Package.toml")?.repo)
    }

    fn catalogue(&self) -> Result<&Catalogue, RegistryError> {
        let read = || {
            let mut published = Vec::new();
            for (label, row) in self.parse::<BTreeMap<String, VersionRow>>("Versions.toml")? {
                let version = label.parse().map_err(|error| self.invalid("Versions.toml", &error))?;
                published.push(Published {
                    version,
                    label,
                    tree: row.tree,
                    yanked: row.yanked,
                    release: OnceLock::new(),
                });
            }
            published.sort_by_key(|published| std::cmp::Reverse(published.version));
            Ok(Catalogue { published, compat: self.sections("Compat.toml", union)? })
        };
        self.versions.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    fn dependencies(&self) -> Result<&Dependencies, RegistryError> {
        let read = || {
            let (listed, weak) = (self.sections("Deps.toml", Ok)?, self.sections("WeakDeps.toml", Ok)?);
            let weak_compat = if weak.is_empty() { Vec::new() } else { self.sections("WeakCompat.toml", union)? };
            Ok(Dependencies { listed, weak, weak_compat })
        };
        self.dependencies.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    fn sections<R: DeserializeOwned, T>(
        &self,
        file: &str,
        convert: fn(R) -> Result<T, VersionError>,
    ) -> Result<Sections<T>, RegistryError> {
        let sections = self.parse::<BTreeMap<String, BTreeMap<Arc<str>, R>>>(file)?.into_iter().map(|(range, rows)| {
            let rows = rows.into_iter().map(|(name, raw)| Ok((name, convert(raw)?)));
            Ok((version::registry_range(&range)?, rows.collect::<Result<_, _>>()?))
        });
        sections.collect::<Result<_, _>>().map_err(|error| self.invalid(file, &error))
    }

    fn parse<T: DeserializeOwned + Default>(&self, file: &str) -> Result<T, RegistryError> {
        Ok(self.files.parse(&format!("{}/{file}", self.path))?.unwrap_or_default())
    }

    fn invalid(&self, file: &str, error: &VersionError) -> RegistryError {
        RegistryError::File { file: format!("{}/{file}", self.path), problem: format!("is not valid: {error}") }
    }
}

fn union(ranges: OneOrMany) -> Result<Versions, VersionError> {
    ranges.as_slice().iter().try_fold(Ranges::empty(), |union, range| Ok(union.union(&version::registry_range(range)?)))
}

fn rows_for<T>(sections: &Sections<T>, version: Version) -> impl Iterator<Item = &(Arc<str>, T)> {
    sections.iter().filter(move |(range, _)| range.contains(&version)).flat_map(|(_, rows)| rows)
}
