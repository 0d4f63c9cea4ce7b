//! The commands that a report offers.

use super::syntax::command;
use crate::model::{Change, ChangeKind, Observation, Run};

/// An option with its value, which must be one word with it if it could be taken for an option too.
pub fn option(name: &str, value: &str) -> Vec<String> {
    if value.starts_with('-') { vec![format!("--{name}={value}")] } else { vec![format!("--{name}"), value.to_owned()] }
}

fn pkgeval(parts: &[&[String]]) -> String {
    command(&Vec::from_iter(["pkgeval"].into_iter().chain(parts.iter().copied().flatten().map(String::as_str))))
}

/// Repeats the run, with `more` arguments.
pub fn again(run: &Run, more: &[String]) -> String {
    match run.command.is_empty() {
        true => pkgeval(&[&["run".to_owned()], &option("config", &run.config), more]),
        false => pkgeval(&[&run.command, more]),
    }
}

/// Repeats only the subject of a change, whose row on the variant is `seen`.
pub fn only(run: &Run, change: &Change, seen: &Observation) -> String {
    again(run, &subject(change, seen.configured(&change.subject)))
}

pub fn shell(run: &Run, change: &Change) -> String {
    let folder = if run.folder.starts_with('-') { format!("./{}", run.folder) } else { run.folder.clone() };
    let shell = pkgeval(&[&["shell".to_owned(), folder, change.subject.clone()], &option("variant", &change.variant)]);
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
        return Some(again(run, &[subject(change, &change.subject), vec!["--bisect".to_owned()]].concat()));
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
    let mut options = [option("config", &run.config), subject(change, &change.subject)].concat();
    if run.variants.len() > 2 {
        options.extend(option("variant", &change.variant));
    }
    if change.kind != ChangeKind::Status {
        options.extend(option("kind", &change.kind.to_string()));
    }
    pkgeval(&[&[verb.to_owned()], &options])
}

fn subject(change: &Change, name: &str) -> Vec<String> {
    option(if change.probe { "probe" } else { "package" }, name)
}
