//! Reports the assertions that failed in steps which were run only to be measured.

use std::collections::{BTreeMap, HashSet};
use std::io;

use super::inquiry::Inquiry;
use super::results::observe;
use crate::judge::Index;
use crate::model::{Change, ChangeKind, NewFailure, Rate, Run, Subject, Verdict};
use crate::plan::{Rerun, StepId, StepKind};

impl Inquiry<'_, '_> {
    /// No failed assertion is noise, whatever its step was run for.
    pub fn add_unreported_assertions(&mut self, run: &mut Run) -> io::Result<()> {
        let (graph, ledger, baseline) = (&*self.graph, &self.scheduler.ledger, &run.variants[0]);
        let mut runs: BTreeMap<_, Vec<StepId>> = BTreeMap::new();
        for (id, _) in ledger.all().filter(|(id, _)| !matches!(graph[*id].rerun, Some(Rerun::Debugger(_)))) {
            let step = &graph[id];
            let subject = Subject { name: &step.subject, probe: step.kind == StepKind::Probe };
            runs.entry((subject, step.role(), &*step.variant)).or_default().push(id);
        }
        let reported = run.changes.iter().flat_map(|change| {
            change.failures.iter().map(|new| (change.variant.clone(), new.failure.signature.clone()))
        });
        let (mut reported, index, mut changes) = (HashSet::<_>::from_iter(reported), Index::new(run), Vec::new());
        for (&(subject, ref role, variant), steps) in runs.iter().filter(|((.., variant), _)| *variant != baseline.name)
        {
            let Some(row) = index.get(subject, variant).filter(|row| row.known.is_none()) else { continue };
            let assertions = |step: StepId| {
                let findings = ledger.entry(step).map(|entry| &entry.record.finding).into_iter();
                let survived = findings.clone().flat_map(|finding| &finding.crashes).map(|crash| &crash.failure);
                let all = findings.filter_map(|finding| finding.outcome.failure()).chain(survived);
                all.filter_map(|failure| Some((failure, failure.assertion_kind()?)))
            };
            for &step in steps.iter().filter(|&&step| graph[step].rerun.is_some()) {
                for (failure, kind) in assertions(step) {
                    let rate = |steps: &[StepId]| {
                        let has_it =
                            |&&step: &&StepId| assertions(step).any(|one| one.0.signature == failure.signature);
                        Rate { seen: steps.iter().filter(has_it).count() as u32, runs: steps.len() as u32 }
                    };
                    let is_the_rows = row.crashes().any(|(own, _)| own.signature == failure.signature);
                    if is_the_rows || !reported.insert((variant.to_owned(), failure.signature.clone())) {
                        continue;
                    }
                    let there = rate(runs.get(&(subject, role.clone(), &baseline.name)).map_or(&[], Vec::as_slice));
                    let confirmed = there.seen == 0 && !baseline.assertions.contains(&kind);
                    let new = NewFailure::new(failure.clone(), &observe(graph, ledger, step, variant, self.folder)?);
                    let verdict = if confirmed { Verdict::Regressed } else { Verdict::Flaky };
                    let failures = vec![NewFailure { baseline: there, candidate: rate(steps), confirmed, ..new }];
                    changes.push(Change { failures, ..Change::new(subject, variant, ChangeKind::Status, verdict) });
                }
            }
        }
        run.changes.extend(changes);
        Ok(())
    }
}
