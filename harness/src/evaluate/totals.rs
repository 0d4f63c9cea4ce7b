//! What steps have measured and cost. It may take the records of steps that a stored verdict made needless.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use crate::judge::{Attachments, RowSteps, add_measures};
use crate::model::{Outcome, Run, StepCounts, Subject, timestamp};
use crate::plan::{Ended, Record, StepId, Steps, Target};
use crate::report;
use crate::store::{Entry, EntryKind, Store};

/// The records of a run's steps.
pub struct Records<'a> {
    pub steps: &'a Steps,
    pub store: &'a Store,
}

impl Records<'_> {
    /// Gives each package's row its measures, and its file of covered lines.
    pub fn add_to_rows(&self, run: &mut Run, row_steps: &RowSteps<'_>, files: &mut Attachments) -> io::Result<()> {
        for row in &mut run.results {
            let last = row_steps.of(Subject { name: &row.package, probe: false }, &row.seen);
            let Some(last) = last.filter(|&step| self.steps.get(step).is_some()) else { continue };
            for step in self.steps.graph.own_steps(last) {
                self.find(step)?.inspect(|entry| add_measures(&mut row.seen, &entry.record));
            }
            if let Some((coverage, entry)) = row.seen.coverage.as_mut().zip(self.steps.entry(last)) {
                let lcov = report::lcov(&entry.record.finding.lines);
                coverage.lcov = Some(files.file(&row.seen.variant, &row.package, "lcov", lcov.into()));
            }
        }
        Ok(())
    }

    /// Gives each variant the time of its steps.
    pub fn add_to_variants(&self, run: &mut Run, targets: &[Target]) -> io::Result<()> {
        let baseline = self.times(targets, 0)?;
        run.variants[0].seconds = baseline.total;
        for (place, variant) in run.variants.iter_mut().enumerate().skip(1) {
            let times = self.times(targets, place)?;
            (variant.seconds, variant.time_ratio) = (times.total, times.ratio(&baseline));
        }
        Ok(())
    }

    fn find(&self, step: StepId) -> io::Result<Option<Arc<Entry<Record>>>> {
        match self.steps.get(step) {
            Some(_) => Ok(self.steps.entry(step).cloned()),
            None => Ok(self.store.find(EntryKind::Steps, self.steps.graph[step].key)?.map(Arc::new)),
        }
    }

    fn times(&self, targets: &[Target], variant: usize) -> io::Result<Times> {
        let (graph, mut found) = (&self.steps.graph, BTreeSet::new());
        let own = targets.iter().filter(|target| target.variant == variant).filter_map(Target::step);
        let mut pending: Vec<_> = own.filter(|&step| self.steps.get(step).is_some()).collect();
        while let Some(step) = pending.pop() {
            if found.insert(step) {
                pending.extend(graph[step].needs.iter().map(|need| need.step));
            }
        }
        let mut times = Times::default();
        for step in found {
            let Some(entry) = self.find(step)? else { continue };
            times.total += entry.record.usage.seconds;
            if entry.record.finding.outcome == Outcome::Pass {
                *times.passed.entry(graph[step].title()).or_default() += entry.record.usage.seconds;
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

pub fn count_steps(steps: &Steps) -> StepCounts {
    let mut counts = StepCounts::default();
    let (mut dates, mut seen) = (Vec::new(), BTreeSet::new());
    for (_, ended) in steps.all() {
        let Ended::Ran { entry, reused, .. } = ended else { continue };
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
