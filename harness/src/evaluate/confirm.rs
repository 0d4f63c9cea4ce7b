//! Reruns differences until each is confirmed or shown to be chance.

use std::collections::BTreeMap;
use std::io;

use super::inquiry::Inquiry;
use super::results::{observe, observe_member};
use crate::judge::{Index, Terms, Trial};
use crate::model::{Attempt, Change, Confirmation, Key, NewFailure, Observation, Outcome, Run, Status, Verdict};
use crate::plan::{Again, Focus, Rerun, StepId};

/// Through how many of its packages a shared cause is confirmed.
const WITNESSES: usize = 3;

/// The steps to rerun on the baseline and on the candidate. A side that was decided without a step
/// has none. All the packages that one dependency blocks have the same pair.
type Pair = [Option<StepId>; 2];

/// The changes that one pair decides, as indices into the run's. The first speaks for them.
struct Hearing {
    pair: Pair,
    changes: Vec<usize>,
    /// For a benchmark: its suite, and its name there.
    member: Option<(String, String)>,
    trial: Trial,
    is_held: bool,
    debugger: Option<StepId>,
    /// For each side, a rerun that passed.
    passed: Pair,
    /// Its reruns so far.
    reruns: Vec<StepId>,
    ignores_stored: bool,
}

pub struct Findings {
    /// Whether the harness let every rerun finish.
    pub complete: bool,
    pub mishaps: Vec<Mishap>,
}

/// A build or precompilation that failed only by chance, or for want of time.
pub struct Mishap {
    pub failed: StepId,
    pub passed: StepId,
    /// As indices into the run's changes: the one that reports it, and those whose packages are yet to be evaluated.
    pub report: usize,
    pub held_up: Vec<usize>,
}

impl Inquiry<'_, '_> {
    /// Gives each change that has not been heard yet its final verdict.
    pub fn confirm(&mut self, run: &mut Run) -> io::Result<Findings> {
        let mut causes = self.hearings(run);
        self.hold(causes.iter_mut().flat_map(|cause| cause.iter_mut().take(WITNESSES)).collect())?;
        // Witnesses that do not all confirm a cause cannot speak for its other packages.
        let is_confirmed =
            |hearing: &Hearing| hearing.trial.ruling().verdict == run.changes[hearing.changes[0]].verdict;
        let doubted = causes.iter_mut().filter(|cause| !cause.iter().take(WITNESSES).all(is_confirmed));
        self.hold(doubted.flat_map(|cause| cause.iter_mut().skip(WITNESSES)).collect())?;
        // A stored verdict of `flaky` may have been the machine's bad day.
        let mut doubtful = Vec::from_iter(causes.iter_mut().flatten().filter(|hearing| self.is_doubtful(hearing)));
        for hearing in &mut doubtful {
            (hearing.trial, hearing.passed, hearing.ignores_stored) = (hearing.trial.restarted(), [None; 2], true);
        }
        self.hold(doubtful)?;
        self.debug(&mut causes)?;

        for cause in &causes {
            let witnesses: Vec<_> =
                cause.iter().take(WITNESSES).map(|hearing| run.changes[hearing.changes[0]].subject.clone()).collect();
            for hearing in cause {
                self.rule(run, hearing, &cause[0], &witnesses)?;
            }
        }
        Ok(Findings {
            complete: causes.iter().flatten().all(|hearing| hearing.trial.error().is_none()),
            mishaps: causes.iter().flatten().flat_map(|hearing| self.mishaps(hearing)).collect(),
        })
    }

    fn is_doubtful(&self, hearing: &Hearing) -> bool {
        let was_excused = hearing.is_held
            && hearing.trial.first_verdict() == Verdict::Regressed
            && hearing.trial.ruling().verdict == Verdict::Flaky;
        was_excused && hearing.reruns.first().is_some_and(|&step| self.scheduler.ledger.is_doubtful(step))
    }

    fn mishaps(&self, hearing: &Hearing) -> Vec<Mishap> {
        let sides = hearing.pair.into_iter().zip(hearing.passed).filter_map(|(first, passed)| first.zip(passed));
        let has_failed = |step| self.scheduler.ledger.outcome(self.graph, step).failure().is_some();
        // A package that has regressed keeps the row that shows it.
        let held_up = &hearing.changes[usize::from(hearing.trial.ruling().verdict == Verdict::Regressed)..];
        sides
            .filter(|&(first, _)| self.graph[first].produces() && has_failed(first) && !held_up.is_empty())
            .map(|(failed, passed)| Mishap { failed, passed, report: hearing.changes[0], held_up: held_up.to_vec() })
            .collect()
    }

    /// Grouped by cause, with the quickest first in each.
    fn hearings(&self, run: &Run) -> Vec<Vec<Hearing>> {
        let (index, steps) = (Index::new(run), self.row_steps());
        let mut causes: BTreeMap<_, BTreeMap<Pair, Hearing>> = BTreeMap::new();
        let mut changes: Vec<_> = run
            .changes
            .iter()
            .enumerate()
            .filter(|(_, change)| matches!(change.verdict, Verdict::Regressed | Verdict::Improved))
            .filter(|(_, change)| change.confirmation.is_none())
            .collect();
        // A package that fails itself speaks for those that it blocks.
        changes.sort_by_key(|(_, change)| {
            index.sides(change).is_some_and(|(a, b)| [a, b].iter().any(|seen| seen.outcome.status() == Status::Blocked))
        });
        for (number, change) in changes {
            let Some((baseline, candidate)) = index.sides(change) else { continue };
            let ends = [baseline, candidate].map(|seen| steps.of(change.about(), seen));
            let worse = usize::from(change.verdict == Verdict::Regressed);
            let Some(pair) = self.pair(ends, worse, change.crashed_step) else { continue };
            let mut signatures = Vec::from_iter(change.failures.iter().map(|new| &new.failure.signature));
            if signatures.is_empty() {
                signatures.push(baseline.outcome.failure().map_or(&change.subject, |failure| &failure.signature));
            }
            let trial = || {
                let [baseline, candidate] = [(0, baseline), (1, candidate)].map(|(side, seen)| {
                    let is_the_rows = pair[side] == ends[side].map(|end| self.scheduler.ledger.decider(end));
                    of_one_step(seen, is_the_rows, (side == worse).then_some(change.crashed_step))
                });
                let earlier = ends[0].and_then(|step| self.chance_failures.get(&step)).cloned();
                let terms = Terms::of(run, &change.variant, self.config.run.confirm.get());
                Trial::new(change.kind, terms, (baseline, candidate), earlier.filter(|_| worse == 1))
            };
            let hearing = || Hearing {
                pair,
                changes: Vec::new(),
                member: candidate.suite.clone().zip(candidate.member(&change.subject).map(String::from)),
                trial: trial(),
                is_held: false,
                debugger: None,
                passed: [None; 2],
                reruns: Vec::new(),
                ignores_stored: false,
            };
            let cause = causes.entry((&change.variant, change.kind, change.verdict, signatures)).or_default();
            cause.entry(pair).or_insert_with(hearing).changes.push(number);
        }
        let seconds = |hearing: &Hearing| -> f64 {
            hearing
                .pair
                .iter()
                .flatten()
                .filter_map(|&step| self.scheduler.ledger.entry(step))
                .map(|entry| entry.record.usage.seconds)
                .sum()
        };
        let by_cost = |cause: BTreeMap<Pair, Hearing>| {
            let mut hearings = Vec::from_iter(cause.into_values());
            hearings.sort_by(|a, b| seconds(a).total_cmp(&seconds(b)));
            hearings
        };
        causes.into_values().map(by_cost).collect()
    }

    /// The step that failed on the `worse` side, and its like on the other. Rerunning only the
    /// other side's tests would give a precompilation that fails by chance no chance to fail there.
    /// What was decided without a step, as resolution is, comes out the same every time.
    fn pair(&self, ends: Pair, worse: usize, crashed_step: Option<Key>) -> Option<Pair> {
        let (graph, ledger) = (&*self.graph, &self.scheduler.ledger);
        let mut pair = ends.map(|end| end.map(|step| ledger.decider(step)));
        pair[worse] = crashed_step.and_then(|key| graph.find(key)).or(pair[worse]);
        let role = graph[pair[worse]?].role();
        if let Some(other) = pair[1 - worse].filter(|&step| graph[step].role() != role) {
            let is_like =
                |step: &StepId| graph[*step].role() == role && ledger.outcome(graph, *step).failure().is_none();
            pair[1 - worse] = graph.below(other).into_iter().find(is_like).or(Some(other));
        }
        Some(pair)
    }

    /// Runs one more pair of each open trial, until none is open.
    fn hold(&mut self, mut hearings: Vec<&mut Hearing>) -> io::Result<()> {
        hearings.iter_mut().for_each(|hearing| hearing.is_held = true);
        loop {
            hearings.retain(|hearing| hearing.trial.next().is_some());
            let Some((attempt, _)) = hearings.first().and_then(|hearing| hearing.trial.next()) else { return Ok(()) };
            let mut focuses: BTreeMap<Pair, Focus> = BTreeMap::new();
            for hearing in &hearings {
                focuses.entry(hearing.pair).or_default().extend(hearing.member.clone().map(|(_, name)| (name, 1)));
            }
            let mut reruns = Vec::new();
            for hearing in &hearings {
                let factors = [1, hearing.trial.next().map_or(1, |(_, factor)| factor)];
                reruns.push([0, 1].map(|side| {
                    let (step, beside) = (hearing.pair[side]?, hearing.pair[1 - side]);
                    let (time_factor, focus) = (factors[side], focuses[&hearing.pair].clone());
                    Some(
                        self.graph
                            .add_rerun(step, Again { rerun: Rerun::Attempt(attempt), beside, time_factor, focus }),
                    )
                }));
            }
            for (hearing, pair) in hearings.iter_mut().zip(&reruns) {
                hearing.reruns.extend(pair.iter().flatten());
                if hearing.ignores_stored {
                    pair.iter().flatten().for_each(|&step| self.scheduler.ledger.ignore_stored(step));
                }
            }
            let title = format!("Confirming, attempt {attempt}");
            self.scheduler.run(self.graph, &title, &Vec::from_iter(reruns.iter().flatten().flatten().copied()))?;
            for (hearing, [baseline, candidate]) in hearings.iter_mut().zip(reruns) {
                for (passed, rerun) in hearing.passed.iter_mut().zip([baseline, candidate]) {
                    let has_passed = |&step: &StepId| self.scheduler.ledger.outcome(self.graph, step) == Outcome::Pass;
                    *passed = passed.or(rerun.filter(has_passed));
                }
                let first = &hearing.trial.pairs()[0];
                let (baseline, candidate) =
                    (self.observe(hearing, baseline, &first.0)?, self.observe(hearing, candidate, &first.1)?);
                hearing.trial.add(baseline, candidate);
            }
        }
    }

    fn observe(&mut self, hearing: &Hearing, rerun: Option<StepId>, first: &Observation) -> io::Result<Observation> {
        let (Some(step), ledger) = (rerun, &self.scheduler.ledger) else { return Ok(first.clone()) };
        let seen = observe(self.graph, ledger, step, &first.variant, self.folder)?;
        let member =
            hearing.member.as_ref().and_then(|(suite, name)| observe_member(ledger, step, (suite, &seen), name));
        Ok(member.unwrap_or(seen))
    }

    /// Runs one package of each new crash under the debugger.
    fn debug(&mut self, causes: &mut [Vec<Hearing>]) -> io::Result<()> {
        for hearing in causes.iter_mut().filter_map(|cause| cause.first_mut()).filter(|_| self.config.run.debugger) {
            let fatal = hearing.trial.pairs()[0].1.own_outcome().failure().map(|failure| &failure.signature);
            let failures = hearing.trial.ruling().failures;
            let is_new_crash = |new: &&NewFailure| {
                new.failure.reason.status() == Status::Crash
                    && new.baseline.seen == 0
                    && Some(&new.failure.signature) == fatal
            };
            let step = hearing.pair[1].filter(|&step| self.graph[step].job.can_debug());
            if let Some((crash, step)) = failures.iter().find(is_new_crash).map(|new| &new.failure).zip(step) {
                hearing.debugger = Some(
                    self.graph
                        .add_rerun(step, Again { time_factor: 2, ..Again::new(Rerun::Debugger(crash.phase), None) }),
                );
            }
        }
        let steps: Vec<_> = causes.iter().flatten().filter_map(|hearing| hearing.debugger).collect();
        self.scheduler.run(self.graph, "Taking native backtraces", &steps)
    }

    fn rule(
        &mut self,
        run: &mut Run,
        hearing: &Hearing,
        first_witness: &Hearing,
        witnesses: &[String],
    ) -> io::Result<()> {
        let trial = if hearing.is_held { &hearing.trial } else { &first_witness.trial };
        let (ruling, (baseline, candidate)) = (trial.ruling(), trial.tallies());
        let speaker = run.changes[hearing.changes[0]].subject.clone();
        for (place, &number) in hearing.changes.iter().enumerate() {
            let mut confirmation = Confirmation { baseline, candidate, ..Confirmation::default() };
            match (hearing.is_held, place) {
                (true, 0) => self.add_evidence(&mut confirmation, hearing)?,
                (true, _) => confirmation.through = vec![speaker.clone()],
                (false, _) => confirmation.through = witnesses.to_vec(),
            }
            let change: &mut Change = &mut run.changes[number];
            (change.verdict, change.note, change.confirmation) =
                (ruling.verdict, ruling.note.clone(), Some(confirmation));
            change.unconfirmed = ruling.unconfirmed;
            change.kind = ruling.kind;
            match (hearing.is_held, place) {
                (true, 0) => change.failures.clone_from(&ruling.failures),
                _ => adopt_rates(&mut change.failures, &ruling.failures),
            }
        }
        Ok(())
    }

    fn add_evidence(&mut self, confirmation: &mut Confirmation, hearing: &Hearing) -> io::Result<()> {
        for (attempt, (baseline, candidate)) in (1..).zip(hearing.trial.pairs()) {
            confirmation.attempts.extend([baseline, candidate].map(|seen| Attempt {
                variant: seen.variant.clone(),
                attempt,
                status: seen.outcome.status(),
                reason: seen.outcome.reason(),
                log: seen.log.clone(),
            }));
        }
        if let Some((step, entry)) = hearing.debugger.and_then(|step| Some((step, self.scheduler.ledger.entry(step)?)))
        {
            confirmation.backtrace.clone_from(&entry.record.finding.backtrace);
            confirmation.debugger_log = Some(self.folder.add_step_log(&self.graph[step], &entry.log())?);
        }
        Ok(())
    }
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

/// For a package that was not rerun itself, from the one that was.
fn adopt_rates(own: &mut Vec<NewFailure>, rerun: &[NewFailure]) {
    own.retain_mut(|new| {
        let same = rerun.iter().find(|other| other.failure.signature == new.failure.signature);
        same.map(|same| (new.baseline, new.candidate, new.confirmed) = (same.baseline, same.candidate, same.confirmed))
            .is_some()
    });
}
