//! cargo takes a published crate in silence where it cannot take a variant's own. This finds out why.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::graph::Node;
use super::request::Request;
use crate::ecosystem::cargo::local::Local;
use crate::ecosystem::cargo::lock::{Lock, Locked};
use crate::ecosystem::cargo::tool::{Dependency, Metadata, Package};

/// Why a crate is built with a published version of one of the variant's own crates.
#[derive(Serialize, Deserialize)]
pub enum PassedOver {
    Excluded(Bound),
    /// Every bound admits the variant's own.
    Refused {
        cause: String,
        evidence: Vec<String>,
    },
}

/// A bound that does not admit the version of one of the variant's own crates.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Bound {
    pub library: String,
    /// Such as `itertools 0.14.0 needs either ^1.0`.
    pub text: String,
}

/// A published crate in the lock that has the name of one of the variant's own.
struct PublishedCopy<'a> {
    place: usize,
    published: &'a Locked,
    own: &'a Local,
    /// Who uses it, and on what terms.
    uses: Vec<(&'a Package, &'a Dependency)>,
}

/// The lock without the published versions that no bound keeps in it, if it has any. cargo prefers
/// what a lock has, even to a patch.
pub fn release(request: &Request<'_>, metadata: &Metadata, lock: &Lock) -> Option<Lock> {
    let copies = published_copies(request, metadata, lock);
    let free = Vec::from_iter(copies.iter().filter(|copy| copy.bound().is_none()).map(|copy| copy.place));
    let kept = (0..lock.packages.len()).filter(|place| !free.contains(place));
    (!free.is_empty()).then(|| lock.part(&kept.collect()))
}

/// For each published crate that is compiled beside or in the place of one of the variant's own, a bound that is why.
pub fn bounds(request: &Request<'_>, metadata: &Metadata, lock: &Lock, nodes: &[Node]) -> Vec<Bound> {
    compiled_copies(request, metadata, lock, nodes).iter().filter_map(PublishedCopy::bound).collect()
}

pub fn explain(request: &Request<'_>, metadata: &Metadata, lock: &Lock, nodes: &[Node]) -> Option<PassedOver> {
    let copies = compiled_copies(request, metadata, lock, nodes);
    if let Some(copy) = copies.iter().find(|copy| copy.bound().is_none()) {
        return Some(copy.refusal());
    }
    let is_compiled = |own: &Local| {
        nodes.iter().map(|node| &lock.packages[node.package]).any(|one| one.name == own.name && one.source.is_none())
    };
    copies.iter().filter(|copy| !is_compiled(copy.own)).find_map(PublishedCopy::bound).map(PassedOver::Excluded)
}

fn compiled_copies<'a>(
    request: &Request<'a>,
    metadata: &'a Metadata,
    lock: &'a Lock,
    nodes: &[Node],
) -> Vec<PublishedCopy<'a>> {
    let mut copies = published_copies(request, metadata, lock);
    copies.retain(|copy| nodes.iter().any(|node| node.package == copy.place));
    copies
}

fn published_copies<'a>(request: &Request<'a>, metadata: &'a Metadata, lock: &'a Lock) -> Vec<PublishedCopy<'a>> {
    let edges = lock.edges();
    let copy = |(place, published): (usize, &'a Locked)| {
        published.index()?;
        let own = *request.patches.iter().find(|own| own.is_of_variant() && own.name == published.name)?;
        let users = (0..edges.len()).filter(|&user| edges[user].contains(&place));
        let uses = users.filter_map(|user| metadata.find(&lock.packages[user])).flat_map(|user| {
            // The tests of a published dependency are not resolved.
            let counts = move |one: &&Dependency| user.source.is_none() || one.kind.as_deref() != Some("dev");
            let is_it = |one: &&Dependency| one.name == published.name && one.req.matches(&published.version);
            user.dependencies.iter().filter(is_it).filter(counts).map(move |dependency| (user, dependency))
        });
        let mut uses = Vec::from_iter(uses);
        // The crate's own bound is the one to name.
        uses.sort_by_key(|(user, _)| user.name != request.choice.name);
        // A crate that asks another registry for that name means another crate.
        let is_ours = uses.iter().any(|(_, one)| one.registry.is_none() || request.registry.is_some());
        is_ours.then_some(PublishedCopy { place, published, own, uses })
    };
    lock.packages.iter().enumerate().filter_map(copy).collect()
}

impl PublishedCopy<'_> {
    fn bound(&self) -> Option<Bound> {
        let Local { name, version, .. } = self.own;
        let (user, dependency) = self.uses.iter().find(|(_, one)| !one.req.matches(version))?;
        Some(Bound {
            library: name.clone(),
            text: format!("{} {} needs {name} {}", user.name, user.version, dependency.req),
        })
    }

    fn refusal(&self) -> PassedOver {
        let Local { name, version, features, .. } = self.own;
        let (mut missing, mut evidence) = (BTreeSet::new(), Vec::new());
        for (user, dependency) in &self.uses {
            let lacking = Vec::from_iter(wanted_features(user, dependency).filter(|one| !features.contains(one)));
            let with = if lacking.is_empty() { String::new() } else { format!(" with `{}`", lacking.join("`, `")) };
            evidence.push(format!("{} {} needs {name} {}{with}", user.name, user.version, dependency.req));
            missing.extend(lacking);
        }
        evidence.insert(
            0,
            format!("cargo takes the published {name} {} in the place of {version}", self.published.version),
        );
        let cause = match missing.first() {
            Some(feature) => format!("{name} {version} has no feature `{feature}`"),
            None => format!("cargo cannot use {name} {version}, though every bound admits it"),
        };
        PassedOver::Refused { cause, evidence }
    }
}

/// Those that `user` always asks of `dependency`, and those that its own features ask.
fn wanted_features<'a>(user: &'a Package, dependency: &'a Dependency) -> impl Iterator<Item = String> + 'a {
    let key = dependency.rename.as_ref().unwrap_or(&dependency.name);
    let forwarded = user.features.values().flatten().filter_map(move |entry| {
        let (owner, feature) = entry.split_once('/')?;
        (owner.trim_end_matches('?') == key).then(|| feature.to_owned())
    });
    dependency.features.iter().cloned().chain(forwarded).filter(|feature| feature != "default")
}
