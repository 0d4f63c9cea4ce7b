//! A whole evaluation: configuration, plan, schedule, judge, report, in that order.

mod assertions;
mod code;
mod confirm;
mod experiment;
mod folder;
mod forecast;
mod inquiry;
mod newest;
mod outliers;
mod race;
mod recheck;
mod reopen;
mod replace;
mod results;
mod series;
mod timing;

use std::collections::{HashMap, HashSet};
use std::time::{Instant, SystemTime};

use crate::config::{Baseline, Config, Variant};
use crate::ecosystem::{self, Ecosystem, Equipped, Selection};
use crate::fault::{Fault, Mistake};
use crate::host::{Event, Host, processor};
use crate::model::{FORMAT, Run, Shard, Status, timestamp};
use crate::plan::{self, Graph, Machine, Target, Work};
use crate::sandbox::{Capacity, Docker};
use crate::schedule::Scheduler;
use crate::toolchain::{self, Toolchain};
pub use experiment::{Ask, Experiment, Laboratory};
pub use folder::{RunFolder, file_name, folder_of, load, read_file, save};
pub use forecast::forecast;
use inquiry::Inquiry;
pub use reopen::{compose_again, restore_secrets};
pub use replace::is_part_of_a_run;
pub use series::record;

/// Evaluates and writes the run's folder. An interrupted run gives its results so far.
/// `describe` adds what only the caller knows of it.
pub fn run(
    host: &Host,
    config: &Config,
    folder: &mut RunFolder,
    fresh: bool,
    describe: impl FnOnce(&mut Run),
) -> Result<Run, Fault> {
    let (started, clock) = (SystemTime::now(), Instant::now());
    let ecosystem = ecosystem::named(&config.ecosystem)?;
    let selection = select(host, ecosystem, config)?;
    let docker = connect(host)?;
    let mut run = Run {
        format: FORMAT,
        ecosystem: ecosystem.name().to_owned(),
        pkgeval: env!("CARGO_PKG_VERSION").to_owned(),
        config: config.path.display().to_string(),
        folder: folder.root().display().to_string(),
        started: timestamp(started),
        baseline_on_failure: config.run.baseline == Baseline::OnFailure && config.variants.len() > 1,
        repeats_incomplete_run: config.repeats_incomplete_run,
        ..Run::default()
    };
    describe(&mut run);

    let mut graph = empty_graph(&docker)?;
    let (toolchains, mut targets) = match prepare(host, &docker, ecosystem, config, &*selection, &mut graph) {
        Ok(prepared) => prepared,
        Err(_) if host.is_interrupted() => (Vec::new(), Vec::new()),
        Err(fault @ Fault::Mistake(_)) => return Err(fault),
        // An earlier run in that folder must not be taken for this compiler's verdict.
        Err(fault) => return folder.begin(&run).map_or_else(|error| Err(error.into()), |()| Err(fault)),
    };
    folder.begin(&run)?;
    let mut scheduler = Scheduler::new(host, docker.for_steps(), fresh);
    let unwanted = run_targets(&mut scheduler, &graph, &mut targets, run.baseline_on_failure)?;

    let sheet =
        results::Sheet { config, graph: &graph, ledger: &scheduler.ledger, store: &host.store, targets: &targets };
    sheet.add_rows(&mut run, &unwanted, folder)?;
    sheet.add_variants(&mut run, &toolchains, folder)?;
    sheet.weigh_rows(&mut run);
    let mut inquiry = Inquiry {
        host,
        config,
        targets: &targets,
        graph: &mut graph,
        scheduler: &mut scheduler,
        folder,
        chance_failures: HashMap::new(),
    };
    let all_confirmed = inquiry.settle(&mut run)?;
    inquiry.try_newest(&mut run, &*selection, &equipped(config, &toolchains))?;

    folder.add_picture(&mut run)?;
    run.steps = results::count_steps(&scheduler.ledger);
    run.complete = all_confirmed
        && are_unchanged(host, config, &toolchains)?
        && !host.is_interrupted()
        && run.observations().all(|(_, seen)| seen.outcome.status() != Status::Error);
    run.seconds = clock.elapsed().as_secs_f64();
    run.sort_changes();
    match &config.share {
        Some((shard, _)) => {
            let sittings = run.results.iter().map(|row| row.seen.sittings.clone()).collect();
            run.shard = Some(Shard { sittings, ..shard.clone() });
        }
        None => record(host, config.series, &mut run),
    }
    folder.commit(&mut run, host.is_interrupted())?;
    Ok(run)
}

/// A compiler of the user's is mounted as it is, and they may have rebuilt it in the meantime.
fn are_unchanged(host: &Host, config: &Config, toolchains: &[Toolchain]) -> std::io::Result<bool> {
    for (variant, toolchain) in config.variants.iter().zip(toolchains) {
        if toolchain.has_changed(host, variant)? {
            let warning = format!("the compiler of {} changed during the run, so its results are mixed", variant.name);
            host.tell(Event::Warning(&warning));
            return Ok(false);
        }
    }
    Ok(true)
}

/// Gets or builds toolchains, and no more.
pub fn build(host: &Host, config: &Config, variants: &[&Variant]) -> Result<Vec<Toolchain>, Fault> {
    let ecosystem = ecosystem::named(&config.ecosystem)?;
    toolchain::obtain(host, &connect(host)?, ecosystem.compiler(), variants)
}

pub fn select<'a>(
    host: &'a Host,
    ecosystem: &dyn Ecosystem,
    config: &'a Config,
) -> Result<Box<dyn Selection + 'a>, Fault> {
    ecosystem::check_scope(ecosystem, config)?;
    let mut selection = ecosystem.select(host, config)?;
    if let Some((_, names)) = &config.share {
        selection.keep_only(names);
    } else if selection.is_empty() {
        let mistake = Mistake::new(format!("{} selects no package and has no probe", config.path.display()));
        return Err(mistake.help(ecosystem.scope().how_to_select).into());
    }
    Ok(selection)
}

fn connect(host: &Host) -> Result<Docker, Fault> {
    let docker = Docker::connect(host)?;
    docker.sweep(host)?;
    for limit in docker.unenforced_limits() {
        host.tell(Event::Warning(&format!("this Docker engine cannot enforce the limit on {limit}")));
    }
    Ok(docker)
}

fn empty_graph(docker: &Docker) -> std::io::Result<Graph> {
    let machine = docker.for_steps().capacity();
    let capacity = Capacity { memory: machine.memory_for_steps(), ..machine };
    Ok(Graph::new(Machine {
        processor: Some(processor()?),
        capacity: Some(capacity),
        unenforced: docker.unenforced_limits(),
    }))
}

fn prepare(
    host: &Host,
    docker: &Docker,
    ecosystem: &dyn Ecosystem,
    config: &Config,
    selection: &dyn Selection,
    graph: &mut Graph,
) -> Result<(Vec<Toolchain>, Vec<Target>), Fault> {
    let toolchains = toolchain::obtain(host, docker, ecosystem.compiler(), &Vec::from_iter(&config.variants))?;
    host.announce("Resolving and downloading");
    let targets = selection.plan(&equipped(config, &toolchains), false, graph)?;
    Ok((toolchains, targets))
}

fn equipped<'a>(config: &'a Config, toolchains: &'a [Toolchain]) -> Vec<Equipped<'a>> {
    let variants = config.variants.iter().zip(toolchains).enumerate();
    variants.map(|(index, (variant, toolchain))| Equipped { index, variant, toolchain }).collect()
}

/// Says of each target whether it was left out because nothing failed that it could explain.
fn run_targets(
    scheduler: &mut Scheduler<'_>,
    graph: &Graph,
    targets: &mut [Target],
    baseline_on_failure: bool,
) -> std::io::Result<Vec<bool>> {
    // A probe's allocations are compared even when it passes, so it always needs its baseline.
    let waits =
        |target: &Target| baseline_on_failure && target.variant == 0 && !target.probe && target.step().is_some();
    let first = |targets: &[Target]| {
        Vec::from_iter(targets.iter().filter(|target| !waits(target)).filter_map(Target::first_step))
    };
    scheduler.run(graph, "Evaluating", &first(targets))?;
    plan::settle_shortcuts(targets, |step| scheduler.ledger.has_failed(graph, step));
    if !scheduler.host.is_interrupted() {
        scheduler.run(graph, "Trying alone what failed with shared features", &first(targets))?;
    }

    let has_failure = |target: &Target| {
        let crashed = target.step().and_then(|step| scheduler.ledger.entry(step));
        matches!(target.work, Work::Incompatible(_))
            || results::outcome(target, graph, &scheduler.ledger).failure().is_some()
            || crashed.is_some_and(|entry| !entry.record.finding.crashes.is_empty())
    };
    let failed = targets.iter().filter(|target| !target.probe && target.variant > 0 && has_failure(target));
    let failed: HashSet<_> = failed.map(|target| &target.name).collect();
    let second: Vec<_> = targets
        .iter()
        .filter(|target| waits(target) && failed.contains(&target.name))
        .filter_map(Target::step)
        .collect();
    scheduler.run(graph, "Evaluating the baseline where there are failures", &second)?;
    Ok(targets.iter().map(|target| waits(target) && !failed.contains(&target.name)).collect())
}
