//! What a local package's code can see beyond its own files: its repository, and what its links lead to.

mod linked;
mod repository;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::tree::{self, TreeHash};
use crate::model::Key;
use crate::store::{Draft, Store};
pub use linked::Linked;
pub use repository::Repository;

/// The paths upwards that a compiler would read for a source file.
pub type Includes = fn(&Path) -> Vec<PathBuf>;

/// A folder in the store, with a key for its content.
#[derive(Clone)]
pub struct Frozen {
    pub key: Key,
    pub folder: PathBuf,
}

impl Frozen {
    pub fn keep(store: &Store, draft: Draft) -> io::Result<Self> {
        let hash = TreeHash::of(&draft.data(), &tree::nothing)?;
        Ok(Self { key: hash.key(), folder: tree::keep(store, draft, hash)?.data() })
    }
}

/// All that the code in some of the user's folders can see.
pub struct Surroundings {
    /// Those folders, none of which lies in another.
    pub roots: BTreeSet<PathBuf>,
    pub repositories: BTreeSet<Repository>,
    pub linked: Linked,
}

impl Surroundings {
    /// `beside_config` is the configuration's folder, into which links may lead too.
    pub fn of(store: &Store, roots: BTreeSet<PathBuf>, beside_config: Option<&Path>, includes: Includes) -> Self {
        let repositories = BTreeSet::from_iter(roots.iter().filter_map(|root| Repository::around(store, root)));
        let mut bounds = Vec::from_iter(repositories.iter().map(|repository| repository.top.as_path()));
        // The files of a pull request reach nothing of this machine.
        if roots.iter().all(|root| !root.starts_with(store.root())) {
            bounds.extend(roots.iter().filter_map(|root| root.parent()).chain(beside_config));
        }
        bounds.retain(|bound| {
            bound.parent().is_some() && std::env::home_dir().is_none_or(|home| !home.starts_with(bound))
        });
        Self { linked: Linked::find(store, &roots, &bounds, includes), roots, repositories }
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.roots.iter().chain(self.repositories.iter().map(|repository| &repository.top)).chain(self.linked.paths())
    }
}
