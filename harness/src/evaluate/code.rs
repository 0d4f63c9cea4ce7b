//! Shows a change in a probe's allocations or runtime calls in its generated code.

use std::io;

use super::inquiry::Inquiry;
use crate::judge::{self, Index};
use crate::model::{CallKind, Change, ChangeKind, CodeDiff, Run, Verdict};

impl Inquiry<'_, '_> {
    /// The first change of each probe and variant gets the difference.
    pub fn add_code_diffs(&mut self, run: &mut Run) -> io::Result<()> {
        let (index, steps) = (Index::new(run), self.row_steps());
        let is_shown =
            |change: &Change| change.probe && change.verdict != Verdict::Flaky && change.kind != ChangeKind::Output;
        let mut changes: Vec<_> = run.changes.iter().enumerate().filter(|(_, change)| is_shown(change)).collect();
        changes.dedup_by_key(|(_, change)| (&change.subject, &change.variant));
        let mut diffs = Vec::new();
        for (number, change) in changes {
            let Some((baseline, candidate)) = index.sides(change) else { continue };
            let [Some(old), Some(new)] = [baseline, candidate].map(|seen| {
                let entry = self.scheduler.ledger.entry(steps.of(change.about(), seen)?)?;
                Some((seen.variant.as_str(), entry.record.finding.code.as_deref()?))
            }) else {
                continue;
            };
            let (before, after) = (&baseline.reading, &candidate.reading);
            let allocations =
                after.call_sites.iter().chain(&before.call_sites).filter(|site| site.kind == CallKind::Allocation);
            let sites = judge::sites_beyond(after, before)
                .into_iter()
                .chain(judge::sites_beyond(before, after))
                .chain(allocations);
            let (whole, excerpt) = judge::diff([old, new], &Vec::from_iter(sites.map(|site| site.name.as_str())));
            let file =
                self.folder.add_file(&change.variant, &format!("{}.ir", change.subject), "diff", whole.as_bytes())?;
            diffs.push((number, CodeDiff { excerpt, file: Some(file) }));
        }
        for (number, diff) in diffs {
            run.changes[number].ir_diff = Some(diff);
        }
        Ok(())
    }
}
