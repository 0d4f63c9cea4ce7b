//! A compiler that is ready to run, and what is known of it.

use std::path::{Path, PathBuf};

use crate::config::{Source, Variant};
use crate::host::{Host, tree};
use crate::model::{AssertionFinding, Key, Presence, VariantSummary};
use crate::sandbox::{Container, Facts, ImageId};
use crate::secret;

/// Where every container finds its compiler.
pub const PREFIX: &str = "/opt/toolchain";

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
    pub(super) home: Option<PathBuf>,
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
    /// The address that a `git` variant was downloaded from, in the place of being built.
    pub published: Option<String>,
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

pub(super) fn folder_id(host: &Host, folder: &Path) -> std::io::Result<Key> {
    Ok(Key::of("folder").with(&tree::content_id(&host.store, folder)?).finish())
}

impl Toolchain {
    /// Only an installation of the user's can.
    pub fn has_changed(&self, host: &Host, variant: &Variant) -> std::io::Result<bool> {
        let Source::Path(folder) = &variant.source.value else { return Ok(false) };
        Ok(folder_id(host, folder)? != self.installation.id)
    }

    /// Where it came from, in words.
    fn describe_source(&self, variant: &Variant) -> String {
        let published = self.published.as_ref().map(|url| format!(", as built by CI: {url}"));
        format!("{}{}", variant.source.value, published.unwrap_or_default())
    }

    /// The same without any path or address.
    pub fn kind_of_source(&self, variant: &Variant) -> &'static str {
        match &variant.source.value {
            _ if self.published.is_some() => "a build by its CI",
            Source::Release { .. } => "the official binaries",
            Source::Conda { .. } => "conda-forge",
            Source::Path(_) => "a local installation",
            Source::Tarball { .. } => "a tarball",
            Source::Git(_) => "a build from source",
        }
    }

    /// All that a report says of a variant before anything has run on it.
    pub fn summary(&self, variant: &Variant) -> VariantSummary {
        let proven = self.assertions.iter().filter(|finding| finding.found == Presence::On);
        let args = Vec::from_iter(variant.args.iter().map(|argument| secret::mask(argument)));
        let env = Vec::from_iter(variant.env.iter().map(|(name, value)| (name, secret::mask(value))));
        let own_packages = Vec::from_iter(variant.paths.iter().map(|path| path.value.to_string_lossy()));
        let id = Key::of("variant").with(&self.installation.id).with(&args).with(&env).with(&variant.image);
        VariantSummary {
            name: variant.name.clone(),
            id: Some(id.with(&own_packages).with(&variant.package_commit).finish()),
            version: self.version.clone(),
            assertions: proven.map(|finding| finding.kind).collect(),
            assertion_findings: self.assertions.clone(),
            commit: self.commit.clone(),
            package_commit: variant.package_commit.clone(),
            source: secret::mask(&self.describe_source(variant)),
            args,
            ..VariantSummary::default()
        }
    }
}
