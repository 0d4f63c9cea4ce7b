//! `pkgeval explain`: classifies any logs, without Docker.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;
use walkdir::WalkDir;

use super::args::Explain;
use super::{code, print, say};
use crate::ecosystem;
use crate::fault::Fault;
use crate::model::{Outcome, Status, counted, printable};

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
    for (file, outcome) in files.par_iter().map(|file| (file, read(file))).collect::<Vec<_>>() {
        match outcome {
            Ok(outcome) => explained.push(explanation(file, &outcome)),
            Err(error) => {
                say(&format!("error: {error}"));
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
    Ok(if unreadable { code::USAGE } else { code::NO_REGRESSION })
}

fn logs_in(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let files = WalkDir::new(path).sort_by_file_name().into_iter().flatten().map(walkdir::DirEntry::into_path);
    files.filter(|file| file.extension().is_some_and(|extension| extension == "log") && file.is_file()).collect()
}

fn read(file: &Path) -> io::Result<Outcome> {
    match file == Path::new("-") {
        true => ecosystem::explain(io::stdin()),
        false => ecosystem::explain(fs_err::File::open(file)?),
    }
}

fn explanation(file: &Path, outcome: &Outcome) -> Explanation {
    Explanation {
        file: file.display().to_string(),
        status: outcome.status(),
        reason: outcome.reason(),
        blame: outcome.blame().map(String::from),
        signature: outcome.failure().map(|failure| failure.signature.clone()),
        evidence: outcome.failure().map(|failure| failure.evidence.clone()).unwrap_or_default(),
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
