//! A read-only Pkg server for one step, which answers from the run's registry and downloads.
//!
//! It asks the outside only for what the registry lists, and for artifacts that the step's packages list. So a step
//! can choose among public files, and can send nothing of its own.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use fs_err as fs;
use uuid::Uuid;

use super::artifacts::{self, Artifact};
use super::registry::{LazyRegistry, Member, SharedRegistry, is_foreign};
use super::sources::{Sources, Unavailable};
use crate::fault::Fault;
use crate::host::tree::{self, TreeHash};
use crate::host::{Host, archive};
use crate::model::Key;
use crate::plan::FileServer;
use crate::store::EntryKind;

/// Answers one step's Pkg requests for the registry, its packages and their artifacts.
pub struct StepServer<'a> {
    registry: &'a SharedRegistry,
    /// The folders of the step's packages, and of those that it has downloaded.
    packages: Mutex<Vec<PathBuf>>,
}

impl<'a> StepServer<'a> {
    pub fn new(registry: &'a SharedRegistry, packages: Vec<PathBuf>) -> Self {
        Self { registry, packages: Mutex::new(packages) }
    }

    fn packages(&self) -> std::sync::MutexGuard<'_, Vec<PathBuf>> {
        self.packages.lock().expect("no thread panics with the lock")
    }

    fn package(
        &self,
        host: &Host,
        registry: &LazyRegistry<'_>,
        uuid: Uuid,
        tree: TreeHash,
    ) -> Result<Option<PathBuf>, Fault> {
        let Some(listing) = registry.get()?.get(uuid) else { return Ok(None) };
        let Some(published) = listing.published()?.iter().find(|one| one.tree == tree) else { return Ok(None) };
        let folder = if_any(Sources::new(host, registry, false).package(listing.release(published)?, tree))?;
        self.packages().extend(folder.clone());
        Ok(folder)
    }

    fn artifact(&self, host: &Host, registry: &LazyRegistry<'_>, tree: TreeHash) -> Result<Option<PathBuf>, Fault> {
        let folders = self.packages().clone();
        let listed = folders.iter().flat_map(|folder| [folder.clone(), folder.join("test")]);
        let listed: HashMap<TreeHash, (String, Artifact)> = listed
            .flat_map(|folder| artifacts::listed(&folder).unwrap_or_default())
            .map(|(name, artifact)| (artifact.tree, (name, artifact)))
            .collect();
        let Some((name, artifact)) = listed.get(&tree) else { return Ok(None) };
        if_any(Sources::new(host, registry, false).artifact(None, name, artifact))
    }
}

impl FileServer for StepServer<'_> {
    fn write(&self, host: &Host, path: &str, file: &Path) -> Result<bool, Fault> {
        let registry = self.registry.on(host);
        let folder = match Vec::from_iter(path.split('/').skip(1))[..] {
            ["registries"] => {
                let lines = packed_registries(host, &registry)?.into_iter().map(|(address, _)| address + "\n");
                return Ok(fs::write(file, String::from_iter(lines)).map(|()| true)?);
            }
            ["registry", ..] => {
                let found = packed_registries(host, &registry)?.into_iter().find(|(address, _)| address == path);
                return Ok(found.map(|(_, tarball)| fs::hard_link(tarball, file)).transpose()?.is_some());
            }
            ["package", uuid, tree] => match (uuid.parse(), tree.parse()) {
                (Ok(uuid), Ok(tree)) => self.package(host, &registry, uuid, tree)?,
                _ => None,
            },
            ["artifact", tree] => tree.parse().map_or(Ok(None), |tree| self.artifact(host, &registry, tree))?,
            _ => None,
        };
        Ok(folder.map(|folder| archive::pack(&folder, file, &tree::nothing)).transpose()?.is_some())
    }
}

fn packed_registries(host: &Host, registry: &LazyRegistry<'_>) -> Result<Vec<(String, PathBuf)>, Fault> {
    registry.get()?.members.iter().map(|member| packed_registry(host, member)).collect()
}

/// Its path on a Pkg server, and its tarball.
fn packed_registry(host: &Host, registry: &Member) -> Result<(String, PathBuf), Fault> {
    const TARBALL: &str = "registry.tar.gz";
    let folder = registry.files.folder(host)?;
    let key = Key::of("served registry").with(&tree::content_id(&host.store, &folder)?).finish();
    let entry = host.store.find_or_make(EntryKind::Downloads, key, |draft| {
        fs::create_dir(draft.data())?;
        let skip = |path: &Path| is_foreign(&folder, path);
        archive::pack(&folder, &draft.data().join(TARBALL), &skip)?;
        TreeHash::of(&folder, &skip)
    })?;
    Ok((format!("/registry/{}/{}", registry.uuid, entry.record), entry.data().join(TARBALL)))
}

fn if_any(fetched: Result<PathBuf, Unavailable>) -> Result<Option<PathBuf>, Fault> {
    match fetched {
        Ok(folder) => Ok(Some(folder)),
        Err(Unavailable::Failed(message)) => Err(std::io::Error::other(message).into()),
        Err(Unavailable::Gone(_) | Unavailable::Unreachable(_) | Unavailable::NotStored) => Ok(None),
    }
}
