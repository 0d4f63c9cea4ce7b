//! Gets the registry that the configuration names: from the disk, from git or from a Pkg server.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use fs_err as fs;
use uuid::Uuid;

use super::files::Files;
use super::{Registry, RegistryError};
use crate::config::{RegistrySource, Written};
use crate::fault::Fault;
use crate::host::git::Repository;
use crate::host::{Host, tree};
use crate::model::{Key, without_credentials};
use crate::store::EntryKind;

pub const GENERAL: Uuid = uuid::uuid!("23338594-aafe-5451-b93e-139f81909106");
const GENERAL_REPOSITORY: &str = "https://github.com/JuliaRegistries/General.git";
const PUBLIC_SERVER: &str = "https://pkg.julialang.org";

/// A server that offers registries, packages and artifacts over Pkg's protocol.
pub struct PkgServer {
    pub url: String,
    /// Whether the user named it. The public one is not asked about a private registry's packages.
    pub is_chosen: bool,
}

impl PkgServer {
    /// As Pkg reads `JULIA_PKG_SERVER`: empty means none, and the scheme may be left out.
    pub fn from_environment() -> Option<Self> {
        let Ok(named) = std::env::var("JULIA_PKG_SERVER") else {
            return Some(Self { url: PUBLIC_SERVER.to_owned(), is_chosen: false });
        };
        let scheme = if named.contains("://") { "" } else { "https://" };
        (!named.is_empty()).then(|| Self { url: format!("{scheme}{}", named.trim_end_matches('/')), is_chosen: true })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {name} as a .tar.gz")]
struct NotATarball {
    name: String,
    source: std::io::Error,
}

/// A run that needs nothing from a registry does not contact one.
pub struct LazyRegistry<'a> {
    host: &'a Host,
    source: &'a Written<RegistrySource>,
    registry: Arc<OnceLock<Result<Registry, RegistryError>>>,
}

/// A [`LazyRegistry`] for the steps, which outlive the plan.
pub struct SharedRegistry {
    source: Written<RegistrySource>,
    registry: Arc<OnceLock<Result<Registry, RegistryError>>>,
}

impl SharedRegistry {
    pub fn on<'a>(&'a self, host: &'a Host) -> LazyRegistry<'a> {
        LazyRegistry { host, source: &self.source, registry: Arc::clone(&self.registry) }
    }
}

impl<'a> LazyRegistry<'a> {
    pub fn new(host: &'a Host, source: &'a Written<RegistrySource>) -> Self {
        Self { host, source, registry: Arc::default() }
    }

    pub fn shared(&self) -> SharedRegistry {
        SharedRegistry { source: self.source.clone(), registry: Arc::clone(&self.registry) }
    }

    /// For a selection that cannot do without it: a failure is the whole run's.
    pub fn require(&self) -> Result<&Registry, Fault> {
        if self.registry.get().is_none() {
            let registry = Registry::obtain(self.host, self.source)?;
            self.registry.get_or_init(|| Ok(registry));
        }
        Ok(self.get()?)
    }

    /// For a dependency: a failure concerns only the packages that have one.
    pub fn get(&self) -> Result<&Registry, RegistryError> {
        let obtain =
            || Registry::obtain(self.host, self.source).map_err(|fault| RegistryError::Unavailable(fault.describe()));
        self.registry.get_or_init(obtain).as_ref().map_err(Clone::clone)
    }

    pub fn if_loaded(&self) -> Option<&Registry> {
        self.registry.get()?.as_ref().ok()
    }
}

impl Registry {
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
                users_own(download(
                    host,
                    url,
                    Key::of("registry").with(&without_credentials(url)).with(&state).finish(),
                )?)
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
        let listing = host.download_text(&format!("{}/registries", server.url))?;
        let mut paths: Vec<_> = listing.lines().map(str::trim).filter(|line| line.starts_with("/registry/")).collect();
        paths.sort_by_key(|path| path.contains(&GENERAL.to_string()) != (name == "General"));
        let mut names = Vec::new();
        for path in &paths {
            let registry =
                Self::read(download(host, &format!("{}{path}", server.url), Key::of("registry").with(path).finish())?)?;
            // A user who names a server but no registry means the one that it has.
            if registry.name == name || (source.value == RegistrySource::Default && paths.len() == 1) {
                return Ok(registry);
            }
            names.push(registry.name);
        }
        let mistake = source.mistake(format!(
            "{} has no registry `{name}`, and there is no such folder",
            without_credentials(&server.url)
        ));
        Err(mistake.suggest(name, names.iter().map(String::as_str)).into())
    }
}

fn download(host: &Host, url: &str, key: Key) -> Result<Files, Fault> {
    let name = without_credentials(url);
    let read = |folder: &Path| {
        Files::packed(&folder.join("registry.tar.gz"), key).map_err(|source| NotATarball { name: name.clone(), source })
    };
    let entry = host.store.find_or_make(EntryKind::Downloads, key, |draft| {
        host.announce(&format!("Downloading the registry {name}"));
        fs::create_dir(draft.data())?;
        host.download(url, &draft.data().join("registry.tar.gz"))?;
        // What cannot be read must not be kept.
        Ok::<_, Fault>(read(&draft.data()).map(drop)?)
    })?;
    Ok(read(&entry.data())?)
}

fn clone(host: &Host, url: &str) -> Result<Files, Fault> {
    host.announce(&format!("Fetching the registry {}", without_credentials(url)));
    let (url, rev) = url.split_once('#').unwrap_or((url, "HEAD"));
    let mirror = Repository::mirror(host, url)?;
    mirror.fetch(&["--depth=1"], &[&format!("{rev}:refs/pkgeval/registry")])?;
    let tree = mirror.text(&["rev-parse", "refs/pkgeval/registry^{tree}"])?;
    let key = Key::of("registry tree").with(&tree).finish();
    let entry = host.store.find_or_make(EntryKind::Downloads, key, |draft| mirror.export(&tree, &draft.data()))?;
    Ok(Files::Folder(entry.data()))
}
