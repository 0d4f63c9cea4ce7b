//! The commands that a report offers.

use super::syntax::command;
use crate::model::{Change, Observation, Run};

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

/// The commands for what is not yet known of a change's cause, which for a failure has that `signature`. Two runs
/// that are compared have no common configuration to give them.
pub fn narrowing(run: &Run, change: &Change, signature: Option<&str>) -> Vec<String> {
    let known = change.narrowed.iter().find(|one| one.signature.as_deref() == signature);
    if run.across_runs || known.is_some_and(|known| known.issue.is_some()) {
        return Vec::new();
    }
    let suite = run
        .probes
        .iter()
        .find(|row| change.probe && row.probe == change.subject)
        .and_then(|row| row.seen.suite.as_ref());
    let whole = again(run, &[subject(change, suite.unwrap_or(&change.subject)), vec!["--narrow".to_owned()]].concat());
    let mut commands = Vec::new();
    if run.command.is_empty() {
        let compiler =
            |name: &str| run.variants.iter().find(|one| one.name == name).map(|one| (&one.version, &one.commit));
        let is_bisected =
            signature.map_or(change.bisection.as_ref(), |signature| change.bisection_of(signature)).is_some();
        if !is_bisected && compiler(&change.variant) != compiler(&run.variants[0].name) {
            commands.push(narrow("bisect", run, change, signature));
        }
        let is_suite = change.probe && run.probes.iter().any(|row| row.seen.suite.as_ref() == Some(&change.subject));
        if suite.is_none() && !is_suite {
            commands.push(narrow("reduce", run, change, signature));
        }
    }
    commands.push(format!("{whole}  # for a bug report that is ready to paste"));
    commands
}

fn narrow(verb: &str, run: &Run, change: &Change, signature: Option<&str>) -> String {
    let mut options = [option("config", &run.config), subject(change, &change.subject)].concat();
    if run.variants.len() > 2 {
        options.extend(option("variant", &change.variant));
    }
    match signature {
        Some(signature) if change.failures.len() > 1 => options.extend(option("cause", signature)),
        Some(_) => {}
        None => options.extend(option("kind", &change.kind.to_string())),
    }
    pkgeval(&[&[verb.to_owned()], &options])
}

fn subject(change: &Change, name: &str) -> Vec<String> {
    option(if change.probe { "probe" } else { "package" }, name)
}
