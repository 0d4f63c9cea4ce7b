//! Line coverage: its change by file in markdown, and every line in LCOV.

use std::collections::BTreeSet;

use super::causes::logged;
use super::syntax::{code, table};
use crate::judge::Index;
use crate::model::{Coverage, Covered, LineCounts, Run, printable};

pub fn lcov(counts: &LineCounts) -> String {
    let record = |(file, counts): (&String, _)| {
        let Covered { covered, lines } = Covered::of(counts);
        let rows = String::from_iter(counts.iter().map(|(line, count)| format!("DA:{line},{count}\n")));
        format!("SF:{}\n{rows}LH:{covered}\nLF:{lines}\nend_of_record\n", printable(file))
    };
    counts.iter().map(record).collect()
}

pub fn sections(run: &Run, index: &Index<'_>) -> Vec<String> {
    let Some(baseline) = run.variants.first() else { return Vec::new() };
    let rows = run.observations().filter(|(_, seen)| seen.variant != baseline.name || run.variants.len() == 1);
    let sections = rows.filter_map(|(subject, seen)| {
        let after = seen.coverage.as_ref()?;
        let before = index
            .get(subject, &baseline.name)
            .filter(|first| first.variant != seen.variant)
            .and_then(|first| first.coverage.as_deref());
        let title = format!("## Coverage of {} on {}", code(subject.name), code(&seen.variant));
        Some(format!("{title}\n\n{}", by_file(before, after)))
    });
    sections.collect()
}

/// Only the files that differ.
fn by_file(before: Option<&Coverage>, after: &Coverage) -> String {
    let row = |name: String, before: Option<Covered>, after: Option<Covered>| {
        let share = |one: Covered| 100.0 * one.covered as f64 / one.lines.max(1) as f64;
        let change = before.zip(after).map(|(before, after)| format!("{:+.1} points", share(after) - share(before)));
        let [before, after] = [before, after].map(|side| side.as_ref().map(ToString::to_string).unwrap_or_default());
        vec![name, before, after, change.unwrap_or_default()]
    };
    let names: BTreeSet<_> = before.into_iter().chain([after]).flat_map(|side| side.files.keys()).collect();
    let files = names.into_iter().filter_map(|name| {
        let sides = [before, Some(after)].map(|side| side?.files.get(name).copied());
        (sides[0] != sides[1]).then(|| row(code(name), sides[0], sides[1]))
    });
    let total = row(logged("All files", after.lcov.as_deref()), before.map(Coverage::total), Some(after.total()));
    table(&["File", "On the baseline", "On the variant", "Change"], [total].into_iter().chain(files).collect())
}
