//! Gets the results by which one package or probe is first compared.

use super::rows::rows;
use crate::config::Config;
use crate::judge::{Attachments, new_failures, observe};
use crate::model::Run;
use crate::plan::{Pending, Priority, Rerun, RerunOptions, StepId, Steps, Target, Work};

/// One subject's targets, on all variants.
pub struct FirstResults {
    pub targets: Vec<Target>,
    are_shortcuts_settled: bool,
}

/// A step that has failed by chance, and its rerun that did better.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChanceFailure {
    pub failed: StepId,
    pub better: StepId,
}

impl FirstResults {
    pub fn new(targets: Vec<Target>) -> Self {
        Self { targets, are_shortcuts_settled: false }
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
        let needed = self.targets.iter().filter(|target| self.is_needed(config, target, steps));
        steps.want(Vec::from_iter(needed.filter_map(Target::step)), Priority::Normal)?;
        self.recheck_baseline(config, steps)
    }

    pub fn rows(&self, config: &Config, steps: &Steps, files: &mut Attachments) -> Run {
        rows(config, &self.targets, |target| self.is_needed(config, target, steps), steps, files)
    }

    fn is_needed(&self, config: &Config, target: &Target, steps: &Steps) -> bool {
        let has_exited = |other: &Target| other.variant > 0 && has_stops(other, steps);
        !runs_only_on_failure(config, target) || self.candidate_fails(steps) || self.targets.iter().any(has_exited)
    }

    fn candidate_fails(&self, steps: &Steps) -> bool {
        let fails = |target: &Target| matches!(target.work, Work::Incompatible(_)) || has_failure(target, steps);
        self.targets.iter().any(|target| target.variant > 0 && fails(target))
    }

    /// Where the baseline fails beside another variant, a failure by chance would hide a regression.
    fn recheck_baseline(&self, config: &Config, steps: &mut Steps) -> Result<Option<ChanceFailure>, Pending> {
        let is_due = config.run.confirm.get() > 1 && self.candidate_fails(steps);
        let failing = self.targets.iter().find(|target| target.variant == 0 && has_failure(target, steps));
        let (true, Some(step)) = (is_due, failing.and_then(Target::step)) else {
            return Ok(None);
        };
        let failed = steps.decider(step);
        let rerun = steps.graph.add_rerun(failed, RerunOptions::new(Rerun::Recheck, None));
        steps.want([rerun], Priority::Normal)?;
        if !new_failures(&observe(steps, rerun, ""), &observe(steps, failed, "")).is_empty() {
            return Ok(Some(ChanceFailure { failed, better: rerun }));
        }
        if steps.is_doubtful(rerun) && !steps.is_overruled(failed) {
            steps.ignore_stored(rerun);
        }
        steps.want([rerun], Priority::Normal).map(|()| None)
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
