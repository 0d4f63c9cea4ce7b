//! One change in a few words, for the tables of every format.

use super::summary::reproduction;
use crate::model::{Change, ChangeKind, Observation, Outlier, brief_duration, counted};

/// The baseline's side of a change and the variant's. They can hold a probe's own text.
pub fn sides(change: &Change, baseline: &Observation, candidate: &Observation) -> [String; 2] {
    let side = |seen: &Observation, pick: fn(&(f64, f64)) -> f64| match (change.kind, &candidate.timing) {
        _ if !change.outliers.is_empty() => {
            let shown = |one: &Outlier| format!("{}: {}", one.measure, one.measure.show(least(&one.samples, pick)));
            Vec::from_iter(change.outliers.iter().map(shown)).join("; ")
        }
        (ChangeKind::Time, Some(timing)) => brief_duration(least(&timing.samples, pick)),
        (ChangeKind::Output, _) if baseline.reading.value != candidate.reading.value => {
            seen.reading.value.clone().unwrap_or_default()
        }
        (ChangeKind::Output, _) => format!("prints {:?}", seen.reading.output.as_deref().unwrap_or_default()),
        (ChangeKind::Coverage, _) => {
            seen.coverage.as_ref().map(|coverage| coverage.total().to_string()).unwrap_or_default()
        }
        (ChangeKind::RuntimeCalls, _) => match seen.reading.runtime_calls.as_deref() {
            Some([]) | None => "no runtime call".to_owned(),
            Some(calls) => super::syntax::some_of(calls.iter().cloned(), 4),
        },
        (ChangeKind::Status, _) if baseline.outcome.failure().is_some() && candidate.outcome.failure().is_some() => {
            let tests = seen.tests.as_ref().filter(|tests| tests.runs() > 0);
            let share =
                tests.map(|tests| format!(", {} of {} pass", tests.passed, counted(tests.runs() as usize, "test")));
            seen.state() + &share.unwrap_or_default()
        }
        _ => seen.state(),
    };
    [side(baseline, |pair| pair.0), side(candidate, |pair| pair.1)]
}

fn least(samples: &[(f64, f64)], pick: fn(&(f64, f64)) -> f64) -> f64 {
    samples.iter().map(pick).fold(f64::INFINITY, f64::min)
}

/// How sure it is, in our own words.
pub fn evidence(change: &Change, candidate: &Observation) -> String {
    match (change.kind, change.outliers.first(), &candidate.timing) {
        (_, Some(outlier), _) => format!("{0} of {0} runs", outlier.samples.len()),
        (ChangeKind::Time, _, Some(timing)) => {
            format!("{} in {} pairs of processes", timing.ratio, timing.samples.len())
        }
        (ChangeKind::RuntimeCalls, ..) => "its optimised code".to_owned(),
        _ => reproduction(change),
    }
}
