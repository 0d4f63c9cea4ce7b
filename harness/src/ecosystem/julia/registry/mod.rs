//! The Julia registries of a run, as one. Their indexes are read once, and each package's files only when they are needed.

mod files;
mod listing;
mod login;
mod obtain;
mod pkg_server;
mod rank;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use uuid::Uuid;

use super::release::is_package_name;
use crate::host::Host;
use files::Files;
pub use files::is_foreign;
pub use listing::Listing;
pub use obtain::{LazyRegistry, SharedRegistry};
pub use pkg_server::{PkgServer, SERVER_VARIABLE};

const GENERAL: Uuid = uuid::uuid!("23338594-aafe-5451-b93e-139f81909106");

/// Why a registry cannot be obtained, or one of its files cannot be read.
#[derive(Debug, Clone, thiserror::Error)]
pub enum RegistryError {
    #[error("the registry's {file} {problem}")]
    File { file: String, problem: String },
    #[error("the registry is needed, but {0}")]
    Unavailable(String),
}

/// One of a run's registries.
pub struct Member {
    name: String,
    pub uuid: Uuid,
    pub files: Arc<Files>,
}

/// The indexes of a run's registries, which find a package's listing by name or by UUID.
pub struct Registry {
    pub members: Vec<Member>,
    packages: HashMap<Uuid, Listing>,
    by_name: HashMap<Arc<str>, Uuid>,
}

#[derive(Deserialize)]
struct Index {
    name: String,
    uuid: Uuid,
    #[serde(default)]
    packages: HashMap<Uuid, IndexRow>,
}

#[derive(Deserialize)]
struct IndexRow {
    name: String,
    path: String,
}

const INDEX: &str = "Registry.toml";

impl Registry {
    fn read(files: Files) -> Result<Self, RegistryError> {
        let absent = || RegistryError::File { file: INDEX.to_owned(), problem: "is missing".to_owned() };
        let index: Index = files.parse(INDEX)?.ok_or_else(absent)?;
        let files = Arc::new(files);
        // A registry lists Julia itself, so that packages can give it a version range.
        let rows = index.packages.into_iter().filter(|(_, row)| row.name != "julia" && is_package_name(&row.name));
        let packages: HashMap<_, _> = rows
            .map(|(uuid, row)| (uuid, Listing::new(uuid, &row.name, row.path, &files, index.uuid == GENERAL)))
            .collect();
        let by_name = packages.values().map(|listing| (Arc::clone(&listing.name), listing.uuid)).collect();
        Ok(Self { members: vec![Member { name: index.name, uuid: index.uuid, files }], packages, by_name })
    }

    /// As in Pkg, a package has the versions of both. Of two packages with one name, that name means the earlier.
    fn join(mut self, later: Self) -> Self {
        self.members.extend(later.members);
        for (uuid, listing) in later.packages {
            self.by_name.entry(Arc::clone(&listing.name)).or_insert(uuid);
            match self.packages.entry(uuid) {
                Entry::Vacant(entry) => drop(entry.insert(listing)),
                Entry::Occupied(mut entry) => entry.get_mut().join(listing),
            }
        }
        self
    }

    /// Whether General has the package. Without a package, whether the run has no other registry.
    pub fn is_public(&self, package: Option<Uuid>) -> bool {
        let is_in_general = package.and_then(|uuid| self.get(uuid)).is_some_and(Listing::is_public);
        is_in_general || self.members.iter().all(|member| member.uuid == GENERAL)
    }

    pub fn get(&self, uuid: Uuid) -> Option<&Listing> {
        self.packages.get(&uuid)
    }

    pub fn named(&self, name: &str) -> Option<&Listing> {
        self.get(*self.by_name.get(name)?)
    }

    /// Those that can be selected by name.
    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.by_name.values().map(|uuid| &self.packages[uuid])
    }

    pub fn save(&self, tarball: &dyn Fn(usize) -> PathBuf) -> std::io::Result<()> {
        self.members.iter().enumerate().try_for_each(|(place, member)| member.files.save(&tarball(place)))
    }

    /// Each as a folder with its name in a depot, for tests that call Pkg themselves.
    pub fn folders(&self, host: &Host) -> std::io::Result<Vec<(String, PathBuf)>> {
        let general = self.members.iter().position(|member| member.uuid == GENERAL).unwrap_or(0);
        let name =
            |place: usize| if place == general { "General".to_owned() } else { format!("Registry{}", place + 1) };
        self.members.iter().enumerate().map(|(place, member)| Ok((name(place), member.files.folder(host)?))).collect()
    }
}
