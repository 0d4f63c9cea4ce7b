//! The rows and changes of a subject that has not been compared when a run's results are written.

use super::first_results::FirstResults;
use crate::config::Config;
use crate::judge::paired_runs::NOT_ENDED;
use crate::judge::{Attachments, changes};
use crate::model::{Change, ChangeKind, Observation, Run, Subject, Verdict};
use crate::plan::Steps;

/// What becomes of such subjects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OpenSubjects {
    /// They have no rows.
    Omitted,
    /// Their missing results are errors.
    Interrupted,
    /// The packages among them did not fit.
    OverBudget,
}

impl OpenSubjects {
    /// `baseline_did_better` tells of a baseline that failed at first, and then did not.
    pub(super) fn rows(
        self,
        subject: &FirstResults,
        baseline_did_better: bool,
        config: &Config,
        steps: &Steps,
        files: &mut Attachments,
    ) -> Option<Run> {
        if self == Self::Omitted {
            return None;
        }
        let mut rows = subject.rows(config, steps, files);
        rows.changes = changes(&rows).into_iter().map(unconfirmed).collect();
        if self == Self::Interrupted || subject.targets[0].probe {
            return Some(rows);
        }
        let mut over_budget = subject.rows_over_budget(config, steps, files);
        let has_passed = baseline_did_better || subject.earlier.as_ref().is_some_and(|earlier| earlier.has_passed);
        for row in over_budget.results.iter().filter(|row| row.seen.variant != config.variants[0].name) {
            let looks_worse =
                rows.changes.iter().any(|change| change.unconfirmed && change.variant == row.seen.variant);
            if looks_worse || is_suspect(&row.seen, has_passed) {
                let subject = Subject { name: &row.package, probe: false };
                let change = Change::new(subject, &row.seen.variant, ChangeKind::Status, Verdict::Regressed);
                over_budget.changes.push(unconfirmed(change));
            }
        }
        Some(over_budget)
    }
}

/// Without a baseline, any other failure is far more likely to be an old one.
fn is_suspect(seen: &Observation, has_passed_before: bool) -> bool {
    seen.known.is_none() && (seen.crashes().next().is_some() || has_passed_before && seen.has_failure())
}

fn unconfirmed(change: Change) -> Change {
    if !matches!(change.verdict, Verdict::Regressed | Verdict::Improved) {
        return change;
    }
    let (unconfirmed, note) = (change.verdict == Verdict::Regressed, format!("not confirmed: {NOT_ENDED}"));
    Change { verdict: Verdict::Changed, unconfirmed, note: Some(note), ..change }
}
