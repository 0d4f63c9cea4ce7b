//! Brings package sources and artifacts into the store, each once and checked by its tree hash.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use uuid::Uuid;

use super::artifacts::Artifact;
use super::registry::{LazyRegistry, PkgServer};
use super::release::Release;
use crate::fault::Fault;
use crate::host::git::{GitError, Repository};
use crate::host::tree::{self, TreeHash};
use crate::host::{Event, FetchError, Host, archive};
use crate::model::without_credentials;
use crate::store::{EntryKind, EntryName, Sharing, Store};

/// Why the files of a package or an artifact could not be brought into the store.
#[derive(Debug, Clone)]
pub enum Unavailable {
    /// A dry plan does not download.
    NotStored,
    /// Every source answered that it has no such thing.
    Gone(String),
    /// No Pkg server has it, and its own repository or addresses do not answer.
    Unreachable(String),
    Failed(String),
}

/// With more unreachable sources than this, and one in twenty besides, it is our network that has failed.
const MOST_UNREACHABLE: usize = 5;

type Fetched = Result<PathBuf, Unavailable>;

/// Downloads package sources and artifacts into the store, each tree once.
pub struct Sources<'a> {
    host: &'a Host,
    registry: &'a LazyRegistry<'a>,
    server: Option<PkgServer>,
    dry: bool,
    /// Threads that want the same tree wait for the first.
    trees: Mutex<HashMap<TreeHash, Arc<OnceLock<Fetched>>>>,
    unreachable: AtomicUsize,
}

enum Source<'a> {
    /// With the path on it.
    PkgServer(&'a PkgServer, String),
    Tarball {
        url: String,
        sha256: Option<String>,
    },
    Git(String),
}

#[derive(Debug, thiserror::Error)]
enum SourceError {
    #[error("{url} has the wrong {what}: {found}")]
    Mismatch { url: String, what: &'static str, found: String },
    #[error("cannot unpack {url}")]
    Unpack { url: String, source: io::Error },
    #[error("{0} does not have this tree")]
    NoTree(String),
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl<'a> Sources<'a> {
    pub fn new(host: &'a Host, registry: &'a LazyRegistry<'a>, dry: bool) -> Self {
        Self {
            host,
            registry,
            server: PkgServer::from_environment(),
            dry,
            trees: Mutex::default(),
            unreachable: AtomicUsize::new(0),
        }
    }

    pub fn package(&self, release: &Release, hash: TreeHash) -> Fetched {
        self.once(hash, &format!("{} {}", release.name, release.version), || {
            let listing = self.registry.get()?.get(release.uuid);
            let repositories = listing.map(|listing| listing.repositories()).transpose()?.into_iter().flatten();
            let server = self.on_server(Some(release.uuid), format!("/package/{}/{hash}", release.uuid));
            Ok(server.into_iter().chain(repositories.map(Source::Git)).collect())
        })
    }

    /// The `owner` is the package that lists it, where that is known.
    pub fn artifact(&self, owner: Option<Uuid>, name: &str, artifact: &Artifact) -> Fetched {
        self.once(artifact.tree, &format!("the artifact {name}"), || {
            let mirrors = artifact
                .download
                .iter()
                .map(|mirror| Source::Tarball { url: mirror.url.clone(), sha256: mirror.sha256.clone() });
            Ok(self.on_server(owner, format!("/artifact/{}", artifact.tree)).into_iter().chain(mirrors).collect())
        })
    }

    fn on_server(&self, package: Option<Uuid>, path: String) -> Option<Source<'_>> {
        let is_public = self.registry.if_loaded().is_none_or(|registry| registry.is_public(package));
        let server = self.server.as_ref().filter(|server| server.is_chosen || is_public);
        server.map(|server| Source::PkgServer(server, path))
    }

    fn once<'s>(
        &self,
        hash: TreeHash,
        what: &str,
        sources: impl FnOnce() -> Result<Vec<Source<'s>>, Fault>,
    ) -> Fetched {
        let cell = Arc::clone(self.trees.lock().expect("no thread panics with the lock").entry(hash).or_default());
        let failed = |fault: Fault| Unavailable::Failed(format!("cannot get {what}: {}", fault.describe()));
        let find = if self.dry { Store::find::<()> } else { Store::find_shared };
        let obtain =
            || match find(&self.host.store, EntryKind::Downloads, hash.key()).map_err(|error| failed(error.into()))? {
                Some(entry) => Ok(entry.data()),
                None if self.dry => Err(Unavailable::NotStored),
                None => self.first_of(&sources().map_err(failed)?, hash, what),
            };
        cell.get_or_init(obtain).clone()
    }

    fn first_of(&self, sources: &[Source<'_>], hash: TreeHash, what: &str) -> Fetched {
        self.host.tell(Event::Detail(&format!("downloading {what}")));
        let mut errors = Vec::new();
        for source in sources {
            match self.fetch(source, hash) {
                Ok(folder) => return Ok(folder),
                Err(error) => errors.push(error),
            }
        }
        let is_absent = |error: &SourceError| {
            matches!(error, SourceError::Fetch(FetchError::Absent { .. }) | SourceError::NoTree(_))
        };
        let is_dead = |(source, error): (&Source<'_>, &SourceError)| match (source, error) {
            (Source::Git(_), SourceError::Git(GitError::Failed { action, .. })) => action == "fetch",
            (Source::Tarball { .. }, SourceError::Fetch(FetchError::Transfer { .. })) => true,
            _ => is_absent(error),
        };
        let reasons: Vec<_> = errors.iter().map(|error| crate::fault::with_causes(error)).collect();
        let message = format!(
            "cannot get {what}: {}",
            if reasons.is_empty() { "it has no source".to_owned() } else { reasons.join("; ") }
        );
        Err(if errors.iter().all(is_absent) {
            Unavailable::Gone(message)
        } else if sources.iter().zip(&errors).all(is_dead) && self.is_one_of_few_unreachable() {
            Unavailable::Unreachable(message)
        } else {
            Unavailable::Failed(message)
        })
    }

    /// Counts one more.
    pub fn is_one_of_few_unreachable(&self) -> bool {
        let asked_for = self.trees.lock().expect("no thread panics with the lock").len();
        self.unreachable.fetch_add(1, Ordering::Relaxed) < MOST_UNREACHABLE + asked_for / 20
    }

    fn fetch(&self, source: &Source<'_>, hash: TreeHash) -> Result<PathBuf, SourceError> {
        let (draft, file) = (self.host.store.draft()?, self.host.store.scratch_path());
        let url = &match source {
            Source::PkgServer(server, path) => {
                let url = format!("{}{path}", server.url);
                server.download(self.host, path, file.path())?;
                unpack(file.path(), &url, None, &draft.data()).map(|()| url)?
            }
            Source::Tarball { url, sha256 } => {
                self.host.download(url, file.path())?;
                unpack(file.path(), url, sha256.as_deref(), &draft.data()).map(|()| url.clone())?
            }
            Source::Git(url) => self.export(url, hash, &draft.data()).map(|()| url.clone())?,
        };
        let found = TreeHash::of(&draft.data(), &|path| path.ends_with(".git"))?;
        // A repository vouches for its own objects, and may have submodules that no folder shows.
        if found != hash && !matches!(source, Source::Git(_)) {
            return Err(SourceError::Mismatch {
                url: without_credentials(url),
                what: "tree hash",
                found: found.to_string(),
            });
        }
        let entry = tree::keep(&self.host.store, draft, hash)?;
        self.host.store.share(EntryName::new(EntryKind::Downloads, hash.key()), &entry, Sharing::IfFirst);
        Ok(entry.data())
    }

    fn export(&self, url: &str, hash: TreeHash, destination: &Path) -> Result<(), SourceError> {
        let (mirror, id) = (Repository::mirror(self.host, url)?, hash.to_string());
        if mirror.resolve(&id, "tree")?.is_none() {
            mirror.fetch_branches_and_tags()?;
        }
        mirror.resolve(&id, "tree")?.ok_or_else(|| SourceError::NoTree(without_credentials(url)))?;
        Ok(mirror.export(&id, destination)?)
    }
}

/// The `file` has come from `url`.
fn unpack(file: &Path, url: &str, sha256: Option<&str>, destination: &Path) -> Result<(), SourceError> {
    if let Some(expected) = sha256 {
        let found = tree::sha256(file)?;
        if !found.eq_ignore_ascii_case(expected) {
            return Err(SourceError::Mismatch { url: without_credentials(url), what: "SHA-256 checksum", found });
        }
    }
    archive::unpack(file, destination).map_err(|source| SourceError::Unpack { url: without_credentials(url), source })
}
