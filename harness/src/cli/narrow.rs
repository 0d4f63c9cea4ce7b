//! The commands that narrow a difference down: `bisect` and `reduce`.

use std::time::{Duration, Instant};

use super::args::{Bisect, Difference, Kind, Reduce, Setup};
use super::output::{code, print, say};
use super::run::default_folder;
use super::setup::{RemoteUse, connect, load_config, use_remote, with_host};
use crate::evaluate::{self, Evaluator};
use crate::fault::Fault;
use crate::host::{Event, Host};
use crate::model::{ChangeKind, Location, Subject, counted, duration};
use crate::narrow::{self, Endpoints, Options, Output, Question, Reduction};
use crate::{report, secret};

/// With `--ir`, so much of the budget is kept for LLVM.
const SHARE_FOR_IR: f64 = 0.25;

pub fn bisect(arguments: &Bisect) -> Result<u8, Fault> {
    let question = question(&arguments.setup, &arguments.difference)?;
    let repository = arguments.repository.as_deref().map(Location::of_argument).transpose()?;
    with_host(arguments.setup.jobs, |host| {
        let evaluator = Evaluator { fresh: arguments.fresh, ..evaluator(host, &question)? };
        let text = if arguments.passes {
            let found = narrow::bisect_passes(&Endpoints::establish(&evaluator, &question)?)?;
            if arguments.json { report::json(&found) } else { report::pass_bisection(&found) }
        } else {
            let found = narrow::bisect(&evaluator, &question, &Options { repository, deadline: None })?;
            if arguments.json { report::json(&found) } else { report::bisection(&found) }
        };
        host.tell(Event::Done);
        print(&text).map(|()| code::NO_REGRESSION)
    })
}

pub fn reduce(arguments: Reduce) -> Result<u8, Fault> {
    let question = question(&arguments.setup, &arguments.difference)?;
    let out = arguments.out.unwrap_or_else(|| default_folder(&arguments.setup.config));
    with_host(arguments.setup.jobs, |host| {
        let evaluator = evaluator(host, &question)?;
        let output = Output::claim(&out, &question.reduced_file_name(evaluator.ecosystem.info().language))?;
        let endpoints = Endpoints::establish(&evaluator, &question)?;
        let (started, budget) = (Instant::now(), arguments.budget.0);
        let kept = if arguments.ir { budget.mul_f64(SHARE_FOR_IR) } else { Duration::ZERO };
        let (mut found, mut reduction) =
            (narrow::bug_report(&endpoints)?, Reduction::begin(&endpoints, started + budget - kept)?);
        reduction.shrink(&mut found, &|found| output.save(found))?;
        if arguments.ir {
            reduction.look_into_llvm(&mut found, started + budget)?;
        }
        let [program, bug_report] = output.finish(&found)?;
        host.tell(Event::Done);
        print(&secret::known().mask(&report::bug_report(&found)))?;
        if arguments.ir && found.ir.is_none() {
            say(
                "No IR was written. It takes a crash inside one of LLVM's passes, or a probe that works on both sides.",
            );
        }
        if let Some(reduced) = &found.reduced {
            let (lines, time) = (counted(reduced.program.lines(), "line"), duration(started.elapsed().as_secs_f64()));
            say(&format!("Reduced to {lines} in {time}: {}\nBug report: {}", program.display(), bug_report.display()));
            if !reduced.is_finished {
                say("The budget ended first. The same command goes on from here.");
            }
        }
        Ok(code::NO_REGRESSION)
    })
}

/// Refuses a mistaken selection before any compiler is fetched.
fn evaluator<'a>(host: &'a Host, question: &Question) -> Result<Evaluator<'a>, Fault> {
    use_remote(host, &question.config, RemoteUse::Evaluate)?;
    evaluate::select(host, &question.config)?;
    connect(host, &question.config)
}

fn question(setup: &Setup, difference: &Difference) -> Result<Question, Fault> {
    let mut config = load_config(&setup.config)?;
    config.run.budget = None;
    let candidate = difference.variant.as_ref().map_or(Ok(1), |name| config.place_of(name))?;
    let kind = difference.kind.map(|kind| match kind {
        Kind::Status => ChangeKind::Status,
        Kind::Output => ChangeKind::Output,
        Kind::Allocation => ChangeKind::Allocation,
        Kind::Time => ChangeKind::Time,
    });
    let name = difference.probe.as_deref().or(difference.package.as_deref()).unwrap_or_default();
    let mut question = Question::new(&config, candidate, Subject { name, probe: difference.probe.is_some() }, kind)?;
    question.cause.clone_from(&difference.cause);
    Ok(question)
}
