//! Gives the status `crash` to the rows whose survived crashes count.

use std::collections::{HashMap, HashSet};

use crate::model::{Observation, Reason, Run, Status, SurvivedCrash};

/// A crash that both sides have is the package's own doing, as when its tests abort a child. An error that the
/// compiler caught in itself never is. It can be called again after rows have changed.
pub fn count_survived_crashes(run: &mut Run) {
    let Some(baseline) = run.variants.first().map(|variant| variant.name.clone()) else { return };
    let packages = run.results.iter_mut().map(|row| ((false, row.package.as_str()), &mut row.seen));
    let probes = run.probes.iter_mut().map(|row| ((true, row.probe.as_str()), &mut row.seen));
    let mut subjects: HashMap<_, Vec<&mut Observation>> = HashMap::new();
    for (subject, seen) in packages.chain(probes) {
        subjects.entry(subject).or_default().push(seen);
    }
    for mut rows in subjects.into_values().filter(|rows| rows.iter().any(|seen| !seen.survived_crashes.is_empty())) {
        let signatures = |seen: &&mut Observation| {
            (seen.variant == baseline, HashSet::from_iter(seen.crashes().map(|(crash, _)| crash.signature.clone())))
        };
        let sides: Vec<(bool, HashSet<String>)> = rows.iter().map(signatures).collect();
        for seen in &mut rows {
            let others = Vec::from_iter(sides.iter().filter(|side| side.0 != (seen.variant == baseline)));
            let counts = |SurvivedCrash { failure, step }: &&SurvivedCrash| {
                let is_shared = !others.is_empty() && others.iter().all(|side| side.1.contains(&failure.signature));
                !is_shared || failure.reason == Reason::Internal && step.is_none()
            };
            let gravest = seen.survived_crashes.iter().filter(counts).min_by_key(|crash| crash.failure.reason).cloned();
            if let Some(own) = seen.without_crashes.take() {
                seen.outcome = own;
            }
            let is_crash = seen.outcome.failure().is_some_and(|failure| failure.reason.status() == Status::Crash);
            if let Some(crash) = gravest
                && !is_crash
            {
                seen.without_crashes = Some(std::mem::replace(&mut seen.outcome, crash.failure.into()));
            }
        }
    }
}
