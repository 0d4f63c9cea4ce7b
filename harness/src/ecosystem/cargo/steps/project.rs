//! A resolved crate, with the folders of all that it is built from.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use memchr::memmem;
use semver::Version;
use toml::Table;
use walkdir::WalkDir;

use super::own_settings;
use crate::bounds;
use crate::ecosystem::cargo::local::{Local, Tree};
use crate::ecosystem::cargo::lock::Locked;
use crate::ecosystem::cargo::resolve::{Crate, Node, Request, Resolution};
use crate::model::Key;
use crate::store::{EntryKind, Store};

/// A crate that is ready to build offline: its resolution, and the source folders of all its dependencies.
pub struct Project {
    pub resolution: Resolution,
    /// For each package of the lock: its files in the store, and those that it lists.
    pub folders: Vec<Option<PathBuf>>,
    pub listed: Vec<Vec<usize>>,
    pub own: Option<Local>,
    /// The local crates that the lock has in the place of the `registry`'s.
    patches: Vec<Local>,
    pub registry: String,
    pub options: Vec<String>,
    /// The crate's own settings for cargo, by their places.
    pub settings: Vec<(PathBuf, Table)>,
    /// For each node, whether it gets a step that other projects can use.
    shared: Vec<bool>,
}

impl Project {
    pub fn new(store: &Store, request: &Request<'_>, resolution: Resolution) -> io::Result<Self> {
        let folder = |files| Ok(store.find::<()>(EntryKind::Downloads, files)?.ok_or(io::ErrorKind::NotFound)?.data());
        let is_used = |patch: &&Local| resolution.crates.iter().any(|one| one.place.as_ref() == Some(&patch.place));
        let mut project = Self {
            folders: resolution
                .crates
                .iter()
                .map(|one| one.files.map(folder).transpose())
                .collect::<io::Result<_>>()?,
            listed: resolution.lock.edges(),
            own: request.own.cloned(),
            patches: request.patches.iter().copied().filter(is_used).cloned().collect(),
            registry: request.registry.unwrap_or("crates-io").to_owned(),
            options: request.options(),
            settings: Vec::new(),
            shared: Vec::new(),
            resolution,
        };
        project.settings = project.find_settings();
        // cargo names the files of a workspace's members by their paths within it.
        let is_portable =
            |&(node, _): &(usize, bool)| project.crate_of(node).place.is_none() || project.patch(node).is_some();
        project.shared =
            (0..project.resolution.nodes.len()).map(|node| project.closure(node).iter().all(is_portable)).collect();
        Ok(project)
    }

    /// Adds a node of a published crate that needs only published ones, and gives its place.
    pub fn add_node(&mut self, node: Node) -> usize {
        self.resolution.nodes.push(node);
        self.shared.push(true);
        self.shared.len() - 1
    }

    pub fn locked(&self, node: usize) -> &Locked {
        &self.resolution.lock.packages[self.resolution.nodes[node].package]
    }

    pub fn crate_of(&self, node: usize) -> &Crate {
        &self.resolution.crates[self.resolution.nodes[node].package]
    }

    pub fn patch(&self, node: usize) -> Option<&Local> {
        self.patches.iter().find(|patch| self.crate_of(node).place.as_ref() == Some(&patch.place))
    }

    pub fn is_shared(&self, node: usize) -> bool {
        self.shared[node]
    }

    /// The place of `node`, if cargo runs in its own folder.
    pub fn root(&self, node: usize) -> Option<&Path> {
        let is_root = self.resolution.is_root && node == self.resolution.subject;
        if is_root { self.crate_of(node).place.as_deref() } else { None }
    }

    pub fn version(&self) -> String {
        self.locked(self.resolution.subject).version.to_string()
    }

    /// The node that rules out a toolchain of this version, with the oldest that it admits: `top` itself, or else
    /// one that it needs.
    pub fn too_new(&self, top: usize, version: &Version) -> Option<(usize, &Version)> {
        let mut nodes = std::iter::once(top).chain(self.closure(top).into_iter().map(|(node, _)| node));
        nodes.find_map(|node| Some((node, self.crate_of(node).rust.as_ref().filter(|least| *least > version)?)))
    }

    /// Stands for the text of the crate that was asked for.
    pub fn source(&self) -> Key {
        let trees = self.own.as_ref().map(|own| &own.trees);
        Key::of("source").with(&self.crate_of(self.resolution.subject).files).with(&trees).finish()
    }

    /// `top` and all that it needs, each with whether it runs while `top` is compiled.
    pub fn closure(&self, top: usize) -> BTreeSet<(usize, bool)> {
        let (mut found, mut pending) = (BTreeSet::from([(top, false)]), vec![(top, false)]);
        while let Some((node, is_run)) = pending.pop() {
            let below = self.resolution.nodes[node].dependencies.iter().map(|&(next, runs)| (next, is_run || runs));
            pending.extend(below.filter(|&next| found.insert(next)));
        }
        found
    }

    /// The patches that the step of `node` sees. One that is not shared sees all.
    pub fn patches(&self, node: usize) -> Vec<&Local> {
        let below = self.closure(node);
        let is_seen =
            |patch: &&Local| below.iter().any(|&(node, _)| self.crate_of(node).place.as_ref() == Some(&patch.place));
        self.patches.iter().filter(|patch| !self.is_shared(node) || is_seen(patch)).collect()
    }

    /// The user's folders that the step of `node` sees. A tree is laid over those before it.
    pub fn trees(&self, node: usize) -> Vec<&Tree> {
        let own = if self.is_shared(node) { None } else { self.own.as_ref() };
        let locals = Vec::from_iter(self.patches(node).into_iter().chain(own));
        let repositories = BTreeSet::from_iter(locals.iter().flat_map(|local| &local.repositories));
        let workspaces = BTreeSet::from_iter(locals.iter().flat_map(|local| &local.trees));
        let linked = BTreeSet::from_iter(locals.iter().flat_map(|local| &local.linked));
        [repositories, workspaces, linked].into_iter().flatten().collect()
    }

    /// The files of cargo's settings that the crate has, if cargo runs in its own folder.
    fn find_settings(&self) -> Vec<(PathBuf, Table)> {
        let place = self.root(self.resolution.subject);
        place.map(|place| own_settings::find(place, self.own_folders(place))).unwrap_or_default()
    }

    /// The text of one of the crate's files, if cargo runs in its own folder.
    pub fn own_file(&self, name: &str) -> Option<String> {
        let place = self.root(self.resolution.subject)?;
        own_settings::read(&place.join(name), self.own_folders(place))
    }

    /// Whether `word` is in the crate's own code or in its markdown, if cargo runs in its own folder.
    pub fn mentions(&self, word: &str) -> bool {
        let folders = self.root(self.resolution.subject).into_iter().flat_map(|place| self.own_folders(place));
        let files = folders.flat_map(|(_, folder)| WalkDir::new(folder).follow_root_links(false)).flatten();
        let is_text = |path: &Path| path.extension().is_some_and(|kind| kind == "rs" || kind == "md");
        let mut texts = files.filter(|file| file.file_type().is_file() && is_text(file.path()));
        // One that cannot be read may have it.
        texts.any(|file| {
            bounds::TEXT.read(file.path()).map_or(true, |text| memmem::find(&text, word.as_bytes()).is_some())
        })
    }

    /// What the crate at `place` and its surroundings are made of, each with its own place.
    fn own_folders<'a>(&'a self, place: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Path)> + Clone {
        let published = self.folders[self.resolution.nodes[self.resolution.subject].package].iter();
        let local = self.own.iter().flat_map(Local::layers).map(|tree| (&*tree.place, &*tree.folder));
        published.map(move |folder| (place, &**folder)).chain(local)
    }

    /// Covers the source and the features of `node` itself.
    pub fn content(&self, node: usize) -> Key {
        let (own, trees) = (self.crate_of(node), self.patch(node).map(|patch| Vec::from_iter(patch.layers())));
        Key::of("content")
            .with(&own.files)
            .with(&own.place)
            .with(&trees)
            .with(&self.resolution.nodes[node].features)
            .finish()
    }

    /// Whether both compile the same crates in the same way.
    pub fn is_like(&self, other: &Self) -> bool {
        let shape = |project: &Self| {
            let nodes = project.resolution.nodes.iter().enumerate();
            Vec::from_iter(nodes.map(|(place, node)| (project.content(place), node.dependencies.clone())))
        };
        shape(self) == shape(other)
    }

    /// Of the dependencies that are compiled.
    pub fn published_versions(&self) -> BTreeMap<&str, String> {
        let mut versions: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        for locked in
            (0..self.resolution.nodes.len()).map(|node| self.locked(node)).filter(|locked| locked.source.is_some())
        {
            versions.entry(&locked.name).or_default().insert(locked.version.to_string());
        }
        versions.into_iter().map(|(name, all)| (name, Vec::from_iter(all).join(" and "))).collect()
    }
}
