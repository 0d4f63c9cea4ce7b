//! Adds a run to a timeline. A cause closes only on evidence, which a package that was not run does not give.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::judge::{self, Case, Certainty, Index, is_missing};
use crate::model::{
    Breakage, BriefResult, CauseEvent, Change, ChangeKind, Observation, Outcome, Phase, Rate, Run, RunSummary,
    SkipReason, Status, Subject, Timeline, Track, VariantTimeline, Verdict, short_revision,
};
use crate::report::headline;

/// How likely it may be that a failure which comes only sometimes is closed although it is still there.
const FALSE_CLOSING: f64 = 0.05;

pub fn add_run(timeline: &mut Timeline, run: &Run) {
    let revisions = run.variants.iter().map(|variant| {
        (variant.name.clone(), variant.evaluated_commit().map_or_else(|| variant.version.clone(), short_revision))
    });
    timeline.runs.insert(run.started.clone(), RunSummary { headline: headline(run), revisions: revisions.collect() });
    let causes = judge::causes(run, &Index::new(run));
    for variant in &run.variants {
        let own = timeline.variants.entry(variant.name.clone()).or_default();
        let rows = add_results(own, run, &variant.name);
        let mut broken = HashSet::new();
        for cause in causes.iter().filter(|cause| cause.certainty == Certainty::Confirmed) {
            for case in cause.cases.iter().filter(|case| case.change.variant == variant.name) {
                let name = name_of(case.change.about());
                if rows.contains_key(&name) {
                    let packages = own.causes.entry(cause.failure.signature.clone()).or_default();
                    let events = packages.entry(name.clone()).or_default();
                    if !matches!(events.values().next_back(), Some(CauseEvent::Broke(_))) {
                        events.insert(run.started.clone(), CauseEvent::Broke(breakage(cause.root, case)));
                    }
                    broken.insert((&cause.failure.signature, name));
                }
            }
        }
        for (signature, packages) in &mut own.causes {
            for (name, events) in packages {
                if let Some(row) = rows.get(name)
                    && !broken.contains(&(signature, name.clone()))
                    && let Some(event) = next_event(events, signature, row)
                {
                    events.insert(run.started.clone(), event);
                }
            }
        }
    }
}

/// A result, with the changes of its status against the baseline.
struct Row<'a> {
    seen: &'a Observation,
    changes: Vec<&'a Change>,
}

/// A probe may have a package's name.
fn name_of(subject: Subject<'_>) -> String {
    if subject.probe { format!("{} (probe)", subject.name) } else { subject.name.to_owned() }
}

/// Gives the rows that say something of their package, unless a later run has tested that already.
fn add_results<'a>(timeline: &mut VariantTimeline, run: &'a Run, variant: &str) -> HashMap<String, Row<'a>> {
    let mut changes: HashMap<_, Vec<_>> = HashMap::new();
    for change in run.changes.iter().filter(|change| change.variant == variant && change.kind == ChangeKind::Status) {
        changes.entry(change.about()).or_default().push(change);
    }
    let versions = run.results.iter().map(|row| row.version.as_ref()).chain(std::iter::repeat(None));
    let mut rows = HashMap::new();
    for ((subject, seen), version) in run.observations().zip(versions) {
        if seen.variant != variant || !Track::counts(seen) || is_missing(&seen.outcome) {
            continue;
        }
        let (name, changes) = (name_of(subject), changes.remove(&subject).unwrap_or_default());
        let results = timeline.results.entry(name.clone()).or_default();
        if results.last_tested > run.started {
            continue;
        }
        let result = BriefResult {
            status: seen.outcome.status(),
            reason: seen.outcome.reason(),
            version: version.cloned(),
            is_flaky: changes.iter().any(|change| change.verdict == Verdict::Flaky),
        };
        if results.changes.values().next_back() != Some(&result) {
            results.changes.insert(run.started.clone(), result);
        }
        results.last_tested.clone_from(&run.started);
        rows.insert(name, Row { seen, changes });
    }
    rows
}

fn breakage(root: &str, Case { new, baseline, .. }: &Case<'_>) -> Breakage {
    let Rate { seen, runs } = new.candidate;
    let chance_of_absence = 1.0 - f64::from(seen.max(1)) / f64::from(runs.max(seen).max(1));
    Breakage {
        root: root.to_owned(),
        reason: new.failure.reason,
        phase: new.failure.phase,
        baseline_failure: baseline.own_outcome().failure().map(|failure| failure.signature.clone()),
        runs_to_close: (FALSE_CLOSING.ln() / chance_of_absence.ln()).ceil().max(1.0) as usize,
    }
}

/// What `row`, in which the cause is not confirmed, adds to its `events` so far.
fn next_event(events: &BTreeMap<String, CauseEvent>, signature: &str, row: &Row<'_>) -> Option<CauseEvent> {
    let mut latest = events.values().rev().enumerate();
    let (absences, CauseEvent::Broke(breakage)) = latest.find(|(_, event)| **event != CauseEvent::Absent)? else {
        return None;
    };
    let in_reruns = row.changes.iter().flat_map(|change| &change.failures).map(|new| &new.failure);
    if row.seen.failures().chain(in_reruns).any(|failure| failure.signature == signature) {
        (absences > 0).then(|| CauseEvent::Broke(breakage.clone()))
    } else if !got_past(breakage, row.seen) {
        None
    } else if breakage.runs_to_close == 1 {
        Some(CauseEvent::Fixed)
    } else {
        // A stored result is no further evidence.
        let event = if absences + 1 < breakage.runs_to_close { CauseEvent::Absent } else { CauseEvent::Fixed };
        (!row.seen.cached).then_some(event)
    }
}

/// Whether `seen` got far enough to show the `breakage`. A failure that comes earlier would hide it.
fn got_past(breakage: &Breakage, seen: &Observation) -> bool {
    let is_as_the_baseline_was = seen.own_outcome().failure().is_some_and(|failure| {
        failure.reason.status() == Status::Fail && Some(&failure.signature) == breakage.baseline_failure.as_ref()
    });
    match seen.own_outcome() {
        Outcome::Pass | Outcome::Skip(SkipReason::NoTests) => true,
        Outcome::Failed(failure) => {
            let ran_all_tests = failure.reason.status() == Status::Fail
                && seen.tests.as_ref().is_some_and(|tests| tests.stops.is_empty() && !tests.failed.is_empty());
            is_as_the_baseline_was
                || ran_all_tests && breakage.phase <= Some(Phase::Test)
                || breakage.phase.is_some() && failure.phase > breakage.phase
        }
        Outcome::Blocked { .. } => is_as_the_baseline_was,
        Outcome::Skip(_) | Outcome::Error(_) => false,
    }
}
