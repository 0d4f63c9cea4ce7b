//! The commands that narrow a difference down: `bisect` and `reduce`.

use super::args::{Bisect, Difference, Kind, Reduce, Setup};
use super::output::{code, print, say};
use super::run::default_folder;
use super::setup::{connect, load_config, with_host};
use crate::bisect::{self, Options, Question};
use crate::evaluate::{self, Evaluator};
use crate::fault::Fault;
use crate::host::{Event, Host};
use crate::model::{ChangeKind, Location, Subject, counted};
use crate::{reduce, report, secret};

pub fn bisect(arguments: &Bisect) -> Result<u8, Fault> {
    let name = arguments.probe.as_deref().or(arguments.package.as_deref()).unwrap_or_default();
    let question =
        question(&arguments.setup, Subject { name, probe: arguments.probe.is_some() }, &arguments.difference)?;
    let repository = arguments.repository.as_deref().map(Location::of_argument).transpose()?;
    with_host(arguments.setup.jobs, |host| {
        let evaluator = Evaluator { fresh: arguments.fresh, ..evaluator(host, &question)? };
        let found = bisect::bisect(&evaluator, &question, &Options { repository, deadline: None })?;
        host.tell(Event::Done);
        print(&if arguments.json { report::json(&found) } else { report::bisection(&found) })?;
        Ok(code::NO_REGRESSION)
    })
}

pub fn reduce(arguments: Reduce) -> Result<u8, Fault> {
    let question = question(&arguments.setup, Subject { name: &arguments.probe, probe: true }, &arguments.difference)?;
    let out = arguments.out.unwrap_or_else(|| default_folder(&arguments.setup.config));
    with_host(arguments.setup.jobs, |host| {
        let (reduction, [program, bug_report]) = reduce::reduce(&evaluator(host, &question)?, &question, &out)?;
        host.tell(Event::Done);
        print(&secret::known().mask(&report::bug_report(&reduction)))?;
        let lines = counted(reduction.program.lines().count(), "line");
        say(&format!("Reduced to {lines}: {}\nBug report: {}", program.display(), bug_report.display()));
        Ok(code::NO_REGRESSION)
    })
}

/// Refuses a mistaken selection before any compiler is fetched.
fn evaluator<'a>(host: &'a Host, question: &Question) -> Result<Evaluator<'a>, Fault> {
    evaluate::select(host, &question.config)?;
    connect(host, &question.config)
}

fn question(setup: &Setup, subject: Subject<'_>, difference: &Difference) -> Result<Question, Fault> {
    let config = load_config(&setup.config)?;
    let candidate = difference.variant.as_ref().map_or(Ok(1), |name| config.place_of(name))?;
    let kind = difference.kind.map(|kind| match kind {
        Kind::Status => ChangeKind::Status,
        Kind::Output => ChangeKind::Output,
        Kind::Allocation => ChangeKind::Allocation,
        Kind::Time => ChangeKind::Time,
    });
    Question::new(&config, candidate, subject, kind)
}
