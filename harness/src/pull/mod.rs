//! Turns a change to a compiler or to a package into the configuration that compares it with its base.

mod request;
mod settings;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::{Component, Path};

use strum::IntoEnumIterator;

use crate::config::{Code, Config, GitSource, Source, Variant, Written};
use crate::ecosystem::{self, EcosystemInfo};
use crate::fault::{Fault, Mistake};
use crate::host::Host;
use crate::host::git::Repository;
use crate::model::{AssertionKind, DIRTY, Location};
use crate::store::Scratch;
pub use request::Request;
use request::{Command, RefKind};

/// Where a checkout's changes are usually going, in the order in which they are tried.
const MAIN_BRANCHES: [&str; 7] =
    ["upstream/HEAD", "upstream/master", "origin/HEAD", "origin/main", "origin/master", "main", "master"];

/// The names of the two variants.
pub const SIDES: [&str; 2] = ["base", "head"];

/// A proposed change to a compiler or a package, such as a pull request, with what is asked to be run on it.
pub struct Proposal {
    pub repository: Location,
    /// Without one, the checkout's working tree.
    pub head: Option<String>,
    /// What it is to be merged into.
    pub base: Option<String>,
    /// Where `owner/repository` is found.
    pub server: String,
    pub request: Request,
    pub dependents: Dependents,
    pub coverage: bool,
}

/// Which of a changed library's dependents are tested.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Dependents {
    None,
    Direct,
    /// Also those that depend on it through others
    All,
}

/// The configuration that compares a proposed change with its base, and the commits of the two.
pub struct Comparison {
    pub config: Config,
    /// The baseline's, and the head's.
    pub commits: [String; 2],
    /// A package's two sides, which the configuration points into.
    _files: [Scratch; 2],
}

/// The `template` gives all but the two variants, and the pattern for those.
pub fn compare(host: &Host, template: Config, proposal: &Proposal) -> Result<Comparison, Fault> {
    let request = &proposal.request;
    let subdir = Path::new(request.subdir.as_deref().unwrap_or_default());
    if !subdir.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(Mistake::new("`subdir` must be a folder within the repository").into());
    }
    let sides = find_sides(host, proposal)?;
    let files = [host.store.scratch_path(), host.store.scratch_path()];
    let export = |side: usize| {
        let (repository, commit) = (Repository::at(host, &sides[side].0)?, &sides[side].1);
        match commit.ends_with(DIRTY) {
            true => repository.export_working_tree(files[side].path())?,
            false => repository.export(commit, files[side].path())?,
        }
        let folder =
            files[side].path().join(subdir).canonicalize().ok().filter(|folder| folder.starts_with(files[side].path()));
        Ok::<_, Fault>(folder.ok_or_else(|| Mistake::new(format!("{commit:.10} has no folder {}", subdir.display())))?)
    };

    let mut config = Config { series: None, ..template };
    let head = export(1)?;
    let packages = find_packages(host, &mut config, &head)?;
    let ecosystem = ecosystem::of(&config)?;
    let mut variants = match packages.first() {
        Some(_) => {
            let stable = Variant::new("", Source::Release { version: "stable".to_owned(), mirror: None });
            let compiler = config.variants.first().cloned().unwrap_or(stable);
            [(export(0)?, &sides[0].1), (head, &sides[1].1)].map(|(folder, commit)| Variant {
                paths: vec![Written::nowhere(folder)],
                package_commit: Some(commit.clone()),
                ..compiler.clone()
            })
        }
        None if request.subdir.is_some() => {
            return Err(Mistake::new(format!("{} holds no package", subdir.display())).into());
        }
        None => sides.clone().map(|(repository, commit)| compiler(&config, request, repository, &commit)),
    };
    for (variant, (name, settings)) in
        variants.iter_mut().zip(SIDES.into_iter().zip([&request.vs_configuration, &request.configuration]))
    {
        name.clone_into(&mut variant.name);
        variant.image = variant.image.take().or_else(|| config.image.clone());
        settings.apply(&mut config, variant, ecosystem.info(), &proposal.server)?;
    }
    // Either side's settings may have changed the goal.
    variants.iter_mut().for_each(|variant| variant.require_tools_for(config.packages.goal));
    config.variants = variants.into();
    match request.command {
        Command::RunTests => select_packages(&mut config, ecosystem.info(), proposal, packages),
        Command::RunBenchmarks => select_benchmarks(&mut config, request, packages.into_iter().next())?,
    }
    Ok(Comparison { config, commits: sides.map(|(_, commit)| commit), _files: files })
}

/// The names of the packages in `folder`. A configuration that says nothing of its ecosystem gets theirs.
fn find_packages(host: &Host, config: &mut Config, folder: &Path) -> Result<Vec<String>, Fault> {
    let is_open = config.ecosystem.value.is_empty() && config.variants.is_empty();
    for ecosystem in if is_open { ecosystem::ALL.to_vec() } else { vec![ecosystem::of(config)?] } {
        let names = ecosystem.package_names(host, config, folder)?;
        if !names.is_empty() {
            ecosystem.info().name.clone_into(&mut config.ecosystem.value);
            return Ok(names);
        }
    }
    Ok(Vec::new())
}

/// The repository and the commit of the baseline, and of the head.
fn find_sides(host: &Host, proposal: &Proposal) -> Result<[(Location, String); 2], Fault> {
    let (home, against) = (&proposal.repository, proposal.request.vs.as_ref());
    let repository = Repository::at(host, home)?;
    let head = match &proposal.head {
        Some(rev) => repository.commit(rev)?,
        None => repository.working_commit()?.ok_or_else(|| Mistake::new(format!("{home} has no commit")))?,
    };
    let base = match against.map(|against| (against, &against.repository)) {
        Some((against, _)) if against.kind == RefKind::Itself => (home.clone(), head.clone()),
        Some((against, None)) => (home.clone(), repository.commit(&against.name)?),
        Some((against, Some(other))) => {
            // It may be the same mirror, which only one may hold.
            drop(repository);
            let other = Location::Url(format!("{}/{other}", proposal.server));
            let commit = Repository::at(host, &other)?.commit(&against.name)?;
            (other, commit)
        }
        None => {
            let usual = || {
                MAIN_BRANCHES
                    .into_iter()
                    .find(|name| repository.resolve(name, "commit").is_ok_and(|commit| commit.is_some()))
            };
            let name = proposal.base.as_deref().or_else(usual);
            let name =
                name.ok_or_else(|| Mistake::new(format!("{home} has no main branch")).help("name one with --base"))?;
            let base =
                repository.merge_base(&repository.commit(name)?, head.trim_end_matches(DIRTY))?.ok_or_else(|| {
                    Mistake::new(format!("the head and `{name}` have no common history"))
                        .help("a shallow clone needs `git fetch --unshallow`")
                })?;
            if base == head {
                let mistake = Mistake::new(format!("the head, {head:.10}, has nothing that `{name}` lacks"));
                return Err(mistake.help("name what to compare it with, as in `--base HEAD~1`").into());
            }
            (home.clone(), base)
        }
    };
    Ok([base, (home.clone(), head)])
}

/// Built as the template's first `git` variant is. Without one, tests get both kinds of assertion.
fn compiler(template: &Config, request: &Request, repository: Location, commit: &str) -> Variant {
    let pattern = template.variants.iter().find(|variant| matches!(variant.source.value, Source::Git(_))).cloned();
    let mut variant = pattern.unwrap_or_else(|| {
        let assertions =
            if request.command == Command::RunTests { AssertionKind::iter().collect() } else { Default::default() };
        Variant {
            assertions: Written::nowhere(assertions),
            ..Variant::new("", Source::Git(GitSource::new(repository.clone())))
        }
    });
    if let Source::Git(git) = &mut variant.source.value {
        git.repository = repository;
    }
    variant.source.value.pin(commit);
    variant
}

/// The `changed` packages are none if the change is to the compiler.
fn select_packages(config: &mut Config, ecosystem: &EcosystemInfo, proposal: &Proposal, changed: Vec<String>) {
    let request = &proposal.request;
    config.keep_probes(|probe| request.packages.is_empty() && matches!(probe.code, Code::Program { .. }));
    let packages = &mut config.packages;
    if !request.packages.is_empty() {
        packages.only = Some(request.packages.iter().cloned().chain(changed.clone()).collect());
    }
    if changed.is_empty() {
        packages.keys.extend(request.all.then(|| Written::nowhere("all".to_owned())));
        let has_own_selection = packages.keys.iter().any(|key| ecosystem.selecting_keys.contains(&&*key.value));
        packages.all |= request.all || (!packages.selects_any() && !has_own_selection && config.probes.is_empty());
        return;
    }
    let changed = Vec::from_iter(changed.into_iter().map(Written::nowhere));
    match if request.all { Dependents::All } else { proposal.dependents } {
        _ if packages.only.is_some() => {}
        Dependents::None => {}
        Dependents::Direct => packages.direct_dependents_of.extend(changed.clone()),
        Dependents::All => packages.dependents_of.extend(changed.clone()),
    }
    if proposal.coverage {
        packages.keys.push(Written::nowhere("coverage".to_owned()));
        packages.coverage.extend(changed.clone());
    }
    packages.past_bounds.get_or_insert(true);
    packages.select.extend(changed);
}

/// A package whose configuration names no suite has its own.
fn select_benchmarks(config: &mut Config, request: &Request, package: Option<String>) -> Result<(), Mistake> {
    config.packages.only = Some(Vec::new());
    config.keep_probes(|probe| matches!(probe.code, Code::Suite { .. }));
    if config.probes.is_empty() {
        let name = package
            .ok_or_else(|| Mistake::new("there is no suite to run").help("add a [[benchmark]] to the configuration"))?;
        let code = Code::Suite { tags: request.predicate.clone(), groups: Vec::new() };
        config.probes.push(crate::config::Probe {
            name: name.clone(),
            code,
            packages: vec![Written::nowhere(name)],
            path: None,
        });
    }
    if request.tags.is_some() {
        for probe in &mut config.probes {
            if let Code::Suite { tags, .. } = &mut probe.code {
                tags.clone_from(&request.predicate);
            }
        }
    }
    Ok(())
}
