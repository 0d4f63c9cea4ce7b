//! Tries each regression again with the newest versions that its variant alone would get.
//!
//! The variants share their versions where they can, so a variant may be held to one that none of its users has.

use std::collections::BTreeSet;

use super::inquiry::Inquiry;
use super::results::observe_without_log;
use crate::ecosystem::{Equipped, Selection};
use crate::fault::Fault;
use crate::judge::{self, Index};
use crate::model::{Change, ChangeKind, Run, Status, Verdict};

impl Inquiry<'_, '_> {
    /// Names the releases with which a regression is gone.
    pub fn try_newest(
        &mut self,
        run: &mut Run,
        selection: &dyn Selection,
        variants: &[Equipped<'_>],
    ) -> Result<(), Fault> {
        let is_broken = |change: &&Change| {
            (change.kind, change.verdict, change.probe) == (ChangeKind::Status, Verdict::Regressed, false)
        };
        let mut targets = Vec::new();
        for (place, variant) in variants.iter().enumerate().skip(1) {
            let own = run.changes.iter().filter(is_broken).filter(|change| change.variant == variant.variant.name);
            let names = BTreeSet::from_iter(own.map(|change| change.subject.as_str()));
            if !names.is_empty() && !self.host.is_interrupted() {
                targets.extend(selection.plan_newest(variants, place, &names, self.graph)?);
            }
        }
        let steps = Vec::from_iter(targets.iter().filter_map(|target| target.step()));
        self.scheduler.run(self.graph, "Trying the regressions with their newest versions", &steps)?;

        let index = Index::new(run);
        let fixed = targets.iter().filter(|target| {
            let (Some(step), Some(baseline)) = (target.step(), index.get(target.subject(), &run.variants[0].name))
            else {
                return false;
            };
            let newest = observe_without_log(self.graph, &self.scheduler.ledger, step, "");
            // Another release has other tests, so it is only a pass that shows anything.
            newest.outcome.status() == Status::Pass && judge::new_failures(baseline, &newest).is_empty()
        });
        for target in Vec::from_iter(fixed) {
            let variant = &self.config.variants[target.variant].name;
            for change in &mut run.changes {
                if change.about() == target.subject() && change.variant == *variant && is_broken(&&*change) {
                    change.fixed_by = target.version_differences();
                }
            }
        }
        Ok(())
    }
}
