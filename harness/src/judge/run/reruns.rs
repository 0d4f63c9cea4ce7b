//! Reruns one pair of steps until its difference is confirmed or shown to be chance.

use super::difference::{Difference, Pair};
use super::first_results::ChanceFailure;
use crate::judge::observe::{observe_benchmark, observe_with_log};
use crate::judge::{Attachments, ConfirmSettings, PairedRuns};
use crate::model::{Attempt, Change, Confirmation, NewFailure, Observation, Outcome, Reason, Status, Verdict};
use crate::plan::{Pending, Priority, Rerun, RerunOptions, StepId, Steps};

/// The reruns that decide some differences, which have one cause and one pair of steps.
pub struct Reruns {
    /// The first is the one that the reruns are compared with: of a package that fails itself, if there is one.
    differences: Vec<Difference>,
    settings: ConfirmSettings,
    runs: PairedRuns,
    /// `None` until they are started.
    priority: Option<Priority>,
    /// For each side, a rerun that passed.
    passed: Pair,
    /// Whether the first rerun came from the store, and few runs have given it.
    is_doubtful: bool,
    ignores_stored: bool,
    debugger: Option<StepId>,
}

impl Reruns {
    pub fn new(difference: Difference, settings: ConfirmSettings) -> Self {
        Self {
            runs: first_pair(&difference, &settings),
            differences: vec![difference],
            settings,
            priority: None,
            passed: [None; 2],
            is_doubtful: false,
            ignores_stored: false,
            debugger: None,
        }
    }

    pub fn add(&mut self, difference: Difference) {
        let place = |one: &Difference| (one.is_blocked, one.subject, one.change.subject.clone());
        self.differences.push(difference);
        let last = self.differences.len() - 1;
        if place(&self.differences[last]) < place(self.first()) {
            self.differences.swap(0, last);
            self.restart();
        }
    }

    /// Gives what is left without the differences of the subjects that are `removed`.
    pub fn without(mut self, removed: impl Fn(usize) -> bool) -> Option<Self> {
        if !removed(self.first().subject) {
            self.differences.retain(|difference| !removed(difference.subject));
            return Some(self);
        }
        let mut left = self.differences.into_iter().filter(|difference| !removed(difference.subject));
        let mut reruns = Self::new(left.next()?, self.settings);
        left.for_each(|difference| reruns.add(difference));
        Some(reruns)
    }

    /// The reruns that have ended are read again at no cost.
    fn restart(&mut self) {
        (self.runs, self.passed) = (first_pair(self.first(), &self.settings), [None; 2]);
    }

    pub fn first(&self) -> &Difference {
        &self.differences[0]
    }

    pub fn start(&mut self, priority: Priority, expected_slowdown: f64) {
        (self.priority, self.settings.expected_slowdown) = (Some(priority), expected_slowdown);
        self.restart();
    }

    pub fn is_started(&self) -> bool {
        self.priority.is_some()
    }

    pub fn is_decided(&self) -> bool {
        self.is_started() && self.runs.next().is_none()
    }

    /// Whether they have come to another verdict than the first results.
    pub fn disagree(&self) -> bool {
        self.is_decided() && self.verdict() != self.first().change.verdict
    }

    pub fn verdict(&self) -> Verdict {
        self.runs.assessment().verdict
    }

    pub fn timed_out(&self) -> bool {
        self.first().first.1.outcome.failure().is_some_and(|failure| failure.reason == Reason::TimeLimit)
    }

    /// What the first pair took.
    pub fn seconds(&self, steps: &Steps) -> f64 {
        let entries = self.first().pair.into_iter().flatten().filter_map(|step| steps.entry(step));
        entries.map(|entry| entry.record.usage.seconds).sum()
    }

    /// The steps of the next pair, if it takes one.
    pub fn next_pair(&self, steps: &mut Steps) -> Option<Pair> {
        let ((attempt, factor), Difference { pair, selection, .. }) = (self.runs.next()?, self.first());
        Some([(0, 1), (1, factor)].map(|(side, time_factor)| {
            let options = RerunOptions::new(Rerun::Attempt(attempt), pair[1 - side]);
            let options = RerunOptions { time_factor, benchmarks: selection.clone(), ..options };
            Some(steps.graph.add_rerun(pair[side]?, options))
        }))
    }

    pub fn advance(&mut self, steps: &mut Steps, files: &mut Attachments) -> Result<(), Pending> {
        let Some(priority) = self.priority else { return Ok(()) };
        while let Some(pair) = self.next_pair(steps) {
            if self.ignores_stored {
                pair.into_iter().flatten().for_each(|step| steps.ignore_stored(step));
            }
            let both = Vec::from_iter(pair.into_iter().flatten());
            steps.want(both.iter().copied(), priority)?;
            if both.iter().any(|&step| steps.outcome(step).status() == Status::Killed) {
                steps.want_on_one_machine(&both, priority)?;
            }
            self.add_pair(pair, steps, files);
            // A stored verdict of `flaky` may have been the machine's bad day.
            if self.is_doubtful && self.runs.first_verdict() == Verdict::Regressed && self.verdict() == Verdict::Flaky {
                (self.is_doubtful, self.ignores_stored) = (false, true);
                self.restart();
            }
        }
        Ok(())
    }

    fn add_pair(&mut self, pair: Pair, steps: &Steps, files: &mut Attachments) {
        if self.runs.pairs().len() == 1 {
            self.is_doubtful = pair.into_iter().flatten().any(|step| steps.is_doubtful(step));
        }
        for (passed, rerun) in self.passed.iter_mut().zip(pair) {
            *passed = passed.or(rerun.filter(|&step| steps.outcome(step) == Outcome::Pass));
        }
        let Difference { first, benchmark, .. } = self.first();
        let mut observe = |rerun: Option<StepId>, first: &Observation| {
            let Some(step) = rerun else { return first.clone() };
            let seen = observe_with_log(steps, step, &first.variant, files);
            benchmark
                .as_ref()
                .and_then(|(suite, name)| observe_benchmark(steps, step, (suite, &seen), name))
                .unwrap_or(seen)
        };
        let (baseline, candidate) = (observe(pair[0], &first.0), observe(pair[1], &first.1));
        self.runs.add(baseline, candidate);
    }

    /// The builds and precompilations that failed at first, by chance or for want of time, and passed in a rerun.
    pub fn chance_failures(&self, steps: &Steps) -> Vec<ChanceFailure> {
        let sides = self.first().pair.into_iter().zip(self.passed).filter_map(|(first, passed)| first.zip(passed));
        let blocks = |step: StepId| steps.graph[step].produces() && steps.outcome(step).failure().is_some();
        sides.filter(|&(failed, _)| blocks(failed)).map(|(failed, better)| ChanceFailure { failed, better }).collect()
    }

    /// Asks for a run under the debugger, if the candidate's step ended with a new crash.
    pub fn want_backtrace(&mut self, steps: &mut Steps) -> Result<(), Pending> {
        let fatal = self.first().first.1.own_outcome().failure().map(|failure| &failure.signature);
        let is_new_crash = |new: &NewFailure| {
            new.failure.reason.status() == Status::Crash
                && new.baseline.seen == 0
                && Some(&new.failure.signature) == fatal
        };
        let step = self.first().pair[1].filter(|&step| steps.graph[step].job.can_debug());
        if let Some((crash, step)) = self.runs.assessment().failures.into_iter().find(is_new_crash).zip(step) {
            let options = RerunOptions::new(Rerun::Debugger(crash.failure.phase), None);
            self.debugger = Some(steps.graph.add_rerun(step, RerunOptions { time_factor: 2, ..options }));
        }
        steps.want(self.debugger, Priority::Normal)
    }

    /// The first difference's change, with the verdict so far and its evidence.
    pub fn first_change(&self, steps: &Steps, files: &mut Attachments) -> Change {
        let mut change = self.decide(&self.first().change, Vec::new());
        change.failures = self.runs.assessment().failures;
        let confirmation = change.confirmation.get_or_insert_default();
        for (attempt, (baseline, candidate)) in (1..).zip(self.runs.pairs()) {
            confirmation.attempts.extend([baseline, candidate].map(|seen| Attempt {
                variant: seen.variant.clone(),
                attempt,
                status: seen.outcome.status(),
                reason: seen.outcome.reason(),
                log: seen.log.clone(),
            }));
        }
        if let Some((step, entry)) = self.debugger.and_then(|step| Some((step, steps.entry(step)?))) {
            confirmation.backtrace.clone_from(&entry.record.finding.backtrace);
            confirmation.debugger_log = files.step_log(steps, step);
        }
        change
    }

    /// The changes of all its differences, by its own reruns.
    pub fn changes(&self, steps: &Steps, files: &mut Attachments) -> Vec<Change> {
        let through = [self.first().change.subject.clone()];
        let others = self.differences[1..].iter().map(|other| self.decide(&other.change, through.to_vec()));
        std::iter::once(self.first_change(steps, files)).chain(others).collect()
    }

    /// The same by the reruns of a `representative`, one of the packages `through` which its cause is confirmed.
    pub fn changes_by(&self, representative: &Self, through: &[String]) -> Vec<Change> {
        self.differences.iter().map(|own| representative.decide(&own.change, through.to_vec())).collect()
    }

    fn decide(&self, change: &Change, through: Vec<String>) -> Change {
        let (assessment, (baseline, candidate)) = (self.runs.assessment(), self.runs.tallies());
        let with_rates = |own: &NewFailure| {
            let same = assessment.failures.iter().find(|other| other.failure.signature == own.failure.signature)?;
            Some(NewFailure {
                baseline: same.baseline,
                candidate: same.candidate,
                confirmed: same.confirmed,
                ..own.clone()
            })
        };
        Change {
            failures: change.failures.iter().filter_map(with_rates).collect(),
            kind: assessment.kind,
            verdict: assessment.verdict,
            note: assessment.note,
            unconfirmed: assessment.unconfirmed,
            confirmation: Some(Confirmation { baseline, candidate, through, ..Confirmation::default() }),
            ..change.clone()
        }
    }
}

fn first_pair(difference: &Difference, settings: &ConfirmSettings) -> PairedRuns {
    let Difference { change, first, earlier_baseline, .. } = difference;
    PairedRuns::new(change.kind, settings.clone(), first.clone(), earlier_baseline.clone())
}
