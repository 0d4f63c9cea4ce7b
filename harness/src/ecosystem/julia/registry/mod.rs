//! A Julia registry. Its index is read once, and each package's files only when they are needed.

mod files;
mod listing;
mod obtain;
mod rank;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use uuid::Uuid;

use super::release::is_package_name;
use crate::host::Host;
use files::Files;
pub use files::is_foreign;
pub use listing::Listing;
pub use obtain::{GENERAL, LazyRegistry, PkgServer, SharedRegistry};

/// Why a registry cannot be obtained, or one of its files cannot be read.
#[derive(Debug, Clone, thiserror::Error)]
pub enum RegistryError {
    #[error("the registry's {file} {problem}")]
    File { file: String, problem: String },
    #[error("the registry is needed, but {0}")]
    Unavailable(String),
}

/// A Julia registry's index, which finds a package's listing by name or by UUID.
pub struct Registry {
    pub name: String,
    pub uuid: Uuid,
    files: Arc<Files>,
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
        let packages: HashMap<_, _> =
            rows.map(|(uuid, row)| (uuid, Listing::new(uuid, &row.name, row.path, &files))).collect();
        let by_name = packages.values().map(|listing| (Arc::clone(&listing.name), listing.uuid)).collect();
        Ok(Self { name: index.name, uuid: index.uuid, files, packages, by_name })
    }

    pub fn get(&self, uuid: Uuid) -> Option<&Listing> {
        self.packages.get(&uuid)
    }

    pub fn named(&self, name: &str) -> Option<&Listing> {
        self.get(*self.by_name.get(name)?)
    }

    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.packages.values()
    }

    pub fn save(&self, tarball: &Path) -> std::io::Result<()> {
        self.files.save(tarball)
    }

    /// The registry as a folder, for tests that call Pkg themselves.
    pub fn folder(&self, host: &Host) -> std::io::Result<PathBuf> {
        self.files.folder(host)
    }
}
