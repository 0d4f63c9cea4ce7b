//! Resolves selected libraries together, so that a dependency has one set of features for them all.

use std::collections::BTreeSet;
use std::sync::Arc;

use semver::Version;

use super::choice::Choice;
use super::resolve::Node;
use super::steps::Project;
use super::tool::Refusal;

/// The more crates cargo resolves at once, the likelier are bounds that conflict.
const LARGEST: usize = 256;

/// A selected library that may be resolved together with others, to share compiled dependencies.
pub struct Candidate<'a> {
    pub choice: &'a Choice,
    /// As it is resolved by itself.
    pub alone: &'a Project,
}

/// Several selected libraries resolved as one project, so that their common dependencies are compiled once.
pub struct Pool {
    pub project: Arc<Project>,
    /// The node of each selected crate. It has the features and the versions below it that it has alone.
    pub members: Vec<usize>,
}

/// Resolves a crate with its companions, unless that is left for a real run.
type Resolver<'a> = &'a dyn Fn(&Choice, &[Choice]) -> Result<Option<Project>, Refusal>;

/// A pool that cannot be resolved is halved.
pub fn form<'a>(candidates: impl Iterator<Item = Candidate<'a>>, oldest: &Version, resolve: Resolver<'_>) -> Vec<Pool> {
    let candidates = Vec::from_iter(candidates.filter(Candidate::can_share));
    let (mut pending, mut pools) = (Vec::from_iter(candidates.chunks(LARGEST)), Vec::new());
    while let Some(group) = pending.pop() {
        let pinned = |one: &Candidate<'_>| Choice { version: Some(one.alone.version()), ..one.choice.clone() };
        let choices = Vec::from_iter(group.iter().map(pinned));
        let Some((first, others)) = choices.split_first().filter(|(_, others)| !others.is_empty()) else { continue };
        match resolve(first, others) {
            Ok(Some(mut project)) => {
                let mut members = Vec::from_iter(group.iter().filter_map(|one| admit(&mut project, one.alone)));
                members.retain(|&member| project.too_new(member, oldest).is_none());
                pools.push(Pool { project: Arc::new(project), members });
            }
            Ok(None) | Err(Refusal::Unresolvable(_)) => pending.extend(group.chunks(group.len().div_ceil(2))),
            // Each of them has been resolved alone, and can run so.
            Err(Refusal::Fault(fault)) => tracing::warn!("not sharing features: {}", fault.describe()),
        }
    }
    pools
}

impl Candidate<'_> {
    /// Whoever turns off the default features wants to see the crate do without them all the way down.
    fn can_share(&self) -> bool {
        let Self { choice, alone } = self;
        let is_published = |&(node, _): &(usize, bool)| alone.crate_of(node).place.is_none();
        choice.default_features && alone.closure(alone.resolution.subject).iter().all(is_published)
    }
}

/// The node of the crate that was resolved `alone`, unless the pool has changed a version below it.
fn admit(pool: &mut Project, alone: &Project) -> Option<usize> {
    let (subject, nodes) = (alone.resolution.subject, &pool.resolution.nodes);
    let files = |project: &Project, node: usize| project.crate_of(node).files;
    let &(pooled, _) = nodes[0].dependencies.iter().find(|(node, _)| files(pool, *node) == files(alone, subject))?;
    let (own, mut node) = (&alone.resolution.nodes[subject], nodes[pooled].clone());
    if node.features == own.features {
        return has_all_of(pool, pooled, alone).then_some(pooled);
    }
    node.features.clone_from(&own.features);
    node.dependencies.retain(|&(next, runs)| {
        own.dependencies.iter().any(|&(other, also)| (files(alone, other), also) == (files(pool, next), runs))
    });
    let node = pool.add_node(node);
    has_all_of(pool, node, alone).then_some(node)
}

/// Whether each crate that is compiled `alone` is so below `top` too, against the same versions.
fn has_all_of(pool: &Project, top: usize, alone: &Project) -> bool {
    let edges = |project: &Project, top| {
        let files = |node| project.crate_of(node).files;
        BTreeSet::from_iter(project.closure(top).into_iter().flat_map(|(node, _)| {
            let Node { dependencies, .. } = &project.resolution.nodes[node];
            dependencies.iter().map(move |&(next, _)| (files(node), files(next)))
        }))
    };
    edges(alone, alone.resolution.subject).is_subset(&edges(pool, top))
}
