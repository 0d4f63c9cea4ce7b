//! Gives every selected crate, on every variant, its steps.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::choice::Choice;
use super::pool::{self, Candidate, Pool};
use super::prepare::{self, Prepared, Preparer};
use super::resolve::{Request, Requirements};
use super::selected::Selected;
use super::steps::{self, Project, Setting};
use crate::ecosystem::{InstalledVariant, PlanSubjects};
use crate::fault::Fault;
use crate::host::Event;
use crate::model::{Key, Outcome, SkipReason};
use crate::plan::{Graph, StepId, Target, Work};

/// How many crates are resolved between two lines of progress.
const BATCH: usize = 16;

/// A crate on each variant.
type OnVariants = Vec<Result<Prepared, Work>>;

pub fn planner<'a>(
    selected: &'a Selected<'_>,
    variants: &[InstalledVariant<'_>],
    dry: bool,
) -> Result<PlanSubjects<'a>, Fault> {
    let config = selected.config;
    let mut settings: Vec<Arc<Setting>> = Vec::new();
    for variant in variants {
        let mut setting =
            Setting::new(variant, config.packages.goal, selected.keys.cap_lints, &selected.tool.host.store)?;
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
        let choices = Vec::from_iter(selected.choices.iter().filter(|choice| subjects.has_package(&choice.label)));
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
            let ready = own.as_ref().ok();
            let both = prepared[0].as_ref().ok().zip(ready);
            targets.push(Target {
                name: choice.label.clone(),
                probe: false,
                variant: setting.place,
                version: version(selected, choice, ready),
                is_replaced: selected.is_replaced(choice, setting.place),
                differences: both.map(|(first, own)| differences(&first.project, &own.project)).unwrap_or_default(),
                added_features: ready.map(|ready| ready.added_features.clone()).unwrap_or_default(),
                past_bound: ready.and_then(|ready| ready.past_bound.clone()),
                // Planning a crate again would not give it the same pool.
                sources: match ready {
                    Some(ready) if !selected.keys.share_features => ready.project.resolution.sources().collect(),
                    _ => Vec::new(),
                },
                shortcut: shortcuts.get(&(choice.label.clone(), setting.place)).copied(),
                work: match own {
                    Ok(Prepared { project, .. }) => ruled_out(project, setting).unwrap_or_else(|| Work::Step {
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

/// A repository's crate has its commit after a `+`.
fn version(selected: &Selected<'_>, choice: &Choice, prepared: Option<&Prepared>) -> Option<String> {
    match selected.repositories.crates.get(&choice.label) {
        Some((local, place)) => Some(format!("{}+{:.10}", local.version, selected.repositories.commits[*place])),
        None => prepared.map(|prepared| prepared.project.version()).or(choice.version.clone()),
    }
}

/// By the name of the crate and the place of the variant. Only a crate that all variants resolve alike has any.
fn shortcuts(
    selected: &Selected<'_>,
    choices: &[&Choice],
    prepared: &[OnVariants],
    settings: &[Arc<Setting>],
    dry: bool,
    graph: &mut Graph,
) -> HashMap<(String, usize), StepId> {
    let candidates = choices.iter().zip(prepared).filter_map(|(choice, prepared)| {
        let Prepared { project: alone, added_features, .. } = prepared[0].as_ref().ok()?;
        let is_common = prepared.iter().all(|other| other.as_ref().is_ok_and(|other| alone.is_like(&other.project)));
        (is_common && added_features.is_empty() && choice.label == choice.name).then_some(Candidate { choice, alone })
    });
    let requirements = requirements(selected, settings, &settings[0]);
    let resolve = |choice: &Choice, companions: &[Choice]| {
        let (alone, toolchain) = (selected.request(choice, settings[0].place), Some(requirements.clone()));
        prepare::project(selected, &Request { companions, patches: Vec::new(), toolchain, ..alone }, &requirements, dry)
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
    let oldest = all.iter().map(|setting| &setting.version).min().unwrap_or(&setting.version);
    selected.requirements(oldest, &setting.triple, &setting.cfgs)
}

fn prepare_all(
    selected: &Selected<'_>,
    choices: &[&Choice],
    settings: &[Arc<Setting>],
    dry: bool,
) -> Result<Vec<OnVariants>, Fault> {
    let (host, started) = (selected.tool.host, AtomicUsize::new(0));
    let prepare = |choice| {
        let before = started.fetch_add(1, Ordering::Relaxed);
        if choices.len() > 1 && before.is_multiple_of(BATCH) {
            host.tell(Event::Detail(&format!("{before} of {} crates", choices.len())));
        }
        let prepared = on_variants(selected, choice, settings, dry);
        Ok(host.check_interrupt().map(|()| prepared)?)
    };
    choices.par_iter().copied().with_max_len(1).map(prepare).collect()
}

/// Variants share a lock unless they have local crates or `--cfg` flags of their own.
fn on_variants(selected: &Selected<'_>, choice: &Choice, settings: &[Arc<Setting>], dry: bool) -> OnVariants {
    let mut known = HashMap::new();
    let prepare = |setting: &Arc<Setting>| {
        let absence = selected.is_absent(choice, setting.place).then_some(SkipReason::Incompatible);
        if let Some(reason) = choice.skip.or(absence) {
            return Err(Work::Decided(Outcome::Skip(reason)));
        }
        let requirements = requirements(selected, settings, setting);
        let saved = selected.saved.as_ref().and_then(|saved| saved.get(&choice.label, setting.place));
        let request =
            Request { toolchain: Some(requirements.clone()), saved, ..selected.request(choice, setting.place) };
        let make = || Preparer { selected, requirements: &requirements, place: setting.place, dry }.prepare(&request);
        known.entry(Key::of("request").with(&request).finish()).or_insert_with(make).clone()
    };
    settings.iter().map(prepare).collect()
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

fn differences(baseline: &Project, other: &Project) -> BTreeMap<String, (String, String)> {
    let (first, mut second) = (baseline.published_versions(), other.published_versions());
    let pairs =
        first.into_iter().filter_map(|(name, version)| Some((name.to_owned(), (version, second.remove(name)?))));
    pairs.filter(|(_, (first, second))| first != second).collect()
}
