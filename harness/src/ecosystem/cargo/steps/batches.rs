//! The steps of a pool. Most crates compile in less time than a container takes to start, so the
//! dependencies that the very same selected crates need are one step.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::builder::Steps;
use super::goals::of_dependency;
use super::project::Project;
use super::setting::Setting;
use crate::config::Config;
use crate::model::Key;
use crate::plan::{Graph, StepId};

/// A node, and whether it is compiled for the host.
type Unit = (usize, bool);

/// What the units of one step have in common. A batch needs only those that come before it in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Batch {
    /// How many of the selected crates do without it.
    rarity: usize,
    /// A selected crate has a step to itself, which gives its measures.
    is_member: bool,
    is_for_target: bool,
    users: BTreeSet<usize>,
}

/// Gives the step of each of `members`.
pub fn add_pool(
    graph: &mut Graph,
    config: &Config,
    setting: &Arc<Setting>,
    project: &Arc<Project>,
    members: &[usize],
) -> Vec<StepId> {
    let tops = Vec::from_iter(members.iter().map(|&member| (member, project.crate_of(member).is_macro)));
    let mut users: BTreeMap<Unit, BTreeSet<usize>> = BTreeMap::new();
    for &(member, is_macro) in &tops {
        for (node, runs) in project.closure(member) {
            users.entry((node, runs || is_macro)).or_default().insert(member);
        }
    }
    let mut batches: BTreeMap<Batch, Vec<Unit>> = BTreeMap::new();
    for (unit, users) in users {
        let batch = Batch {
            rarity: members.len() - users.len(),
            is_member: tops.contains(&unit),
            is_for_target: !unit.1,
            users,
        };
        batches.entry(batch).or_default().push(unit);
    }

    let mut steps = Steps::new(graph, config, setting, project);
    let mut made: HashMap<Unit, StepId> = HashMap::new();
    for mut units in batches.into_values() {
        // Keys do not depend on how the nodes are numbered.
        units.sort_by_key(|&(node, _)| (&project.locked(node).name, project.content(node)));
        let below = units.iter().flat_map(|&(node, is_run)| {
            project.resolution.nodes[node].dependencies.iter().map(move |&(next, runs)| (next, is_run || runs))
        });
        let needs = below.filter(|unit| !units.contains(unit)).map(|unit| made[&unit]).collect();
        let content = match Vec::from_iter(units.iter().map(|&(node, _)| project.content(node)))[..] {
            [one] => one,
            ref all => Key::of("batch").with(all).finish(),
        };
        let ((first, runs), beside) = (units[0], units[1..].iter().map(|&(node, _)| node).collect());
        let step = steps.add(first, beside, of_dependency(config.packages.goal, runs), content, needs);
        made.extend(units.into_iter().map(|unit| (unit, step)));
    }
    tops.iter().map(|unit| made[unit]).collect()
}
