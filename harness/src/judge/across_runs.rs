//! Compares two finished runs.

use std::collections::{HashMap, HashSet};

use super::compare::{Index, changes};
use super::failures::new_failures;
use crate::model::{
    Change, Coverage, FORMAT, Observation, Outcome, PackageResult, ProbeResult, Run, SkipReason, VariantSummary,
    Verdict,
};

/// One run whose baseline is a variant of `earlier` and whose candidate is one of `later`. Nothing
/// can be rerun, but what either run found to be flaky stays so, unless the later one confirmed it.
pub fn across_runs((earlier, first): (&Run, &str), (later, second): (&Run, &str)) -> Run {
    let baseline = if first == second { format!("{first} (earlier)") } else { first.to_owned() };
    let mut run = Run {
        format: FORMAT,
        complete: earlier.complete && later.complete,
        ecosystem: later.ecosystem.clone(),
        pkgeval: later.pkgeval.clone(),
        config: later.config.clone(),
        folder: later.folder.clone(),
        started: later.started.clone(),
        command: later.command.clone(),
        narrowing: later.narrowing.clone(),
        across_runs: true,
        ..Run::default()
    };
    for (source, old, new) in [(earlier, first, baseline.as_str()), (later, second, second)] {
        let adopt = |seen: &Observation| {
            let rooted = |path: &Option<String>| path.as_ref().map(|path| format!("{}/{path}", source.folder));
            (seen.variant == old).then(|| Observation {
                variant: new.to_owned(),
                log: rooted(&seen.log),
                coverage: seen
                    .coverage
                    .as_deref()
                    .map(|own| Box::new(Coverage { lcov: rooted(&own.lcov), ..own.clone() })),
                version_differences: Vec::new(),
                timing: None,
                history: None,
                ..seen.clone()
            })
        };
        let variant = source.variants.iter().find(|variant| variant.name == old).cloned();
        run.variants.extend(variant.map(|variant| VariantSummary {
            name: new.to_owned(),
            time_ratio: None,
            build_log: None,
            ..variant
        }));
        run.results.extend(
            source.results.iter().filter_map(|row| Some(PackageResult { seen: adopt(&row.seen)?, ..row.clone() })),
        );
        run.probes.extend(
            source.probes.iter().filter_map(|row| Some(ProbeResult { seen: adopt(&row.seen)?, ..row.clone() })),
        );
    }
    super::count_survived_crashes(&mut run);
    mark_missing_baselines(&mut run);
    (run.changes, run.trends) = (changes(&run), super::trends(&run).0);
    excuse_flaky(&mut run.changes, earlier, (later, second));
    run
}

/// A baseline that its own run did not need is needed here, if the candidate fails.
fn mark_missing_baselines(run: &mut Run) {
    let has_failure = |seen: &Observation| seen.outcome.failure().is_some();
    let candidates = run.results.iter().filter(|row| row.seen.variant != run.variants[0].name);
    let failing = candidates.filter(|row| has_failure(&row.seen)).map(|row| row.package.clone());
    let failing = HashSet::<String>::from_iter(failing);
    for row in run.results.iter_mut().filter(|row| failing.contains(&row.package)) {
        let why = match row.seen.outcome {
            Outcome::Skip(SkipReason::NotNeeded) => "`baseline = \"on-failure\"`",
            Outcome::Skip(SkipReason::FailedBefore | SkipReason::OverBudget) => "a budget",
            _ => continue,
        };
        row.seen.outcome = Outcome::Error(format!("its run had {why}, and left it out"));
        run.complete = false;
    }
}

/// Only the failures that were seen to come and go are excused.
fn excuse_flaky(changes: &mut [Change], earlier: &Run, (later, second): (&Run, &str)) {
    let mut varying: HashMap<_, HashSet<String>> = HashMap::new();
    for run in [earlier, later] {
        let index = Index::new(run);
        for change in run.changes.iter().filter(|change| change.verdict == Verdict::Flaky) {
            let of_baseline = index.sides(change).map(|(baseline, candidate)| new_failures(candidate, baseline));
            let signatures = varying.entry((change.about(), change.kind)).or_default();
            signatures.extend(of_baseline.iter().flatten().map(|one| one.failure.signature.clone()));
            signatures.extend(change.failures.iter().map(|one| one.failure.signature.clone()));
        }
    }
    for change in later.changes.iter().filter(|change| change.variant == second && change.verdict == Verdict::Regressed)
    {
        varying.remove(&(change.about(), change.kind));
    }
    for change in changes {
        let is_excused = varying
            .get(&(change.about(), change.kind))
            .is_some_and(|known| change.failures.iter().all(|one| known.contains(&one.failure.signature)));
        if is_excused {
            change.verdict = Verdict::Flaky;
            change.note = Some("one of the two runs found it flaky".to_owned());
        }
    }
}
