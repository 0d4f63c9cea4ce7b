//! Gets the results by which one package or probe is first compared.

use std::rc::Rc;

use super::rows::rows;
use crate::config::Config;
use crate::judge::{Attachments, failure_key, new_failures, observe};
use crate::model::{Key, Observation, Outcome, Run, SkipReason, VariantSummary};
use crate::plan::{Pending, Priority, Rerun, RerunOptions, StepId, Steps, Target, Work};

/// One subject's targets, on all variants.
pub struct FirstResults {
    pub targets: Vec<Target>,
    pub earlier: Option<EarlierResult>,
    are_shortcuts_settled: bool,
}

/// How a package fared when it last ran. Only a run with a budget goes by it.
pub struct EarlierResult {
    pub has_passed: bool,
    /// The [`failure_key`] of a failure in which the baseline did no better.
    pub shared_failure: Option<Key>,
    /// This run's.
    pub baseline: Rc<VariantSummary>,
}

/// A step that has failed by chance, and its rerun that did better.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChanceFailure {
    pub failed: StepId,
    pub better: StepId,
}

impl FirstResults {
    pub fn new(targets: Vec<Target>) -> Self {
        Self { targets, earlier: None, are_shortcuts_settled: false }
    }

    /// They are in once this gives `None`. A chance failure of the baseline's must be overruled first.
    pub fn advance(&mut self, config: &Config, steps: &mut Steps) -> Result<Option<ChanceFailure>, Pending> {
        if !self.are_shortcuts_settled {
            let first = self.targets.iter().filter(|target| !runs_only_on_failure(config, target));
            steps.want(first.filter_map(Target::first_step), Priority::Normal)?;
            let has_failed = |target: &Target| target.shortcut.is_some_and(|step| steps.has_failed(step));
            let are_usable = !self.targets.iter().any(has_failed);
            self.targets.iter_mut().for_each(|target| target.settle_shortcut(are_usable));
            self.are_shortcuts_settled = true;
        }
        // What is left follows from a failure, which is what the user is waiting to hear of.
        steps.want(Vec::from_iter(self.needed(config, steps).filter_map(Target::step)), Priority::Urgent)?;
        self.recheck_baseline(config, steps)
    }

    /// The targets that are to be run, by the results so far.
    pub fn needed(&self, config: &Config, steps: &Steps) -> impl Iterator<Item = &Target> {
        self.targets.iter().filter(move |target| self.skip(config, target, steps).is_none())
    }

    pub fn rows(&self, config: &Config, steps: &Steps, files: &mut Attachments) -> Run {
        rows(config, &self.targets, |target| self.skip(config, target, steps), steps, files)
    }

    /// For a subject whose results were not all in when the budget ended. Its baseline is left out even if that has
    /// run, since a failure there would have been run once more.
    pub fn rows_over_budget(&self, config: &Config, steps: &Steps, files: &mut Attachments) -> Run {
        let skip = |target: &Target| {
            let is_missing = steps.get(target.step()?).is_none() || runs_only_on_failure(config, target);
            is_missing.then_some(SkipReason::OverBudget)
        };
        rows(config, &self.targets, skip, steps, files)
    }

    fn skip(&self, config: &Config, target: &Target, steps: &Steps) -> Option<SkipReason> {
        let has_exited = |other: &Target| other.variant > 0 && has_stops(other, steps);
        if !runs_only_on_failure(config, target) {
            None
        } else if !self.candidate_fails(steps) && !self.targets.iter().any(has_exited) {
            Some(SkipReason::NotNeeded)
        } else {
            self.fails_as_before(steps).then_some(SkipReason::FailedBefore)
        }
    }

    fn fails_as_before(&self, steps: &Steps) -> bool {
        let Some(EarlierResult { shared_failure: Some(key), baseline, .. }) = &self.earlier else { return false };
        let results = Vec::from_iter(self.targets.iter().filter(|target| target.variant > 0).map(|target| {
            let seen =
                target.step().map_or_else(|| Observation::new("", Outcome::Pass), |step| observe(steps, step, ""));
            (target.version.as_deref(), Observation { outcome: target.outcome(steps), ..seen })
        }));
        failure_key(baseline, results.iter().map(|(version, seen)| (*version, seen))) == *key
    }

    fn candidate_fails(&self, steps: &Steps) -> bool {
        let fails = |target: &Target| matches!(target.work, Work::Incompatible(_)) || has_failure(target, steps);
        self.targets.iter().any(|target| target.variant > 0 && fails(target))
    }

    /// Where the baseline fails beside another variant, a failure by chance would hide a regression.
    fn recheck_baseline(&self, config: &Config, steps: &mut Steps) -> Result<Option<ChanceFailure>, Pending> {
        let is_due = config.run.confirm.get() > 1 && self.candidate_fails(steps);
        let failing = self.needed(config, steps).find(|target| target.variant == 0 && has_failure(target, steps));
        let (true, Some(step)) = (is_due, failing.and_then(Target::step)) else {
            return Ok(None);
        };
        let failed = steps.decider(step);
        let rerun = steps.graph.add_rerun(failed, RerunOptions::new(Rerun::Recheck, None));
        steps.want([rerun], Priority::Urgent)?;
        if !new_failures(&observe(steps, rerun, ""), &observe(steps, failed, "")).is_empty() {
            return Ok(Some(ChanceFailure { failed, better: rerun }));
        }
        if steps.is_doubtful(rerun) && !steps.is_overruled(failed) {
            steps.ignore_stored(rerun);
        }
        steps.want([rerun], Priority::Urgent).map(|()| None)
    }
}

/// A probe's allocations are compared even when it passes, so it always needs its baseline.
fn runs_only_on_failure(config: &Config, target: &Target) -> bool {
    config.runs_baseline_on_failure() && target.variant == 0 && !target.probe && target.step().is_some()
}

fn has_failure(target: &Target, steps: &Steps) -> bool {
    let entry = target.step().and_then(|step| steps.entry(step));
    target.outcome(steps).failure().is_some() || entry.is_some_and(|entry| !entry.record.finding.crashes.is_empty())
}

fn has_stops(target: &Target, steps: &Steps) -> bool {
    let tests = target.step().and_then(|step| steps.entry(step)?.record.finding.tests.as_ref());
    tests.is_some_and(|tests| !tests.stops.is_empty())
}
