//! The sentences that every format starts with.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use strum::IntoEnumIterator;

use super::budget;
use crate::judge::{self, Cause, Certainty, Inconclusive, Index, Scope};
use crate::model::{
    Change, ChangeKind, Failure, NewFailure, Observation, Outcome, Phase, Reason, Run, Status, Subject, TimeChange,
    Unfinished, VariantSummary, Verdict, WhyUnfinished, counted,
};

fn package_count(run: &Run) -> usize {
    BTreeSet::from_iter(run.results.iter().map(|row| &row.package)).len()
}

/// A suite's benchmarks count in its place.
fn probe_count(run: &Run) -> usize {
    let suites = BTreeSet::from_iter(run.probes.iter().filter_map(|row| row.seen.suite.as_ref()));
    BTreeSet::from_iter(run.probes.iter().map(|row| &row.probe)).difference(&suites).count()
}

/// "1 cause breaks 3 of 412 packages; 1 allocation regression."
pub fn verdict(run: &Run, causes: &[Cause<'_>]) -> String {
    let regressed = || run.changes.iter().filter(|change| change.verdict == Verdict::Regressed);
    let broken = |probe| {
        regressed()
            .filter(|change| change.kind == ChangeKind::Status && change.probe == probe)
            .map(Change::about)
            .collect::<BTreeSet<_>>()
            .len()
    };
    let (packages, probes) = (package_count(run), probe_count(run));
    let both = |of_packages: Option<String>, of_probes: Option<String>| {
        Vec::from_iter(of_packages.into_iter().chain(of_probes)).join(" and ")
    };
    let left_out = run.left_out().len();
    let that_fit = match left_out {
        0 => counted(packages, "package"),
        _ => format!("the {}", budget::that_fit(packages, left_out)),
    };
    let all =
        both((packages > 0 || probes == 0).then(|| that_fit.clone()), (probes > 0).then(|| counted(probes, "probe")));

    let mut parts = Vec::new();
    let [certain, occasional] = [Certainty::Confirmed, Certainty::Occasional]
        .map(|certainty| Vec::from_iter(causes.iter().filter(|cause| cause.certainty == certainty)));
    if !certain.is_empty() {
        let share = |probe, total: &str| (broken(probe) > 0).then(|| format!("{} of {total}", broken(probe)));
        let verb = if certain.len() == 1 { "breaks" } else { "break" };
        parts.push(format!(
            "{} {verb} {}",
            counted(certain.len(), "cause"),
            both(share(false, &that_fit), share(true, &counted(probes, "probe")))
        ));
    }
    for kind in [ChangeKind::Output, ChangeKind::Allocation, ChangeKind::Time] {
        let count = regressed().filter(|change| change.kind == kind).count();
        let sites = if kind == ChangeKind::Allocation { judge::allocation_causes(run) } else { Vec::new() };
        let causes = count - sites.iter().map(|cause| cause.changes.len() - 1).sum::<usize>();
        let from = if causes < count { format!(" from {}", counted(causes, "cause")) } else { String::new() };
        parts.extend((count > 0).then(|| counted(count, &format!("{kind} regression")) + &from));
    }
    let older = run.changes.iter().filter(|change| change.last_passed.is_some()).count();
    let unconfirmed = run.changes.iter().filter(|change| change.unconfirmed).count() - older;
    parts.extend(
        (unconfirmed > 0).then(|| format!("{} could not be confirmed", counted(unconfirmed, "possible regression"))),
    );
    parts.extend((older > 0).then(|| format!("{} may be older than the baseline", counted(older, "regression"))));
    if parts.is_empty() {
        let passing = run.observations().filter(|(_, seen)| seen.outcome == Outcome::Pass).count();
        parts.push(match (run.variants.len(), run.complete) {
            (0, _) => "Nothing has been evaluated".to_owned(),
            (1, _) => {
                let verb = if passing == 1 { "passes" } else { "pass" };
                format!("{passing} of {all} {verb}, and one variant leaves nothing to compare")
            }
            (_, true) => match judge::inconclusive(run) {
                None => format!("No regression in {all}{}", budget::expected_share(run)),
                Some(Inconclusive::Unconfirmed | Inconclusive::EarlierRegressionLeftOut) => {
                    format!("No all-clear: no regression in {all}, but an earlier one did not fit")
                }
                Some(Inconclusive::HistoryUnknown) => {
                    format!("No all-clear: no regression in {all}, but without the remote's history an earlier one may not have fit")
                }
                Some(Inconclusive::NothingCompared) if left_out == packages && left_out > 0 => {
                    format!("Nothing could be compared: none of {} fit in the budget", counted(packages, "package"))
                }
                Some(Inconclusive::NothingInCommon) => {
                    "Nothing could be compared: the two runs have no package or probe in common".to_owned()
                }
                Some(Inconclusive::NothingCompared) if passing == 0 => {
                    format!("Nothing could be compared: 0 of {all} pass on any variant, and none of their tests does")
                }
                Some(Inconclusive::NothingCompared) => {
                    format!("Nothing could be compared: none of {all} ran on both sides")
                }
                Some(Inconclusive::NothingComparedOn(place)) => {
                    format!(
                        "No all-clear: nothing could be compared on variant {} of {}",
                        place + 1,
                        run.variants.len()
                    )
                }
                Some(Inconclusive::NoDependentCompared) => {
                    "No dependent could be compared: each was skipped, or fails on both sides".to_owned()
                }
                Some(Inconclusive::RepeatsIncompleteRun) => {
                    format!("No all-clear: no regression is left in {all}, but they are those of an incomplete run")
                }
            },
            (_, false) => "No regression among what has been evaluated".to_owned(),
        });
    }
    parts.extend(match occasional.len() {
        0 => None,
        1 => Some("1 new crash comes only sometimes".to_owned()),
        count => Some(format!("{count} new crashes come only sometimes")),
    });
    format!("{}{}.", if run.complete { "" } else { "Incomplete run. " }, parts.join("; "))
}

/// What the verdict cannot speak for.
pub fn blind_spots(run: &Run) -> Vec<String> {
    let mut sentences = Vec::new();
    let errors = run.observations().filter(|(_, seen)| seen.outcome.status() == Status::Error).count();
    if errors > 0 {
        sentences.push(format!(
            "{} could not be had, because the run was interrupted or the harness failed.",
            counted(errors, "result")
        ));
    }
    sentences.extend(run.unfinished.map(|Unfinished { why, results }| {
        let why = match why {
            WhyUnfinished::Running => "The run had not ended when this was written",
            WhyUnfinished::FailFast => "The run stopped at its first confirmed regression",
            WhyUnfinished::Budget => "The budget ended before the measurements did",
        };
        match results {
            0 => format!("{why}."),
            _ => format!("{why}, with {} still to come.", counted(results, "result")),
        }
    }));
    sentences.extend(run.shard.as_ref().map(|shard| format!("This is only shard {} of {}.", shard.index, shard.count)));
    sentences.extend(budget::sentences(run));
    let [baseline, _, ..] = &run.variants[..] else { return sentences };
    let scope = Scope::of(run);
    let dark = &scope.telling_nothing;
    let is_skipped = |seen: &Observation| seen.outcome.status() == Status::Skip && !seen.is_over_budget();
    let skipped = run.results.iter().filter(|row| row.seen.variant != baseline.name && is_skipped(&row.seen));
    for (probe, noun) in [(false, "package"), (true, "probe")] {
        let dark: Vec<_> = dark.iter().filter(|(subject, _)| subject.probe == probe).map(|(_, seen)| *seen).collect();
        let (tell, they) = if dark.len() == 1 { ("tells", "it fails") } else { ("tell", "they fail") };
        if !dark.is_empty() {
            let (count, reasons) = (counted(dark.len(), noun), main_reasons(dark.into_iter()));
            sentences.push(format!("{count} {tell} us nothing, because {they} on the baseline too: {reasons}."));
        } else if !probe
            && !run.results.is_empty()
            && errors == 0
            && run.unfinished.is_none()
            && run.left_out().is_empty()
            && failing_on_both(run).is_empty()
            && scope.failing == 0
        {
            sentences.push("No package fails on both sides, so no old failure can hide a new one.".to_owned());
        }
    }
    if scope.tests > 0 {
        let (tests, verb) = (counted(scope.tests as usize, "test"), if scope.tests == 1 { "was" } else { "were" });
        let failing = match scope.failing {
            0 => String::new(),
            1 => format!(", {} of them in 1 package that fails on both sides", scope.tests_in_failing),
            count => format!(", {} of them in {count} packages that fail on both sides", scope.tests_in_failing),
        };
        sentences.push(format!("{tests} {verb} compared{failing}."));
    }
    let wants_network = |failure: &Failure| failure.reason == Reason::Network && failure.phase != Some(Phase::Resolve);
    if failing_on_both(run).iter().any(|(_, seen)| seen.outcome.failure().is_some_and(wants_network)) {
        sentences.push("Steps have a network only with `network = true` under [limits].".to_owned());
    }
    let skipped: BTreeMap<_, _> = skipped.map(|row| (&row.package, &row.seen)).collect();
    if !skipped.is_empty() {
        sentences.push(format!("Skipped: {}.", main_reasons(skipped.into_values())));
    }
    let (on_baseline, on_others): (Vec<_>, Vec<_>) = run
        .results
        .iter()
        .filter(|row| row.seen.excluded_by.is_some())
        .partition(|row| row.seen.variant == baseline.name);
    let [on_baseline, on_others] =
        [on_baseline, on_others].map(|rows| BTreeSet::from_iter(rows.into_iter().map(|row| &row.package)));
    for (excluded, which) in [(on_others.len(), "new"), (on_baseline.difference(&on_others).count(), "baseline's")] {
        if excluded > 0 {
            sentences.push(format!("Compat bounds keep {} from the {which} version.", counted(excluded, "dependent")));
        }
    }
    let past =
        BTreeSet::from_iter(run.results.iter().filter(|row| row.seen.past_bound.is_some()).map(|row| &row.package));
    if !past.is_empty() {
        sentences.push(format!("The new version was tested past the bounds of {}.", counted(past.len(), "dependent")));
    }
    let sharing =
        BTreeSet::from_iter(run.results.iter().filter(|row| row.seen.shared_features).map(|row| &row.package));
    if !sharing.is_empty() {
        sentences
            .push(format!("{} passed with shared features, and did not run alone.", counted(sharing.len(), "package")));
    }
    let timings = run.probes.iter().filter_map(|row| row.seen.timing.as_ref());
    let (noisy, all) = (timings.clone().filter(|timing| timing.change == TimeChange::Noisy).count(), timings.count());
    if noisy > 0 {
        sentences.push(format!("The machine was too noisy to judge {noisy} of {}.", counted(all, "timing")));
    }
    if run.baseline_on_failure {
        sentences.push(
            "The baseline ran only where another variant failed, so improvements were not looked for.".to_owned(),
        );
    }
    sentences
}

/// The packages and probes that fail on the baseline and on another variant without a verdict that says more,
/// each with its row on the baseline.
pub fn failing_on_both(run: &Run) -> Vec<(Subject<'_>, &Observation)> {
    let is_baseline = |seen: &Observation| run.variants.first().is_some_and(|baseline| baseline.name == seen.variant);
    let (baseline, others): (Vec<_>, Vec<_>) =
        run.observations().filter(|(_, seen)| seen.is_known_to_fail()).partition(|(_, seen)| is_baseline(seen));
    let others: BTreeSet<_> = others.into_iter().map(|(subject, _)| subject).collect();
    let telling: BTreeSet<_> =
        run.changes.iter().filter(|change| change.verdict == Verdict::Regressed).map(Change::about).collect();
    baseline.into_iter().filter(|(subject, _)| others.contains(subject) && !telling.contains(subject)).collect()
}

fn main_reasons<'a>(rows: impl Iterator<Item = &'a Observation>) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    rows.filter_map(|seen| seen.outcome.reason()).for_each(|reason| *counts.entry(reason).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    super::syntax::some_of(counts.into_iter().map(|(reason, count)| format!("{count} {reason}")), 4)
}

/// The changes of each row that has any, as `regressed` or `changed in time`.
pub fn verdicts(run: &Run) -> BTreeMap<(Subject<'_>, &str), Vec<String>> {
    let mut verdicts: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for change in &run.changes {
        let kind = if change.kind == ChangeKind::Status { String::new() } else { format!(" in {}", change.kind) };
        verdicts
            .entry((change.about(), change.variant.as_str()))
            .or_default()
            .push(format!("{}{kind}", change.verdict));
    }
    verdicts
}

/// The verdict, for a caller that has no use for the causes.
pub fn headline(run: &Run) -> String {
    verdict(run, &judge::causes(run, &Index::new(run)))
}

/// How a change fared in its reruns.
pub fn reproduction(change: &Change) -> String {
    let Some(seen) = change.confirmation.as_ref().filter(|seen| seen.candidate.runs > 1) else {
        return "not rerun".to_owned();
    };
    if let Some(first) = change.failures.first() {
        return recurrence(change, first);
    }
    let (baseline, candidate) = (seen.baseline, seen.candidate);
    let (verb, here, there) = match (change.kind, change.verdict) {
        (ChangeKind::Allocation | ChangeKind::Output, Verdict::Flaky) => {
            return format!("another result within {} runs", candidate.runs);
        }
        (ChangeKind::Allocation | ChangeKind::Output, _) => return format!("{0} of {0} runs", candidate.runs),
        (_, Verdict::Improved) => return format!("better in {0} of {0} runs", candidate.runs),
        _ if candidate.crashes > 0 => ("crashed", candidate.crashes, baseline.crashes),
        _ => ("failed", candidate.failures, baseline.failures),
    };
    format!("{verb} in {here} of {} runs, against {there} of {} on the baseline", candidate.runs, baseline.runs)
}

/// How often one of a change's failures came.
pub fn recurrence(change: &Change, NewFailure { failure, baseline, candidate, .. }: &NewFailure) -> String {
    if candidate.runs < 2 {
        return "not rerun".to_owned();
    }
    let verb = if failure.reason.status() == Status::Crash { "crashed" } else { "failed" };
    let others = change.confirmation.as_ref().is_some_and(|seen| seen.baseline.failures > baseline.seen);
    let (here, there) =
        (format!("{} of {}", candidate.seen, candidate.runs), format!("{} of {}", baseline.seen, baseline.runs));
    format!("{verb}{} in {here} runs, against {there} on the baseline", if others { " in this way" } else { "" })
}

/// The statuses that any package has, and so deserve a column.
pub fn statuses(run: &Run) -> Vec<Status> {
    Status::iter().filter(|&status| run.results.iter().any(|row| row.seen.outcome.status() == status)).collect()
}

pub fn assertions(variant: &VariantSummary) -> String {
    match variant.assertions.is_empty() {
        true => "none".to_owned(),
        false => Vec::from_iter(variant.assertions.iter().map(ToString::to_string)).join(", "),
    }
}
