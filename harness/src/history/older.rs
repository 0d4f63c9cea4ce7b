//! Finds the failures that may have come with a compiler on which a budget left the package out.

use super::Past;
use super::series::{PackageInRun, by_package};
use crate::host::Host;
use crate::model::{Budget, Change, ChangeKind, Key, LastTest, PackageResult, Run, Subject, Verdict, short_revision};

/// Where the baseline moves on from run to run, such a package fails on both sides, and would otherwise be passed over.
pub fn mark_older_regressions(run: &mut Run, past: &Past) {
    let mut changes = Vec::new();
    for (name, package) in by_package(run) {
        let Some((failing, last)) = last_pass(name, &package, run.variants[0].id, past) else { continue };
        let (variant, moment) = (&failing.seen.variant, &last.moment);
        let earlier_version = if last.version == failing.version { None } else { last.version.as_ref() };
        let release = earlier_version.map(|version| format!(", in its version {version}")).unwrap_or_default();
        let compiler = short_revision(moment.commit.as_ref().unwrap_or(&moment.version));
        let note = format!(
            "the regression may be older than the baseline: it last passed on {:.10}, at {compiler}{release}",
            moment.started
        );
        let change = Change::new(Subject { name, probe: false }, variant, ChangeKind::Status, Verdict::Changed);
        changes.push(Change { unconfirmed: true, last_passed: Some(moment.clone()), note: Some(note), ..change });
    }
    run.changes.extend(changes);
}

/// A package can have moved from one shard to another, and then neither knew what the whole `series` does.
pub fn check_merged_run(host: &Host, series: Option<Key>, run: &mut Run) {
    let mut past = Past::stored(host, series);
    past.move_baseline(run.variants.first().and_then(|baseline| baseline.id));
    let open =
        Vec::from_iter(run.left_out().into_iter().filter(|name| past.has_open_regression(name)).map(String::from));
    if let Some(Budget { earlier_regressions, lacks_history, .. }) = &mut run.budget {
        *lacks_history |= past.is_unknown;
        earlier_regressions.extend(open);
        earlier_regressions.sort();
        earlier_regressions.dedup();
    }
    mark_older_regressions(run, &past);
}

/// Also gives the row in which it fails now. A release since then may be the cause, but need not be.
fn last_pass<'a>(
    name: &str,
    package: &PackageInRun<'a>,
    baseline: Option<Key>,
    past: &'a Past,
) -> Option<(&'a PackageResult, &'a LastTest)> {
    let record = past.own(name).filter(|record| record.times_left_out > 0 && record.has_passed_last())?;
    let failing = *package.candidates.iter().find(|row| row.seen.outcome.failure().is_some())?;
    let last = record.last.as_ref()?;
    let fails_on_both = package.baseline?.outcome.failure().is_some();
    let has_verdict = package.changes.iter().any(|change| change.verdict != Verdict::Changed || change.unconfirmed);
    // With a baseline that stays, or one on which it has passed, no compiler can have come in between.
    let has_moved = ![last.baseline, last.variant].contains(&baseline);
    (fails_on_both && !has_verdict && has_moved && failing.seen.known.is_none()).then_some((failing, last))
}
