//! Counts each selected package's dependencies and dependents.

use std::collections::HashMap;

use crate::history::Relations;
use crate::plan::{Graph, StepId, Target};

/// By the package's name.
pub type RelationsByName = HashMap<String, Relations>;

/// Each of the `closures` is a selected package with all that it needs.
pub fn relations<'a, Needs: IntoIterator<Item = &'a str>>(
    closures: impl IntoIterator<Item = (&'a str, Needs)>,
) -> RelationsByName {
    let (mut selected, mut dependents) = (Vec::new(), HashMap::<&str, usize>::new());
    for (name, needs) in closures {
        let others = needs.into_iter().filter(|need| *need != name);
        selected.push((name, others.map(|need| *dependents.entry(need).or_default() += 1).count()));
    }
    let with_dependents = |(name, dependencies): (&str, usize)| {
        (name.to_owned(), Relations { dependencies, dependents: dependents.get(name).copied().unwrap_or(0) })
    };
    selected.into_iter().map(with_dependents).collect()
}

/// By the steps of the last variant, which include those of the tests' own dependencies.
pub fn relations_in_graph(graph: &Graph, targets: &[Target]) -> RelationsByName {
    let last = targets.iter().map(|target| target.variant).max();
    let packages = targets.iter().filter(|target| !target.probe && Some(target.variant) == last);
    let mut walk = Walk::new(graph);
    relations(packages.map(|target| {
        let below = walk.from(target.step(), |_| true).into_iter();
        let mut names = Vec::from_iter(below.map(|step| graph[step].subject.as_str()));
        names.sort_unstable();
        names.dedup();
        (target.name.as_str(), names)
    }))
}

/// Goes through a graph again and again, each time at the cost of the steps that it meets.
pub struct Walk<'a> {
    graph: &'a Graph,
    /// For each step, the number of the last walk that has met it.
    met: Vec<u32>,
    walks: u32,
}

impl<'a> Walk<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, met: vec![0; graph.step_count()], walks: 0 }
    }

    /// The `roots` and all that they need, as far as `is_wanted` holds.
    pub fn from(&mut self, roots: impl IntoIterator<Item = StepId>, is_wanted: impl Fn(StepId) -> bool) -> Vec<StepId> {
        self.walks += 1;
        let mut is_new =
            |step: &StepId| std::mem::replace(&mut self.met[step.0], self.walks) != self.walks && is_wanted(*step);
        let (mut found, mut next) = (Vec::from_iter(roots.into_iter().filter(&mut is_new)), 0);
        while let Some(&step) = found.get(next) {
            found.extend(self.graph[step].needs.iter().map(|need| need.step).filter(&mut is_new));
            next += 1;
        }
        found
    }
}
