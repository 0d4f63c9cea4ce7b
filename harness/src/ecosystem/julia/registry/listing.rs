//! What the registries say of one package.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use pubgrub::Ranges;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::RegistryError;
use super::files::Files;
use crate::ecosystem::julia::release::{Dependency, Origin, Release};
use crate::ecosystem::julia::version::{self, Version, VersionError, Versions};
use crate::host::tree::TreeHash;
use crate::model::OneOrMany;

/// A registered package. Its versions and dependencies are read on first use.
pub struct Listing {
    pub uuid: Uuid,
    pub name: Arc<str>,
    folders: Vec<Folder>,
    /// Newest first.
    published: OnceLock<Result<Box<[Published]>, RegistryError>>,
}

/// A package's files in one registry.
struct Folder {
    path: String,
    files: Arc<Files>,
    is_public: bool,
    compat: OnceLock<Result<Sections<Versions>, RegistryError>>,
    dependencies: OnceLock<Result<Dependencies, RegistryError>>,
}

/// One registered version of a package, with the hash of its source tree.
pub struct Published {
    pub version: Version,
    pub label: String,
    pub tree: TreeHash,
    pub yanked: bool,
    /// Its place among the listing's folders.
    folder: usize,
    release: OnceLock<Arc<Release>>,
}

/// Names with their values, each for a range of the package's own versions.
type Sections<T> = Box<[(Versions, Box<[(Arc<str>, T)]>)]>;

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
    pub(super) fn new(uuid: Uuid, name: &str, path: String, files: &Arc<Files>, is_public: bool) -> Self {
        let (files, compat, dependencies) = (Arc::clone(files), OnceLock::new(), OnceLock::new());
        let folders = vec![Folder { path, files, is_public, compat, dependencies }];
        Self { uuid, name: name.into(), folders, published: OnceLock::new() }
    }

    /// Adds what a later registry has of the same package. Neither may have been read.
    pub(super) fn join(&mut self, later: Self) {
        self.folders.extend(later.folders);
    }

    pub(super) fn is_public(&self) -> bool {
        self.folders.iter().any(|folder| folder.is_public)
    }

    /// Newest first, yanked ones included.
    pub fn published(&self) -> Result<&[Published], RegistryError> {
        self.published.get_or_init(|| self.read_versions()).as_deref().map_err(Clone::clone)
    }

    pub fn runs_on(&self, published: &Published, julia: Version) -> Result<bool, RegistryError> {
        let compat = self.folders[published.folder].compat()?;
        let mut ranges = rows_for(compat, published.version).filter(|(name, _)| &**name == "julia");
        Ok(ranges.all(|(_, range)| range.contains(&julia)))
    }

    /// The packages that a version needs on today's Julia, which takes no look at their ranges.
    pub fn required_by(&self, &Published { version, folder, .. }: &Published) -> Result<Vec<&str>, RegistryError> {
        let Dependencies { listed, weak, .. } = self.folders[folder].dependencies()?;
        let is_weak = |uuid: &Uuid| rows_for(weak, version).any(|(_, other)| other == uuid);
        Ok(rows_for(listed, version).filter(|(_, uuid)| !is_weak(uuid)).map(|(name, _)| &**name).collect())
    }

    pub fn release<'a>(&self, published: &'a Published) -> Result<&'a Arc<Release>, RegistryError> {
        if let Some(release) = published.release.get() {
            return Ok(release);
        }
        let folder = &self.folders[published.folder];
        let (compat, sections, version) = (folder.compat()?, folder.dependencies()?, published.version);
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

    /// The URL of its git repository, by each registry.
    pub fn repositories(&self) -> Result<Vec<String>, RegistryError> {
        #[derive(Deserialize, Default)]
        struct Package {
            repo: Option<String>,
        }
        self.folders
            .iter()
            .filter_map(|folder| folder.parse("Package.toml").map(|Package { repo }| repo).transpose())
            .collect()
    }

    fn read_versions(&self) -> Result<Box<[Published]>, RegistryError> {
        let mut all = Vec::new();
        for (place, folder) in self.folders.iter().enumerate() {
            for (label, VersionRow { tree, yanked }) in folder.parse::<BTreeMap<String, _>>("Versions.toml")? {
                let version = label.parse().map_err(|error| folder.invalid("Versions.toml", &error))?;
                all.push(Published { version, label, tree, yanked, folder: place, release: OnceLock::new() });
            }
        }
        // A version is yanked only if every registry that has it says so.
        all.sort_by_key(|published| (std::cmp::Reverse(published.version), published.yanked));
        let is_twice = |a: &Published, b: &Published| a.label == b.label;
        if let Some([_, other]) = all.array_windows().find(|[a, b]| is_twice(a, b) && a.tree != b.tree) {
            let file = format!("{}/Versions.toml", self.folders[other.folder].path);
            return Err(RegistryError::File {
                file,
                problem: format!("gives {} another tree than a second registry does", other.label),
            });
        }
        all.dedup_by(|a, b| is_twice(a, b));
        Ok(all.into())
    }
}

impl Folder {
    fn compat(&self) -> Result<&Sections<Versions>, RegistryError> {
        self.compat.get_or_init(|| self.sections("Compat.toml", union)).as_ref().map_err(Clone::clone)
    }

    fn dependencies(&self) -> Result<&Dependencies, RegistryError> {
        let read = || {
            let (listed, weak) = (self.sections("Deps.toml", Ok)?, self.sections("WeakDeps.toml", Ok)?);
            let weak_compat = if weak.is_empty() { Box::default() } else { self.sections("WeakCompat.toml", union)? };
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
