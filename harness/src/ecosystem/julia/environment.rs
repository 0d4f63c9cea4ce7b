//! Makes the environment of a package or a probe ready on every variant: resolved and downloaded,
//! with none of its code run.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use uuid::Uuid;

use super::artifacts::{self, Platform};
use super::package::{Package, Sandbox};
use super::project::{Project, ProjectError};
use super::registry::RegistryError;
use super::release::{Dependency, Origin, Release, is_wrapper};
use super::remote::RemoteSources;
use super::resolve::{Overrides, Request, Resolver, Solution, excluding_bound};
use super::selected::{Choice, Selected};
use super::sources::{Sources, Unavailable};
use super::stdlib::Stdlibs;
use super::version;
use crate::fault::{Fault, with_causes};
use crate::host::tree;
use crate::model::{Failure, Outcome, Phase, Reason, SkipReason};
use crate::plan::Work;
use crate::toolchain::Toolchain;

/// A resolved Julia environment, with the files of all its packages at hand.
pub struct Environment {
    /// What its project lists.
    pub direct: Vec<Uuid>,
    pub packages: BTreeMap<Uuid, Arc<Package>>,
    pub preferences: toml::Table,
    /// A bound in it that excludes the version of one of the variant's own packages.
    pub past_bound: Option<String>,
}

/// One variant's share of a package or a probe.
pub struct Prepared {
    /// The package under evaluation, once its version is chosen.
    pub subject: Option<Arc<Release>>,
    /// `Err` is all that is left to do for it.
    pub environment: Result<Environment, Work>,
}

/// One Julia, with the packages that have been read for it.
pub struct JuliaContext {
    pub stdlibs: Stdlibs,
    replacements: Overrides,
    /// See [`Request::predecessors`].
    predecessors: HashMap<Uuid, version::Version>,
    stdlib_path: String,
    platform: Platform,
    packages: Mutex<HashMap<(Uuid, Origin), Arc<Package>>>,
}

impl JuliaContext {
    pub fn new(
        toolchain: &Toolchain,
        predecessors: HashMap<Uuid, version::Version>,
        replacements: Overrides,
    ) -> Result<Self, Fault> {
        let tags = toolchain
            .facts
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix("platform.")?.to_owned(), value.clone())));
        Ok(Self {
            stdlibs: Stdlibs::read(toolchain)?,
            replacements,
            predecessors,
            stdlib_path: toolchain.facts.get("stdlib").cloned().unwrap_or_default(),
            platform: tags.collect(),
            packages: Mutex::default(),
        })
    }

    /// Whether its variant has a version of its own of that package.
    pub fn replaces(&self, uuid: Uuid) -> bool {
        self.replacements.contains_key(&uuid)
    }
}

/// Resolves and downloads the environments of packages and probes, for every variant.
pub struct Preparer<'a> {
    pub selected: &'a Selected<'a>,
    pub sources: Sources<'a>,
    pub remote: RemoteSources<'a>,
    /// One for each variant.
    pub contexts: Vec<Arc<JuliaContext>>,
}

/// What a package's environment is for.
#[derive(Clone, Copy)]
pub enum Use {
    Loading,
    Tests,
    Benchmarks,
}

const BENCHMARK_TOOLS: Uuid = uuid::uuid!("6e4b80f9-dd63-53aa-95a3-0cdb28fa8baf");

impl Use {
    fn sandbox(self, package: &Package, context: &JuliaContext) -> Result<Sandbox, ProjectError> {
        match self {
            Self::Tests if package.test_imports().is_some() => package.sandbox("test", "test", context.stdlibs.julia),
            Self::Tests | Self::Loading => {
                let remote = package.remote_sources(context.stdlibs.julia);
                Ok(Sandbox { wanted: vec![package.release.exactly()], remote, ..Sandbox::default() })
            }
            Self::Benchmarks => {
                let mut sandbox = package.sandbox("benchmark", "benchmark", context.stdlibs.julia)?;
                if !sandbox.wanted.iter().any(|wanted| wanted.uuid == BENCHMARK_TOOLS) {
                    sandbox.wanted.push(Dependency::on("BenchmarkTools", BENCHMARK_TOOLS, version::any()));
                }
                Ok(sandbox)
            }
        }
    }
}

/// What a variant wants resolved next.
struct ResolveRequest {
    sandbox: Sandbox,
    earlier: Option<Solution>,
}

impl Preparer<'_> {
    /// As Pkg does it: the package is installed first, which settles its version, and only its
    /// files tell what its tests need besides.
    pub fn package(&self, choice: &Choice, purpose: Use) -> Vec<Prepared> {
        if let Some(skip) = choice.skip {
            return self
                .contexts
                .iter()
                .map(|_| Prepared { subject: None, environment: Err(Work::Decided(Outcome::Skip(skip))) })
                .collect();
        }
        let pending_requests: Vec<_> =
            self.contexts.iter().map(|context| self.request(std::slice::from_ref(choice), context)).collect();
        let mut subjects = Vec::new();
        let mut second = Vec::new();
        for (context, resolved) in self.contexts.iter().zip(self.resolve(&self.contexts, pending_requests)) {
            let subject = resolved
                .as_ref()
                .ok()
                .and_then(|(pending, solution)| solution.get(&pending.sandbox.wanted[0].uuid))
                .cloned();
            second.push(resolved.and_then(|(_, solution)| {
                let package = self.read(context, subject.as_ref().expect("a solution holds what was asked for"))?;
                let mut sandbox =
                    purpose.sandbox(&package, context).map_err(|error| invalid(&package.release, &error))?;
                for name in std::mem::take(&mut sandbox.by_name) {
                    if sandbox.wanted.iter().all(|wanted| *wanted.name != name) {
                        sandbox.wanted.push(self.named(&name, context)?);
                    }
                }
                Ok(ResolveRequest { sandbox, earlier: Some(solution) })
            }));
            subjects.push(subject);
        }
        let environments = self.complete(&self.contexts, second);
        subjects.into_iter().zip(environments).map(|(subject, environment)| Prepared { subject, environment }).collect()
    }

    pub fn probe(&self, packages: &[Choice]) -> Vec<Prepared> {
        let pending = |context: &Arc<JuliaContext>| self.request(packages, context);
        let environments = self.complete(&self.contexts, self.contexts.iter().map(pending).collect());
        environments.into_iter().map(|environment| Prepared { subject: None, environment }).collect()
    }

    /// The environment of a build script that needs more than its package does. If that cannot be
    /// had, the script is run without it and says itself what it lacks.
    pub fn build(&self, context: &Arc<JuliaContext>, package: &Package) -> Option<Environment> {
        let sandbox = package.sandbox("deps", "build", context.stdlibs.julia).ok()?;
        let is_at_hand = |uuid| {
            uuid == package.release.uuid
                || package.release.required(context.stdlibs.julia).any(|dependency| dependency.uuid == uuid)
        };
        if sandbox.wanted.iter().all(|wanted| is_at_hand(wanted.uuid)) {
            return None;
        }
        self.complete(std::slice::from_ref(context), vec![Ok(ResolveRequest { sandbox, earlier: None })]).pop()?.ok()
    }

    /// For an environment of just these `packages`.
    fn request(&self, packages: &[Choice], context: &JuliaContext) -> Result<ResolveRequest, Work> {
        let mut sandbox = Sandbox::default();
        for choice in packages {
            sandbox.wanted.push(self.dependency(choice, context)?);
            let local =
                choice.uuid.and_then(|uuid| context.replacements.get(&uuid).or(self.selected.locals.get(&uuid)));
            if let Some(Ok(package)) = local.map(|local| self.read(context, local)) {
                sandbox.remote.extend(package.remote_sources(context.stdlibs.julia));
            }
        }
        Ok(ResolveRequest { sandbox, earlier: None })
    }

    fn dependency(&self, choice: &Choice, context: &JuliaContext) -> Result<Dependency, Work> {
        let incompatible = Work::Decided(Outcome::Skip(SkipReason::Incompatible));
        let uuid = match (choice.uuid, context.stdlibs.named(&choice.name)) {
            (None, Some(shipped)) if choice.versions.contains(&shipped.version) => return Ok(shipped.exactly()),
            (None, Some(shipped)) if !context.stdlibs.is_upgradable(shipped) => {
                return Err(Work::Incompatible(format!(
                    "This Julia ships {} only as {}",
                    choice.name, shipped.version
                )));
            }
            // Some standard libraries are also registered, for the Julias that lack them.
            (None, _) => {
                let registry = self.selected.registry.get().map_err(|error| harness(&error))?;
                let lacks_it = || Work::Incompatible(format!("This Julia has no standard library {}", choice.name));
                registry.named(&choice.name).ok_or_else(lacks_it)?.uuid
            }
            (Some(uuid), _) => uuid,
        };
        let newest =
            self.selected.newest(uuid, &choice.versions, &[context.stdlibs.julia]).map_err(|error| harness(&error))?;
        let newest = newest.ok_or(incompatible)?;
        // A dependent must not escape a replaced package by going back to an older version of itself.
        let is_held = self.contexts.iter().any(|context| !context.replacements.is_empty())
            && !self.selected.all_locals().any(|local| local.uuid == uuid);
        let versions = match newest.parse::<version::Version>() {
            Ok(held) if is_held => version::Versions::singleton(held),
            _ => choice.versions.clone(),
        };
        Ok(Dependency::on(&choice.name, uuid, versions))
    }

    fn named(&self, name: &str, context: &JuliaContext) -> Result<Dependency, Work> {
        let uuid = match context.stdlibs.named(name) {
            Some(shipped) => Some(shipped.uuid),
            None => {
                self.selected.registry.get().map_err(|error| harness(&error))?.named(name).map(|listing| listing.uuid)
            }
        };
        let unknown = || {
            failed(Reason::Unresolvable, format!("there is no package {name}"), format!("test/REQUIRE names {name}"))
        };
        Ok(Dependency::on(name, uuid.ok_or_else(unknown)?, version::any()))
    }

    fn complete(
        &self,
        contexts: &[Arc<JuliaContext>],
        pending_requests: Vec<Result<ResolveRequest, Work>>,
    ) -> Vec<Result<Environment, Work>> {
        let download = |(context, resolved): (&Arc<JuliaContext>, Result<(ResolveRequest, Solution), Work>)| {
            let (ResolveRequest { sandbox, .. }, solution) = resolved?;
            let packages = solution.iter().map(|(uuid, release)| Ok((*uuid, self.read(context, release)?)));
            let direct = sandbox
                .wanted
                .iter()
                .filter(|wanted| wanted.is_required(context.stdlibs.julia))
                .map(|wanted| wanted.uuid);
            Ok(Environment {
                direct: direct.collect(),
                packages: packages.collect::<Result<_, Work>>()?,
                past_bound: excluding_bound(&context.replacements, &sandbox.wanted, &solution, |one| {
                    !context.predecessors.contains_key(&one.uuid)
                }),
                preferences: sandbox.preferences,
            })
        };
        contexts.iter().zip(self.resolve(contexts, pending_requests)).map(download).collect()
    }

    fn resolve(
        &self,
        contexts: &[Arc<JuliaContext>],
        pending_requests: Vec<Result<ResolveRequest, Work>>,
    ) -> Vec<Result<(ResolveRequest, Solution), Work>> {
        let with_helpers = |pending: Result<ResolveRequest, Work>| {
            Ok((self.helpers(&pending.as_ref().map_err(Clone::clone)?.sandbox)?, pending?))
        };
        let pending_requests = Vec::from_iter(pending_requests.into_iter().map(with_helpers));
        let requests = contexts.iter().zip(&pending_requests).filter_map(|(context, pending)| {
            let (helpers, ResolveRequest { sandbox, earlier }) = pending.as_ref().ok()?;
            Some(Request {
                stdlibs: &context.stdlibs,
                wanted: &sandbox.wanted,
                helpers: helpers.clone(),
                replacements: &context.replacements,
                predecessors: &context.predecessors,
                earlier: earlier.as_ref(),
            })
        });
        let (requests, resolver) =
            (Vec::from_iter(requests), Resolver { registry: &self.selected.registry, locals: &self.selected.locals });
        let mut answers = resolver.resolve(&requests).map(|resolutions| {
            let known = resolutions.iter().find_map(|resolution| resolution.as_ref().ok()).cloned();
            let refusal = |request, failure| match resolver.bound_against(request, known.as_ref()) {
                Some(bound) => Work::Excluded(bound),
                None => Work::Decided(Outcome::Failed(failure)),
            };
            let answers = requests
                .iter()
                .zip(resolutions)
                .map(|(request, resolution)| resolution.map_err(|failure| refusal(request, failure)));
            Vec::from_iter(answers).into_iter()
        });
        let answer = |pending: Result<(Overrides, ResolveRequest), Work>| {
            Ok((
                pending?.1,
                answers.as_mut().map_err(|error| harness(error))?.next().expect("each request has its answer")?,
            ))
        };
        pending_requests.into_iter().map(answer).collect()
    }

    /// A folder that is no valid package is passed over, and the resolver then misses it by name.
    fn helpers(&self, sandbox: &Sandbox) -> Result<Overrides, Work> {
        let helper = |folder: &std::path::PathBuf| {
            let project = Project::read(folder).ok()??;
            let (hash, _) = tree::snapshot(&self.selected.host.store, folder).ok()?;
            let release = project.release(Origin::Local(hash, None)).ok()??;
            Some((release.uuid, Arc::new(release)))
        };
        let mut helpers = Overrides::from_iter(sandbox.helpers.iter().filter_map(helper));
        let mut names = HashSet::<String>::from_iter(
            helpers.values().chain(self.selected.all_locals()).map(|one| one.name.to_string()),
        );
        let mut pending = VecDeque::from(sandbox.remote.clone());
        while let Some(source) = pending.pop_front() {
            let what = format!("the revision of {} in [sources]", source.name);
            if names.insert(source.name.clone())
                && let Some((release, further)) =
                    self.remote.get(&source, &self.sources).map_err(unavailable(Reason::Unresolvable, what))?
            {
                helpers.insert(release.uuid, release);
                pending.extend(further);
            }
        }
        Ok(helpers)
    }

    fn read(&self, context: &JuliaContext, release: &Arc<Release>) -> Result<Arc<Package>, Work> {
        let key = (release.uuid, release.origin.clone());
        let cache = || context.packages.lock().expect("no thread panics with the lock");
        // Two versions can have the same tree.
        if let Some(package) = cache().get(&key).filter(|package| package.release.version == release.version) {
            return Ok(Arc::clone(package));
        }
        let folder = match &release.origin {
            Origin::Stdlib(folder) => folder.clone(),
            Origin::Local(_, Some(layout)) => layout.folder(),
            Origin::Registry(tree) | Origin::Local(tree, None) => {
                let what = format!("the source of {} {}", release.name, release.version);
                self.sources.package(release, *tree).map_err(unavailable(Reason::Unresolvable, what))?
            }
        };
        let mut package = Package::read(release, folder, &context.stdlib_path, context.stdlibs.julia)
            .map_err(|error| invalid(release, &error))?;
        let needed = release
            .tree()
            .map(|_| artifacts::needed(&package.folder, is_wrapper(&release.name), &context.platform))
            .transpose();
        for (name, artifact) in needed.map_err(|error| invalid(release, &error))?.unwrap_or_default() {
            let what = format!("the artifact {name} of {}", release.name);
            match self.sources.artifact(Some(release.uuid), &name, &artifact) {
                Ok(folder) => package.artifacts.push((artifact.tree, folder)),
                // This may be one of the variants that the package would never have chosen.
                Err(Unavailable::Gone(_) | Unavailable::Unreachable(_)) if artifact.lazy => {}
                Err(why) => return Err(unavailable(Reason::BinaryDependency, what)(why)),
            }
        }
        let package = Arc::new(package);
        cache().insert(key, Arc::clone(&package));
        Ok(package)
    }
}

/// What no longer exists anywhere is the package's failure, for `reason`, and not ours.
fn unavailable(reason: Reason, what: String) -> impl FnOnce(Unavailable) -> Work {
    move |why| match why {
        Unavailable::NotStored => Work::Unplanned,
        Unavailable::Gone(message) => failed(reason, format!("{what} is gone"), message),
        Unavailable::Unreachable(message) => failed(Reason::Network, format!("{what} cannot be reached"), message),
        Unavailable::Failed(message) => Work::Decided(Outcome::Error(message)),
    }
}

fn harness(error: &RegistryError) -> Work {
    Work::Decided(Outcome::Error(error.to_string()))
}

fn invalid(release: &Release, error: &ProjectError) -> Work {
    match error {
        ProjectError::Unreadable { source, .. } if source.kind() != std::io::ErrorKind::FileTooLarge => {
            Work::Decided(Outcome::Error(with_causes(error)))
        }
        _ => failed(
            Reason::Unresolvable,
            format!("the project files of {} are not valid", release.name),
            with_causes(error),
        ),
    }
}

fn failed(reason: Reason, signature: String, evidence: String) -> Work {
    Work::Decided(
        Failure { evidence: vec![evidence], phase: Some(Phase::Resolve), ..Failure::new(reason, signature) }.into(),
    )
}
