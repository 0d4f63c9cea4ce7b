//! One lock for a crate, which the oldest toolchain can use, and all that its builds are made of.

mod folder;
mod graph;
mod optional;
mod passed_over;
mod request;
mod sources;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::choice::Choice;
use super::lock::{Lock, Locked};
use super::root::ROOT;
use super::tool::{Metadata, Package, Refusal, Tool, rust_version};
use crate::model::Key;
use crate::store::{Entry, EntryKind, Store};
use folder::ResolveFolder;
pub use folder::{DEPENDENT, PUBLISHED, dependent_manifest, is_not_found};
pub use graph::{Crate, Node};
pub use passed_over::{Bound, PassedOver};
pub use request::{Request, Requirements, SavedLock};
use sources::Sources;
pub use sources::checksum_file;

/// How long an answer holds before the registry is asked again.
const FRESH: Duration = Duration::from_hours(1);

/// A crate's resolved dependencies: the lock, and the graph of what is compiled with which features.
#[derive(Serialize, Deserialize)]
pub struct Resolution {
    pub lock: Lock,
    /// One for each package of the lock.
    pub crates: Vec<Crate>,
    /// What is compiled. A crate comes twice if build scripts or macros use it too.
    pub nodes: Vec<Node>,
    /// The node of the crate that was asked for.
    pub subject: usize,
    /// Whether cargo runs in the crate's own folder. A published library is otherwise a dependency.
    pub is_root: bool,
    /// The indices of the registries that manifests name.
    pub registries: BTreeMap<String, String>,
    pub passed_over: Option<PassedOver>,
    /// Those that keep any part of the build from one of the variant's own crates.
    pub bounds: Vec<Bound>,
    /// The optional dependencies of the subject that are off, each with the features that would turn it on.
    pub unused: BTreeMap<String, BTreeSet<String>>,
}

impl Resolution {
    /// The keys under which the store has the published crates' files.
    pub fn sources(&self) -> impl Iterator<Item = Key> {
        self.crates.iter().filter_map(|one| one.files)
    }
}

/// A lock for the newest toolchain, for which nothing but the index is read.
pub fn survey(tool: &Tool<'_>, request: &Request<'_>) -> Result<Lock, Refusal> {
    let (store, key) = (&tool.host.store, tool.key("crate survey").with(request).finish());
    recent(store, key)?.map_or_else(|| remember(store, key, ResolveFolder::set_up(tool, request)?.lock()?), Ok)
}

/// The last answer to `request`, however old.
pub fn recall(tool: &Tool<'_>, request: &Request<'_>) -> std::io::Result<Option<Resolution>> {
    let store = &tool.host.store;
    Ok(store
        .find_where(EntryKind::Notes, key(tool, request), |found| is_whole(store, found))?
        .map(|entry| entry.record))
}

pub fn resolve(tool: &Tool<'_>, request: &Request<'_>, requirements: &Requirements) -> Result<Resolution, Refusal> {
    let (store, key) = (&tool.host.store, key(tool, request));
    let resolution = match recent::<Resolution>(store, key)? {
        None => resolve_anew(tool, request, requirements)?,
        Some(earlier) if is_whole(store, &earlier) => return Ok(earlier),
        // Steps that are in the graph may need the very files that have been dropped.
        Some(earlier) => {
            let version = &earlier.lock.packages[earlier.nodes[earlier.subject].package].version;
            let choice = Choice { version: Some(version.to_string()), ..request.choice.clone() };
            let saved = Some(SavedLock { subject: None, lock: earlier.lock.clone() });
            let again = resolve_anew(tool, &Request { choice: &choice, saved, ..request.clone() }, requirements)?;
            if is_whole(store, &earlier) {
                return Ok(earlier);
            }
            again
        }
    };
    remember(store, key, resolution)
}

fn resolve_anew(tool: &Tool<'_>, request: &Request<'_>, requirements: &Requirements) -> Result<Resolution, Refusal> {
    let mut resolving = ResolveFolder::set_up(tool, request)?;
    let (mut metadata, mut lock) = resolving.fetch()?;
    let mut published = None;
    if request.own.is_none() {
        let own = published_subject(&lock).ok_or_else(|| lost(request))?;
        let package = metadata.find(own);
        if requirements.in_own_folder
            || !package.is_some_and(|package| package.has_target(&["lib", "rlib", "dylib", "proc-macro"]))
        {
            let (files, folder) = Sources::new(&resolving).keep(own, package)?;
            resolving.enter(&folder)?;
            (metadata, lock) = resolving.fetch()?;
            published = Some(files);
        }
    }
    if let Some(released) = passed_over::release(request, &metadata, &lock) {
        resolving.write_lock(&released)?;
        (metadata, lock) = resolving.fetch()?;
    }
    let mut resolution = describe(&resolving, &metadata, lock, requirements)?;
    if published.is_some() {
        resolution.crates[resolution.nodes[0].package].files = published;
    }
    Ok(resolution)
}

fn describe(
    resolving: &ResolveFolder<'_>,
    metadata: &Metadata,
    mut lock: Lock,
    requirements: &Requirements,
) -> Result<Resolution, Refusal> {
    let mut crates = Vec::new();
    for locked in &lock.packages {
        if locked.has_credential() {
            let said = format!(
                "the address of `{}` holds a credential, which crates could read; use a credential helper",
                locked.name
            );
            return Err(Refusal::Unresolvable(said));
        }
        crates.push(metadata.find(locked).map(|package| read(resolving, package)).transpose()?.unwrap_or_default());
    }
    let nodes = tree::parse(&resolving.tree(requirements)?, &lock, &crates).ok_or_else(|| lost(resolving.request))?;
    let subject = if resolving.is_root() { Some(0) } else { nodes[0].dependencies.first().map(|(node, _)| *node) };
    let root = &mut crates[nodes[0].package].rust;
    *root = root.take().max(resolving.declared.clone());
    let mut sources = Sources::new(resolving);
    for (place, locked) in lock.packages.iter().enumerate().filter(|(_, locked)| locked.source.is_some()) {
        // In its own folder a crate can get features through dependencies that are never compiled.
        let is_needed = resolving.is_root() || nodes.iter().any(|node| node.package == place);
        let package = if is_needed { metadata.find(locked) } else { None };
        if package.is_some() {
            crates[place].files = Some(sources.keep(locked, package)?.0);
        }
    }
    // The fourth format differs only in how it spells a repository.
    lock.version = lock.version.map(|format| if requirements.oldest.minor < 78 { format.min(3) } else { format });
    let subject = subject.ok_or_else(|| lost(resolving.request))?;
    let own = metadata.find(&lock.packages[nodes[subject].package]);
    Ok(Resolution {
        subject,
        unused: own.map(|own| optional::unused(own, &nodes[subject].features)).unwrap_or_default(),
        is_root: resolving.is_root(),
        registries: sources::registries(metadata),
        passed_over: passed_over::explain(resolving.request, metadata, &lock, &nodes),
        bounds: passed_over::bounds(resolving.request, metadata, &lock, &nodes),
        lock,
        crates,
        nodes,
    })
}

fn read(resolving: &ResolveFolder<'_>, package: &Package) -> Result<Crate, Refusal> {
    let outside =
        || Refusal::Unresolvable(format!("`{}` is at an absolute path; make that a relative one", package.name));
    Ok(Crate {
        files: None,
        place: package.source.is_none().then(|| resolving.place(package.folder()).ok_or_else(outside)).transpose()?,
        rust: package.rust_version.as_deref().and_then(rust_version).max(folder::first_with_edition(&package.edition)),
        features: package.features.keys().cloned().collect(),
        is_macro: package.has_target(&["proc-macro"]),
        has_build_script: package.has_target(&["custom-build"]),
    })
}

/// In the lock of the crate that we make to depend on a published one, the entry of that one.
pub fn published_subject(lock: &Lock) -> Option<&Locked> {
    let root = lock.packages.iter().position(|one| one.name == ROOT && one.source.is_none())?;
    Some(&lock.packages[*lock.edges()[root].first()?])
}

fn lost(request: &Request<'_>) -> Refusal {
    std::io::Error::other(format!("cannot follow what cargo says of `{}`", request.choice.name)).into()
}

fn key(tool: &Tool<'_>, request: &Request<'_>) -> Key {
    tool.key("resolved crate").with(request).finish()
}

/// `gc` or a large run may have removed files since.
fn is_whole(store: &Store, resolution: &Resolution) -> bool {
    resolution.sources().all(|files| store.find::<()>(EntryKind::Downloads, files).is_ok_and(|entry| entry.is_some()))
}

/// An answer that was fresh when this process began holds until it ends.
fn recent<T: DeserializeOwned>(store: &Store, key: Key) -> std::io::Result<Option<T>> {
    let is_recent = |entry: &Entry<T>| entry.created.elapsed().is_ok() && entry.created + FRESH > store.opened();
    Ok(store.find(EntryKind::Notes, key)?.filter(is_recent).map(|entry| entry.record))
}

fn remember<T: Serialize>(store: &Store, key: Key, answer: T) -> Result<T, Refusal> {
    Ok(store.publish(EntryKind::Notes, key, store.draft()?, answer)?.record)
}
