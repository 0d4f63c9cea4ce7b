//! Gives a world's packages their steps.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::Ordering;

use super::script::{add_step, step};
use super::world::VARIANTS;
use super::{Package, World};
use crate::ecosystem::PlanSubjects;
use crate::model::{Key, Limits};
use crate::plan::{Graph, Step, StepId, StepKind, Target, Work};

impl World {
    pub(super) fn planner(&self, limits: Limits) -> PlanSubjects<'_> {
        let planner =
            Planner { world: self, packages: self.packages.iter().map(|one| (one.name, one)).collect(), limits };
        let compiled = RefCell::default();
        Box::new(move |subjects, graph| {
            let packages = self.packages.iter().filter(|package| subjects.has_package(package.name));
            self.planned.fetch_add(packages.clone().count(), Ordering::Relaxed);
            let rows = packages.flat_map(|package| [(package, 0), (package, 1)]);
            Ok(rows
                .map(|(package, variant)| planner.target(package, variant, graph, &mut compiled.borrow_mut()))
                .collect())
        })
    }
}

struct Planner<'a> {
    world: &'a World,
    packages: HashMap<&'static str, &'a Package>,
    limits: Limits,
}

/// The precompilations so far, by their packages and variants.
type Compiled = HashMap<(&'static str, usize), StepId>;

impl Planner<'_> {
    fn target(&self, package: &Package, variant: usize, graph: &mut Graph, compiled: &mut Compiled) -> Target {
        let needs = self.world.precompiles.then(|| (self.precompile(package.name, variant, graph, compiled), true));
        let key = Key::of(VARIANTS[variant]).with(&package.version).finish();
        let test = step(StepKind::Test, package.name, VARIANTS[variant], needs.as_slice());
        let work = Work::Step { step: graph.add(Step { key, limits: self.limits, ..test }), pass_means: None };
        Target { version: package.version.map(String::from), ..Target::bare(package.name, variant, work) }
    }

    fn precompile(&self, name: &'static str, variant: usize, graph: &mut Graph, compiled: &mut Compiled) -> StepId {
        if let Some(&step) = compiled.get(&(name, variant)) {
            return step;
        }
        let needs = self.packages.get(name).into_iter().flat_map(|package| &package.needs);
        let needs = Vec::from_iter(needs.map(|need| (self.precompile(need, variant, graph, compiled), true)));
        *compiled.entry((name, variant)).or_insert(add_step(
            graph,
            StepKind::Precompile,
            name,
            VARIANTS[variant],
            &needs,
        ))
    }
}
