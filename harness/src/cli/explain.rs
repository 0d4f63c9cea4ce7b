//! `pkgeval explain`: classifies any logs, without Docker.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::panic::{UnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;
use walkdir::WalkDir;

use super::args::Explain;
use super::output::{code, print, say};
use crate::fault::Fault;
use crate::model::{Outcome, Status, counted, printable};
use crate::{ecosystem, secret};

#[derive(Serialize)]
struct Explanation {
    file: String,
    status: Status,
    reason: Option<String>,
    blame: Option<String>,
    signature: Option<String>,
    evidence: Vec<String>,
}

pub fn explain(arguments: &Explain) -> Result<u8, Fault> {
    let files: Vec<_> = arguments.logs.iter().flat_map(|path| logs_in(path)).collect();
    let (mut explained, mut unreadable) = (Vec::new(), files.is_empty());
    if files.is_empty() {
        say("error: there is no `.log` file in these folders");
    }
    for (file, outcome) in files.par_iter().map(|file| (file, contained(|| read(file)))).collect::<Vec<_>>() {
        match outcome {
            Ok(outcome) => explained.push(explanation(file, &outcome)),
            Err(error) => {
                say(&printable(&format!("error: cannot read `{}`: {error}", file.display())));
                unreadable = true;
            }
        }
    }
    if arguments.json {
        for explanation in &explained {
            print(&(serde_json::to_string(explanation)? + "\n"))?;
        }
    } else {
        print(&by_cause(&explained))?;
    }
    Ok(match explained.iter().any(|one| one.status == Status::Error) {
        true => code::HARNESS,
        false if unreadable => code::USAGE,
        false => code::NO_REGRESSION,
    })
}

/// A bug that one log brings out must not cost the answers for the others.
fn contained(read: impl FnOnce() -> io::Result<Outcome> + UnwindSafe) -> io::Result<Outcome> {
    catch_unwind(read)
        .unwrap_or_else(|_| Ok(Outcome::Error("pkgeval panicked on this log; please report it".to_owned())))
}

fn logs_in(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let files = WalkDir::new(path).sort_by_file_name().into_iter().flatten().map(walkdir::DirEntry::into_path);
    let is_log = |file: &Path| [".log", ".log.gz"].iter().any(|end| file.to_string_lossy().ends_with(end));
    files.filter(|file| is_log(file) && file.is_file()).collect()
}

fn read(file: &Path) -> io::Result<Outcome> {
    match file == Path::new("-") {
        true => ecosystem::explain(io::stdin()),
        false => ecosystem::explain(std::fs::File::open(file)?),
    }
}

fn explanation(file: &Path, outcome: &Outcome) -> Explanation {
    let lines = match outcome {
        Outcome::Error(message) => std::slice::from_ref(message),
        _ => outcome.failure().map_or(&[][..], |failure| &failure.evidence),
    };
    let shown = |text: &str| printable(&secret::mask(text));
    Explanation {
        file: file.display().to_string(),
        status: outcome.status(),
        reason: outcome.reason(),
        blame: outcome.blame().map(shown),
        signature: outcome.failure().map(|failure| shown(&failure.signature)),
        evidence: lines.iter().map(|line| shown(line)).collect(),
    }
}

/// Crashes first, then the largest groups, and what did not fail last.
fn by_cause(explained: &[Explanation]) -> String {
    let mut groups: BTreeMap<_, Vec<&Explanation>> = BTreeMap::new();
    for one in explained {
        groups.entry((&one.signature, one.status, &one.reason)).or_default().push(one);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| (group[0].signature.is_none(), group[0].status != Status::Crash, Reverse(group.len())));
    let mut lines = Vec::new();
    for group in groups {
        let first = group[0];
        let reason = first.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let signature = first.signature.as_ref().map(|signature| format!(": {signature}")).unwrap_or_default();
        lines.push(format!("{}{reason}, {}{signature}", first.status, counted(group.len(), "log")));
        lines.extend(group.iter().find_map(|one| one.blame.as_ref()).map(|blame| format!("  thrown inside {blame}")));
        lines.extend(first.evidence.iter().map(|line| format!("  | {line}")));
        lines.extend(group.iter().map(|one| format!("  {}", one.file)));
        lines.push(String::new());
    }
    Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Failure, Reason};

    #[test]
    fn a_panic_becomes_that_logs_row() {
        let outcome = contained(|| panic!("a bug")).unwrap();
        let shown = by_cause(&[explanation(Path::new("a.log"), &outcome)]);
        assert!(shown.starts_with("error, 1 log\n  | pkgeval panicked") && shown.contains("a.log"), "{shown}");
    }

    #[test]
    fn a_logs_commands_and_controls_reach_neither_form_of_output() {
        let text = "::error::a ##[error]b \u{202e}c";
        let failure = Failure { evidence: vec![text.to_owned()], ..Failure::new(Reason::TestErrors, text) };
        let row = explanation(Path::new("a.log"), &failure.into());
        for shown in [serde_json::to_string(&row).unwrap(), by_cause(&[row])] {
            assert!(["::error::", "##[", "\u{202e}"].iter().all(|raw| !shown.contains(raw)), "{shown}");
        }
    }
}
