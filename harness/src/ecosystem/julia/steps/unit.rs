//! A package together with the very dependencies that it is compiled against.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use uuid::Uuid;

use super::Setting;
use crate::ecosystem::julia::package::Package;
use crate::ecosystem::julia::release::EXTENSIONS;
use crate::model::Key;
use crate::plan::{Inputs, StepId};

/// The output of a step that has changed its package's folder.
pub const TREE: &str = "tree";

/// A package with the exact dependencies that it is compiled against, and the steps that build and precompile it.
#[derive(Clone)]
pub struct Unit {
    pub package: Arc<Package>,
    /// Its package's, which a walk through a closure reads for every edge.
    uuid: Uuid,
    pub dependencies: Vec<Arc<Unit>>,
    /// Covers its files and its manifest entry, and those of all its dependencies.
    pub content: Key,
    /// Distinct among a plan's finished units.
    pub number: usize,
    pub build: Option<StepId>,
    /// A standard library that ships compiled has none.
    pub compile: Option<StepId>,
}

impl Unit {
    pub fn new(package: &Arc<Package>, dependencies: Vec<Arc<Self>>) -> Self {
        let below: Vec<_> = dependencies.iter().map(|unit| unit.content).collect();
        let artifacts: Vec<_> = package.artifacts.iter().map(|(tree, _)| tree).collect();
        let content = Key::of("unit")
            .with(&package.release.tree())
            .with(&package.release.layout().map(|layout| layout.key))
            .with(&package.manifest_entry)
            .with(&artifacts)
            .with(&below)
            .finish();
        let (package, uuid) = (Arc::clone(package), package.release.uuid);
        Self { package, uuid, dependencies, content, number: usize::MAX, build: None, compile: None }
    }

    pub fn uuid(&self) -> Uuid {
        self.uuid
    }

    /// The package's folder as the steps so far have left it.
    pub fn latest_tree(&self, inputs: &Inputs) -> PathBuf {
        let mut entries = [self.compile, self.build].into_iter().flatten().filter_map(|step| inputs.get(&step));
        let changed = entries.find(|entry| entry.record.finding.outputs.iter().any(|output| output == TREE));
        changed.map_or_else(|| self.package.folder.clone(), |entry| entry.data().join(TREE))
    }
}

/// Some units and all that they depend on, sorted by their UUIDs as numbers, which compare faster.
pub struct Closure<'a>(Vec<(u128, &'a Arc<Unit>)>);

/// A package extension that Julia will load, because all its trigger packages are in the environment.
pub struct Extension<'a> {
    pub name: &'a str,
    /// The package that it is part of.
    pub parent: &'a str,
    /// Of its package and its triggers, those that none of the others depends on.
    pub tops: Vec<Arc<Unit>>,
}

impl<'a> Closure<'a> {
    pub fn of(units: &'a [Arc<Unit>]) -> Self {
        let (mut closure, mut pending) = (Self(Vec::new()), Vec::from_iter(units));
        while let Some(unit) = pending.pop() {
            if let Err(place) = closure.place(unit.uuid) {
                closure.0.insert(place, (unit.uuid.as_u128(), unit));
                pending.extend(&unit.dependencies);
            }
        }
        closure
    }

    fn place(&self, uuid: Uuid) -> Result<usize, usize> {
        self.0.binary_search_by_key(&uuid.as_u128(), |(number, _)| *number)
    }

    fn get(&self, uuid: Uuid) -> Option<&'a Arc<Unit>> {
        Some(self.0[self.place(uuid).ok()?].1)
    }

    pub fn units(&self) -> impl Iterator<Item = &'a Arc<Unit>> {
        self.0.iter().map(|(_, unit)| *unit)
    }

    pub fn has(&self, name: &str) -> bool {
        self.units().any(|unit| unit.package.name() == name)
    }

    /// The extensions whose triggers are all here.
    pub fn extensions(&self, setting: &Setting) -> Vec<Extension<'a>> {
        if setting.julia() < EXTENSIONS {
            return Vec::new();
        }
        let mut extensions = Vec::new();
        for parent in self.units() {
            let project = &parent.package.project;
            for (name, triggers) in &project.extensions {
                let uuids = triggers
                    .as_slice()
                    .iter()
                    .map(|trigger| project.weakdeps.get(trigger).or_else(|| project.deps.get(trigger)));
                let waited_for =
                    uuids.filter(|uuid| !uuid.is_some_and(|uuid| setting.context.stdlibs.is_in_system_image(*uuid)));
                let triggers: Option<Vec<_>> = waited_for.map(|uuid| self.get(*uuid?)).collect();
                extensions.extend(triggers.map(|triggers| Extension {
                    name,
                    parent: parent.package.name(),
                    tops: tops(triggers.into_iter().chain([parent])),
                }));
            }
        }
        extensions
    }
}

/// In the order of their names.
fn tops<'a>(members: impl Iterator<Item = &'a Arc<Unit>>) -> Vec<Arc<Unit>> {
    let members: HashMap<_, _> = members.map(|unit| (unit.uuid(), unit)).collect();
    let below: Vec<_> = members.values().map(|unit| Closure::of(&unit.dependencies)).collect();
    let mut tops: Vec<_> = members
        .values()
        .filter(|unit| !below.iter().any(|closure| closure.get(unit.uuid).is_some()))
        .copied()
        .cloned()
        .collect();
    tops.sort_by(|a, b| a.package.name().cmp(b.package.name()));
    tops
}
