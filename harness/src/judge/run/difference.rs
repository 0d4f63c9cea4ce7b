//! A change that is yet to be confirmed, and the steps whose reruns decide it.

use std::collections::HashMap;

use crate::judge::Index;
use crate::judge::observe::RowSteps;
use crate::model::{Change, ChangeKind, Key, Observation, Outcome, Run, Status, Verdict};
use crate::plan::{BenchmarkSelection, StepId, Steps};

/// The steps to rerun on the baseline and on the candidate. A side that was decided without a step
/// has none. All the packages that one dependency blocks have the same pair.
pub type Pair = [Option<StepId>; 2];

/// Equal for the differences that have one cause.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CauseId {
    pub variant: String,
    kind: ChangeKind,
    pub verdict: Verdict,
    signatures: Vec<String>,
}

/// A change that the first results suggest, with the pair of steps to rerun in order to confirm it.
pub struct Difference {
    /// Its subject's place among the run's.
    pub subject: usize,
    /// As the first results give it.
    pub change: Change,
    pub cause: CauseId,
    pub pair: Pair,
    pub is_blocked: bool,
    /// What the first results say of the pair's steps.
    pub first: (Observation, Observation),
    /// How the baseline failed before that, by chance.
    pub earlier_baseline: Option<Observation>,
    /// For a benchmark: its suite, and its name there.
    pub benchmark: Option<(String, String)>,
    /// All of that suite's benchmarks that the pair is rerun for.
    pub selection: BenchmarkSelection,
}

/// Takes from one subject's `rows` the changes that reruns can decide. `chance_failures` are by the baseline's step.
pub fn take_differences(
    subject: usize,
    rows: &mut Run,
    row_steps: &RowSteps<'_>,
    chance_failures: &HashMap<StepId, Observation>,
    steps: &Steps,
) -> Vec<Difference> {
    let (changes, index) = (std::mem::take(&mut rows.changes), Index::new(rows));
    let difference = |change: &Change| {
        if !matches!(change.verdict, Verdict::Regressed | Verdict::Improved) {
            return None;
        }
        let (baseline, candidate) = index.sides(change)?;
        let ends = [baseline, candidate].map(|seen| row_steps.of(change.about(), seen));
        let worse = usize::from(change.verdict == Verdict::Regressed);
        let pair = pair(steps, ends, worse, change.crashed_step)?;
        let mut signatures = Vec::from_iter(change.failures.iter().map(|new| new.failure.signature.clone()));
        if signatures.is_empty() {
            signatures.push(baseline.outcome.failure().map_or(&change.subject, |failure| &failure.signature).clone());
        }
        let first = [(0, baseline), (1, candidate)].map(|(side, seen)| {
            let is_the_rows = pair[side] == ends[side].map(|end| steps.decider(end));
            of_one_step(seen, is_the_rows, (side == worse).then_some(change.crashed_step))
        });
        Some(Difference {
            subject,
            change: change.clone(),
            cause: CauseId { variant: change.variant.clone(), kind: change.kind, verdict: change.verdict, signatures },
            pair,
            is_blocked: [baseline, candidate].iter().any(|seen| seen.outcome.status() == Status::Blocked),
            first: first.into(),
            earlier_baseline: if worse == 1 {
                ends[0].and_then(|step| chance_failures.get(&step)).cloned()
            } else {
                None
            },
            benchmark: candidate.suite.clone().zip(candidate.member(&change.subject).map(String::from)),
            selection: BenchmarkSelection::new(),
        })
    };
    let (mut differences, mut others) = (Vec::new(), Vec::new());
    for change in &changes {
        match difference(change) {
            Some(difference) => differences.push(difference),
            None => others.push(change.clone()),
        }
    }
    rows.changes = others;
    select_benchmarks(&mut differences);
    differences
}

/// One rerun of a suite serves all of its changed benchmarks.
fn select_benchmarks(differences: &mut [Difference]) {
    let mut selections: HashMap<Pair, BenchmarkSelection> = HashMap::new();
    for Difference { pair, benchmark, .. } in &*differences {
        selections.entry(*pair).or_default().extend(benchmark.clone().map(|(_, name)| (name, 1)));
    }
    for difference in differences.iter_mut().filter(|difference| difference.benchmark.is_some()) {
        difference.selection.clone_from(&selections[&difference.pair]);
    }
}

/// The step that failed on the `worse` side, and its like on the other. Rerunning only the
/// other side's tests would give a precompilation that fails by chance no chance to fail there.
/// What was decided without a step, as resolution is, comes out the same every time.
fn pair(steps: &Steps, ends: Pair, worse: usize, crashed_step: Option<Key>) -> Option<Pair> {
    let graph = &steps.graph;
    let mut pair = ends.map(|end| end.map(|step| steps.decider(step)));
    pair[worse] = crashed_step.and_then(|key| graph.find(key)).or(pair[worse]);
    let role = graph[pair[worse]?].role();
    if let Some(other) = pair[1 - worse].filter(|&step| graph[step].role() != role) {
        let is_like = |step: &StepId| graph[*step].role() == role && steps.outcome(*step).failure().is_none();
        pair[1 - worse] = graph.below(other).into_iter().find(is_like).or(Some(other));
    }
    Some(pair)
}

/// What the row `seen` says of the one step that is rerun: its own, or else one that it needs and that ended well.
/// On the worse side, only the crashes of `crashed_step` are in question.
fn of_one_step(seen: &Observation, is_the_rows: bool, crashed_step: Option<Option<Key>>) -> Observation {
    let mut seen = seen.clone();
    if !is_the_rows {
        (seen.outcome, seen.without_crashes, seen.tests) = (Outcome::Pass, None, None);
    }
    if let Some(step) = crashed_step {
        seen.survived_crashes.retain(|crash| crash.step == step);
        if seen.survived_crashes.is_empty() {
            seen.outcome = seen.without_crashes.take().unwrap_or(seen.outcome);
        }
    }
    seen
}
