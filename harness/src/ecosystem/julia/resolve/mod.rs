//! Chooses the versions of an environment, and the same ones for every variant where that can be.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use pubgrub::{
    DefaultStringReporter, Dependencies, DependencyProvider, DerivationTree, External, PackageResolutionStatistics,
    PubGrubError, Ranges, Reporter,
};
use uuid::Uuid;

use super::registry::{LazyRegistry, RegistryError};
use super::release::{Dependency, EXTENSIONS, Release};
use super::stdlib::Stdlibs;
use super::version::{Version, Versions};
use crate::model::{Failure, Phase, Reason};

mod guess;
#[cfg(test)]
mod tests;

/// Every package of an environment.
pub type Solution = BTreeMap<Uuid, Arc<Release>>;

/// Local packages, each of which takes the place of the registry's package with its UUID.
pub type Overrides = HashMap<Uuid, Arc<Release>>;

/// What one variant needs.
pub struct Request<'a> {
    pub stdlibs: &'a Stdlibs,
    pub wanted: &'a [Dependency],
    /// Further local packages, for this environment alone.
    pub helpers: Overrides,
    /// The variant's own local packages, which come before all others.
    pub replacements: &'a Overrides,
    /// For some of those, an earlier version. A bound that admits it admits the replacement too.
    pub predecessors: &'a HashMap<Uuid, Version>,
    /// Versions to keep if they fit.
    pub earlier: Option<&'a Solution>,
}

impl Request<'_> {
    fn waives(&self, bound: &Dependency) -> bool {
        self.predecessors.get(&bound.uuid).is_some_and(|earlier| bound.versions.contains(earlier))
    }
}

/// A bound that excludes one of the `replacements` and is not to be `ignored`, among the `wanted` ones and those of the `solution`.
pub fn excluding_bound(
    replacements: &Overrides,
    wanted: &[Dependency],
    solution: &Solution,
    ignored: impl Fn(&Dependency) -> bool,
) -> Option<String> {
    let others = solution.values().filter(|release| !replacements.contains_key(&release.uuid));
    let bounds = others.flat_map(|release| release.dependencies.iter().map(move |one| (Some(release), one)));
    bounds.chain(wanted.iter().map(|one| (None, one))).find_map(|(owner, one)| {
        let new = replacements.get(&one.uuid).filter(|new| !one.versions.contains(&new.version) && !ignored(one))?;
        let owner =
            owner.map_or("its test environment".to_owned(), |owner| format!("{} {}", owner.name, owner.version));
        Some(format!("{owner} needs {} {}, not {}", one.name, one.versions, new.version))
    })
}

/// Chooses compatible versions for an environment, from the registry and the local packages.
#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub registry: &'a LazyRegistry<'a>,
    pub locals: &'a Overrides,
}

/// The releases chosen for one variant's environment, or why none could be chosen.
pub type Resolution = Result<Solution, Box<Failure>>;

impl Resolver<'_> {
    /// One answer for each request. First only versions that suit all the variants are tried, so
    /// that a difference between them is the compiler's. If that fails, each gets what suits it.
    pub fn resolve(self, requests: &[Request<'_>]) -> Result<Vec<Resolution>, RegistryError> {
        let everyone: Vec<_> = requests.iter().map(|request| request.stdlibs).collect();
        if everyone.iter().any(|stdlibs| stdlibs.julia != everyone[0].julia) {
            let together = self.resolve_each(requests, &everyone)?;
            if together.iter().all(Result::is_ok) {
                return Ok(together);
            }
        }
        self.resolve_each(requests, &[])
    }

    /// For a `request` that has no solution: the bound that rules out one of its replacements, in the
    /// `known` solution of another variant, or else in the one that it would have without them.
    pub fn bound_against(self, request: &Request<'_>, known: Option<&Solution>) -> Option<String> {
        let replacements = Some(request.replacements).filter(|replacements| !replacements.is_empty())?;
        let (helpers, predecessors) = (request.helpers.clone(), &HashMap::new());
        let plain = Request { helpers, predecessors, replacements: &Overrides::new(), ..*request };
        let solution = known.cloned().or_else(|| self.resolve_each(&[plain], &[]).ok()?.pop()?.ok())?;
        excluding_bound(replacements, request.wanted, &solution, |bound| request.waives(bound))
    }

    fn resolve_each(self, requests: &[Request<'_>], others: &[&Stdlibs]) -> Result<Vec<Resolution>, RegistryError> {
        let mut resolutions: Vec<Resolution> = Vec::new();
        for request in requests {
            let first = resolutions.iter().find_map(|resolution| resolution.as_ref().ok());
            let search = Search { resolver: self, request, others, preferred: [first, request.earlier] };
            resolutions.push(search.guess()?.map_or_else(|| search.run(), |solution| Ok(Ok(solution)))?);
        }
        Ok(resolutions)
    }
}

struct Search<'a> {
    resolver: Resolver<'a>,
    request: &'a Request<'a>,
    /// The Julias that a registry's version must suit besides the request's own.
    others: &'a [&'a Stdlibs],
    preferred: [Option<&'a Solution>; 2],
}

/// A package, with the name that messages show.
#[derive(Debug, Clone)]
struct Node(Uuid, Arc<str>);

/// The environment itself, which wants the request's packages.
const ROOT: Uuid = Uuid::nil();
const ROOT_VERSION: Version = Version::new(0, 0, 0);

impl Search<'_> {
    fn run(&self) -> Result<Resolution, RegistryError> {
        let chosen = match pubgrub::resolve(self, Node(ROOT, "the environment".into()), ROOT_VERSION) {
            Ok(chosen) => chosen,
            Err(PubGrubError::NoSolution(proof)) => return Ok(Err(Box::new(self.explain(&proof)))),
            Err(
                PubGrubError::ErrorRetrievingDependencies { source, .. }
                | PubGrubError::ErrorChoosingVersion { source, .. }
                | PubGrubError::ErrorInShouldCancel(source),
            ) => return Err(source),
        };
        // Only what is required is kept: a weak dependency may have been given a version on the way.
        let versions: HashMap<_, _> = chosen.iter().map(|(node, version)| (node.0, *version)).collect();
        let mut solution = Solution::new();
        let mut pending: Vec<_> = self
            .request
            .wanted
            .iter()
            .filter(|wanted| wanted.is_required(self.julia()))
            .map(|wanted| wanted.uuid)
            .collect();
        while let Some(uuid) = pending.pop() {
            if !solution.contains_key(&uuid)
                && let Some(release) = self.find(uuid, &|version| version == versions[&uuid])?
            {
                pending.extend(release.required(self.julia()).map(|dependency| dependency.uuid));
                solution.insert(uuid, release);
            }
        }
        Ok(Ok(solution))
    }

    fn julia(&self) -> Version {
        self.request.stdlibs.julia
    }

    /// A preferred release within `range`, or else the newest.
    fn best(&self, uuid: Uuid, range: &Versions) -> Result<Option<Arc<Release>>, RegistryError> {
        let preferred = self.preferred.iter().flatten().filter_map(|solution| solution.get(&uuid));
        // Another variant's standard library says nothing about which version is best here.
        for release in preferred.filter(|release| release.tree().is_some() && range.contains(&release.version)) {
            if let Some(found) = self.find(uuid, &|version| version == release.version)? {
                return Ok(Some(found));
            }
        }
        self.find(uuid, &|version| range.contains(&version))
    }

    /// The newest release of a package that is `wanted` and can be used here.
    fn find(&self, uuid: Uuid, wanted: &dyn Fn(Version) -> bool) -> Result<Option<Arc<Release>>, RegistryError> {
        let stdlibs = self.request.stdlibs;
        if let Some(local) = self.local(uuid) {
            return Ok((wanted(local.version) && local.julia.contains(&self.julia())).then(|| Arc::clone(local)));
        }
        let Some(shipped) = stdlibs.get(uuid) else { return self.find_registered(uuid, wanted) };
        let own = wanted(shipped.version).then(|| Arc::clone(shipped));
        // Pkg takes an upgradable library from the registry, and tests that call Pkg look for it there.
        match stdlibs.is_upgradable(shipped) && (own.is_none() || self.needs_registry()) {
            true => Ok(self.find_registered(uuid, wanted)?.or(own)),
            false => Ok(own),
        }
    }

    fn local(&self, uuid: Uuid) -> Option<&Arc<Release>> {
        [self.request.replacements, self.resolver.locals, &self.request.helpers]
            .into_iter()
            .find_map(|locals| locals.get(&uuid))
    }

    fn needs_registry(&self) -> bool {
        let Request { stdlibs, wanted, .. } = self.request;
        let is_at_hand = |uuid| stdlibs.get(uuid).is_some() || self.local(uuid).is_some();
        wanted.iter().any(|one| one.is_required(self.julia()) && !is_at_hand(one.uuid))
    }

    fn find_registered(
        &self,
        uuid: Uuid,
        wanted: &dyn Fn(Version) -> bool,
    ) -> Result<Option<Arc<Release>>, RegistryError> {
        let Some(listing) = self.resolver.registry.get()?.get(uuid) else { return Ok(None) };
        for published in listing.published()?.iter().filter(|published| !published.yanked && wanted(published.version))
        {
            let release = listing.release(published)?;
            if release.julia.contains(&self.julia()) && self.others.iter().all(|other| suits(release, other)) {
                return Ok(Some(Arc::clone(release)));
            }
        }
        Ok(None)
    }

    fn explain(&self, proof: &DerivationTree<Node, Versions, String>) -> Failure {
        let culprit = culprit(proof).map_or_else(|| "the environment".into(), |node| Arc::clone(&node.1));
        let report = DefaultStringReporter::report(proof);
        let lines: Vec<_> = report.lines().filter(|line| !line.is_empty()).map(|line| format!("{line:.400}")).collect();
        let mut evidence = lines[lines.len().saturating_sub(8)..].to_vec();
        evidence.push(format!("Only versions that are not yanked and that support Julia {} count.", self.julia()));
        Failure {
            evidence,
            phase: Some(Phase::Resolve),
            ..Failure::new(Reason::Unresolvable, format!("no version of {culprit} fits"))
        }
    }
}

/// Whether `release` accepts that Julia and the standard libraries that it cannot do without.
fn suits(release: &Release, stdlibs: &Stdlibs) -> bool {
    let accepts = |dependency: &Dependency| {
        stdlibs
            .get(dependency.uuid)
            .filter(|shipped| !stdlibs.waives_bounds_on(shipped.uuid))
            .is_none_or(|shipped| stdlibs.is_upgradable(shipped) || dependency.versions.contains(&shipped.version))
    };
    release.julia.contains(&stdlibs.julia) && release.required(stdlibs.julia).all(accepts)
}

/// The package at the start of a proof, which is where the trouble begins.
fn culprit(proof: &DerivationTree<Node, Versions, String>) -> Option<&Node> {
    match proof {
        DerivationTree::External(
            External::NoVersions(node, _) | External::Custom(node, ..) | External::FromDependencyOf(_, _, node, _),
        ) => Some(node),
        DerivationTree::External(External::NotRoot(..)) => None,
        DerivationTree::Derived(step) => {
            let deeper =
                [&step.cause1, &step.cause2].into_iter().find(|cause| matches!(***cause, DerivationTree::Derived(_)));
            culprit(deeper.unwrap_or(&step.cause1))
        }
    }
}

impl DependencyProvider for Search<'_> {
    type P = Node;
    type V = Version;
    type VS = Versions;
    type Priority = (bool, bool, u32, Reverse<Uuid>);
    type M = String;
    type Err = RegistryError;

    /// What was asked for gets its newest version first, as it does from Pkg. What may still stay
    /// out is decided last, when all that could require it is known.
    fn prioritize(&self, node: &Node, range: &Versions, statistics: &PackageResolutionStatistics) -> Self::Priority {
        let is_wanted = self.request.wanted.iter().any(|wanted| wanted.uuid == node.0);
        (!range.contains(&Version::ABSENT), is_wanted, statistics.conflict_count(), Reverse(node.0))
    }

    fn choose_version(&self, node: &Node, range: &Versions) -> Result<Option<Version>, RegistryError> {
        if node.0 == ROOT || range.contains(&Version::ABSENT) {
            return Ok(Some(if node.0 == ROOT { ROOT_VERSION } else { Version::ABSENT })
                .filter(|version| range.contains(version)));
        }
        Ok(self.best(node.0, range)?.map(|release| release.version))
    }

    fn get_dependencies(
        &self,
        node: &Node,
        version: &Version,
    ) -> Result<Dependencies<Node, Versions, String>, RegistryError> {
        let release = if node.0 == ROOT || *version == Version::ABSENT {
            None
        } else {
            self.find(node.0, &|other| other == *version)?
        };
        let dependencies = match &release {
            Some(release) => &release.dependencies[..],
            None if node.0 == ROOT => self.request.wanted,
            None => &[],
        };
        let constraints = dependencies.iter().filter(|dependency| dependency.uuid != node.0).filter_map(|dependency| {
            let is_waived = self.request.stdlibs.waives_bounds_on(dependency.uuid) || self.request.waives(dependency);
            let bound = if is_waived { super::version::any() } else { dependency.versions.clone() };
            let versions = match dependency.is_required(self.julia()) {
                true => bound,
                false if self.julia() >= EXTENSIONS => bound.union(&Ranges::singleton(Version::ABSENT)),
                false => return None,
            };
            Some((Node(dependency.uuid, Arc::clone(&dependency.name)), versions))
        });
        Ok(Dependencies::Available(constraints.collect()))
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(self.0.as_u128());
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}
