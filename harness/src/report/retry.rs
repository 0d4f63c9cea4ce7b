//! The packages that are worth another run, in the form of Crater's `retry-regressed-list.txt`: a name on each line.

use std::collections::BTreeSet;

use crate::judge::Index;
use crate::model::{Change, Run, Status, Verdict};

/// Crater lists what has regressed, perhaps by chance, and what it could not prepare.
pub fn retry_list(run: &Run) -> String {
    let index = Index::new(run);
    let is_suspect = |change: &&Change| {
        let failed_by_chance = change.verdict == Verdict::Flaky && !change.failures.is_empty();
        !change.probe && (change.verdict == Verdict::Regressed || change.unconfirmed || failed_by_chance)
    };
    let changed = run.changes.iter().filter(is_suspect).map(|change| {
        index.sides(change).map_or(change.subject.as_str(), |(_, seen)| seen.configured(&change.subject))
    });
    let unknown = run.results.iter().filter(|row| row.seen.outcome.status() == Status::Error);
    let names = BTreeSet::from_iter(changed.chain(unknown.map(|row| row.package.as_str())));
    names.into_iter().flat_map(|name| [name, "\n"]).collect()
}
