//! How much a run has compared, and whether that is enough for an all-clear.

use std::collections::BTreeSet;

use super::Index;
use super::standing::{Standing, standing};
use crate::model::{Observation, Run, Subject, TestResults, Verdict, WhyUnfinished};

/// What a run's verdict speaks for. A package counts once, however many variants it is compared on.
#[derive(Default)]
pub struct Scope<'a> {
    /// Those in which a regression would have been seen.
    pub compared: BTreeSet<Subject<'a>>,
    /// Those that fail on both sides before any test passes, each with its row on the baseline.
    pub telling_nothing: Vec<(Subject<'a>, &'a Observation)>,
    /// The runs of tests that both sides got to.
    pub tests: u64,
    /// The packages that fail on both sides and were still compared, and their share of `tests`.
    pub failing: usize,
    pub tests_in_failing: u64,
}

/// Why a run that has found no regression is still no all-clear.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inconclusive {
    NothingInCommon,
    NothingCompared,
    /// On the variant at this place, though something was on another.
    NothingComparedOn(usize),
    NoDependentCompared,
    RepeatsIncompleteRun,
    /// A budget has kept it from telling whether a new failure is a regression.
    Unconfirmed,
    EarlierRegressionLeftOut,
    /// It may have done so, and the remote that would tell could not be read.
    HistoryUnknown,
}

impl<'a> Scope<'a> {
    pub fn of(run: &'a Run) -> Self {
        let (index, mut scope) = (Index::new(run), Self::default());
        let [first, others @ ..] = &run.variants[..] else { return scope };
        let moved =
            run.changes.iter().filter(|change| matches!(change.verdict, Verdict::Regressed | Verdict::Improved));
        let moved = BTreeSet::from_iter(moved.map(|change| change.about()));
        for (subject, baseline) in run.observations().filter(|(_, seen)| seen.variant == first.name) {
            let candidates = Vec::from_iter(others.iter().filter_map(|other| index.get(subject, &other.name)));
            let fails_on_both = baseline.is_known_to_fail() && candidates.iter().any(|seen| seen.is_known_to_fail());
            if !moved.contains(&subject) && !candidates.iter().any(|seen| are_comparable(baseline, seen)) {
                scope.telling_nothing.extend(fails_on_both.then_some((subject, baseline)));
                continue;
            }
            let runs = |seen: &Observation| seen.tests.as_deref().map_or(0, TestResults::runs);
            let most = candidates.iter().map(|seen| runs(seen)).max().unwrap_or(0);
            let tests = if baseline.is_spared() { most } else { most.min(runs(baseline)) };
            scope.compared.insert(subject);
            scope.tests += tests;
            if fails_on_both && tests > 0 {
                scope.failing += 1;
                scope.tests_in_failing += tests;
            }
        }
        scope
    }
}

fn are_comparable(baseline: &Observation, candidate: &Observation) -> bool {
    use Standing::*;
    let has_passes = |seen: &Observation| seen.tests.as_ref().is_some_and(|tests| tests.passed > 0);
    match (standing(baseline.own_outcome()), standing(candidate.own_outcome())) {
        (_, Unseen | Unsupported) | (Unsupported, _) => false,
        (Unseen, Fails | Crashes) if baseline.is_known_to_fail() => has_passes(candidate),
        (Unseen, _) => baseline.is_spared(),
        (Works | Loads, _) | (_, Works | Loads) => true,
        (Fails | Crashes, Fails | Crashes) => has_passes(baseline),
    }
}

/// What a script or a merge button may go by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conclusion {
    AllClear,
    Regression,
    None,
}

pub fn conclusion(run: &Run) -> Conclusion {
    let has_stopped_as_asked = run.unfinished.is_some_and(|unfinished| unfinished.why != WhyUnfinished::Running);
    if has_stopped_as_asked && run.has_regression() {
        Conclusion::Regression
    } else if !run.complete || inconclusive(run).is_some() {
        Conclusion::None
    } else if run.has_regression() {
        Conclusion::Regression
    } else {
        Conclusion::AllClear
    }
}

/// `None` also for a run that makes no such claim: one that has one variant, or is one shard of several.
pub fn inconclusive(run: &Run) -> Option<Inconclusive> {
    if run.has_regression() || run.variants.len() < 2 || run.shard.is_some() {
        return None;
    }
    let compared = Scope::of(run).compared;
    let subjects = |is_wanted: &dyn Fn(&Observation) -> bool| {
        BTreeSet::from_iter(run.observations().filter(|(_, seen)| is_wanted(seen)).map(|(subject, _)| subject))
    };
    let is_baseline = |seen: &Observation| seen.variant == run.variants[0].name;
    let own = subjects(&|seen| seen.replaced);
    if run.changes.iter().any(|change| change.unconfirmed) {
        Some(Inconclusive::Unconfirmed)
    } else if run.across_runs && subjects(&is_baseline).is_disjoint(&subjects(&|seen| !is_baseline(seen))) {
        Some(Inconclusive::NothingInCommon)
    } else if compared.is_empty() {
        Some(Inconclusive::NothingCompared)
    } else if let Some(place) = uncompared_variant(run) {
        Some(Inconclusive::NothingComparedOn(place))
    } else if compared.is_subset(&own) && subjects(&|_| true) != own {
        Some(Inconclusive::NoDependentCompared)
    } else if run.budget.as_ref().is_some_and(|budget| !budget.earlier_regressions.is_empty()) {
        Some(Inconclusive::EarlierRegressionLeftOut)
    } else if run.budget.as_ref().is_some_and(|budget| budget.lacks_history && budget.left_out > 0) {
        Some(Inconclusive::HistoryUnknown)
    } else {
        run.repeats_incomplete_run.then_some(Inconclusive::RepeatsIncompleteRun)
    }
}

fn uncompared_variant(run: &Run) -> Option<usize> {
    let index = Index::new(run);
    let rows = run.observations().filter(|(subject, seen)| {
        index.get(*subject, &run.variants[0].name).is_some_and(|baseline| are_comparable(baseline, seen))
    });
    let improved = run.changes.iter().filter(|change| change.verdict == Verdict::Improved);
    let compared =
        BTreeSet::from_iter(rows.map(|(_, seen)| &seen.variant).chain(improved.map(|change| &change.variant)));
    (1..run.variants.len()).find(|&place| !compared.contains(&run.variants[place].name))
}
