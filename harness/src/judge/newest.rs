//! Whether a regression is gone with the newest versions that its variant alone would get.
//!
//! The variants share their versions where they can, so a variant may be held to one that none of its users has.

use std::collections::{BTreeSet, HashMap};

use super::{Index, new_failures, observe};
use crate::model::{Change, ChangeKind, Run, Status, Verdict};
use crate::plan::{Steps, Target};

/// The packages that are to be tried in that way on `variant`.
pub fn broken_packages<'a>(run: &'a Run, variant: &str) -> BTreeSet<&'a str> {
    let broken = run.changes.iter().filter(|change| is_broken(change) && change.variant == variant);
    broken.map(|change| change.subject.as_str()).collect()
}

/// Names the releases with which a regression is gone. The `newest` targets have been run.
pub fn add_fixing_releases(run: &mut Run, newest: &[Target], steps: &Steps) {
    let index = Index::new(run);
    let is_fixed = |target: &&Target| {
        let baseline = index.get(target.subject(), &run.variants[0].name);
        target.step().zip(baseline).is_some_and(|(step, baseline)| {
            let newest = observe(steps, step, "");
            // Another release has other tests, so it is only a pass that shows anything.
            newest.outcome.status() == Status::Pass && new_failures(baseline, &newest).is_empty()
        })
    };
    let key = |target: &Target| (target.name.clone(), run.variants[target.variant].name.clone());
    let fixed: HashMap<_, _> = newest.iter().filter(is_fixed).map(|target| (key(target), target)).collect();
    for change in run.changes.iter_mut().filter(|change| is_broken(change)) {
        if let Some(target) = fixed.get(&(change.subject.clone(), change.variant.clone())) {
            change.fixed_by = target.version_differences();
        }
    }
}

fn is_broken(change: &Change) -> bool {
    (change.kind, change.verdict, change.probe) == (ChangeKind::Status, Verdict::Regressed, false)
}
