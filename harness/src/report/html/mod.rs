//! One HTML file that holds a run, its logs and the script that shows them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::summary::{assertions, blind_spots, recurrence, verdict, verdicts};
use super::{causes, change, commands, errors, history, picture};
use crate::judge::{self, Cause, Index};
use crate::model::{ChangeKind, Observation, Run, Subject, printable, short_revision, without_escapes};

/// How much of one log's end, and of all logs, the page holds. The rest is linked.
const LOG_BYTES: usize = 32 << 10;
const ALL_LOG_BYTES: usize = 20 << 20;
/// Few read the log of a pass, so only a page that is smaller than this takes one.
const SMALL_PAGE_BYTES: usize = 2 << 20;
/// How many of a cause's tests are named.
const MOST_TESTS: usize = 50;

/// `read` gives a file of the run's folder.
pub fn html(run: &Run, read: &dyn Fn(&str) -> Option<Vec<u8>>) -> String {
    let index = Index::new(run);
    let causes = judge::causes(run, &index);
    let variants = run.variants.iter().map(|variant| {
        let commit = variant.evaluated_commit().map(short_revision);
        json!({"name": variant.name, "version": variant.version, "commit": commit, "assertions": assertions(variant)})
    });
    let changes = run.changes.iter().filter(|one| one.kind != ChangeKind::Status).filter_map(|one| {
        let (baseline, candidate) = index.sides(one)?;
        let [before, after] = change::sides(one, baseline, candidate);
        Some([one.subject.clone(), one.variant.clone(), one.kind.to_string(), before, after, one.verdict.to_string()])
    });
    let errors = errors::groups(&causes).into_iter().map(|group| {
        let variant = format!("{}{}", group.variant, if group.is_confirmed { "" } else { ", not confirmed" });
        let roots = Vec::from_iter(group.causes.iter().map(|(_, cause)| cause.root)).join(", ");
        [group.code.unwrap_or_default(), &group.message, &variant, &roots, &group.affected().to_string()].map(printable)
    });
    let data = json!({
        "verdict": verdict(run, &causes),
        "blindSpots": blind_spots(run),
        "started": run.started,
        "variants": Vec::from_iter(variants),
        "causes": Vec::from_iter(causes.iter().map(|one| cause(run, one))),
        "errors": Vec::from_iter(errors),
        "changes": Vec::from_iter(changes),
        "picture": picture(run),
        "rows": rows(run, &index),
        "logs": logs(run, &causes, read),
    });
    page("pkgeval report", include_str!("body.html"), include_str!("script.js"), &data)
}

/// A whole file, whose `script` finds the `data` in `#data`.
pub(super) fn page(title: &str, body: &str, script: &str, data: &Value) -> String {
    // Nothing in the data can end its element if it has no `<`.
    let data = data.to_string().replace('<', "\\u003c");
    let style = include_str!("style.css");
    // One file can import nothing, so the module takes the place of its import.
    let line = |line| if str::starts_with(line, "import ") { include_str!("elements.js") } else { line };
    let script = String::from_iter(script.split_inclusive('\n').map(line));
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width\">\n\
        <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n\
        <title>{title}</title>\n<style>\n{style}</style>\n{body}\
        <script id=\"data\" type=\"application/json\">{data}</script>\n<script type=\"module\">\n{script}</script>\n</html>\n"
    )
}

fn cause(run: &Run, cause: &Cause<'_>) -> Value {
    let first = &cause.cases[0];
    let bisected = first
        .change
        .bisection_of(&cause.failure.signature)
        .map(|found| format!("Bisected to {}.", short_revision(&found.first_bad)));
    let differs = causes::what_differs(first).map(|what| format!("What differs: {what}. "));
    let tests = cause
        .cases
        .iter()
        .flat_map(|case| case.new.tests.iter().map(|test| printable(&format!("{}: {test}", case.change.subject))));
    json!({
        "root": cause.root,
        "variant": first.change.variant,
        "reason": cause.failure.reason,
        "signature": printable(&cause.failure.signature),
        "evidence": Vec::from_iter(cause.failure.evidence.iter().map(|line| printable(line))).join("\n"),
        "facts": format!("Reproduced: {}. {}{}", recurrence(first.change, first.new), differs.unwrap_or_default(), bisected.unwrap_or_default()),
        "tests": Vec::from_iter(tests.take(MOST_TESTS)).join("\n"),
        "command": commands::only(run, first.change, first.candidate),
        "count": cause.cases.len(),
    })
}

fn rows(run: &Run, index: &Index<'_>) -> Vec<Value> {
    let verdicts = verdicts(run);
    let mut new: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for change in &run.changes {
        let signatures = change.failures.iter().map(|new| printable(&new.failure.signature));
        new.entry((change.about(), change.variant.as_str())).or_default().extend(signatures);
    }
    let cell = |subject: Subject<'_>, seen: &Observation| {
        json!({
            "status": seen.outcome.status(),
            "state": seen.state(),
            "verdicts": verdicts.get(&(subject, seen.variant.as_str())).map_or(&[][..], Vec::as_slice),
            "signature": seen.outcome.failure().map(|failure| &failure.signature).or(seen.excluded_by.as_ref()).map(|text| printable(text)),
            "causes": new.get(&(subject, seen.variant.as_str())).map(|signatures| signatures.join("\n")),
            "blame": seen.outcome.blame(),
            "history": seen.history.as_ref().map(|track| history::describe(track, str::to_owned)),
            "log": seen.log,
        })
    };
    let versions: BTreeMap<_, _> = run.results.iter().map(|row| (row.package.as_str(), &row.version)).collect();
    let subjects = std::collections::BTreeSet::from_iter(run.observations().map(|(subject, _)| subject));
    let row = |subject: Subject<'_>| {
        let cells =
            run.variants.iter().map(|variant| index.get(subject, &variant.name).map(|seen| cell(subject, seen)));
        let version = if subject.probe { Some("probe") } else { versions[subject.name].as_deref() };
        json!({"name": subject.name, "version": version, "cells": Vec::from_iter(cells)})
    };
    subjects.into_iter().map(row).collect()
}

/// The causes' logs come first, and then the other failures', while there is room.
fn logs<'a>(run: &'a Run, causes: &[Cause<'a>], read: &dyn Fn(&str) -> Option<Vec<u8>>) -> BTreeMap<&'a str, String> {
    let failures = run.observations().map(|(_, seen)| seen).filter(|seen| seen.outcome.failure().is_some());
    let rows = causes
        .iter()
        .map(|cause| cause.cases[0].candidate)
        .chain(failures)
        .chain(run.observations().map(|(_, seen)| seen));
    let (mut logs, mut size) = (BTreeMap::new(), 0);
    for (seen, path) in rows.filter_map(|seen| Some((seen, seen.log.as_deref()?))) {
        let room = if seen.outcome.failure().is_some() { ALL_LOG_BYTES } else { SMALL_PAGE_BYTES };
        if let Some(bytes) = (size < room && !logs.contains_key(path)).then(|| read(path)).flatten() {
            let start = bytes.len().saturating_sub(LOG_BYTES);
            let note = if start > 0 { "[The start of this log is left out.]\n" } else { "" };
            let lines = Vec::from_iter(
                String::from_utf8_lossy(&bytes[start..]).lines().map(|line| printable(&without_escapes(line))),
            );
            size += bytes.len() - start + path.len();
            logs.insert(path, note.to_owned() + &lines.join("\n"));
        }
    }
    logs
}
