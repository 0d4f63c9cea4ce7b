//! Gives a world's packages their steps.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::script::{JobWithFiles, step};
use super::world::VARIANTS;
use super::{Package, World};
use crate::ecosystem::PlanSubjects;
use crate::model::{Key, Limits};
use crate::plan::{Graph, Step, StepId, StepKind, Target, Work};
use crate::store::{Draft, EntryKind, Store};

impl World {
    pub(super) fn planner<'a>(&'a self, store: &'a Store, limits: Limits) -> PlanSubjects<'a> {
        let planner =
            Planner { world: self, packages: self.packages.iter().map(|one| (one.name, one)).collect(), store, limits };
        Box::new(move |subjects, graph| {
            let packages = self.packages.iter().filter(|package| subjects.has_package(package.name));
            self.planned.fetch_add(packages.clone().count(), Ordering::Relaxed);
            let rows = packages.flat_map(|package| [(package, 0), (package, 1)]);
            let mut compiled = Compiled::new();
            Ok(rows.map(|(package, variant)| planner.target(package, variant, graph, &mut compiled)).collect())
        })
    }
}

struct Planner<'a> {
    world: &'a World,
    packages: HashMap<&'static str, &'a Package>,
    store: &'a Store,
    limits: Limits,
}

/// The precompilations so far, by their packages and variants.
type Compiled = HashMap<(&'static str, usize), StepId>;

impl Planner<'_> {
    fn target(&self, package: &Package, variant: usize, graph: &mut Graph, compiled: &mut Compiled) -> Target {
        let own = self.world.precompiles.then(|| self.precompile(package.name, variant, graph, compiled));
        let step = own.filter(|_| !self.world.tests).unwrap_or_else(|| {
            let key = Key::of(VARIANTS[variant]).with(&package.version).finish();
            let test = self.step(StepKind::Test, package.name, variant, own.map(|own| (own, true)).as_slice());
            graph.add(Step { key, limits: self.limits, ..test })
        });
        let names = package.needs.iter().chain([&package.name]).filter(|_| self.world.has_files);
        Target {
            version: package.version.map(String::from),
            sources: names.map(|name| source_key(name)).collect(),
            ..Target::bare(package.name, variant, Work::Step { step, pass_means: None })
        }
    }

    fn precompile(&self, name: &'static str, variant: usize, graph: &mut Graph, compiled: &mut Compiled) -> StepId {
        if let Some(&step) = compiled.get(&(name, variant)) {
            return step;
        }
        let needs = self.packages.get(name).into_iter().flat_map(|package| &package.needs);
        let needs = Vec::from_iter(needs.map(|need| (self.precompile(need, variant, graph, compiled), true)));
        *compiled.entry((name, variant)).or_insert(graph.add(self.step(StepKind::Precompile, name, variant, &needs)))
    }

    fn step(&self, kind: StepKind, name: &str, variant: usize, needs: &[(StepId, bool)]) -> Step {
        let plain = step(kind, name, VARIANTS[variant], needs);
        if !self.world.has_files {
            return plain;
        }
        let write = |draft: &Draft| std::fs::write(draft.data(), name);
        let source = self.store.find_or_make(EntryKind::Downloads, source_key(name), write).unwrap();
        Step { job: Arc::new(JobWithFiles(source.data())), ..plain }
    }
}

fn source_key(name: &str) -> Key {
    Key::of("source").with(name).finish()
}
