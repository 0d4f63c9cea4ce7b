//! The pages that list every failure and change of a run too large for `report.md`.

use super::causes::logged;
use super::summary::verdicts;
use super::syntax::{code, link, whole_table};
use crate::model::{Observation, Run, Subject};

/// No list in `report.md` is cut shorter than this.
const ALWAYS_SHOWN: usize = 12;
const ROWS_A_PAGE: usize = 500;
/// They lie among the logs, which are replaced with the run.
const FOLDER: &str = "logs/";

type Row<'a> = (Subject<'a>, &'a Observation, Vec<String>);

fn rows(run: &Run) -> Vec<Row<'_>> {
    let mut verdicts = verdicts(run);
    let rows = run
        .observations()
        .map(|(subject, seen)| (subject, seen, verdicts.remove(&(subject, seen.variant.as_str())).unwrap_or_default()));
    let rows: Vec<_> =
        rows.filter(|(_, seen, verdicts)| seen.outcome.failure().is_some() || !verdicts.is_empty()).collect();
    if rows.len() > ALWAYS_SHOWN { rows } else { Vec::new() }
}

fn path(number: usize) -> String {
    format!("{FOLDER}failures-{number}.md")
}

pub fn links(run: &Run) -> String {
    let rows = rows(run);
    let label = |page: &[Row<'_>]| format!("{} to {}", code(page[0].0.name), code(page[page.len() - 1].0.name));
    let links =
        Vec::from_iter(rows.chunks(ROWS_A_PAGE).zip(1..).map(|(page, number)| link(&label(page), &path(number))));
    if links.is_empty() { String::new() } else { format!("Every failure and change: {}.", links.join(", ")) }
}

/// Whether a page could have this path in a run's folder.
pub fn is_page(file: &str) -> bool {
    file.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().is_ok_and(|number| path(number) == file)
}

/// Each with its path in the run's folder.
pub fn pages(run: &Run) -> Vec<(String, String)> {
    let row = |(subject, seen, verdicts): &Row<'_>| {
        let state = logged(&seen.state(), seen.log.as_deref().and_then(|log| log.strip_prefix(FOLDER)));
        let signature = seen.outcome.failure().map(|failure| code(&failure.signature)).unwrap_or_default();
        let blame = seen.outcome.blame().map(code).unwrap_or_default();
        vec![code(subject.name), code(&seen.variant), state, verdicts.join(", "), blame, signature]
    };
    let page = |(rows, number): (&[Row<'_>], usize)| {
        let table =
            whole_table(&["Subject", "Variant", "Result", "Verdict", "Blame", "Signature"], rows.iter().map(row));
        (path(number), format!("# Failures and changes, page {number}\n\n[The report](../report.md)\n\n{table}\n"))
    };
    rows(run).chunks(ROWS_A_PAGE).zip(1..).map(page).collect()
}
