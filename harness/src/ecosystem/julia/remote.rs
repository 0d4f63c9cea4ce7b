//! Packages that a project's `[sources]` takes from a git repository.
//!
//! A stranger's package chooses the address, and its tests could print what they get. So it gets only what anybody can
//! fetch. A private registry's repositories are for local packages and for that registry's own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::project::{Project, ProjectOwner, RemoteSource};
use super::registry::LazyRegistry;
use super::release::{Origin, Release};
use super::sources::{Sources, Unavailable};
use crate::fault::Fault;
use crate::host::git::{GitError, Repository};
use crate::host::{Host, tree};

const PUBLIC_HOSTS: [&str; 4] = ["github.com", "gitlab.com", "codeberg.org", "bitbucket.org"];

/// A release, with the repositories that its own project names. There is none for an address that is not followed.
pub type Fetched = Result<Option<(Arc<Release>, Vec<RemoteSource>)>, Unavailable>;

/// Fetches each source once, so that all variants get the same commit of a branch.
pub struct RemoteSources<'a> {
    host: &'a Host,
    registry: &'a LazyRegistry<'a>,
    dry: bool,
    fetched: Mutex<HashMap<RemoteSource, Arc<OnceLock<Fetched>>>>,
}

impl<'a> RemoteSources<'a> {
    pub fn new(host: &'a Host, registry: &'a LazyRegistry<'a>, dry: bool) -> Self {
        Self { host, registry, dry, fetched: Mutex::default() }
    }

    /// `others` counts the sources that cannot be reached.
    pub fn get(&self, source: &RemoteSource, others: &Sources<'_>) -> Fetched {
        if self.dry {
            return Err(Unavailable::NotStored);
        }
        let cell =
            Arc::clone(self.fetched.lock().expect("no thread panics with the lock").entry(source.clone()).or_default());
        let fetch = || match self.fetch(source) {
            Ok(Err(Unavailable::Unreachable(why))) if !others.is_one_of_few_unreachable() => {
                Err(Unavailable::Failed(why))
            }
            Ok(fetched) => fetched,
            Err(fault) => Err(Unavailable::Failed(fault.describe())),
        };
        cell.get_or_init(fetch).clone()
    }

    /// The outer error is the harness's.
    fn fetch(&self, source @ RemoteSource { name, rev, subdir, .. }: &RemoteSource) -> Result<Fetched, Fault> {
        let gone = |why: String| Ok(Err(Unavailable::Gone(why)));
        let (repository, owner) = match self.address(source)? {
            Some((url, true)) => (Repository::mirror(self.host, &url)?, ProjectOwner::User),
            Some((url, false)) => (Repository::anonymous_mirror(self.host, &url)?, ProjectOwner::Stranger),
            None => return Ok(Ok(None)),
        };
        let rev = rev.as_deref().unwrap_or("HEAD");
        let commit = match repository.commit(rev) {
            Ok(commit) => commit,
            Err(fault @ Fault::Mistake(_)) => return gone(fault.describe()),
            Err(Fault::Harness(error)) if matches!(error.downcast_ref(), Some(GitError::Failed { .. })) => {
                return Ok(Err(Unavailable::Unreachable(error.to_string())));
            }
            Err(fault) => return Err(fault),
        };
        let (draft, subdir) = (self.host.store.draft()?, subdir.as_deref().unwrap_or_default());
        let id =
            repository.text(&["rev-parse", "--verify", "--quiet", &format!("{commit}:{subdir}")]).unwrap_or_default();
        let (Ok(hash), Ok(Some(_))) = (id.parse(), repository.resolve(&id, "tree")) else {
            return gone(format!("{rev} of {name} has no folder `{subdir}`"));
        };
        repository.export(&id, &draft.data())?;
        let project =
            Project::read(&tree::keep(&self.host.store, draft, hash)?.data()).ok().flatten().unwrap_or_default();
        match project.release(Origin::Local(hash, None)) {
            Ok(Some(release)) if *release.name == **name => {
                Ok(Ok(Some((Arc::new(release), project.remote_sources(owner, &[]).collect()))))
            }
            _ => gone(format!("{rev} of that repository is not the package {name}")),
        }
    }

    /// The address to fetch, and whether with the user's credentials.
    fn address(&self, RemoteSource { owner, name, url, .. }: &RemoteSource) -> Result<Option<(String, bool)>, Fault> {
        let on_public_host = url.clone().filter(|url| is_on_public_host(url)).map(|url| (url, false));
        let Ok(registry) = self.registry.get() else { return Ok(on_public_host) };
        let Some(listing) = registry.named(name) else { return Ok(on_public_host) };
        let is_private = !registry.is_public(Some(listing.uuid));
        let is_insider = match *owner {
            ProjectOwner::User => true,
            ProjectOwner::Registered(uuid) => !registry.is_public(Some(uuid)),
            ProjectOwner::Stranger => false,
        };
        let bare = |url: &str| url.trim_end_matches('/').trim_end_matches(".git").to_owned();
        let own =
            listing.repositories()?.into_iter().find(|own| url.as_deref().is_none_or(|url| bare(url) == bare(own)));
        Ok(match own {
            Some(own) if is_insider || !is_private => Some((own, is_private)),
            _ => on_public_host,
        })
    }
}

fn is_on_public_host(url: &str) -> bool {
    PUBLIC_HOSTS.iter().any(|host| url.starts_with(&format!("https://{host}/")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{RegistrySource, Written};

    #[test]
    fn only_local_and_private_packages_get_a_private_repository_and_nothing_public_gets_credentials() {
        let (folder, id) = (tempfile::tempdir().unwrap(), uuid::Uuid::from_u128);
        let general = uuid::uuid!("23338594-aafe-5451-b93e-139f81909106");
        let sources = [("Open", general, id(1)), ("Closed", id(9), id(2))].map(|(name, registry, package)| {
            let root = folder.path().join(name);
            std::fs::create_dir_all(root.join("p")).unwrap();
            let index =
                format!("name = 'R'\nuuid = '{registry}'\npackages.{package} = {{ name = '{name}', path = 'p' }}");
            std::fs::write(root.join("Registry.toml"), index).unwrap();
            std::fs::write(root.join("p/Package.toml"), format!("repo = 'https://a.invalid/{name}.git'")).unwrap();
            Written::nowhere(RegistrySource::Folder(root))
        });
        let host = Host::silent(&folder.path().join("store"));
        let registry = LazyRegistry::new(&host, &sources);
        let with_credentials = |name: &str| {
            [
                ProjectOwner::User,
                ProjectOwner::Registered(id(2)),
                ProjectOwner::Registered(id(1)),
                ProjectOwner::Stranger,
            ]
            .map(|owner| {
                let url = Some(format!("https://a.invalid/{name}"));
                let source = RemoteSource { owner, name: name.to_owned(), url, rev: None, subdir: None };
                RemoteSources::new(&host, &registry, false).address(&source).unwrap().map(|(_, is_private)| is_private)
            })
        };
        assert_eq!(with_credentials("Closed"), [Some(true), Some(true), None, None]);
        assert_eq!([with_credentials("Open"), with_credentials("Unlisted")], [[Some(false); 4], [None; 4]]);
    }

    #[test]
    fn only_https_on_the_host_itself_is_public() {
        assert!(is_on_public_host("https://github.com/a/B.jl"));
        for other in
            ["git@github.com:a/b", "https://github.com.a.invalid/b", "https://github.com@a.invalid/b", "/srv/b"]
        {
            assert!(!is_on_public_host(other), "{other}");
        }
    }
}
