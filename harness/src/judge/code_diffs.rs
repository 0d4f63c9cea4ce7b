//! Shows a change in a probe's allocations or runtime calls in its generated code.

use super::code::diff;
use super::{Attachments, Index, RowSteps, sites_beyond};
use crate::model::{CallKind, Change, ChangeKind, CodeDiff, Run, Verdict};
use crate::plan::Steps;

/// The first change of each probe and variant gets the difference.
pub fn add_code_diffs(run: &mut Run, row_steps: &RowSteps<'_>, steps: &Steps, files: &mut Attachments) {
    let index = Index::new(run);
    let is_shown =
        |change: &Change| change.probe && change.verdict != Verdict::Flaky && change.kind != ChangeKind::Output;
    let mut changes: Vec<_> = run.changes.iter().enumerate().filter(|(_, change)| is_shown(change)).collect();
    changes.dedup_by_key(|(_, change)| (&change.subject, &change.variant));
    let mut diffs = Vec::new();
    for (number, change) in changes {
        let Some((baseline, candidate)) = index.sides(change) else { continue };
        let [Some(old), Some(new)] = [baseline, candidate].map(|seen| {
            let entry = steps.entry(row_steps.of(change.about(), seen)?)?;
            Some((seen.variant.as_str(), entry.record.finding.code.as_deref()?))
        }) else {
            continue;
        };
        let (before, after) = (&baseline.reading, &candidate.reading);
        let allocations =
            after.call_sites.iter().chain(&before.call_sites).filter(|site| site.kind == CallKind::Allocation);
        let sites = sites_beyond(after, before).into_iter().chain(sites_beyond(before, after)).chain(allocations);
        let (whole, excerpt) = diff([old, new], &Vec::from_iter(sites.map(|site| site.name.as_str())));
        let file = files.file(&change.variant, &format!("{}.ir", change.subject), "diff", whole.into());
        diffs.push((number, CodeDiff { excerpt, file: Some(file) }));
    }
    for (number, diff) in diffs {
        run.changes[number].ir_diff = Some(diff);
    }
}
