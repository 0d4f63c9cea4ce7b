//! Runs the baseline again where it fails beside another variant: a failure by chance would hide a regression.

use std::collections::{BTreeSet, HashSet};
use std::io;

use super::inquiry::Inquiry;
use super::results::observe_without_log;
use crate::judge;
use crate::model::{Observation, Run, Status};
use crate::plan::{Again, Rerun, StepId, Target};

impl Inquiry<'_, '_> {
    /// Gives the baseline's rows the better of their two runs. Says whether the harness let every rerun finish.
    pub fn recheck_baseline(&mut self, run: &mut Run) -> io::Result<bool> {
        let (mut checked, mut complete) = (BTreeSet::new(), true);
        // A step that passes after all leads on to further steps, which may fail in their turn.
        loop {
            let mut failed = self.failed_on_both_sides(run);
            failed.retain(|step| self.config.run.confirm.get() > 1 && checked.insert(*step));
            let reruns =
                failed.into_iter().map(|step| (step, self.graph.add_rerun(step, Again::new(Rerun::Recheck, None))));
            let reruns = Vec::from_iter(reruns);
            if reruns.is_empty() {
                return Ok(complete);
            }
            let steps = Vec::from_iter(reruns.iter().map(|(_, rerun)| *rerun));
            self.scheduler.ledger.reuse(self.graph, &self.host.store, &steps)?;
            for &(step, rerun) in &reruns {
                if self.scheduler.ledger.is_doubtful(rerun) && !self.does_better(rerun, step) {
                    self.scheduler.ledger.ignore_stored(rerun);
                }
            }
            self.scheduler.run(self.graph, "Checking the baseline's failures", &steps)?;

            let mut changed = HashSet::new();
            for (step, rerun) in reruns {
                complete &= self.result_of(rerun).outcome.status() != Status::Error;
                if self.does_better(rerun, step) {
                    let earlier = self.result_of(step);
                    for held_up in self.scheduler.ledger.overrule(self.graph, step, rerun) {
                        self.chance_failures.insert(held_up, earlier.clone());
                        changed.insert(held_up);
                    }
                }
            }
            if !changed.is_empty() {
                let renewed =
                    self.targets.iter().filter(|target| target.step().is_some_and(|step| changed.contains(&step)));
                self.evaluate_again(run, &Vec::from_iter(renewed))?;
            }
        }
    }

    fn result_of(&self, step: StepId) -> Observation {
        observe_without_log(self.graph, &self.scheduler.ledger, step, &self.config.variants[0].name)
    }

    fn does_better(&self, rerun: StepId, first: StepId) -> bool {
        !judge::new_failures(&self.result_of(rerun), &self.result_of(first)).is_empty()
    }

    /// The steps that decide the baseline's rows which fail on another variant too.
    fn failed_on_both_sides(&self, run: &Run) -> BTreeSet<StepId> {
        let failing = run.observations().filter(|(_, seen)| seen.has_failure());
        let (baseline, others): (Vec<_>, Vec<_>) = failing.partition(|(_, seen)| seen.variant == run.variants[0].name);
        let others: HashSet<_> = others.into_iter().map(|(subject, _)| subject).collect();
        let both: HashSet<_> =
            baseline.into_iter().map(|(subject, _)| subject).filter(|one| others.contains(one)).collect();
        let targets = self.targets.iter().filter(|target| target.variant == 0 && both.contains(&target.subject()));
        targets.filter_map(Target::step).map(|step| self.scheduler.ledger.decider(step)).collect()
    }
}
