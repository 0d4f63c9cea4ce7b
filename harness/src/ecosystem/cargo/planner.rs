//! Gives every selected crate, on every variant, its steps.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::choice::Choice;
use super::pool::{self, Candidate, Pool};
use super::resolve::{self, PassedOver, Request, Requirements};
use super::selected::Selected;
use super::steps::{self, Project, Setting};
use super::tool::Refusal;
use crate::config::Goal;
use crate::ecosystem::{InstalledVariant, PlanSubjects, wording};
use crate::fault::Fault;
use crate::host::Event;
use crate::model::{Failure, Key, Outcome, Phase, Reason, SkipReason};
use crate::plan::{Graph, StepId, Target, Work};

/// How many crates are resolved between two lines of progress.
const BATCH: usize = 16;

type Prepared = Result<Arc<Project>, Work>;

pub fn planner<'a>(
    selected: &'a Selected<'_>,
    variants: &[InstalledVariant<'_>],
    dry: bool,
) -> Result<PlanSubjects<'a>, Fault> {
    let config = selected.config;
    let mut settings: Vec<Arc<Setting>> = Vec::new();
    for variant in variants {
        let mut setting = Setting::new(variant, config.packages.goal, &selected.tool.host.store)?;
        setting.twin = settings.iter().filter(|earlier| earlier.key == setting.key).count();
        settings.push(Arc::new(setting));
    }
    if let (Some(saved), Some(oldest)) = (&selected.saved, settings.iter().map(|setting| &setting.version).min())
        && saved.rust > *oldest
    {
        selected.tool.host.tell(Event::Warning(&format!(
            "the plan's versions are for Rust {}, so a crate that they keep from Rust {oldest} is resolved again",
            saved.rust
        )));
    }
    Ok(Box::new(move |subjects, graph| {
        let choices = Vec::from_iter(selected.choices.iter().filter(|choice| subjects.has_package(&choice.name)));
        plan(selected, &choices, &settings, dry, graph)
    }))
}

fn plan(
    selected: &Selected<'_>,
    choices: &[&Choice],
    settings: &[Arc<Setting>],
    dry: bool,
    graph: &mut Graph,
) -> Result<Vec<Target>, Fault> {
    let config = selected.config;
    let prepared = prepare_all(selected, choices, settings, dry)?;
    let shortcuts = match selected.keys.share_features {
        true => shortcuts(selected, choices, &prepared, settings, dry, graph),
        false => HashMap::new(),
    };
    let mut targets = Vec::new();
    for (choice, prepared) in choices.iter().zip(&prepared) {
        for (setting, own) in settings.iter().zip(prepared) {
            let both = prepared[0].as_ref().ok().zip(own.as_ref().ok());
            targets.push(Target {
                name: choice.name.clone(),
                probe: false,
                variant: setting.place,
                version: own.as_ref().map(|project| project.version()).ok().or(choice.version.clone()),
                is_replaced: selected.is_replaced(choice, setting.place),
                differences: both.map(|(baseline, own)| differences(baseline, own)).unwrap_or_default(),
                shortcut: shortcuts.get(&(choice.name.clone(), setting.place)).copied(),
                work: match own {
                    Ok(project) => ruled_out(project, setting).unwrap_or_else(|| Work::Step {
                        step: steps::add(graph, config, setting, project),
                        pass_means: None,
                    }),
                    Err(work) => work.clone(),
                },
            });
        }
    }
    Ok(targets)
}

/// By the name of the crate and the place of the variant. Only a crate that all variants resolve alike has any.
fn shortcuts(
    selected: &Selected<'_>,
    choices: &[&Choice],
    prepared: &[Vec<Prepared>],
    settings: &[Arc<Setting>],
    dry: bool,
    graph: &mut Graph,
) -> HashMap<(String, usize), StepId> {
    let candidates = choices.iter().zip(prepared).filter_map(|(choice, prepared)| {
        let alone = prepared[0].as_ref().ok()?;
        let is_common = prepared.iter().all(|other| other.as_ref().is_ok_and(|other| alone.is_like(other)));
        is_common.then_some(Candidate { choice, alone })
    });
    let requirements = requirements(selected, settings, &settings[0]);
    let resolve = |choice: &Choice, companions: &[Choice]| {
        let (alone, toolchain) = (selected.request(choice, settings[0].place), Some(requirements.clone()));
        project(selected, &Request { companions, patches: Vec::new(), toolchain, ..alone }, &requirements, dry)
    };
    let mut shortcuts = HashMap::new();
    for Pool { project, members } in pool::form(candidates, &requirements.oldest, &resolve) {
        for setting in settings {
            let steps = steps::add_pool(graph, selected.config, setting, &project, &members);
            let rows = members.iter().map(|&member| (project.locked(member).name.clone(), setting.place));
            shortcuts.extend(rows.zip(steps));
        }
    }
    shortcuts
}

fn requirements(selected: &Selected<'_>, all: &[Arc<Setting>], setting: &Setting) -> Requirements {
    Requirements {
        oldest: all.iter().map(|setting| &setting.version).min().unwrap_or(&setting.version).clone(),
        triple: setting.triple.clone(),
        cfgs: setting.cfgs.clone(),
        tests: selected.config.packages.goal == Goal::Test,
    }
}

fn prepare_all(
    selected: &Selected<'_>,
    choices: &[&Choice],
    settings: &[Arc<Setting>],
    dry: bool,
) -> Result<Vec<Vec<Prepared>>, Fault> {
    let (host, started) = (selected.tool.host, AtomicUsize::new(0));
    let prepare = |choice| {
        let before = started.fetch_add(1, Ordering::Relaxed);
        if choices.len() > 1 && before.is_multiple_of(BATCH) {
            host.tell(Event::Detail(&format!("{before} of {} crates", choices.len())));
        }
        let prepared = prepare(selected, choice, settings, dry);
        Ok(host.check_interrupt().map(|()| prepared)?)
    };
    choices.par_iter().copied().with_max_len(1).map(prepare).collect()
}

/// Variants share a lock unless they have local crates or `--cfg` flags of their own.
fn prepare(selected: &Selected<'_>, choice: &Choice, settings: &[Arc<Setting>], dry: bool) -> Vec<Prepared> {
    let mut known: HashMap<Key, Prepared> = HashMap::new();
    let prepare = |setting: &Arc<Setting>| {
        let requirements = requirements(selected, settings, setting);
        let saved = selected.saved.as_ref().and_then(|saved| saved.get(&choice.name, setting.place));
        let request =
            Request { toolchain: Some(requirements.clone()), saved, ..selected.request(choice, setting.place) };
        let make = || match project_for_oldest(selected, &request, &requirements, dry) {
            Ok(None) => Err(Work::Unplanned),
            Ok(Some(project)) => match &project.resolution.passed_over {
                None => Ok(Arc::new(project)),
                Some(PassedOver::Excluded(bound)) => Err(Work::Excluded(bound.clone())),
                Some(PassedOver::Refused { cause, evidence }) => Err(Work::Decided(unresolvable(cause, "", evidence))),
            },
            Err(Refusal::Unresolvable(said)) => {
                let (first, owner) = (said.lines().next().unwrap_or_default(), format!(" (in {})", choice.name));
                Err(Work::Decided(unresolvable(first, &owner, said.lines())))
            }
            Err(Refusal::Fault(fault)) => Err(Work::Decided(unanswered(fault.describe()))),
        };
        match choice.is_excluded {
            true => Err(Work::Decided(Outcome::Skip(SkipReason::Excluded))),
            false => known.entry(Key::of("request").with(&request).finish()).or_insert_with(make).clone(),
        }
    };
    settings.iter().map(prepare).collect()
}

/// A plan is saved before some toolchains' versions are known. Its lock must not rule out one that proves older.
fn project_for_oldest(
    selected: &Selected<'_>,
    request: &Request<'_>,
    requirements: &Requirements,
    dry: bool,
) -> Result<Option<Project>, Refusal> {
    let (found, oldest) = (project(selected, request, requirements, dry)?, &requirements.oldest);
    let is_too_new = found.as_ref().is_some_and(|found| found.too_new(found.resolution.subject, oldest).is_some());
    if is_too_new && selected.saved.as_ref().is_some_and(|saved| saved.rust > *oldest) {
        return project(selected, &Request { saved: None, ..request.clone() }, requirements, dry);
    }
    Ok(found)
}

fn project(
    selected: &Selected<'_>,
    request: &Request<'_>,
    requirements: &Requirements,
    dry: bool,
) -> Result<Option<Project>, Refusal> {
    let store = &selected.tool.host.store;
    let resolution = if dry {
        resolve::recall(&selected.tool, request)?
    } else {
        Some(resolve::resolve(&selected.tool, request, requirements)?)
    };
    Ok(resolution.map(|resolution| Project::new(store, request, resolution)).transpose()?)
}

/// Only the crate's own bound on the toolchain excuses it.
fn ruled_out(project: &Project, setting: &Setting) -> Option<Work> {
    let (node, least) = project.too_new(project.resolution.subject, &setting.version)?;
    let locked = project.locked(node);
    Some(match node == project.resolution.subject {
        true => Work::Decided(Outcome::Skip(SkipReason::Incompatible)),
        false => Work::Incompatible(format!("{} {} needs Rust {least}", locked.name, locked.version)),
    })
}

fn unresolvable(cause: &str, owner: &str, evidence: impl IntoIterator<Item = impl AsRef<str>>) -> Outcome {
    let failure = Failure::new(Reason::Unresolvable, wording::signature(cause, owner));
    Failure { evidence: wording::evidence(evidence), phase: Some(Phase::Resolve), ..failure }.into()
}

/// A git dependency whose repository does not answer costs only the crate's own row.
fn unanswered(said: String) -> Outcome {
    let Some(found) = regex!(r"(?i)unable to update (\w+://\S+)").captures(&said) else { return Outcome::Error(said) };
    let failure = Failure::new(Reason::Network, wording::signature(&format!("{} cannot be reached", &found[1]), ""));
    Failure { evidence: wording::evidence(said.lines()), phase: Some(Phase::Resolve), ..failure }.into()
}

fn differences(baseline: &Project, other: &Project) -> BTreeMap<String, (String, String)> {
    let (first, mut second) = (baseline.published_versions(), other.published_versions());
    let pairs =
        first.into_iter().filter_map(|(name, version)| Some((name.to_owned(), (version, second.remove(name)?))));
    pairs.filter(|(_, (first, second))| first != second).collect()
}
