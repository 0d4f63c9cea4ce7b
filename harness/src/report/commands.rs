//! The commands that a report offers.

use super::syntax::command;
use crate::model::{Change, ChangeKind, Observation, Run};

/// Repeats the run, with `more` arguments.
pub fn again(run: &Run, more: &[&str]) -> String {
    let own = Vec::from_iter(run.command.iter().map(String::as_str));
    let usual = ["run", "--config", &run.config];
    command(&[&["pkgeval"][..], if own.is_empty() { &usual[..] } else { &own }, more].concat())
}

/// Repeats only the subject of a change, whose row on the variant is `seen`.
pub fn only(run: &Run, change: &Change, seen: &Observation) -> String {
    again(run, &[option(change), seen.configured(&change.subject)])
}

pub fn shell(run: &Run, change: &Change) -> String {
    let shell = command(&["pkgeval", "shell", &run.folder, &change.subject, "--variant", &change.variant]);
    let probe = if change.probe { " --probe" } else { "" };
    format!("{shell}{probe} -- pkgeval-step  # leave out `-- pkgeval-step` for a shell there")
}

/// `None` where the two sides have one compiler, or no common configuration.
pub fn bisect(run: &Run, change: &Change) -> Option<String> {
    let compiler = |name: &str| run.variants.iter().find(|one| one.name == name).map(|one| (&one.version, &one.commit));
    if run.across_runs || compiler(&change.variant) == compiler(&run.variants.first()?.name) {
        return None;
    }
    if !run.command.is_empty() {
        return Some(again(run, &[option(change), &change.subject, "--bisect"]));
    }
    Some(narrow("bisect", run, change))
}

/// `None` unless a probe's own file shows the change, between two variants of the configuration.
pub fn reduce(run: &Run, change: &Change) -> Option<String> {
    let is_file = run.probes.iter().any(|row| row.probe == change.subject && row.seen.suite.is_none())
        && run.probes.iter().all(|row| row.seen.suite.as_ref() != Some(&change.subject));
    let is_configured = !run.across_runs && run.command.is_empty();
    (change.probe && is_file && is_configured && change.kind != ChangeKind::Time).then(|| narrow("reduce", run, change))
}

fn narrow(verb: &str, run: &Run, change: &Change) -> String {
    let kind = change.kind.to_string();
    let mut words = vec!["pkgeval", verb, "--config", &run.config, option(change), &change.subject];
    words.extend((run.variants.len() > 2).then_some(["--variant", &change.variant]).into_iter().flatten());
    words.extend((change.kind != ChangeKind::Status).then_some(["--kind", &kind]).into_iter().flatten());
    command(&words)
}

fn option(change: &Change) -> &'static str {
    if change.probe { "--probe" } else { "--package" }
}
