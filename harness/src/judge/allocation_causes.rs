//! Groups allocation regressions by the function and the type whose allocations have grown.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Index, RowSteps};
use crate::model::{AllocationSite, Change, ChangeKind, Run, SiteCounts, Verdict};
use crate::plan::{BenchmarkSelection, Pending, Priority, Rerun, RerunOptions, StepId, Steps};

/// By how many standard errors a sampled count must have grown.
const LEAST_ERRORS: f64 = 4.0;

/// The allocation regressions of one variant that have one site.
pub struct AllocationCause<'a> {
    pub site: &'a AllocationSite,
    pub changes: Vec<&'a Change>,
}

/// The widest first.
pub fn allocation_causes(run: &Run) -> Vec<AllocationCause<'_>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for change in run.changes.iter().filter(|change| change.verdict == Verdict::Regressed) {
        change.allocation_site.iter().for_each(|site| groups.entry((&change.variant, site)).or_default().push(change));
    }
    let mut causes = Vec::from_iter(groups.into_iter().map(|((_, site), changes)| AllocationCause { site, changes }));
    causes.sort_by_key(|cause| Reverse(cause.changes.len()));
    causes
}

/// The profiles that a run's allocation regressions take: one run of each probe or suite on each side.
pub struct AllocationProfiles {
    /// For each regression: its place among the changes, its name within its suite, and its two steps.
    regressions: Vec<(usize, String, [StepId; 2])>,
}

impl AllocationProfiles {
    pub fn new(run: &Run, row_steps: &RowSteps<'_>) -> Self {
        let index = Index::new(run);
        let regression = |(place, change): (usize, &Change)| {
            let (baseline, candidate) = index.sides(change)?;
            let pair = [row_steps.of(change.about(), baseline)?, row_steps.of(change.about(), candidate)?];
            Some((place, candidate.member(&change.subject).unwrap_or_default().to_owned(), pair))
        };
        let is_wanted = |change: &Change| {
            change.probe && (change.kind, change.verdict) == (ChangeKind::Allocation, Verdict::Regressed)
        };
        Self {
            regressions: run
                .changes
                .iter()
                .enumerate()
                .filter(|(_, change)| is_wanted(change))
                .filter_map(regression)
                .collect(),
        }
    }

    /// Each with the place of its change. One that no profile explains is left out.
    pub fn sites(&self, steps: &mut Steps) -> Result<Vec<(usize, AllocationSite)>, Pending> {
        let mut selections: BTreeMap<StepId, BenchmarkSelection> = BTreeMap::new();
        for (_, name, pair) in &self.regressions {
            pair.iter().for_each(|&step| {
                selections.entry(step).or_default().extend((!name.is_empty()).then(|| (name.clone(), 1)))
            });
        }
        let rerun = |(step, benchmarks)| {
            (
                step,
                steps.graph.add_rerun(step, RerunOptions { benchmarks, ..RerunOptions::new(Rerun::Allocations, None) }),
            )
        };
        let reruns = BTreeMap::from_iter(selections.into_iter().map(rerun));
        steps.want(reruns.values().copied(), Priority::Normal)?;
        let site = |(place, name, pair): &(usize, String, [StepId; 2])| {
            let [before, after] =
                pair.map(|step| steps.entry(reruns[&step])?.record.finding.allocation_sites.get(name));
            Some((*place, most_grown(before?, after?)?.clone()))
        };
        Ok(self.regressions.iter().filter_map(site).collect())
    }
}

/// By its allocations, or else by its bytes. The function is chosen first, since an older profiler does not know every type.
fn most_grown<'a>(before: &[SiteCounts], after: &'a [SiteCounts]) -> Option<&'a AllocationSite> {
    let growth = |is_same: &dyn Fn(&AllocationSite) -> bool| {
        let sum = |profile: &[SiteCounts], part: fn(&SiteCounts) -> f64| {
            profile.iter().filter(|counts| is_same(&counts.site)).map(part).sum::<f64>()
        };
        let more = |part| sum(after, part) - sum(before, part);
        let variance: f64 = [before, after].map(|profile| sum(profile, |counts| counts.error.powi(2))).iter().sum();
        let (allocations, bytes) = (more(|counts| counts.allocations), more(|counts| counts.bytes));
        let has_grown =
            allocations > LEAST_ERRORS * variance.sqrt() || variance == 0.0 && allocations == 0.0 && bytes > 0.0;
        has_grown.then_some((allocations as u64, bytes as i64))
    };
    let ranked = |SiteCounts { site, .. }: &'a SiteCounts| {
        let of_function = growth(&|other| (&other.function, &other.file) == (&site.function, &site.file))?;
        Some((of_function, growth(&|other| other == site), site))
    };
    after.iter().filter_map(ranked).max().map(|(.., site)| site)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(type_name: &str, allocations: f64, bytes: f64, error: f64) -> SiteCounts {
        let site =
            AllocationSite { type_name: type_name.to_owned(), function: "f".to_owned(), file: "a.jl".to_owned() };
        SiteCounts { site, allocations, bytes, error }
    }

    #[test]
    fn the_cause_is_the_site_that_has_grown_and_not_the_largest_nor_the_noise_of_a_sample() {
        let grown =
            |before: &[SiteCounts], after: &[SiteCounts]| most_grown(before, after).map(|site| site.type_name.clone());
        let before = [counts("Large", 900.0, 9e4, 0.0), counts("Small", 1.0, 16.0, 0.0)];
        assert_eq!(grown(&before, &[before[0].clone(), counts("New", 1.0, 24.0, 0.0)]).unwrap(), "New");
        assert_eq!(grown(&before, &[before[0].clone(), counts("Small", 1.0, 32.0, 0.0)]).unwrap(), "Small");
        assert_eq!(grown(&before, &before), None);
        assert_eq!(grown(&[counts("UnknownType", 5.0, 80.0, 0.0)], &[counts("Tuple", 5.0, 80.0, 0.0)]), None);
        assert_eq!(grown(&[counts("Large", 1e6, 1e8, 7e3)], &[counts("Large", 1.01e6, 1.01e8, 7e3)]), None);
    }
}
