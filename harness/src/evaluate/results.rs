//! From the steps' ends to the rows of a run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use super::folder::RunFolder;
use crate::config::Config;
use crate::model::{
    Coverage, Covered, Failure, Observation, Outcome, PackageResult, ProbeResult, Reading, Reason, Run, SkipReason,
    StepCounts, VariantSummary, timestamp,
};
use crate::plan::{Graph, Record, StepId, Target, Work};
use crate::schedule::{Ended, Ledger};
use crate::store::{Entry, Shelf, Store};
use crate::toolchain::Toolchain;
use crate::{judge, report};

pub struct Sheet<'a> {
    pub config: &'a Config,
    pub graph: &'a Graph,
    pub ledger: &'a Ledger,
    pub store: &'a Store,
    pub targets: &'a [Target],
}

impl Sheet<'_> {
    /// `unwanted` marks the targets that were left out on purpose.
    pub fn add_rows(&self, run: &mut Run, unwanted: &[bool], folder: &mut RunFolder) -> io::Result<()> {
        for (target, &unwanted) in self.targets.iter().zip(unwanted) {
            let variant = &self.config.variants[target.variant].name;
            let seen = if unwanted {
                Observation::new(variant, Outcome::Skip(SkipReason::NotNeeded))
            } else {
                self.row(target, variant, folder)?
            };
            let seen = Observation { replaced: target.is_replaced, ..seen };
            match target.probe {
                true => run.probes.push(ProbeResult { probe: target.name.clone(), seen }),
                false => run.results.push(PackageResult {
                    package: target.name.clone(),
                    version: target.version.clone(),
                    seen,
                }),
            }
        }
        self.add_benchmarks(run);
        Ok(())
    }

    /// Each benchmark that a suite has on any variant gets a row wherever that suite passed.
    fn add_benchmarks(&self, run: &mut Run) {
        let steps: Vec<_> = self.targets.iter().filter(|target| target.probe).map(Target::step).collect();
        let mut members: HashMap<&str, BTreeSet<&str>> = HashMap::new();
        for (row, entry) in
            run.probes.iter().zip(&steps).filter_map(|(row, step)| Some((row, self.ledger.entry((*step)?)?)))
        {
            members.entry(&row.probe).or_default().extend(entry.record.finding.members.keys().map(String::as_str));
        }
        let mut rows = Vec::new();
        for (suite, step) in run.probes.iter().zip(steps).filter_map(|(row, step)| Some((row, step?))) {
            for member in members.get(suite.probe.as_str()).into_iter().flatten() {
                let seen = observe_member(self.ledger, step, (&suite.probe, &suite.seen), member);
                rows.extend(seen.map(|seen| ProbeResult { probe: format!("{}/{member}", suite.probe), seen }));
            }
        }
        run.probes.extend(rows);
    }

    /// Replaces the rows of `targets`, which have been run after all.
    pub fn renew_rows(&self, run: &mut Run, targets: &[&Target], folder: &mut RunFolder) -> io::Result<()> {
        for target in targets {
            let variant = &self.config.variants[target.variant].name;
            if let Some(seen) = run.observation_mut(target.subject(), variant) {
                *seen = Observation { replaced: seen.replaced, ..self.row(target, variant, folder)? };
            }
        }
        run.probes.retain(|row| row.seen.suite.is_none());
        self.add_benchmarks(run);
        self.weigh_rows(run);
        Ok(())
    }

    /// Adds what a row alone cannot tell: whether its survived crashes count, and then whether its failure is declared.
    pub fn weigh_rows(&self, run: &mut Run) {
        judge::count_survived_crashes(run);
        let packages = run.results.iter_mut().map(|row| (&row.package, &mut row.seen));
        let probes =
            run.probes.iter_mut().filter(|row| row.seen.suite.is_none()).map(|row| (&row.probe, &mut row.seen));
        for (name, seen) in packages.chain(probes) {
            let ruled_out = seen.ruled_out.as_ref().map(|why| Failure::new(Reason::Unresolvable, why).into());
            let outcome = ruled_out.as_ref().unwrap_or(&seen.outcome);
            let known = self.config.known.iter().find(|known| known.covers(name, &seen.variant, outcome));
            seen.known = known.map(|known| known.link.clone());
        }
    }

    pub fn add_variants(&self, run: &mut Run, toolchains: &[Toolchain], folder: &mut RunFolder) -> io::Result<()> {
        let times = (0..self.config.variants.len()).map(|variant| self.times(variant));
        let times = times.collect::<io::Result<Vec<_>>>()?;
        for (index, variant) in self.config.variants.iter().enumerate() {
            let mut summary = toolchains.get(index).map(|toolchain| toolchain.summary(variant)).unwrap_or_default();
            if let Some(log) = toolchains.get(index).and_then(|toolchain| toolchain.build_log.as_ref()) {
                summary.build_log = Some(folder.add_log(&variant.name, "compiler.build", &fs_err::read(log)?)?);
            }
            let time_ratio = times[index].ratio(&times[0]).filter(|_| index > 0);
            run.variants.push(VariantSummary {
                name: variant.name.clone(),
                seconds: times[index].total,
                time_ratio,
                ..summary
            });
        }
        Ok(())
    }

    fn row(&self, target: &Target, variant: &str, folder: &mut RunFolder) -> io::Result<Observation> {
        let mut seen = match target.step() {
            Some(step) => observe(self.graph, self.ledger, step, variant, folder)?,
            None => Observation::new(variant, Outcome::Pass),
        };
        seen.outcome = outcome(target, self.graph, self.ledger);
        if let Some(failure) = seen.outcome.failure().filter(|_| seen.log.is_none()) {
            seen.log = Some(folder.add_log(
                variant,
                &format!("{}.resolve", target.name),
                (failure.evidence.join("\n") + "\n").as_bytes(),
            )?);
        }
        let measured = target.step().filter(|&step| !target.probe && self.ledger.get(step).is_some());
        for step in measured.into_iter().flat_map(|step| self.graph.own_steps(step)) {
            self.record(step)?.iter().for_each(|entry| add_measures(&mut seen, &entry.record));
        }
        seen.shared_features = target.shortcut.is_some() && seen.outcome == Outcome::Pass;
        match &target.work {
            Work::Excluded(bound) => seen.excluded_by = Some(bound.clone()),
            Work::Incompatible(why) => seen.ruled_out = Some(why.clone()),
            Work::Step { .. } | Work::Decided(_) | Work::Unplanned => {}
        }
        let counts = target.step().and_then(|step| self.ledger.entry(step)).map(|entry| &entry.record.finding.lines);
        if let Some(counts) = counts.filter(|counts| !counts.is_empty()) {
            let lcov = folder.add_file(variant, &target.name, "lcov", report::lcov(counts).as_bytes())?;
            let files = counts.iter().map(|(file, counts)| (file.clone(), Covered::of(counts))).collect();
            seen.coverage = Some(Coverage { files, lcov: Some(lcov) });
        }
        seen.blamed_versions = target.step().map(|step| self.blamed_versions(&seen, step)).unwrap_or_default();
        seen.version_differences = target.version_differences();
        Ok(seen)
    }

    fn blamed_versions(&self, seen: &Observation, step: StepId) -> BTreeMap<String, String> {
        let tests = seen.tests.iter().flat_map(|tests| {
            tests
                .failed
                .iter()
                .map(|test| &test.failure)
                .chain(tests.stops.iter().filter_map(|stop| stop.failure.as_ref()))
        });
        let thrown_in = seen.crashes().map(|(crash, _)| crash).chain(tests).filter_map(|one| one.thrown_in.as_deref());
        let blamed = BTreeSet::from_iter(thrown_in.chain(seen.outcome.blame()));
        if blamed.is_empty() {
            return BTreeMap::new();
        }
        let steps = self.graph.below(step).into_iter().map(|step| &self.graph[step]);
        let steps = steps.filter(|step| blamed.contains(step.subject.as_str()));
        steps.filter_map(|step| Some((step.subject.clone(), step.job.version()?))).collect()
    }

    /// The record of a step that has ended, or that led to a verdict which was reused without it.
    fn record(&self, step: StepId) -> io::Result<Option<Arc<Entry<Record>>>> {
        match self.ledger.get(step) {
            Some(_) => Ok(self.ledger.entry(step).cloned()),
            None => Ok(self.store.find(Shelf::Steps, self.graph[step].key)?.map(Arc::new)),
        }
    }

    fn times(&self, variant: usize) -> io::Result<Times> {
        let mut steps = BTreeSet::new();
        let own = self.targets.iter().filter(|target| target.variant == variant).filter_map(Target::step);
        let mut pending: Vec<_> = own.filter(|&step| self.ledger.get(step).is_some()).collect();
        while let Some(step) = pending.pop() {
            if steps.insert(step) {
                pending.extend(self.graph[step].needs.iter().map(|need| need.step));
            }
        }
        let mut times = Times::default();
        for step in steps {
            let Some(entry) = self.record(step)? else { continue };
            times.total += entry.record.usage.seconds;
            if entry.record.finding.outcome == Outcome::Pass {
                *times.passed.entry(self.graph[step].title()).or_default() += entry.record.usage.seconds;
            }
        }
        Ok(times)
    }
}

#[derive(Default)]
struct Times {
    total: f64,
    /// By the step's title.
    passed: BTreeMap<String, f64>,
}

impl Times {
    /// A step that fails stops early, and would make the broken side look fast.
    fn ratio(&self, baseline: &Self) -> Option<f64> {
        let common = self.passed.iter().filter_map(|(title, seconds)| Some((seconds, baseline.passed.get(title)?)));
        let (own, base) = common.fold((0.0, 0.0), |(own, base), (a, b)| (own + a, base + b));
        (base > 0.0).then(|| own / base)
    }
}

pub fn outcome(target: &Target, graph: &Graph, ledger: &Ledger) -> Outcome {
    match &target.work {
        Work::Step { step, pass_means } => match (ledger.outcome(graph, *step), pass_means) {
            (Outcome::Pass, Some(skip)) => Outcome::Skip(*skip),
            (outcome, _) => outcome,
        },
        Work::Decided(outcome) => outcome.clone(),
        Work::Excluded(_) | Work::Incompatible(_) => Outcome::Skip(SkipReason::Incompatible),
        Work::Unplanned => Outcome::Error("it was not planned".to_owned()),
    }
}

/// What came of `step`, with the log of the step that decided it copied into the run's folder.
pub fn observe(
    graph: &Graph,
    ledger: &Ledger,
    step: StepId,
    variant: &str,
    folder: &mut RunFolder,
) -> io::Result<Observation> {
    let decider = ledger.decider(step);
    let log = ledger.entry(decider).map(|entry| folder.add_step_log(&graph[decider], &entry.log())).transpose()?;
    Ok(Observation { log, ..observe_without_log(graph, ledger, step, variant) })
}

pub fn observe_without_log(graph: &Graph, ledger: &Ledger, step: StepId, variant: &str) -> Observation {
    let seen = Observation::new(variant, ledger.outcome(graph, step));
    let decider = ledger.decider(step);
    let Some(Ended::Ran { entry, reused }) = ledger.get(decider) else { return seen };
    Observation {
        cached: *reused,
        step: Some(graph[decider].key),
        finished: Some(timestamp(entry.created)),
        duration: Some(entry.record.usage.seconds),
        precompile_misses: entry.record.finding.misses.clone(),
        reading: entry.record.finding.reading.clone(),
        survived_crashes: entry.record.finding.crashes.clone(),
        tests: entry.record.finding.tests.clone(),
        ..seen
    }
}

/// The row of the benchmark `member`, from the row of its suite, whose step is `step`. `None` if
/// the suite did not get as far as its benchmarks.
pub fn observe_member(ledger: &Ledger, step: StepId, suite: (&str, &Observation), member: &str) -> Option<Observation> {
    let members = &ledger.entry(step).filter(|_| suite.1.outcome == Outcome::Pass)?.record.finding.members;
    let absent = (Outcome::Skip(SkipReason::Incompatible), Reading::default());
    let (outcome, reading) = members.get(member).cloned().unwrap_or(absent);
    Some(Observation {
        outcome,
        reading,
        suite: Some(suite.0.to_owned()),
        known: None,
        survived_crashes: Vec::new(),
        without_crashes: None,
        version_differences: Vec::new(),
        ..suite.1.clone()
    })
}

/// Adds to `seen` the measures of a step of its package.
pub fn add_measures(seen: &mut Observation, record: &Record) {
    seen.measures.extend(&record.finding.measures);
    seen.sittings.extend(record.finding.measures.keys().map(|&measure| (measure, record.sitting)));
}

pub fn count_steps(ledger: &Ledger) -> StepCounts {
    let mut counts = StepCounts::default();
    let (mut dates, mut seen) = (Vec::new(), BTreeSet::new());
    for (_, ended) in ledger.all() {
        let Ended::Ran { entry, reused } = ended else { continue };
        if !seen.insert(entry.id) {
            continue;
        }
        if *reused {
            dates.push(entry.created);
        } else {
            counts.ran += 1;
            counts.precompile_misses += entry.record.finding.misses.len();
        }
    }
    let (oldest, newest) = (dates.iter().copied().min(), dates.iter().copied().max());
    StepCounts {
        reused: dates.len(),
        reused_from: oldest.map(timestamp),
        reused_until: newest.map(timestamp),
        ..counts
    }
}
