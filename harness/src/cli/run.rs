//! The commands that start from a configuration: `run`, `plan` and `build`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::args::{Build, Evaluation, Narrowing, Plan, Run};
use super::output::{code, exit_code, print, say};
use super::setup::{
    RemoteUse, connect, connect_to_look, keep_out_of_shared_history, load_config, use_remote, with_host,
    with_host_and_events,
};
use crate::config::Config;
use crate::evaluate::{Evaluator, RunRequest};
use crate::fault::{Fault, Mistake};
use crate::host::output::Claim;
use crate::host::{Event, Host};
use crate::judge::Conclusion;
use crate::model::{self, Verdict, timestamp};
use crate::narrow::{Extent, narrow_causes};
use crate::run_folder::{self, RunFolder};
use crate::sandbox::Sandbox;
use crate::shard::{self, Frozen};
use crate::{evaluate, github, judge, report};

pub fn run(arguments: &Run, sandbox: Option<Arc<dyn Sandbox>>) -> Result<u8, Fault> {
    let mut config = load_config(&config_file(arguments)?)?;
    arguments.evaluation.budget.apply(&mut config);
    let plan = arguments.plan.as_ref().map(|folder| Frozen::load(folder, &mut config)).transpose()?;
    if let Some(code) = narrow(&mut config, &arguments.evaluation.narrowing)? {
        return Ok(code);
    }
    with_host_and_events(arguments.setup.jobs, arguments.evaluation.events.as_deref(), |host| {
        use_remote(host, &config, RemoteUse::Evaluate)?;
        keep_out_of_shared_history(&mut config)?;
        // With a budget, each shard fills its own time, and must know what it has left out.
        let can_claim = host.store.remote().is_some_and(|remote| remote.is_writable()) && config.run.budget.is_none();
        config.claims_work = can_claim && arguments.shard.is_some();
        match (arguments.shard, plan) {
            (Some(part), Some(plan)) => plan.take(&mut config, part)?,
            (Some(part), None) => shard::take(host, &mut config, part)?,
            (None, _) => {}
        }
        let run = evaluate(host, &config, &arguments.evaluation, sandbox, |_| {})?;
        conclude(host, &run)
    })
}

/// Compilers on the command line get a file beside the run's folder.
fn config_file(Run { compilers, ecosystem, setup, evaluation, .. }: &Run) -> Result<PathBuf, Fault> {
    if compilers.is_empty() {
        return Ok(setup.config.clone());
    }
    let is_toml = |text: &String| text.ends_with(".toml");
    if evaluation.narrowing.options().is_empty() && !compilers.iter().any(is_toml) {
        return Err(Mistake::new("this names no package").help("add `--package NAME`, once for each").into());
    }
    let folder = evaluation.out.as_deref().and_then(Path::parent).unwrap_or(Path::new("reports"));
    super::sides::write_config(compilers, ecosystem.as_deref(), folder)
}

/// `describe` adds what the caller knows of the run.
pub fn evaluate(
    host: &Host,
    config: &Config,
    arguments: &Evaluation,
    sandbox: Option<Arc<dyn Sandbox>>,
    describe: impl FnOnce(&mut model::Run),
) -> Result<model::Run, Fault> {
    let claim = arguments.out.as_deref().map_or_else(|| claim_default_folder(&config.path), Claim::take)?;
    let (mut folder, started) = (RunFolder::new(claim)?, Instant::now());
    let mut run = model::Run { narrowing: arguments.narrowing.options(), ..evaluate::new_run(config, &folder) };
    describe(&mut run);
    let within_budget = &host.until(config.run.budget.map(|budget| host.started + evaluate::working_time(budget.0)));
    let selection = evaluate::select(within_budget, config)?;
    let request = RunRequest { config, selection, within_budget, fail_fast: arguments.fail_fast, started };
    let connected = connect(host, config)?;
    let sandbox = sandbox.unwrap_or_else(|| Arc::clone(&connected.sandbox));
    let evaluator = Evaluator { sandbox, fresh: arguments.fresh, ..connected.clone() };
    let evaluated = evaluate::run(&evaluator, &request, run, &mut folder);
    if evaluated.is_err()
        && !host.is_interrupted()
        && let Err(error) = folder.fail()
    {
        host.tell(Event::Warning(&format!("the report in {} is not this run's: {error}", folder.root().display())));
    }
    let mut run = evaluated?;
    let narrowing =
        arguments.narrow.map(|time| (Extent::BugReport, time)).or(arguments.bisect.map(|time| (Extent::Commit, time)));
    if let Some((extent, time)) = narrowing
        && !host.is_interrupted()
    {
        narrow_causes(&connected, config, (&mut run, folder.root()), extent, time.0)?;
    }
    Ok(run)
}

/// Shows a run that has just been written, and gives its exit code.
pub fn conclude(host: &Host, run: &model::Run) -> Result<u8, Fault> {
    host.tell(Event::Finished(run));
    print(&report::terminal(run))?;
    say(&format!("Report: {}", Path::new(&run.folder).join("report.md").display()));
    if let Some(Err(error)) = run.shard.is_none().then(|| github::add_to_summary(run)) {
        host.tell(Event::Warning(&format!("the job's summary is not written: {error}")));
    }
    Ok(exit_code(run))
}

pub fn plan(arguments: &Plan) -> Result<u8, Fault> {
    let mut config = load_config(&arguments.setup.config)?;
    arguments.budget.apply(&mut config);
    if let Some(code) = narrow(&mut config, &arguments.narrowing)? {
        return Ok(code);
    }
    with_host(arguments.setup.jobs, |host| {
        use_remote(host, &config, RemoteUse::Look)?;
        if let Some(folder) = &arguments.save {
            Frozen::save(host, &config, arguments.shards, folder)?;
            Frozen::load(folder, &mut config)?;
        }
        let selection = evaluate::select(host, &config)?;
        let warn =
            |fault: &Fault| host.tell(Event::Warning(&format!("taking nothing as stored: {}", fault.describe())));
        let evaluator = connect_to_look(host, &config).inspect_err(warn).ok();
        let forecast = evaluate::forecast(host, &config, &*selection, evaluator.as_ref())?;
        host.tell(Event::Done);
        print(&if arguments.json { report::json(&forecast) } else { report::forecast(&forecast) })?;
        Ok(code::NO_REGRESSION)
    })
}

pub fn build(arguments: &Build) -> Result<u8, Fault> {
    let mut config = load_config(&arguments.setup.config)?;
    let plan = arguments.plan.as_ref().map(|folder| Frozen::load(folder, &mut config)).transpose()?;
    let mut places = arguments.variant.iter().map(|name| config.place_of(name)).collect::<Result<Vec<_>, _>>()?;
    if places.is_empty() {
        places.extend(0..config.variants.len());
    }
    config.run.budget = None;
    let variants = Vec::from_iter(places.iter().map(|&place| &config.variants[place]));
    with_host(arguments.setup.jobs, |host| {
        use_remote(host, &config, RemoteUse::Evaluate)?;
        let toolchains = connect(host, &config)?.toolchains(&variants)?;
        for (&place, toolchain) in places.iter().zip(&toolchains) {
            plan.iter().try_for_each(|plan| plan.add_compiler(&config, place, toolchain))?;
        }
        host.tell(Event::Done);
        print(&report::toolchains(&Vec::from_iter(
            toolchains.iter().zip(&variants).map(|(toolchain, variant)| toolchain.summary(variant)),
        )))?;
        Ok(code::NO_REGRESSION)
    })
}

/// Gives an exit code if nothing is left to do.
pub fn narrow(config: &mut Config, narrowing: &Narrowing) -> Result<Option<u8>, Fault> {
    let (mut packages, mut probes) = (narrowing.package.clone(), narrowing.probe.clone());
    if let Some(file) = &narrowing.package_list {
        packages.extend(super::package_list::read(file)?);
    }
    if let Some(earlier) = &narrowing.regressions_of {
        let given = packages.len();
        let earlier = run_folder::load(earlier)?;
        config.repeats_incomplete_run = !earlier.complete || judge::conclusion(&earlier) == Conclusion::None;
        let index = judge::Index::new(&earlier);
        for change in earlier.changes.iter().filter(|change| change.verdict == Verdict::Regressed || change.unconfirmed)
        {
            let name =
                index.sides(change).map_or(change.subject.as_str(), |(_, seen)| seen.configured(&change.subject));
            if change.probe { &mut probes } else { &mut packages }.push(name.to_owned());
        }
        packages.extend(earlier.budget.iter().flat_map(|budget| budget.earlier_regressions.clone()));
        config.repeated_regressions = packages[given..].iter().cloned().collect();
    }
    match (packages.is_empty() && probes.is_empty(), &narrowing.regressions_of) {
        (false, _) => config.narrow(packages, &probes)?,
        (true, None) => {}
        (true, Some(earlier)) if config.repeats_incomplete_run => {
            say(&format!(
                "{} has no regression to repeat, but it is no all-clear: it is incomplete, or compared too little.",
                earlier.display()
            ));
            return Ok(Some(code::HARNESS));
        }
        (true, Some(earlier)) => {
            say(&format!("{} has no regression to repeat.", earlier.display()));
            return Ok(Some(code::NO_REGRESSION));
        }
    }
    Ok(None)
}

/// Another run of the same configuration may start in the same second.
fn claim_default_folder(config: &Path) -> Result<Claim, Fault> {
    loop {
        if let Some(claim) = Claim::try_take(&default_folder(config))? {
            return Ok(claim);
        }
    }
}

pub fn default_folder(config: &Path) -> PathBuf {
    let stem = format!(
        "reports/{}-{}",
        config.file_stem().unwrap_or("pr".as_ref()).display(),
        timestamp(SystemTime::now()).replace([':', '-'], "")
    );
    let mut folders =
        (1..).map(|number| PathBuf::from(if number == 1 { stem.clone() } else { format!("{stem}-{number}") }));
    folders.find(|folder| !folder.exists()).unwrap_or_default()
}
