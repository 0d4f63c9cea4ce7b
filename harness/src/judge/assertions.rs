//! Reports the assertions that failed in steps which were run only to be measured.

use std::collections::{BTreeMap, HashSet};

use super::observe::observe_with_log;
use super::{Attachments, Index};
use crate::model::{AssertionKind, Change, ChangeKind, Failure, NewFailure, Rate, Run, Subject, Verdict};
use crate::plan::{Rerun, StepId, StepKind, Steps};

/// No failed assertion is noise, whatever its step was run for. Gives a change for each that `run` does not have.
pub fn unreported_assertions(run: &Run, steps: &Steps, files: &mut Attachments) -> Vec<Change> {
    let (graph, baseline) = (&steps.graph, &run.variants[0]);
    let mut all = Vec::from_iter(steps.all().map(|(id, _)| id));
    all.retain(|&id| !matches!(graph[id].rerun, Some(Rerun::Debugger(_))));
    all.sort_by_key(|&id| (graph[id].rerun, graph[id].key));
    let mut by_subject: BTreeMap<_, Vec<StepId>> = BTreeMap::new();
    for &id in &all {
        let subject = Subject { name: &graph[id].subject, probe: graph[id].kind == StepKind::Probe };
        by_subject.entry((subject, &*graph[id].variant)).or_default().push(id);
    }
    let reported = run
        .changes
        .iter()
        .flat_map(|change| change.failures.iter().map(|new| (change.variant.as_str(), new.failure.signature.as_str())));
    let (mut reported, index, mut changes) = (HashSet::<_>::from_iter(reported), Index::new(run), Vec::new());
    for (&(subject, variant), own) in by_subject.iter().filter(|((_, variant), _)| *variant != baseline.name) {
        let Some(row) = index.get(subject, variant).filter(|row| row.known.is_none()) else { continue };
        for &step in own.iter().filter(|&&step| graph[step].rerun.is_some()) {
            for (failure, kind) in assertions(steps, step) {
                let is_the_rows = row.crashes().any(|(own, _)| own.signature == failure.signature);
                if is_the_rows || !reported.insert((variant, &failure.signature)) {
                    continue;
                }
                let [there, here] = [&baseline.name, variant].map(|variant| {
                    let runs = by_subject.get(&(subject, variant)).into_iter().flatten();
                    let runs = runs.filter(|&&other| graph[other].role() == graph[step].role());
                    let has_it =
                        |&&other: &&StepId| assertions(steps, other).any(|one| one.0.signature == failure.signature);
                    Rate { seen: runs.clone().filter(has_it).count() as u32, runs: runs.count() as u32 }
                });
                let confirmed = there.seen == 0 && !run.baseline_assertions().contains(&kind);
                let new = NewFailure::new(failure.clone(), &observe_with_log(steps, step, variant, files));
                let verdict = if confirmed { Verdict::Regressed } else { Verdict::Flaky };
                let failures = vec![NewFailure { baseline: there, candidate: here, confirmed, ..new }];
                changes.push(Change { failures, ..Change::new(subject, variant, ChangeKind::Status, verdict) });
            }
        }
    }
    changes
}

fn assertions(steps: &Steps, step: StepId) -> impl Iterator<Item = (&Failure, AssertionKind)> {
    let findings = steps.entry(step).map(|entry| &entry.record.finding).into_iter();
    let survived = findings.clone().flat_map(|finding| &finding.crashes).map(|crash| &crash.failure);
    let all = findings.filter_map(|finding| finding.outcome.failure()).chain(survived);
    all.filter_map(|failure| Some((failure, failure.assertion_kind()?)))
}
