//! Turns each variant's source into an installed, inspected compiler. What is particular to one
//! language is behind [`Compiler`].

mod build;
mod conda;
pub mod elf;
mod inspect;
mod pin;
mod tarball;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::{GitSource, Source, Variant};
use crate::fault::Fault;
use crate::host::git::Repository;
use crate::host::{Host, tree};
use crate::model::{AssertionFinding, AssertionKind, Key, Presence, VariantSummary};
use crate::sandbox::{Container, Docker, Facts, ImageId, Purpose};
use crate::secret;
use crate::store::{Draft, Entry, EntryKind};
pub use build::{BUILD_CACHE, BuildScript};
pub use pin::{pin, releases};
pub use tarball::Download;

/// Where every container finds its compiler.
pub const PREFIX: &str = "/opt/toolchain";

/// What an ecosystem knows about getting its compiler.
pub trait Compiler: Sync {
    /// Its package on conda-forge.
    fn conda_package(&self) -> &'static str;

    /// Whether a package that conda would install beside it is of no use in our images.
    fn does_without(&self, _conda_package: &str) -> bool {
        false
    }

    /// The tarballs that make up the official binary of `version`.
    fn release(
        &self,
        host: &Host,
        variant: &Variant,
        version: &str,
        mirror: Option<&str>,
    ) -> Result<Vec<Download>, Fault>;

    /// Makes an installation of the tarballs that were unpacked into `folder`, if they are none yet.
    fn assemble(&self, _folder: &Path) -> std::io::Result<()> {
        Ok(())
    }

    /// The versions that have an official binary.
    fn releases(&self, host: &Host, mirror: Option<&str>) -> Result<Vec<semver::Version>, Fault>;

    /// Where an installation may have the compiler's program. The usual place comes first.
    fn programs(&self) -> &'static [&'static str];

    /// The compiler's program inside the installation `folder`, if that is one.
    fn program(&self, folder: &Path) -> Option<&'static str> {
        self.programs().iter().copied().find(|program| folder.join(program).is_file())
    }

    /// The kinds that a variant asks for by any means, its build flags included.
    fn wanted_assertions(&self, variant: &Variant) -> BTreeSet<AssertionKind>;

    fn build_script(&self, variant: &Variant, git: &GitSource) -> BuildScript;

    /// Variables that tell a build which commit it is of. They are no part of its key.
    fn build_stamp(&self, repository: &Repository<'_>, commit: &str) -> Result<Vec<(String, String)>, Fault>;

    /// A container in which the compiler reports on itself: `version`, perhaps `commit`, and
    /// whatever else the ecosystem wants to know.
    fn inspection(&self, variant: &Variant, installation: &Installation) -> Container;

    fn find_assertions(&self, installation: &Installation, facts: &Facts) -> Vec<AssertionFinding>;
}

/// A compiler on the disk, and the image that it runs in.
#[derive(Debug, Clone)]
pub struct Installation {
    /// Equal for equal content.
    pub id: Key,
    pub folder: PathBuf,
    /// The compiler's path in a container.
    pub program: String,
    pub image: ImageId,
    /// A second mount point, for an installation that knows its own path.
    home: Option<PathBuf>,
}

/// An installed compiler, with its version and what inspecting it has shown.
#[derive(Debug, Clone)]
pub struct Toolchain {
    pub installation: Installation,
    pub version: String,
    pub commit: Option<String>,
    pub assertions: Vec<AssertionFinding>,
    pub facts: Facts,
    pub build_log: Option<PathBuf>,
}

impl Installation {
    pub fn mount(&self, container: &mut Container) {
        container.add_read_only(PREFIX, &self.folder);
        if let Some(home) = &self.home {
            container.add_read_only(home.to_string_lossy(), &self.folder);
        }
        container.tools = self.program.rsplit_once('/').map(|(folder, _)| folder.to_owned());
    }

    /// Where a path that a container saw lies on this machine, if it is part of the installation.
    pub fn on_host(&self, path: &str) -> Option<PathBuf> {
        let mut mounts = std::iter::once(Path::new(PREFIX)).chain(self.home.as_deref());
        mounts.find_map(|mount| Some(self.folder.join(Path::new(path).strip_prefix(mount).ok()?)))
    }
}

fn folder_id(host: &Host, folder: &Path) -> std::io::Result<Key> {
    Ok(Key::of("folder").with(&tree::content_id(&host.store, folder)?).finish())
}

impl Toolchain {
    /// Only an installation of the user's can.
    pub fn has_changed(&self, host: &Host, variant: &Variant) -> std::io::Result<bool> {
        let Source::Path(folder) = &variant.source.value else { return Ok(false) };
        Ok(folder_id(host, folder)? != self.installation.id)
    }

    /// All that a report says of a variant before anything has run on it.
    pub fn summary(&self, variant: &Variant) -> VariantSummary {
        let proven = self.assertions.iter().filter(|finding| finding.found == Presence::On);
        VariantSummary {
            name: variant.name.clone(),
            version: self.version.clone(),
            assertions: proven.map(|finding| finding.kind).collect(),
            assertion_findings: self.assertions.clone(),
            commit: self.commit.clone(),
            package_commit: variant.package_commit.clone(),
            source: secret::mask(&variant.source.value.to_string()),
            args: variant.args.iter().map(|argument| secret::mask(argument)).collect(),
            ..VariantSummary::default()
        }
    }
}

struct Provider<'a> {
    host: &'a Host,
    docker: &'a Docker,
    compiler: &'a dyn Compiler,
    effort: Effort,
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
enum Halt {
    NotStored,
    /// This one version cannot be had, though others may.
    Unusable(Fault),
    Fault(Fault),
}

impl Halt {
    fn into_fault(self) -> Fault {
        match self {
            Self::Unusable(fault) | Self::Fault(fault) => fault,
            Self::NotStored => unreachable!("only a dry provider stops short"),
        }
    }
}

impl<E: Into<Fault>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Fault(error.into())
    }
}

/// A source that is known to exist.
enum Located {
    Ready(Unpacked),
    Conda(Box<conda::Request>),
    Download(Vec<Download>),
    Git(Box<build::Checkout>),
}

struct Unpacked {
    id: Key,
    folder: PathBuf,
    commit: Option<String>,
    build_log: Option<PathBuf>,
}

impl Unpacked {
    fn at(id: Key, folder: PathBuf) -> Self {
        Self { id, folder, commit: None, build_log: None }
    }
}

/// Gets or builds the toolchains of `variants`, and refuses any that lacks its assertions.
pub fn obtain(
    host: &Host,
    docker: &Docker,
    compiler: &dyn Compiler,
    variants: &[&Variant],
) -> Result<Vec<Toolchain>, Fault> {
    let provider = Provider { host, docker, compiler, effort: Effort::Full };
    let all = || -> Result<Vec<Toolchain>, Halt> {
        // Every source is looked up first and builds come last, so that no mistake shows late.
        let mut located = Vec::new();
        for (index, variant) in variants.iter().enumerate() {
            located.push((index, provider.locate(variant)?));
        }
        located.sort_by_key(|(_, source)| matches!(source, Located::Git(_)));
        let mut toolchains = Vec::new();
        for (index, source) in located {
            toolchains.push((index, provider.install(variants[index], source)?));
        }
        toolchains.sort_by_key(|(index, _)| *index);
        Ok(toolchains.into_iter().map(|(_, toolchain)| toolchain).collect())
    };
    all().map_err(Halt::into_fault)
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
    let provider = Provider { host, docker, compiler, effort: if retry { Effort::Full } else { Effort::Sparing } };
    match provider.locate(variant).and_then(|source| provider.install(variant, source)) {
        Ok(toolchain) => Ok(Ok(toolchain)),
        Err(Halt::Unusable(fault) | Halt::Fault(fault @ Fault::Mistake(_))) => Ok(Err(fault.describe())),
        Err(halt) => Err(halt.into_fault()),
    }
}

/// A variant's toolchain, if getting it takes no download, build or container.
pub fn stored(
    host: &Host,
    docker: &Docker,
    compiler: &dyn Compiler,
    variant: &Variant,
) -> Result<Option<Toolchain>, Fault> {
    let provider = Provider { host, docker, compiler, effort: Effort::Dry };
    match provider.locate(variant).and_then(|source| provider.install(variant, source)) {
        Ok(toolchain) => Ok(Some(toolchain)),
        Err(Halt::NotStored) => Ok(None),
        Err(halt) => Err(halt.into_fault()),
    }
}

impl Provider<'_> {
    fn locate(&self, variant: &Variant) -> Result<Located, Halt> {
        if let Some(packed) = &variant.packed {
            let unpacked = self.unpack_file(variant, &packed.tarball, None)?;
            return Ok(Located::Ready(Unpacked { commit: packed.commit.clone(), ..unpacked }));
        }
        match &variant.source.value {
            Source::Conda { version, mirror } => self.locate_conda(variant, version, mirror.as_deref()),
            Source::Release { version, mirror } => {
                self.locate_release(variant, version, mirror.as_deref()).map(Located::Download)
            }
            Source::Tarball { location, sha256 } => self.locate_tarball(variant, location, sha256.as_deref()),
            Source::Git(git) => self.check_out(variant, git).map(Box::new).map(Located::Git),
            Source::Path(folder) => {
                self.program(variant, folder)?;
                Ok(Located::Ready(Unpacked::at(folder_id(self.host, folder)?, folder.clone())))
            }
        }
    }

    fn install(&self, variant: &Variant, source: Located) -> Result<Toolchain, Halt> {
        let image = self.image(Purpose::Run, variant.image.as_deref())?;
        let unpacked = match source {
            Located::Ready(unpacked) => unpacked,
            Located::Conda(request) => self.install_conda(*request, &image)?,
            Located::Download(parts) => self.install_downloads(&parts)?,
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
        let toolchain = self.inspect(variant, installation)?;
        Ok(Toolchain { commit: unpacked.commit.or(toolchain.commit), build_log: unpacked.build_log, ..toolchain })
    }

    fn program(&self, variant: &Variant, folder: &Path) -> Result<&'static str, Fault> {
        self.compiler.program(folder).ok_or_else(|| {
            let mistake =
                variant.source.mistake(format!("variant `{}` has no compiler in {}", variant.name, folder.display()));
            mistake.help(format!("an installation is the folder that holds `{}`", self.compiler.programs()[0])).into()
        })
    }

    fn image(&self, purpose: Purpose, own: Option<&str>) -> Result<ImageId, Halt> {
        match self.effort == Effort::Dry {
            true => self.docker.find_image(self.host, purpose, own)?.ok_or(Halt::NotStored),
            false => Ok(self.docker.image(self.host, purpose, own)?),
        }
    }

    /// The entry under `key`. Of several processes that lack it, one makes it and the others wait.
    fn once<T: Serialize + DeserializeOwned>(
        &self,
        kind: EntryKind,
        key: Key,
        make: impl FnOnce(&Draft) -> Result<T, Halt>,
    ) -> Result<Entry<T>, Halt> {
        let store = &self.host.store;
        if let Some(entry) = store.find(kind, key)? {
            return Ok(entry);
        }
        self.unless_dry()?;
        let _alone = store.exclusive(&key.to_string())?;
        store.find_or_make(kind, key, make)
    }

    fn unless_dry(&self) -> Result<(), Halt> {
        if self.effort == Effort::Dry { Err(Halt::NotStored) } else { Ok(()) }
    }
}
