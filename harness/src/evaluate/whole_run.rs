//! `pkgeval run`: from a selection to a run's folder.

use std::io;
use std::time::{Instant, SystemTime};

use super::evaluator::installed;
use super::relations::relations_in_graph;
use super::stages::{Evaluation, Workload};
use super::totals::count_steps;
use super::{Batches, Claims, Evaluator, Prospects, working_time};
use crate::config::Config;
use crate::ecosystem::{Selection, Subjects};
use crate::fault::Fault;
use crate::history::{self, Past};
use crate::host::{Event, Host};
use crate::judge::{self, Attachments};
use crate::model::{FORMAT, Run, Shard, VariantSummary, timestamp};
use crate::plan::{Graph, Priority, Steps, Target};
use crate::report;
use crate::run_folder::RunFolder;
use crate::schedule::Costs;
use crate::toolchain::Toolchain;

/// A run of more packages than this resolves them in batches of the second number, if its ecosystem does.
const MOST_PLANNED_AT_ONCE: usize = 1000;
const BATCH: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error(
    "the budget ended before any package could start; get the compilers first with `pkgeval build`, or give more time"
)]
struct NoTimeLeft;

/// A run of `config` that starts now, and has nothing yet.
pub fn new_run(config: &Config, folder: &RunFolder) -> Run {
    Run {
        format: FORMAT,
        pkgeval: env!("CARGO_PKG_VERSION").to_owned(),
        config: config.path.display().to_string(),
        folder: folder.root().display().to_string(),
        started: timestamp(SystemTime::now()),
        baseline_on_failure: config.runs_baseline_on_failure(),
        repeats_incomplete_run: config.repeats_incomplete_run,
        ..Run::default()
    }
}

/// What a run is to do.
pub struct RunRequest<'a> {
    pub config: &'a Config,
    pub selection: Box<dyn Selection + 'a>,
    /// The host of `selection`, which is interrupted when a budget ends.
    pub within_budget: &'a Host,
    /// Whether to stop at the first confirmed regression.
    pub fail_fast: bool,
    pub started: Instant,
}

/// Evaluates into a [`new_run`], and writes its folder. An interrupted run gives its results so far.
pub fn run(
    evaluator: &Evaluator<'_>,
    request: &RunRequest<'_>,
    mut run: Run,
    folder: &mut RunFolder,
) -> Result<Run, Fault> {
    let (host, config, mut graph) = (evaluator.host, request.config, evaluator.empty_graph()?);
    evaluator.ecosystem.info().name.clone_into(&mut run.ecosystem);
    let is_in_batches = evaluator.ecosystem.info().plans_in_batches
        && !config.claims_work
        && config.probes.is_empty()
        && request.selection.outline(&[])?.len() > MOST_PLANNED_AT_ONCE;
    let (toolchains, targets) = match prepare(evaluator, request, is_in_batches || config.claims_work, &mut graph) {
        Ok(prepared) => prepared,
        Err(_) if host.is_interrupted() => (Vec::new(), Vec::new()),
        Err(_) if request.within_budget.is_interrupted() => {
            return Err(folder.begin(&run).map(|()| NoTimeLeft)?.into());
        }
        Err(fault @ Fault::Mistake(_)) => return Err(fault),
        // An earlier run in that folder must not be taken for this compiler's verdict.
        Err(fault) => return folder.begin(&run).map_or_else(|error| Err(error.into()), |()| Err(fault)),
    };
    folder.begin(&run)?;
    let (past, relations) = (Past::load(host, config)?, relations_in_graph(&graph, &targets));
    let mut driver = evaluator.driver(graph);
    let time_left = config.run.budget.map(|budget| working_time(budget.0).saturating_sub(host.started.elapsed()));
    driver.deadline = time_left.map(|left| driver.now() + left);
    let mut evaluation = Evaluation::new(config, driver, Some(folder), request.fail_fast);
    run.variants = summaries(config, &toolchains, &mut evaluation.files);
    run.variants[0].release_assertions = evaluator.ecosystem.info().release_assertions.to_vec();
    let (variants, mut claims) = (installed(config.variants.iter().zip(&toolchains)), None);
    let mut workload = Workload::Planned(targets, relations);
    if (config.claims_work || is_in_batches) && !host.is_interrupted() {
        let (costs, compiling) = (Costs::recorded(host), evaluator.ecosystem.info().compiling);
        let prospects = Prospects { config, past: &past, costs: &costs, compiling, started: &run.started };
        let (packages, plan) = (request.selection.closures()?, request.selection.planner(&variants, false)?);
        if is_in_batches {
            let sizes = (BATCH, evaluation.driver.jobs(config));
            workload =
                Workload::InBatches(Batches::new((config, request.within_budget), &prospects, &packages, plan, sizes));
        } else {
            claims = Claims::join(&prospects, &packages, plan, &evaluation.driver, &run);
        }
    }
    evaluation.judge(&mut run, claims.as_mut().map_or(workload, Workload::Claimed), past)?;
    match try_newest_versions(&mut evaluation, request, &toolchains, &mut run) {
        Err(_) if request.within_budget.is_interrupted() && !host.is_interrupted() => {}
        tried => tried?,
    }

    run.steps = count_steps(&evaluation.driver.steps);
    let mut files = evaluation.into_files();
    run.picture = report::picture(&run).map(|svg| files.picture(svg));
    let is_of_these_compilers = are_unchanged(host, config, &toolchains)?;
    run.complete = run.complete && is_of_these_compilers && !host.is_interrupted();
    run.seconds = request.started.elapsed().as_secs_f64();
    run.shard = shard_of(config, &run, claims.as_ref());
    match (is_of_these_compilers, &run.shard) {
        (false, _) => {}
        (true, Some(_)) => history::record_shard(host, config, &mut run),
        (true, None) => history::record(host, config.series, &mut run),
    }
    folder.commit(&mut run, &mut files, host.is_interrupted())?;
    claims.into_iter().for_each(|claims| claims.finish(&run));
    Ok(run)
}

/// What `merge` needs of a `run` that is a shard.
pub fn shard_of(config: &Config, run: &Run, claims: Option<&Claims<'_>>) -> Option<Shard> {
    config.share.as_ref().map(|(shard, _)| Shard {
        measured_by: run.results.iter().map(|row| row.seen.measured_by.clone()).collect(),
        selected: claims.map(Claims::selected),
        ..shard.clone()
    })
}

/// A run that `plans_as_it_goes` gets no targets yet.
fn prepare(
    evaluator: &Evaluator<'_>,
    RunRequest { config, selection, within_budget, .. }: &RunRequest<'_>,
    plans_as_it_goes: bool,
    graph: &mut Graph,
) -> Result<(Vec<Toolchain>, Vec<Target>), Fault> {
    let toolchains =
        Evaluator { host: within_budget, ..evaluator.clone() }.toolchains(&Vec::from_iter(&config.variants))?;
    if plans_as_it_goes {
        return Ok((toolchains, Vec::new()));
    }
    evaluator.host.announce("Resolving and downloading");
    let targets = selection.planner(&installed(config.variants.iter().zip(&toolchains)), false)?(Subjects::All, graph)?;
    Ok((toolchains, targets))
}

/// A run that was interrupted early has no `toolchains`.
fn summaries(config: &Config, toolchains: &[Toolchain], files: &mut Attachments) -> Vec<VariantSummary> {
    let summaries = config.variants.iter().enumerate().map(|(place, variant)| {
        let (name, toolchain) = (variant.name.clone(), toolchains.get(place));
        let build_log = toolchain.and_then(|toolchain| toolchain.build_log.as_deref());
        let build_log = build_log.map(|log| files.copy(&name, "compiler.build", "log", log));
        VariantSummary { name, build_log, ..toolchain.map(|toolchain| toolchain.summary(variant)).unwrap_or_default() }
    });
    summaries.collect()
}

fn try_newest_versions(
    evaluation: &mut Evaluation<'_>,
    RunRequest { config, selection, .. }: &RunRequest<'_>,
    toolchains: &[Toolchain],
    run: &mut Run,
) -> Result<(), Fault> {
    let (variants, mut targets) = (installed(config.variants.iter().zip(toolchains)), Vec::new());
    for (place, variant) in variants.iter().enumerate().skip(1) {
        let names = judge::broken_packages(run, &variant.variant.name);
        if !names.is_empty() && !evaluation.has_stopped(run) && !evaluation.driver.is_out_of_time() {
            targets.extend(selection.plan_newest(&variants, place, &names, &mut evaluation.driver.steps.graph)?);
        }
    }
    let want = |steps: &mut Steps| steps.want(targets.iter().filter_map(Target::step), Priority::Normal);
    evaluation.follow("Trying the regressions with their newest versions", want, run)?;
    judge::add_fixing_releases(run, &targets, &evaluation.driver.steps);
    Ok(())
}

/// A compiler of the user's is mounted as it is, and they may have rebuilt it in the meantime.
fn are_unchanged(host: &Host, config: &Config, toolchains: &[Toolchain]) -> io::Result<bool> {
    for (variant, toolchain) in config.variants.iter().zip(toolchains) {
        if toolchain.has_changed(host, variant)? {
            let warning = format!("the compiler of {} changed during the run, so its results are mixed", variant.name);
            host.tell(Event::Warning(&warning));
            return Ok(false);
        }
    }
    Ok(true)
}
