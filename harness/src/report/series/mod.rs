//! One HTML file for a series of runs: its causes by day, and each package's history.

mod causes;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::html::page;
use crate::model::{Results, Timeline, counted, printable};
use causes::{SeriesCause, causes, days};

pub fn series_headline(timeline: &Timeline) -> String {
    let causes = causes(timeline);
    let closed = causes.iter().filter(|cause| cause.closed.is_some()).count();
    let (open, runs) = (counted(causes.len() - closed, "open cause"), counted(timeline.runs.len(), "run"));
    format!("{open} and {closed} closed, after {runs}.")
}

/// To keep the page small, its data names a run by its place in the series, and has each kind of result once.
pub fn series_html(name: &str, timeline: &Timeline) -> String {
    let places: HashMap<_, _> = timeline.runs.keys().map(String::as_str).zip(0_usize..).collect();
    let runs = timeline.runs.iter().map(|(started, run)| {
        let revisions = timeline.variants.keys().map(|variant| run.revisions.get(variant));
        json!({"started": started, "headline": printable(&run.headline), "revisions": Vec::from_iter(revisions)})
    });
    let causes = causes(timeline);
    let days = days(timeline, &causes)
        .into_iter()
        .map(|(date, day)| json!({"date": date, "opened": day.opened, "closed": day.closed, "open": day.open}));
    let cause = |cause: &SeriesCause<'_>| {
        let packages = cause.packages.iter().map(|(name, (broke, fixed))| {
            json!([printable(name), places.get(broke), fixed.and_then(|fixed| places.get(fixed))])
        });
        json!({
            "variant": cause.variant,
            "signature": printable(cause.signature),
            "root": printable(&cause.first.root),
            "reason": cause.first.reason,
            "opened": places.get(cause.opened),
            "closed": cause.closed.and_then(|closed| places.get(closed)),
            "packages": Vec::from_iter(packages),
        })
    };
    let (states, packages) = packages(timeline, &places);
    let data = json!({
        "name": printable(name),
        "headline": series_headline(timeline),
        "variants": Vec::from_iter(timeline.variants.keys()),
        "runs": Vec::from_iter(runs),
        "days": Vec::from_iter(days),
        "causes": Vec::from_iter(causes.iter().map(cause)),
        "states": states,
        "packages": packages,
    });
    page("pkgeval series", include_str!("body.html"), include_str!("script.js"), &data)
}

/// The kinds of result, and each package's results on each variant.
fn packages(timeline: &Timeline, places: &HashMap<&str, usize>) -> (Vec<Value>, Vec<Value>) {
    let (mut states, mut known) = (Vec::new(), HashMap::new());
    let mut history = |results: &Results| {
        let changes = results.changes.iter().map(|(started, result)| {
            let state = *known.entry((result.status, result.reason.clone(), result.is_flaky)).or_insert_with(|| {
                states.push(json!({"status": result.status, "reason": result.reason, "flaky": result.is_flaky}));
                states.len() - 1
            });
            json!([places.get(started.as_str()), state, result.version.as_deref().map(printable)])
        });
        json!([places.get(results.last_tested.as_str()), Vec::from_iter(changes)])
    };
    let mut packages = BTreeMap::new();
    for (place, variant) in timeline.variants.values().enumerate() {
        for (name, results) in &variant.results {
            packages.entry(name).or_insert_with(|| vec![Value::Null; timeline.variants.len()])[place] =
                history(results);
        }
    }
    (states, packages.into_iter().map(|(name, histories)| json!([printable(name), histories])).collect())
}
