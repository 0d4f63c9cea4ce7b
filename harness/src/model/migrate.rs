//! Brings a `results.json` that an earlier release wrote up to what this one would have written.

use std::collections::{HashMap, HashSet};

use super::{ChangeKind, NewFailure, Outcome, Rate, Run, SkipReason, Status, Tally, Verdict};

impl Run {
    pub fn migrate(&mut self) {
        self.name_new_failures();
        self.name_spared_baselines();
    }

    /// A change's one failure was that of its row.
    fn name_new_failures(&mut self) {
        let mut changes = std::mem::take(&mut self.changes);
        let rows: HashMap<_, _> = self.observations().map(|(subject, seen)| ((subject, &seen.variant), seen)).collect();
        for change in
            changes.iter_mut().filter(|change| change.kind == ChangeKind::Status && change.failures.is_empty())
        {
            let Some(seen) = rows.get(&(change.about(), &change.variant)).copied() else { continue };
            let is_new = change.verdict == Verdict::Regressed || change.verdict == Verdict::Flaky || change.unconfirmed;
            let Some(failure) = seen.outcome.failure() else { continue };
            if !is_new || seen.tests.is_some() {
                continue;
            }
            let mut new = NewFailure::new(failure.clone(), seen);
            if let Some(counts) = &change.confirmation {
                let is_crash = failure.reason.status() == Status::Crash;
                let rate = |tally: Tally| Rate {
                    seen: if is_crash { tally.crashes } else { tally.failures },
                    runs: tally.runs,
                };
                (new.baseline, new.candidate) = (rate(counts.baseline), rate(counts.candidate));
            }
            change.failures.push(NewFailure { confirmed: change.verdict == Verdict::Regressed, ..new });
        }
        self.changes = changes;
    }

    /// A baseline that was not needed was `excluded`, on the baseline alone.
    fn name_spared_baselines(&mut self) {
        let (Some(baseline), true) = (self.variants.first(), self.baseline_on_failure) else { return };
        let excluded = Outcome::Skip(SkipReason::Excluded);
        let evaluated = self.results.iter().filter(|row| row.seen.outcome != excluded);
        let evaluated: HashSet<_> = evaluated.map(|row| row.package.clone()).collect();
        for row in self.results.iter_mut().filter(|row| row.seen.variant == baseline.name) {
            if row.seen.outcome == excluded && evaluated.contains(&row.package) {
                row.seen.outcome = Outcome::Skip(SkipReason::NotNeeded);
            }
        }
    }
}
