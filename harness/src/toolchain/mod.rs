//! Turns each variant's source into an installed, inspected compiler. What is particular to one
//! language is behind [`Compiler`].

mod build;
mod compiler;
mod conda;
pub mod elf;
mod inspect;
mod installed;
mod pin;
mod published;
mod shared_build;
mod tarball;

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::{GitSource, Source, Variant};
use crate::fault::Fault;
use crate::host::git::Repository;
use crate::host::{Event, Host};
use crate::model::Key;
use crate::sandbox::{Docker, ImageId, Purpose};
use crate::store::{Draft, Entry, EntryKind};
pub use build::{BUILD_CACHE, BuildScript};
pub use compiler::{Compiler, CompilerInfo, Inspection};
use installed::folder_id;
pub use installed::{Installation, PREFIX, Toolchain};
pub use pin::{pin, releases};
pub use published::{WantedBuild, is_published, nightly_after};
pub use tarball::Download;

#[derive(Clone, Copy)]
struct Provider<'a> {
    host: &'a Host,
    docker: &'a Docker,
    compiler: &'a dyn Compiler,
    effort: Effort,
    channels: &'a conda::Channels,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    /// Stops short of any download, build or container.
    Dry,
    /// Does not try again what has failed to build.
    Sparing,
    Full,
}

/// Why a toolchain is not at hand.
enum NoToolchain {
    NotStored,
    /// This one version cannot be had, though others may.
    Unusable(Fault),
    Fault(Fault),
}

impl NoToolchain {
    fn into_fault(self) -> Fault {
        match self {
            Self::Unusable(fault) | Self::Fault(fault) => fault,
            Self::NotStored => unreachable!("only a dry provider stops short"),
        }
    }
}

impl<E: Into<Fault>> From<E> for NoToolchain {
    fn from(error: E) -> Self {
        Self::Fault(error.into())
    }
}

/// A source that is known to exist.
enum Located {
    Ready(Unpacked),
    Conda(Box<conda::Request>),
    Download(Vec<Download>),
    Published(published::Build),
    Git(Box<build::Checkout>),
}

struct Unpacked {
    id: Key,
    folder: PathBuf,
    commit: Option<String>,
    build_log: Option<PathBuf>,
    published: Option<String>,
}

impl Unpacked {
    fn at(id: Key, folder: PathBuf) -> Self {
        Self { id, folder, commit: None, build_log: None, published: None }
    }
}

/// Gets or builds the toolchains of `variants`, and refuses any that lacks its assertions.
pub fn obtain(
    host: &Host,
    docker: &Docker,
    compiler: &dyn Compiler,
    variants: &[&Variant],
) -> Result<Vec<Toolchain>, Fault> {
    let provider = Provider { host, docker, compiler, effort: Effort::Full, channels: &conda::Channels::default() };
    let all = || -> Result<Vec<Toolchain>, NoToolchain> {
        // Every source is looked up first and builds come last, so that no mistake shows late.
        let mut located = Vec::new();
        for (index, variant) in variants.iter().enumerate() {
            located.push((index, provider.locate(variant)?));
        }
        located.sort_by_key(|(_, source)| matches!(source, Located::Git(_)));
        let downloaded = located.iter().find(|(_, source)| matches!(source, Located::Published(_)));
        if let (Some((downloaded, _)), Some((built, Located::Git(_)))) = (downloaded, located.last()) {
            host.tell(Event::Warning(&format!(
                "`{}` is CI's build and `{}` is built here, so their speed can differ for that reason alone; \
                 `prebuilt = false` builds both alike",
                variants[*downloaded].name, variants[*built].name
            )));
        }
        provider.download_beside_image(variants, &mut located)?;
        let mut toolchains = Vec::new();
        for (index, source) in located {
            toolchains.push((index, provider.install(variants[index], source)?));
        }
        toolchains.sort_by_key(|(index, _)| *index);
        Ok(toolchains.into_iter().map(|(_, toolchain)| toolchain).collect())
    };
    all().map_err(NoToolchain::into_fault)
}

/// As [`obtain`], for a search that can step around a version: the inner error says why it must.
/// A tree that has failed to build is tried again only with `retry`.
pub fn obtain_if_usable(
    host: &Host,
    docker: &Docker,
    compiler: &dyn Compiler,
    variant: &Variant,
    retry: bool,
) -> Result<Result<Toolchain, String>, Fault> {
    let effort = if retry { Effort::Full } else { Effort::Sparing };
    let provider = Provider { host, docker, compiler, effort, channels: &conda::Channels::default() };
    match provider.locate(variant).and_then(|source| provider.install(variant, source)) {
        Ok(toolchain) => Ok(Ok(toolchain)),
        Err(NoToolchain::Unusable(fault) | NoToolchain::Fault(fault @ Fault::Mistake(_))) => Ok(Err(fault.describe())),
        Err(why) => Err(why.into_fault()),
    }
}

/// A variant's toolchain, if getting it takes no download, build or container.
pub fn stored(
    host: &Host,
    docker: &Docker,
    compiler: &dyn Compiler,
    variant: &Variant,
) -> Result<Option<Toolchain>, Fault> {
    let provider = Provider { host, docker, compiler, effort: Effort::Dry, channels: &conda::Channels::default() };
    match provider.locate(variant).and_then(|source| provider.install(variant, source)) {
        Ok(toolchain) => Ok(Some(toolchain)),
        Err(NoToolchain::NotStored) => Ok(None),
        Err(why) => Err(why.into_fault()),
    }
}

fn find_where<T: DeserializeOwned>(
    host: &Host,
    effort: Effort,
    (kind, key): (EntryKind, Key),
    accept: impl Fn(&T) -> bool,
) -> std::io::Result<Option<Entry<T>>> {
    match effort {
        Effort::Dry => host.store.find_where(kind, key, accept),
        Effort::Sparing | Effort::Full => host.store.find_shared_where(kind, key, accept),
    }
}

impl Provider<'_> {
    fn locate(&self, variant: &Variant) -> Result<Located, NoToolchain> {
        if let Some(packed) = &variant.packed {
            let unpacked = self.unpack_file(variant, &packed.tarball, None)?;
            return Ok(Located::Ready(Unpacked {
                commit: packed.commit.clone(),
                id: packed.id.unwrap_or(unpacked.id),
                ..unpacked
            }));
        }
        match &variant.source.value {
            Source::Conda { version, mirror } => self.locate_conda(variant, version, mirror.as_deref()),
            Source::Release { version, mirror } => {
                self.locate_release(variant, version, mirror.as_deref()).map(Located::Download)
            }
            Source::Tarball { location, sha256 } => self.locate_tarball(variant, location, sha256.as_deref()),
            Source::Git(git) => self.locate_git(variant, git),
            Source::Path(folder) => {
                self.program(variant, folder)?;
                Ok(Located::Ready(Unpacked::at(folder_id(self.host, folder)?, folder.clone())))
            }
        }
    }

    fn locate_git(&self, variant: &Variant, git: &GitSource) -> Result<Located, NoToolchain> {
        let repository = Repository::at(self.host, &git.repository).map_err(|fault| fault.at(&variant.source.place))?;
        let commit = self.commit(variant, git, &repository)?;
        if let Some(commit) = &commit
            && let Some(build) = self.locate_published(variant, git, &repository, commit)?
        {
            return Ok(Located::Published(build));
        }
        Ok(Located::Git(Box::new(self.check_out(git, &repository, commit)?)))
    }

    /// A working tree may have none yet.
    fn commit(
        &self,
        variant: &Variant,
        git: &GitSource,
        repository: &Repository<'_>,
    ) -> Result<Option<String>, NoToolchain> {
        if git.is_working_tree() {
            return Ok(repository.working_commit()?);
        }
        let rev = git.rev.as_deref().unwrap_or("HEAD");
        if self.effort == Effort::Dry && repository.must_fetch(rev)? {
            return Err(NoToolchain::NotStored);
        }
        Ok(Some(repository.commit(rev).map_err(|fault| fault.at(&variant.source.place))?))
    }

    /// Where our image has to be built first, the compilers are downloaded in that time.
    fn download_beside_image(
        &self,
        variants: &[&Variant],
        located: &mut [(usize, Located)],
    ) -> Result<(), NoToolchain> {
        let has_own_images = variants.iter().all(|variant| variant.image.is_some());
        if has_own_images || self.docker.find_image(self.host, Purpose::Run, None)?.is_some() {
            return Ok(());
        }
        let (host, stop_downloads) = self.host.with_own_interrupt();
        let downloader = Provider { host: &host, ..*self };
        std::thread::scope(|scope| {
            let downloads = scope.spawn(|| located.iter_mut().try_for_each(|(_, source)| downloader.download(source)));
            self.image(Purpose::Run, None).inspect_err(|_| stop_downloads.cancel())?;
            downloads.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Does the part of an installation that needs no image.
    fn download(&self, source: &mut Located) -> Result<(), NoToolchain> {
        match source {
            Located::Conda(request) => self.download_likely_packages(request)?,
            Located::Download(parts) => *source = Located::Ready(self.install_downloads(parts)?),
            Located::Published(build) => *source = Located::Ready(self.install_published(build)?),
            Located::Ready(_) | Located::Git(_) => {}
        }
        Ok(())
    }

    fn install(&self, variant: &Variant, source: Located) -> Result<Toolchain, NoToolchain> {
        let image = self.image(Purpose::Run, variant.image.as_deref())?;
        let unpacked = match source {
            Located::Ready(unpacked) => unpacked,
            Located::Conda(request) => self.install_conda(&request, &image)?,
            Located::Download(parts) => self.install_downloads(&parts)?,
            Located::Published(build) => self.install_published(&build)?,
            Located::Git(checkout) => self.build(variant, *checkout)?,
        };
        // Its own path matters to a conda environment and to a build tree with absolute links, but
        // a system folder would hide the image's own.
        let is_movable = |folder: &Path| {
            folder.components().count() > 2 && folder != Path::new("/usr/local") && !folder.starts_with(PREFIX)
        };
        let installation = Installation {
            id: unpacked.id,
            program: format!("{PREFIX}/{}", self.program(variant, &unpacked.folder)?),
            home: (matches!(variant.source.value, Source::Path(_)) && is_movable(&unpacked.folder))
                .then(|| unpacked.folder.clone()),
            folder: unpacked.folder,
            image,
        };
        let (build_log, published) = (unpacked.build_log, unpacked.published);
        let toolchain = Toolchain { build_log, published, ..self.inspect(variant, installation)? };
        published::verify_commit(variant, &toolchain, unpacked.commit.as_deref())?;
        self.verify_assertions(variant, &toolchain)?;
        Ok(Toolchain { commit: unpacked.commit.or(toolchain.commit), ..toolchain })
    }

    fn program(&self, variant: &Variant, folder: &Path) -> Result<&'static str, Fault> {
        self.compiler.info().program(folder).ok_or_else(|| {
            let mistake =
                variant.source.mistake(format!("variant `{}` has no compiler in {}", variant.name, folder.display()));
            mistake
                .help(format!("an installation is the folder that holds `{}`", self.compiler.info().programs[0]))
                .into()
        })
    }

    fn image(&self, purpose: Purpose, own: Option<&str>) -> Result<ImageId, NoToolchain> {
        match self.effort == Effort::Dry {
            true => self.docker.find_image(self.host, purpose, own)?.ok_or(NoToolchain::NotStored),
            false => Ok(self.docker.image(self.host, purpose, own)?),
        }
    }

    /// The entry under `key`. Of several processes that lack it, one makes it and the others wait. The remote
    /// is asked for one that `is_shared`, and gets it.
    fn once<T: Serialize + DeserializeOwned>(
        &self,
        kind: EntryKind,
        key: Key,
        is_shared: bool,
        make: impl FnOnce(&Draft) -> Result<T, NoToolchain>,
    ) -> Result<Entry<T>, NoToolchain> {
        let store = &self.host.store;
        if self.effort == Effort::Dry {
            return store.find(kind, key)?.ok_or(NoToolchain::NotStored);
        }
        let _alone = store.exclusive(&key.to_string())?;
        if is_shared { store.find_shared_or_make(kind, key, make) } else { store.find_or_make(kind, key, make) }
    }

    /// In the local store, or else on the remote, unless that would be a download for a dry provider.
    fn find_where<T: DeserializeOwned>(
        &self,
        kind: EntryKind,
        key: Key,
        accept: impl Fn(&T) -> bool,
    ) -> std::io::Result<Option<Entry<T>>> {
        find_where(self.host, self.effort, (kind, key), accept)
    }

    fn has_toolchain(&self, key: Key) -> bool {
        self.find_where(EntryKind::Toolchains, key, |()| true).is_ok_and(|entry| entry.is_some())
    }

    fn unless_dry(&self) -> Result<(), NoToolchain> {
        if self.effort == Effort::Dry { Err(NoToolchain::NotStored) } else { Ok(()) }
    }
}
