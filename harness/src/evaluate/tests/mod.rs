//! Judging, scheduling and resuming, in simulated runs.

mod any_order;
mod batches;
mod budget;
mod confirming;
mod order;
mod remote;
mod scheduling;
mod series;
mod shards;
mod streaming;

use crate::history::ImportedRun;
use crate::model::{LastTest, Moment, Run, State};
use crate::simulation::{Does, Turn, World};

/// `P0`, `P1` and so on.
fn names(count: usize) -> &'static str {
    Vec::from_iter((0..count).map(|number| format!("P{number}"))).join(" ").leak()
}

/// For packages with such [`names`].
fn take_by_package(seconds: &[f64]) -> impl Fn(&Turn<'_>) -> Does {
    |turn| if turn.is_test() { Does::Take(seconds[turn.subject()[1..].parse::<usize>().unwrap()]) } else { Does::Pass }
}

/// A run of that `day` in January 2026.
fn import(world: &World, day: u32, results: &[(&str, State, f64)]) {
    world.import(|known| {
        let moment = Moment { started: format!("2026-01-{day:02}T00:00:00Z"), version: String::new(), commit: None };
        let mut run = ImportedRun { started: moment.started.clone(), results: Vec::new(), costs: Default::default() };
        for &(name, state, seconds) in results {
            run.add(name.to_owned(), LastTest::new(moment.clone(), None, state), Some(seconds), known);
        }
        run
    });
}

/// As `A regressed`, or `A unconfirmed`.
fn verdicts(run: &Run) -> Vec<String> {
    let verdict = |change: &crate::model::Change| match change.unconfirmed {
        true => format!("{} unconfirmed", change.subject),
        false => format!("{} {}", change.subject, change.verdict),
    };
    run.changes.iter().map(verdict).collect()
}

/// Each row's status on `variant`.
fn statuses(run: &Run, variant: &str) -> Vec<String> {
    let rows = run.results.iter().filter(|row| row.seen.variant == variant);
    rows.map(|row| row.seen.outcome.status().to_string()).collect()
}
