//! Pure: leaves each package to one of the shards that have evaluated it, and counts those that none has.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Change, Run, Selected, Status, Verdict};

/// A package's name, or `None` for the probes, which stay together.
type Item = Option<String>;

/// How many of the `selected` packages, and of the probes as one, are in none of the `runs`.
pub fn missing<'a>(runs: impl Iterator<Item = &'a Run>, selected: Selected) -> usize {
    let found = BTreeSet::from_iter(runs.flat_map(items));
    (selected.packages + usize::from(selected.has_probes)).saturating_sub(found.len())
}

/// Removes from each of the `runs` what another has a better result of: a regression comes first, and then a result
/// that is final. Says of each whether it has anything left.
pub fn resolve(runs: &mut [&mut Run]) -> Vec<bool> {
    let mut best = BTreeMap::new();
    for (place, run) in runs.iter().enumerate() {
        let with = |is_wanted: &dyn Fn(&Change) -> bool| {
            BTreeSet::from_iter(
                run.changes.iter().filter(|change| is_wanted(change)).map(|one| item(&one.subject, one.probe)),
            )
        };
        let (regressed, suspected) =
            (with(&|change| change.verdict == Verdict::Regressed), with(&|change| change.unconfirmed));
        let errors = run.observations().filter(|(_, seen)| seen.outcome.status() == Status::Error);
        let errors = BTreeSet::from_iter(errors.map(|(subject, _)| item(subject.name, subject.probe)));
        for item in items(run) {
            let rank = (
                regressed.contains(&item),
                run.complete,
                !errors.contains(&item),
                suspected.contains(&item),
                Reverse(place),
            );
            best.entry(item).and_modify(|best| *best = rank.max(*best)).or_insert(rank);
        }
    }
    let keep_best = |(place, run): (usize, &mut &mut Run)| {
        let is_kept = |name: &str, probe| best.get(&item(name, probe)).is_none_or(|rank| rank.4 == Reverse(place));
        run.results.retain(|row| is_kept(&row.package, false));
        run.probes.retain(|row| is_kept(&row.probe, true));
        run.changes.retain(|change| is_kept(&change.subject, change.probe));
        run.observations().next().is_some()
    };
    runs.iter_mut().enumerate().map(keep_best).collect()
}

fn item(name: &str, probe: bool) -> Item {
    (!probe).then(|| name.to_owned())
}

fn items(run: &Run) -> BTreeSet<Item> {
    run.observations().map(|(subject, _)| item(subject.name, subject.probe)).collect()
}
