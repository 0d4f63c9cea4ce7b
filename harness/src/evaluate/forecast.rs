//! Works out what a run would do, without a download, a build or a container.

use std::collections::{HashMap, HashSet};

use super::{Evaluator, what_fits};
use crate::config::{Config, Goal, Source};
use crate::ecosystem::{self, InstalledVariant, Selection, Subjects};
use crate::fault::Fault;
use crate::host::Host;
use crate::model::{Forecast, PlannedAction, PlannedPackage, PlannedProbe, PlannedRow, PlannedVariant, SkipReason};
use crate::plan::{Graph, StepKind, Steps, Target, Work};
use crate::schedule::{Costs, Reuse};
use crate::toolchain::Toolchain;

/// An image is part of every key, so without an `evaluator` nothing can be found in the store.
pub fn forecast(
    host: &Host,
    config: &Config,
    selection: &dyn Selection,
    evaluator: Option<&Evaluator<'_>>,
) -> Result<Forecast, Fault> {
    let ecosystem = ecosystem::of(config)?;
    let stored = |variant| evaluator.map_or(Ok(None), |evaluator| evaluator.stored_toolchain(variant));
    let toolchains = config.variants.iter().map(stored).collect::<Result<Vec<Option<Toolchain>>, _>>()?;

    let at_hand = config.variants.iter().zip(&toolchains).enumerate();
    let at_hand: Vec<_> = at_hand
        .filter_map(|(index, (variant, toolchain))| {
            Some(InstalledVariant { index, variant, toolchain: toolchain.as_ref()? })
        })
        .collect();
    let mut graph = evaluator.map_or_else(|| Ok(Graph::default()), Evaluator::empty_graph)?;
    let mut planned =
        if at_hand.is_empty() { Vec::new() } else { selection.planner(&at_hand, true)?(Subjects::All, &mut graph)? };
    let counts = |variant: usize, probe: bool| probe || variant > 0 || !config.runs_baseline_on_failure();
    let wanted = |targets: &[Target]| {
        let counted = targets.iter().filter(|target| counts(target.variant, target.probe));
        Vec::from_iter(counted.filter_map(Target::first_step))
    };
    let (mut steps, reuse) = (Steps::new(graph), Reuse { store: &host.store, fresh: false });
    reuse.steps_to_run(&mut steps, wanted(&planned), |_| false)?;
    let failed = planned.iter().filter(|target| target.shortcut.is_some_and(|step| steps.has_failed(step)));
    let failed = HashSet::<_>::from_iter(failed.map(|target| target.name.clone()));
    planned.iter_mut().for_each(|target| target.settle_shortcut(!failed.contains(&target.name)));
    let to_run = reuse.steps_to_run(&mut steps, wanted(&planned), |_| false)?;

    let costs = Costs::recorded(host);
    let targets: HashMap<_, _> =
        planned.iter().map(|target| ((target.name.as_str(), target.probe, target.variant), target)).collect();
    let (mut unplanned_seconds, mut unrecorded) = (0.0, 0);
    let compiling = ecosystem.info().compiling;
    let mut row = |name: &str, probe: bool, variant: usize, skip: Option<SkipReason>| {
        let kinds: &[StepKind] = match (probe, config.packages.goal) {
            (true, _) => &[StepKind::Probe],
            (false, Goal::Test) => &[StepKind::Test, compiling],
            (false, _) => &[compiling],
        };
        let work = targets.get(&(name, probe, variant)).map_or(&Work::Unplanned, |target| &target.work);
        let (action, reason) = match (work, skip) {
            (Work::Decided(outcome), _) if outcome.reason().is_some() => (PlannedAction::Skip, outcome.reason()),
            (Work::Excluded(why) | Work::Incompatible(why), _) => (PlannedAction::Skip, Some(why.clone())),
            (Work::Unplanned, Some(skip)) => (PlannedAction::Skip, Some(skip.to_string())),
            (Work::Step { step, .. }, _) if steps.get(*step).is_some() => (PlannedAction::Stored, None),
            _ if !counts(variant, probe) => {
                (PlannedAction::Skip, Some("unless it fails on another variant".to_owned()))
            }
            (work, _) => {
                unrecorded += usize::from(!costs.seconds_of(kinds[0], name).1);
                if !matches!(work, Work::Step { .. }) {
                    unplanned_seconds += kinds.iter().map(|&kind| costs.seconds_of(kind, name).0).sum::<f64>();
                }
                (PlannedAction::Run, None)
            }
        };
        PlannedRow { variant: config.variants[variant].name.clone(), action, reason }
    };

    let mut packages = Vec::new();
    let versions: Vec<_> = config
        .variants
        .iter()
        .zip(&toolchains)
        .map(|(variant, toolchain)| version(&variant.source.value, toolchain.as_ref()))
        .collect();
    for outline in selection.outline(&versions)? {
        for (variant, expected) in outline.versions.into_iter().enumerate() {
            let resolved =
                targets.get(&(outline.name.as_str(), false, variant)).and_then(|target| target.version.clone());
            let row = row(&outline.name, false, variant, expected.as_ref().err().copied());
            packages.push(PlannedPackage {
                package: outline.name.clone(),
                version: resolved.or(expected.ok().flatten()),
                row,
            });
        }
    }
    let probes =
        config.probes.iter().flat_map(|probe| (0..config.variants.len()).map(move |variant| (&probe.name, variant)));
    let probes: Vec<_> = probes
        .map(|(name, variant)| PlannedProbe { probe: name.clone(), row: row(name, true, variant, None) })
        .collect();

    // A budget's order needs the room.
    drop(targets);
    drop(planned);

    let own_cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let cores = evaluator.map(Evaluator::jobs).or(host.jobs).unwrap_or_else(own_cores);
    let jobs = (cores / config.limits.cpus as usize).max(1);
    let variants = config.variants.iter().zip(toolchains).map(|(variant, toolchain)| PlannedVariant {
        name: variant.name.clone(),
        source: variant.source.value.to_string(),
        stored: toolchain.is_some(),
        version: toolchain.map(|toolchain| toolchain.version),
    });
    let estimated_seconds = costs.estimate(&steps.graph, &to_run, unplanned_seconds, jobs);
    let variants = variants.collect();
    let mut forecast = Forecast { variants, packages, probes, jobs, estimated_seconds, unrecorded, budget: None };
    let stored = steps.all().map(|(step, _)| &steps.graph[step]).filter(|step| step.kind == compiling);
    let stored = stored.map(|step| step.subject.as_str()).collect();
    what_fits::apply(host, config, selection, &stored, &mut forecast)?;
    Ok(forecast)
}

/// A toolchain that is not here yet is taken at its word.
fn version(source: &Source, toolchain: Option<&Toolchain>) -> Option<String> {
    match (toolchain, source) {
        (Some(toolchain), _) => Some(toolchain.version.clone()),
        (None, Source::Conda { version, .. } | Source::Release { version, .. }) => Some(version.clone()),
        (None, _) => None,
    }
}
