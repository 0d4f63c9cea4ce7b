//! The commands that start from a configuration: `run`, `plan` and `build`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::args::{Build, Narrowing, Plan, Run, Setup};
use super::{code, exit_code, print, say, with_host};
use crate::config::Config;
use crate::fault::Fault;
use crate::host::{Event, Host};
use crate::model::{Verdict, timestamp};
use crate::{bisect, evaluate, judge, report};

pub fn run(arguments: Run) -> Result<u8, Fault> {
    let Some(config) = narrowed(&arguments.setup, &arguments.narrowing)? else { return Ok(code::NO_REGRESSION) };
    let out = arguments.out.unwrap_or_else(|| default_folder(&config.path));
    with_setup(&arguments.setup, |host| {
        let mut run = evaluate::run(host, &config, &out, arguments.fresh)?;
        if let Some(budget) = arguments.bisect {
            bisect::regressions(host, &config, &mut run, budget.0, |run| evaluate::save(&out, run))?;
        }
        host.tell(Event::Done);
        print(&report::terminal(&run))?;
        say(&format!("Report: {}", out.join("report.md").display()));
        Ok(exit_code(&run))
    })
}

pub fn plan(arguments: &Plan) -> Result<u8, Fault> {
    let Some(config) = narrowed(&arguments.setup, &arguments.narrowing)? else { return Ok(code::NO_REGRESSION) };
    with_setup(&arguments.setup, |host| {
        let forecast = evaluate::forecast(host, &config)?;
        host.tell(Event::Done);
        print(&if arguments.json { report::json(&forecast) } else { report::forecast(&forecast) })?;
        Ok(code::NO_REGRESSION)
    })
}

pub fn build(arguments: &Build) -> Result<u8, Fault> {
    let config = Config::load(&arguments.setup.config)?;
    let variants = arguments.variant.iter().map(|name| Ok(&config.variants[config.place_of(name)?]));
    let mut variants = variants.collect::<Result<Vec<_>, Fault>>()?;
    if variants.is_empty() {
        variants.extend(&config.variants);
    }
    with_setup(&arguments.setup, |host| {
        let toolchains = evaluate::build(host, &config, &variants)?;
        host.tell(Event::Done);
        print(&report::toolchains(&Vec::from_iter(
            toolchains.iter().zip(&variants).map(|(toolchain, variant)| toolchain.summary(variant)),
        )))?;
        Ok(code::NO_REGRESSION)
    })
}

pub fn with_setup(setup: &Setup, command: impl FnOnce(&Host) -> Result<u8, Fault>) -> Result<u8, Fault> {
    with_host(setup.jobs.map(usize::from), command)
}

/// `None` if the narrowing leaves nothing to do.
fn narrowed(setup: &Setup, narrowing: &Narrowing) -> Result<Option<Config>, Fault> {
    let mut config = Config::load(&setup.config)?;
    let (mut packages, mut probes) = (narrowing.package.clone(), narrowing.probe.clone());
    if let Some(earlier) = &narrowing.regressions_of {
        let earlier = evaluate::load(earlier)?;
        let index = judge::Index::new(&earlier);
        for change in earlier.changes.iter().filter(|change| change.verdict == Verdict::Regressed || change.unconfirmed)
        {
            let name =
                index.sides(change).map_or(change.subject.as_str(), |(_, seen)| seen.configured(&change.subject));
            if change.probe { &mut probes } else { &mut packages }.push(name.to_owned());
        }
    }
    match (packages.is_empty() && probes.is_empty(), &narrowing.regressions_of) {
        (false, _) => config.narrow(packages, &probes)?,
        (true, None) => {}
        (true, Some(earlier)) => {
            say(&format!("{} has no regression to repeat.", earlier.display()));
            return Ok(None);
        }
    }
    Ok(Some(config))
}

pub fn default_folder(config: &Path) -> PathBuf {
    let stem = format!(
        "reports/{}-{}",
        config.file_stem().unwrap_or_default().display(),
        timestamp(SystemTime::now()).replace([':', '-'], "")
    );
    let mut folders =
        (1..).map(|number| PathBuf::from(if number == 1 { stem.clone() } else { format!("{stem}-{number}") }));
    folders.find(|folder| !folder.exists()).unwrap_or_default()
}
