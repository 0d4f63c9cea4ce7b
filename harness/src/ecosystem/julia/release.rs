//! One version of one package, as the resolver sees it.

use std::path::PathBuf;
use std::sync::Arc;

use uuid::Uuid;

use super::layout::Layout;
use super::version::{Version, Versions};
use crate::host::tree::TreeHash;

/// One version of a package, with where its files come from and what it depends on.
#[derive(Debug, Clone)]
pub struct Release {
    pub uuid: Uuid,
    pub name: Arc<str>,
    pub version: Version,
    /// The version as its author wrote it, if they did.
    pub label: Option<String>,
    pub origin: Origin,
    /// The versions of Julia that it runs on.
    pub julia: Versions,
    pub dependencies: Vec<Dependency>,
}

/// Where a release's files come from: the registry, a local folder or Julia's standard library.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    Registry(TreeHash),
    /// A snapshot in the store, with what lies around it if the package can see any of that.
    Local(TreeHash, Option<Arc<Layout>>),
    /// Part of a toolchain, in this folder of this machine.
    Stdlib(PathBuf),
}

/// A requirement on a package, with the versions that satisfy it.
#[derive(Debug, Clone)]
pub struct Dependency {
    pub uuid: Uuid,
    pub name: Arc<str>,
    pub versions: Versions,
    /// Whether it is in `[deps]`, and whether in `[weakdeps]`.
    pub listed: bool,
    pub weak: bool,
}

/// The first Julia with weak dependencies and extensions.
pub const EXTENSIONS: Version = Version::new(1, 9, 0);

impl Dependency {
    pub fn on(name: &str, uuid: Uuid, versions: Versions) -> Self {
        Self { uuid, name: name.into(), versions, listed: true, weak: false }
    }

    /// Whether that Julia must install it.
    pub fn is_required(&self, julia: Version) -> bool {
        self.listed && !(self.weak && julia >= EXTENSIONS)
    }
}

impl Release {
    pub fn tree(&self) -> Option<TreeHash> {
        match self.origin {
            Origin::Registry(tree) | Origin::Local(tree, _) => Some(tree),
            Origin::Stdlib(_) => None,
        }
    }

    pub fn layout(&self) -> Option<&Layout> {
        match &self.origin {
            Origin::Local(_, layout) => layout.as_deref(),
            Origin::Registry(_) | Origin::Stdlib(_) => None,
        }
    }

    pub fn required(&self, julia: Version) -> impl Iterator<Item = &Dependency> {
        self.dependencies.iter().filter(move |dependency| dependency.is_required(julia))
    }
}

/// Whether the package only wraps a binary, and so has no tests.
pub fn is_wrapper(name: &str) -> bool {
    name.ends_with("_jll")
}

/// A name becomes part of paths, so it must be the identifier that Julia requires it to be.
pub fn is_package_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_' || !letter.is_ascii())
}
