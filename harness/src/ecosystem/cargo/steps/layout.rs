//! Which sources a step may write to, and so gets a copy of. It finds the others read-only.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::changes;
use super::job::CargoJob;
use super::paths::at;
use crate::ecosystem::cargo::local::Tree;
use crate::ecosystem::cargo::lock::Locked;
use crate::plan::Inputs;
use crate::sandbox::{Container, HOME, Input, SCRATCH};

/// Decides which source folders a step gets as writable copies, and which read-only.
pub struct Layout<'a> {
    job: &'a CargoJob,
    inputs: &'a Inputs,
    trees: Vec<&'a Tree>,
    /// The places of the crates whose build scripts run in this step, if it hands on what they write.
    scripted: BTreeSet<PathBuf>,
}

/// The place of a published crate.
pub fn vendored(locked: &Locked) -> PathBuf {
    format!("vendor/{}-{}", locked.name, locked.version).into()
}

impl<'a> Layout<'a> {
    pub fn of(job: &'a CargoJob, inputs: &'a Inputs) -> Self {
        let project = &*job.project;
        let trees = project.trees(job.node);
        let place = |&node: &usize| match &project.crate_of(node).place {
            // A local crate's script may write anywhere in its workspace.
            Some(_) => project.patch(node).map(|patch| patch.workspace.clone()),
            None => Some(vendored(project.locked(node))),
        };
        let own = job.beside.iter().chain([&job.node]);
        let scripted = own.filter(|&&node| project.is_shared(node) && project.crate_of(node).has_build_script);
        Self { job, inputs, trees, scripted: scripted.filter_map(place).collect() }
    }

    /// Adds the user's folders.
    pub fn add_local(&self, container: &mut Container) {
        for &tree in &self.trees {
            let (host, target) = (tree.folder.clone(), at(&tree.place));
            // Nothing can be laid over or into a read-only folder.
            let is_shared = |other: &&Tree| *other != tree && overlap(&other.place, &tree.place);
            if tree.place.ends_with(".git") {
                container.add_read_only(target, host);
            } else if self.trees.iter().any(is_shared) {
                container.inputs.push(Input::Copy { host, target });
            } else {
                self.add(container, &tree.place, &tree.folder);
            }
        }
        if self.trees.iter().any(|tree| tree.place.ends_with(".git")) {
            // git refuses a repository that another user owns.
            container.add_text("/etc/gitconfig", "[safe]\ndirectory = *\n");
        }
    }

    /// Adds one folder of sources.
    pub fn add(&self, container: &mut Container, place: &Path, folder: &Path) {
        let (host, target) = (folder.to_owned(), at(place));
        let mut written =
            changes::given(self.inputs).map(|(place, _)| place).chain(self.scripted.iter().map(|it| &**it));
        let is_own = self.job.project.root(self.job.node).is_some_and(|root| root.starts_with(place));
        container.inputs.push(match is_own || written.any(|other| overlap(other, place)) {
            true => Input::Copy { host, target },
            false => Input::ReadOnly { host, target },
        });
    }

    /// Lays what earlier steps have written over the sources, and asks for what this one writes.
    pub fn add_changes(&self, container: &mut Container) {
        container
            .inputs
            .extend(changes::given(self.inputs).map(|(place, host)| Input::Copy { host, target: at(place) }));
        container.outputs.extend(self.watched().into_iter().map(|place| (at(place), changes::output(place))));
    }

    /// Leaves among `outputs` only what the step has changed, and gives the names of those that are left.
    pub fn sift(&self, outputs: &Path) -> io::Result<Vec<String>> {
        let project = &*self.job.project;
        let published = project.resolution.lock.packages.iter().zip(&project.folders);
        let mut originals =
            Vec::from_iter(published.filter_map(|(locked, folder)| Some((vendored(locked), folder.clone()?))));
        originals.retain(|(place, _)| self.scripted.contains(place));
        originals.extend(self.trees.iter().map(|tree| (tree.place.clone(), tree.folder.clone())));
        originals.extend(changes::given(self.inputs).map(|(place, folder)| (place.to_owned(), folder)));
        let mut left = Vec::new();
        for place in self.watched() {
            left.extend(changes::sift(outputs, place, &originals)?.then(|| changes::output(place)));
        }
        Ok(left)
    }

    fn watched(&self) -> Vec<&Path> {
        let hands_on = self.job.project.is_shared(self.job.node);
        let home = if hands_on { Path::new(HOME).strip_prefix(SCRATCH).ok() } else { None };
        self.scripted.iter().map(PathBuf::as_path).chain(home).collect()
    }
}

fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}
