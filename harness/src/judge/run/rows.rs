//! The rows of one package or probe.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::Config;
use crate::judge::observe::{observe_benchmark, observe_with_log};
use crate::judge::{Attachments, count_survived_crashes};
use crate::model::{
    Coverage, Covered, Failure, Observation, Outcome, PackageResult, ProbeResult, Reason, Run, SkipReason,
    VariantSummary,
};
use crate::plan::{StepId, Steps, Target, Work};

/// A run that has only the rows of `targets`, which are one subject's, and only the baseline's name for its variants.
/// `skip` says which of them were not run, and why.
pub fn rows(
    config: &Config,
    targets: &[Target],
    skip: impl Fn(&Target) -> Option<SkipReason>,
    steps: &Steps,
    files: &mut Attachments,
) -> Run {
    let baseline = VariantSummary { name: config.variants[0].name.clone(), ..VariantSummary::default() };
    let mut run = Run { variants: vec![baseline], ..Run::default() };
    for target in targets {
        let variant = &config.variants[target.variant].name;
        let mut seen = match skip(target) {
            None => row(target, variant, steps, files),
            Some(reason) => Observation::new(variant, Outcome::Skip(reason)),
        };
        seen.replaced = target.is_replaced;
        let (name, version) = (target.name.clone(), target.version.clone());
        match target.probe {
            true => run.probes.push(ProbeResult { probe: name, seen }),
            false => run.results.push(PackageResult { package: name, version, seen }),
        }
    }
    add_benchmarks(&mut run.probes, targets, steps);
    count_survived_crashes(&mut run);
    mark_known_failures(&mut run, config);
    run
}

fn row(target: &Target, variant: &str, steps: &Steps, files: &mut Attachments) -> Observation {
    let mut seen = match target.step() {
        Some(step) => observe_with_log(steps, step, variant, files),
        None => Observation::new(variant, Outcome::Pass),
    };
    seen.outcome = target.outcome(steps);
    if let (Some(failure), None) = (seen.outcome.failure(), &seen.log) {
        let text = failure.evidence.join("\n") + "\n";
        seen.log = Some(files.file(variant, &format!("{}.resolve", target.name), "log", text.into()));
    }
    seen.shared_features = target.shortcut.is_some() && seen.outcome == Outcome::Pass;
    seen.version_differences = target.version_differences();
    seen.added_features.clone_from(&target.added_features);
    seen.past_bound.clone_from(&target.past_bound);
    match &target.work {
        Work::Excluded(bound) => seen.excluded_by = Some(bound.clone()),
        Work::Incompatible(why) => seen.ruled_out = Some(why.clone()),
        Work::Step { step, .. } => {
            let lines = steps.entry(*step).into_iter().flat_map(|entry| &entry.record.finding.lines);
            let files = BTreeMap::from_iter(lines.map(|(file, counts)| (file.clone(), Covered::of(counts))));
            seen.coverage = (!files.is_empty()).then(|| Box::new(Coverage { files, lcov: None }));
            seen.blamed_versions = blamed_versions(&seen, *step, steps);
        }
        Work::Decided(_) | Work::Unplanned => {}
    }
    seen
}

fn blamed_versions(seen: &Observation, step: StepId, steps: &Steps) -> BTreeMap<String, String> {
    let tests = seen.tests.iter().flat_map(|tests| {
        let stops = tests.stops.iter().filter_map(|stop| stop.failure.as_ref());
        tests.failed.iter().map(|test| &test.failure).chain(stops)
    });
    let thrown_in = seen.crashes().map(|(crash, _)| crash).chain(tests).filter_map(|one| one.thrown_in.as_deref());
    let blamed = BTreeSet::from_iter(thrown_in.chain(seen.outcome.blame()));
    if blamed.is_empty() {
        return BTreeMap::new();
    }
    let needs = steps.graph.below(step).into_iter().map(|step| &steps.graph[step]);
    let needs = needs.filter(|step| blamed.contains(step.subject.as_str()));
    needs.filter_map(|step| Some((step.subject.clone(), step.job.version()?))).collect()
}

/// Each benchmark that a suite has on any variant gets a row wherever that suite passed.
fn add_benchmarks(rows: &mut Vec<ProbeResult>, targets: &[Target], steps: &Steps) {
    let suites = Vec::from_iter(rows.iter().zip(targets).filter_map(|(row, target)| Some((row, target.step()?))));
    let entries = suites.iter().filter_map(|&(_, step)| steps.entry(step));
    let names = BTreeSet::from_iter(entries.flat_map(|entry| entry.record.finding.members.keys()));
    let mut benchmarks = Vec::new();
    for (suite, step) in suites {
        for name in &names {
            let seen = observe_benchmark(steps, step, (&suite.probe, &suite.seen), name);
            benchmarks.extend(seen.map(|seen| ProbeResult { probe: format!("{}/{name}", suite.probe), seen }));
        }
    }
    rows.extend(benchmarks);
}

fn mark_known_failures(run: &mut Run, config: &Config) {
    let packages = run.results.iter_mut().map(|row| (&row.package, &mut row.seen));
    let probes = run.probes.iter_mut().filter(|row| row.seen.suite.is_none()).map(|row| (&row.probe, &mut row.seen));
    for (name, seen) in packages.chain(probes) {
        let ruled_out = seen.ruled_out.as_ref().map(|why| Failure::new(Reason::Unresolvable, why).into());
        let outcome = ruled_out.as_ref().unwrap_or(&seen.outcome);
        let known = config.known.iter().find(|known| known.covers(name, &seen.variant, outcome));
        seen.known = known.map(|known| known.link.clone());
    }
}
