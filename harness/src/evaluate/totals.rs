//! What steps have measured and cost. It may take the records of steps that a stored verdict made needless.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use crate::judge::{Attachments, RowSteps, add_measures};
use crate::model::{Key, Outcome, Run, StepCounts, Subject, timestamp};
use crate::plan::{Ended, Record, StepId, Steps, Target};
use crate::report;
use crate::schedule::entry_name;
use crate::store::{EntryKind, Store};

/// The records of a run's steps.
pub struct Records<'a> {
    steps: &'a Steps,
    /// Those of the steps that have not ended in this run, each with its entry's id.
    others: HashMap<StepId, (Key, Record)>,
}

impl<'a> Records<'a> {
    pub fn gather(steps: &'a Steps, store: &Store, targets: &[Target]) -> io::Result<Self> {
        let (mut records, mut missing) = (Self { steps, others: HashMap::new() }, Vec::new());
        for step in with_needs(steps, targets.iter()).into_iter().filter(|&step| steps.get(step).is_none()) {
            match store.find(EntryKind::Steps, steps.graph[step].key)? {
                Some(entry) => drop(records.others.insert(step, (entry.id, entry.record))),
                None => missing.push(step),
            }
        }
        if store.remote().is_some() {
            records.ask_remote(store, missing);
        }
        Ok(records)
    }

    /// The remote finds a compilation by the entries that it was made from, so those are asked for first.
    fn ask_remote(&mut self, store: &Store, missing: Vec<StepId>) {
        let (graph, mut depths, mut levels) = (&self.steps.graph, HashMap::new(), BTreeMap::<usize, Vec<_>>::new());
        for step in missing {
            let depth =
                graph[step].needs.iter().filter_map(|need| depths.get(&need.step)).max().map_or(0, |below| below + 1);
            depths.insert(step, depth);
            levels.entry(depth).or_default().push(step);
        }
        for level in levels.into_values() {
            let id = |need| self.steps.entry(need).map(|entry| entry.id).or_else(|| Some(self.others.get(&need)?.0));
            let name = |step: StepId| Some((step, entry_name(&graph[step], Some(graph[step].made_from(id)))?));
            let (level, names): (Vec<_>, Vec<_>) = level.into_iter().filter_map(name).unzip();
            let found = level.into_iter().zip(store.remote_records(&names));
            self.others.extend(found.filter_map(|(step, record)| Some((step, record?))));
        }
    }

    /// Gives each package's row its measures, and its file of covered lines.
    pub fn add_to_rows(&self, run: &mut Run, row_steps: &RowSteps<'_>, files: &mut Attachments) {
        for row in &mut run.results {
            let last = row_steps.of(Subject { name: &row.package, probe: false }, &row.seen);
            let Some(last) = last.filter(|&step| self.steps.get(step).is_some()) else { continue };
            for record in self.steps.graph.own_steps(last).filter_map(|step| self.get(step)) {
                add_measures(&mut row.seen, record);
            }
            if let Some((coverage, entry)) = row.seen.coverage.as_mut().zip(self.steps.entry(last)) {
                let lcov = report::lcov(&entry.record.finding.lines);
                coverage.lcov = Some(files.file(&row.seen.variant, &row.package, "lcov", lcov.into()));
            }
        }
    }

    /// Gives each variant the time of its steps.
    pub fn add_to_variants(&self, run: &mut Run, targets: &[Target]) {
        let baseline = self.times(targets, 0);
        run.variants[0].seconds = baseline.total;
        for (place, variant) in run.variants.iter_mut().enumerate().skip(1) {
            let times = self.times(targets, place);
            (variant.seconds, variant.time_ratio) = (times.total, times.ratio(&baseline));
        }
    }

    fn get(&self, step: StepId) -> Option<&Record> {
        self.steps.entry(step).map(|entry| &entry.record).or_else(|| Some(&self.others.get(&step)?.1))
    }

    fn times(&self, targets: &[Target], variant: usize) -> Times {
        let mut times = Times::default();
        for step in with_needs(self.steps, targets.iter().filter(|target| target.variant == variant)) {
            let Some(record) = self.get(step) else { continue };
            times.total += record.usage.seconds;
            if record.finding.outcome == Outcome::Pass {
                let work = Key::of("work").with(&self.steps.graph[step].title()).with(&record.machine).finish();
                *times.passed.entry(work).or_default() += record.usage.seconds;
            }
        }
        times
    }
}

/// The steps of those `targets` that have ended, and all that they need.
fn with_needs<'t>(steps: &Steps, targets: impl Iterator<Item = &'t Target>) -> BTreeSet<StepId> {
    let mut pending = Vec::from_iter(targets.filter_map(Target::step).filter(|&step| steps.get(step).is_some()));
    let mut found = BTreeSet::new();
    while let Some(step) = pending.pop() {
        if found.insert(step) {
            pending.extend(steps.graph[step].needs.iter().map(|need| need.step));
        }
    }
    found
}

#[derive(Default)]
struct Times {
    total: f64,
    /// By a hash of the step's title and the machine that ran it.
    passed: BTreeMap<Key, f64>,
}

impl Times {
    /// A step that fails stops early, and would make the broken side look fast.
    fn ratio(&self, baseline: &Self) -> Option<f64> {
        let common = self.passed.iter().filter_map(|(work, seconds)| Some((seconds, baseline.passed.get(work)?)));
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
