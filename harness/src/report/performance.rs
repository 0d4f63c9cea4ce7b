//! The parts of the markdown report on generated code and on the packages' measures.

use super::syntax::{block, code, link, some_of, table};
use crate::judge::{self, Index};
use crate::model::{Change, Measure, Reading, Run};

/// How many differences in generated code are shown. `results.json` links them all.
const MOST_DIFFS: usize = 10;

pub fn code_diffs(run: &Run, index: &Index<'_>) -> Vec<String> {
    let section = |change: &Change| {
        let (diff, (baseline, candidate)) = (change.ir_diff.as_ref()?, index.sides(change)?);
        Some([
            format!("### The code of {} on {}", code(&change.subject), code(&change.variant)),
            changed_calls(&baseline.reading, &candidate.reading).unwrap_or_default(),
            if diff.excerpt.is_empty() { String::new() } else { block("diff", &diff.excerpt) },
            diff.file.as_ref().map(|file| link("The whole difference in its LLVM IR", file)).unwrap_or_default(),
        ])
    };
    run.changes.iter().filter_map(section).take(MOST_DIFFS).flatten().collect()
}

/// A list of the calls into the runtime that only one side's code has, if there are any.
pub fn changed_calls(before: &Reading, after: &Reading) -> Option<String> {
    let sides = [("New", judge::sites_beyond(after, before)), ("Gone", judge::sites_beyond(before, after))];
    let items = sides.into_iter().filter(|(_, sites)| !sites.is_empty()).map(|(title, sites)| {
        format!("- **{title}:** {}.", some_of(sites.into_iter().map(|site| site.describe(code)), 4))
    });
    items.reduce(|list, item| format!("{list}\n{item}"))
}

pub fn trends(run: &Run) -> Vec<String> {
    let mut parts = Vec::new();
    for trends in run.trends.chunk_by(|a, b| a.variant == b.variant) {
        let variant = &trends[0].variant;
        parts.push(match run.adds_assertions(variant) {
            true => format!("## What the assertions of {} cost", code(variant)),
            false => format!("## The packages as a whole on {}", code(variant)),
        });
        let rows =
            trends.iter().map(|trend| vec![trend.measure.to_string(), trend.show_mean(), trend.packages.to_string()]);
        parts.push(table(
            &["Measure", "Against the baseline (geometric mean, 95% interval)", "Packages"],
            rows.collect(),
        ));
        if !trends.iter().map(|trend| trend.measure).any(Measure::is_time) {
            parts.push(
                "Times are not compared, because the two sides were not run together. `--fresh` runs them so."
                    .to_owned(),
            );
        }
    }
    parts.extend(run.picture.as_ref().map(|file| format!("!{}", link("The packages' ratios", file))));
    parts
}
