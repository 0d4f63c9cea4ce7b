//! What a budget has left of a run, in words.

use super::syntax::code;
use crate::model::{PlannedBudget, Run, counted, duration};

/// "2140 of 12023 packages that fit".
pub fn that_fit(packages: usize, left_out: usize) -> String {
    format!("{} of {} that fit", packages - left_out, counted(packages, "package"))
}

/// It is never rounded up to all.
fn percent(share: f64) -> String {
    format!("{}%", (100.0 * share).round().min(99.0))
}

/// The end of a headline.
pub fn expected_share(run: &Run) -> String {
    let budget = run.budget.as_ref().filter(|budget| budget.left_out > 0);
    budget
        .map(|budget| format!(", which should show {} of new causes", percent(budget.expected_share)))
        .unwrap_or_default()
}

pub fn sentences(run: &Run) -> Vec<String> {
    let Some(budget) = run.budget.as_ref().filter(|budget| budget.left_out > 0) else { return Vec::new() };
    let mut sentences = vec![format!(
        "{} did not fit in the budget of {}, and with them go an expected {} of new causes.",
        counted(budget.left_out, "package"),
        duration(budget.seconds),
        percent((1.0 - budget.expected_share).max(0.01)),
    )];
    for (names, what) in [
        (&budget.earlier_regressions, "had a regression or a possible one when last run"),
        (&budget.too_long, "ran from the start and still did not end"),
    ] {
        if !names.is_empty() {
            sentences.push(format!("{} of them {what}.", names.len()));
        }
    }
    sentences
}

/// The rows of a table of the packages that [`sentences`] counts apart.
pub fn notable(run: &Run) -> Vec<Vec<String>> {
    let Some(budget) = &run.budget else { return Vec::new() };
    let lists = [
        (&budget.earlier_regressions, "It had a regression or a possible one when last run."),
        (&budget.too_long, "It needs a larger budget."),
    ];
    lists.into_iter().flat_map(|(names, why)| names.iter().map(move |name| vec![code(name), why.to_owned()])).collect()
}

pub fn planned(budget: &PlannedBudget, packages: usize) -> String {
    let time = duration(budget.seconds);
    match budget.left_out {
        0 => format!("All should fit in the budget of {time}.\n"),
        left_out => format!(
            "In the budget of {time}, the {} should show {} of new causes.\n",
            that_fit(packages, left_out),
            percent(budget.expected_share)
        ),
    }
}
