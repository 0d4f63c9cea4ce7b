//! Gets the registries that the configuration names: from the disk, from git or from a Pkg server.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use fs_err as fs;

use super::files::Files;
use super::{GENERAL, PkgServer, Registry, RegistryError};
use crate::config::{RegistrySource, Written};
use crate::fault::Fault;
use crate::host::git::Repository;
use crate::host::{Host, tree};
use crate::model::{Key, without_credentials};
use crate::store::EntryKind;

const GENERAL_REPOSITORY: &str = "https://github.com/JuliaRegistries/General.git";

#[derive(Debug, thiserror::Error)]
#[error("cannot read {name} as a .tar.gz")]
struct NotATarball {
    name: String,
    source: std::io::Error,
}

/// A run that needs nothing from a registry does not contact one.
pub struct LazyRegistry<'a> {
    host: &'a Host,
    sources: &'a [Written<RegistrySource>],
    registry: Arc<OnceLock<Result<Registry, RegistryError>>>,
}

/// A [`LazyRegistry`] for the steps, which outlive the plan.
pub struct SharedRegistry {
    sources: Vec<Written<RegistrySource>>,
    registry: Arc<OnceLock<Result<Registry, RegistryError>>>,
}

impl SharedRegistry {
    pub fn on<'a>(&'a self, host: &'a Host) -> LazyRegistry<'a> {
        LazyRegistry { host, sources: &self.sources, registry: Arc::clone(&self.registry) }
    }
}

impl<'a> LazyRegistry<'a> {
    pub fn new(host: &'a Host, sources: &'a [Written<RegistrySource>]) -> Self {
        Self { host, sources, registry: Arc::default() }
    }

    pub fn shared(&self) -> SharedRegistry {
        SharedRegistry { sources: self.sources.to_vec(), registry: Arc::clone(&self.registry) }
    }

    /// For a selection that cannot do without it: a failure is the whole run's.
    pub fn require(&self) -> Result<&Registry, Fault> {
        if self.registry.get().is_none() {
            let registry = Registry::obtain_all(self.host, self.sources)?;
            self.registry.get_or_init(|| Ok(registry));
        }
        Ok(self.get()?)
    }

    /// For a dependency: a failure concerns only the packages that have one.
    pub fn get(&self) -> Result<&Registry, RegistryError> {
        let obtain = || {
            Registry::obtain_all(self.host, self.sources).map_err(|fault| RegistryError::Unavailable(fault.describe()))
        };
        self.registry.get_or_init(obtain).as_ref().map_err(Clone::clone)
    }

    pub fn if_loaded(&self) -> Option<&Registry> {
        self.registry.get()?.as_ref().ok()
    }
}

impl Registry {
    fn obtain_all(host: &Host, sources: &[Written<RegistrySource>]) -> Result<Self, Fault> {
        let join = |all: Self, source| Ok(all.join(Self::obtain(host, source)?));
        sources[1..].iter().try_fold(Self::obtain(host, &sources[0])?, join)
    }

    fn obtain(host: &Host, source: &Written<RegistrySource>) -> Result<Self, Fault> {
        let users_own = |files: Files| Self::read(files).map_err(|error| source.mistake(error.to_string()).into());
        match &source.value {
            RegistrySource::Folder(folder) => users_own(Files::Folder(folder.clone())),
            RegistrySource::Tarball(file) => {
                let id = Key::of("registry").with(&tree::content_id(&host.store, file)?).finish();
                users_own(
                    Files::packed(file, id)
                        .map_err(|error| source.mistake(format!("this is not a .tar.gz: {error}")))?,
                )
            }
            RegistrySource::TarballUrl(url) => {
                // Without a tag from the server there is no telling whether the file has changed.
                let state = host.entity_tag(url)?.unwrap_or_else(|| Key::random().to_string());
                let key = Key::of("registry").with(&without_credentials(url)).with(&state).finish();
                users_own(download(host, url, key, |file| Ok(host.download(url, file)?))?)
            }
            RegistrySource::Git(url) => users_own(clone(host, url)?),
            RegistrySource::Default => Self::named_on_server(host, "General", source),
            RegistrySource::Named(name) => Self::named_on_server(host, name, source),
        }
    }

    fn named_on_server(host: &Host, name: &str, source: &Written<RegistrySource>) -> Result<Self, Fault> {
        let Some(server) = PkgServer::from_environment() else {
            return match name {
                "General" => Ok(Self::read(clone(host, GENERAL_REPOSITORY)?)?),
                _ => Err(source.mistake("a registry's name needs a Pkg server, and JULIA_PKG_SERVER is empty").into()),
            };
        };
        let listing = server.registries(host)?;
        let mut paths: Vec<_> = listing.lines().map(str::trim).filter(|line| line.starts_with("/registry/")).collect();
        paths.sort_by_key(|path| path.contains(&GENERAL.to_string()) != (name == "General"));
        let mut names = Vec::new();
        for path in &paths {
            let (url, key) = (format!("{}{path}", server.url), Key::of("registry").with(path).finish());
            let registry = Self::read(download(host, &url, key, |file| Ok(server.download(host, path, file)?))?)?;
            let found = registry.members[0].name.clone();
            // A user who names a server but no registry means the one that it has.
            if found == name || (source.value == RegistrySource::Default && paths.len() == 1) {
                return Ok(registry);
            }
            names.push(found);
        }
        let mistake = source.mistake(format!(
            "{} has no registry `{name}`, and there is no such folder",
            without_credentials(&server.url)
        ));
        Err(mistake.suggest(name, names.iter().map(String::as_str)).into())
    }
}

fn download(host: &Host, url: &str, key: Key, fetch: impl Fn(&Path) -> Result<(), Fault>) -> Result<Files, Fault> {
    let name = without_credentials(url);
    let read = |folder: &Path| {
        Files::packed(&folder.join("registry.tar.gz"), key).map_err(|source| NotATarball { name: name.clone(), source })
    };
    let entry = host.store.find_shared_or_make(EntryKind::Downloads, key, |draft| {
        host.announce(&format!("Downloading the registry {name}"));
        fs::create_dir(draft.data())?;
        fetch(&draft.data().join("registry.tar.gz"))?;
        // What cannot be read must not be kept.
        Ok::<_, Fault>(read(&draft.data()).map(drop)?)
    })?;
    Ok(read(&entry.data())?)
}

fn clone(host: &Host, url: &str) -> Result<Files, Fault> {
    host.announce(&format!("Fetching the registry {}", without_credentials(url)));
    let (mirror, tree) = Repository::shallow_mirror(host, url)?;
    let key = Key::of("registry tree").with(&tree).finish();
    let entry = host.store.find_or_make(EntryKind::Downloads, key, |draft| mirror.export(&tree, &draft.data()))?;
    Ok(Files::Folder(entry.data()))
}
