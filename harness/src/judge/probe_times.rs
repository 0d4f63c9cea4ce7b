//! Which of a run's probes and benchmarks are timed, and what their timings mean.

use std::collections::BTreeMap;

use super::{Index, RowSteps, TimeComparison};
use crate::model::{Change, ChangeKind, Run, Subject, TimeChange, Timing, Verdict};

/// Each with an index into the run's probes.
pub fn time_comparisons(run: &Run, row_steps: &RowSteps<'_>) -> Vec<(usize, TimeComparison)> {
    let index = Index::new(run);
    let comparison = |row: usize| {
        let (subject, candidate) = (Subject { name: &run.probes[row].probe, probe: true }, &run.probes[row].seen);
        let baseline =
            index.get(subject, &run.variants[0].name).filter(|baseline| baseline.variant != candidate.variant)?;
        let pair = [row_steps.of(subject, baseline)?, row_steps.of(subject, candidate)?];
        Some((row, TimeComparison::new(pair, [baseline, candidate], candidate.member(subject.name))?))
    };
    (0..run.probes.len()).filter_map(comparison).collect()
}

/// Gives the probes' rows their `timings`, and adds the changes. A missing one is the probe's doing, unless
/// `harness_failed`.
pub fn add_timings(run: &mut Run, timings: impl Iterator<Item = (usize, Option<Timing>)>, harness_failed: bool) {
    for (row, timing) in timings {
        let variant = &run.probes[row].seen.variant;
        let finding = match timing.as_ref().map(|timing| timing.change) {
            Some(TimeChange::Slower) if run.adds_assertions(variant) => {
                Some((Verdict::Changed, Some("a cost of the assertions")))
            }
            Some(TimeChange::Slower) => Some((Verdict::Regressed, None)),
            Some(TimeChange::Faster) => Some((Verdict::Improved, None)),
            None if !harness_failed => Some((Verdict::Flaky, Some("it failed in a process that was to time it"))),
            Some(TimeChange::Same | TimeChange::Noisy) | None => None,
        };
        if let Some((verdict, note)) = finding {
            let subject = Subject { name: &run.probes[row].probe, probe: true };
            let change = Change::new(subject, variant, ChangeKind::Time, verdict);
            run.changes.push(Change { note: note.map(String::from), ..change });
        }
        run.probes[row].seen.timing = timing.map(Box::new);
    }
    prefer_timed_seconds(run);
}

/// A row's first time was taken beside other steps, and gives way to the least that was taken alone.
fn prefer_timed_seconds(run: &mut Run) {
    let mut timed: BTreeMap<(String, String), f64> = BTreeMap::new();
    for row in &run.probes {
        for &(baseline, candidate) in row.seen.timing.iter().flat_map(|timing| &timing.samples) {
            for (variant, seconds) in [(&run.variants[0].name, baseline), (&row.seen.variant, candidate)] {
                let least = timed.entry((row.probe.clone(), variant.clone())).or_insert(seconds);
                *least = least.min(seconds);
            }
        }
    }
    for row in &mut run.probes {
        let alone = timed.remove(&(row.probe.clone(), row.seen.variant.clone()));
        row.seen.reading.seconds = alone.or(row.seen.reading.seconds);
    }
}
