//! Decides, from pairs of runs, whether a difference is real, and when enough have been seen.

use super::compare::{Standing, answer, compare, standing};
use crate::model::{Allocation, ChangeKind, Observation, Outcome, Reason, Tally, Verdict, duration};

/// How much more time a step gets in order to show whether it is slow or stuck.
const MORE_TIME: u32 = 3;

pub struct Trial {
    kind: ChangeKind,
    /// The baseline's result and the candidate's, from the first run on.
    pairs: Vec<(Observation, Observation)>,
    wanted: u32,
}

#[derive(Debug, PartialEq)]
pub struct Ruling {
    pub kind: ChangeKind,
    pub verdict: Verdict,
    pub note: Option<String>,
    pub unconfirmed: bool,
}

impl Trial {
    /// `wanted` is how many pairs must agree, this first one included.
    pub fn new(kind: ChangeKind, baseline: Observation, candidate: Observation, wanted: u32) -> Self {
        Self { kind, pairs: vec![(baseline, candidate)], wanted }
    }

    pub fn add(&mut self, baseline: Observation, candidate: Observation) {
        self.pairs.push((baseline, candidate));
    }

    pub fn pairs(&self) -> &[(Observation, Observation)] {
        &self.pairs
    }

    /// The number of the next attempt, and the multiple of its time limit that the candidate gets.
    /// One pair that disagrees ends the trial, except that a new crash's rate is worth knowing.
    pub fn next(&self) -> Option<(u32, u32)> {
        let attempt = self.pairs.len() as u32 + 1;
        let (baseline, candidate) = self.tallies();
        let goes_on = self.is_unanimous() || (candidate.crashes > 0 && baseline.crashes == 0);
        let factor = if attempt == 2 && self.timed_out(0) { MORE_TIME } else { 1 };
        (attempt <= self.wanted && self.error().is_none() && goes_on).then_some((attempt, factor))
    }

    pub fn tallies(&self) -> (Tally, Tally) {
        let (baseline, candidate): (Vec<_>, Vec<_>) =
            self.pairs.iter().map(|(a, b)| (standing(&a.outcome), standing(&b.outcome))).unzip();
        (tally(&baseline), tally(&candidate))
    }

    pub fn ruling(&self) -> Ruling {
        let (baseline, candidate) = &self.pairs[0];
        let (kind, first) = (self.kind, compare(self.kind, baseline, candidate).unwrap_or(Verdict::Changed));
        let ruling = |verdict, note| Ruling { kind, verdict, note, unconfirmed: false };
        if let Some(error) = self.error() {
            let unconfirmed = first == Verdict::Regressed;
            return Ruling { unconfirmed, ..ruling(Verdict::Changed, Some(format!("not confirmed: {error}"))) };
        }
        if let Some(seconds) = self.slow_pass() {
            let before =
                self.pairs[1].0.duration.map(|seconds| format!(", against {} on the baseline", duration(seconds)));
            let note = format!(
                "slower, not stuck: given more time it passed in {}{}",
                duration(seconds),
                before.unwrap_or_default()
            );
            return Ruling { kind: ChangeKind::Time, ..ruling(Verdict::Changed, Some(note)) };
        }
        match self.is_unanimous() {
            true => ruling(
                first,
                self.timed_out(1).then(|| format!("it hangs: {MORE_TIME} times the time limit was not enough either")),
            ),
            false => ruling(
                Verdict::Flaky,
                self.is_unstable().then(|| "unstable: it varies on the baseline itself".to_owned()),
            ),
        }
    }

    pub fn error(&self) -> Option<&str> {
        self.pairs.iter().flat_map(|(a, b)| [a, b]).find_map(|seen| match &seen.outcome {
            Outcome::Error(message) => Some(message.as_str()),
            _ => None,
        })
    }

    fn is_unanimous(&self) -> bool {
        let mut verdicts = self.pairs.iter().map(|(baseline, candidate)| compare(self.kind, baseline, candidate));
        let first = verdicts.next().flatten();
        verdicts.all(|verdict| verdict == first)
            && !self.is_unstable()
            && (self.kind != ChangeKind::Allocation || self.stands_clear())
    }

    fn is_unstable(&self) -> bool {
        let mut answers = self
            .pairs
            .iter()
            .filter(|(baseline, _)| baseline.outcome == Outcome::Pass)
            .map(|(baseline, _)| answer(baseline));
        self.kind == ChangeKind::Output && answers.any(|one| one != answer(&self.pairs[0].0))
    }

    /// A probe whose allocations vary from process to process wins five pairs once in 32 times. So
    /// the two sides must also lie further apart than the lower one varies.
    fn stands_clear(&self) -> bool {
        let Some(pairs) =
            self.pairs.iter().map(|(a, b)| a.reading.allocation.zip(b.reading.allocation)).collect::<Option<Vec<_>>>()
        else {
            return true;
        };
        let is_clear = |figure: fn(&Allocation) -> u64| {
            let (baseline, candidate): (Vec<_>, Vec<_>) = pairs.iter().map(|(a, b)| (figure(a), figure(b))).unzip();
            let mut sides = [baseline, candidate];
            sides.iter_mut().for_each(|side| side.sort());
            sides.sort();
            let [lower, higher] = sides;
            higher[0] + lower[0] > 2 * lower[lower.len() - 1]
        };
        is_clear(|one| one.bytes) || is_clear(|one| one.allocations)
    }

    /// Whether the candidate ran out of time in every pair up to the one at `index`.
    fn timed_out(&self, index: usize) -> bool {
        let timed_out = |(_, candidate): &(_, Observation)| {
            candidate.outcome.failure().is_some_and(|failure| failure.reason == Reason::TimeLimit)
        };
        self.pairs.get(..=index).is_some_and(|pairs| pairs.iter().all(timed_out))
    }

    /// The time in which the candidate passed, if it needed the extra time to.
    fn slow_pass(&self) -> Option<f64> {
        let (_, second) = self.pairs.get(1).filter(|(baseline, second)| {
            self.timed_out(0) && baseline.outcome == Outcome::Pass && second.outcome == Outcome::Pass
        })?;
        second.duration.filter(|&seconds| Some(seconds) >= self.pairs[0].1.duration)
    }
}

fn tally(standings: &[Standing]) -> Tally {
    let count = |wanted: &[Standing]| standings.iter().filter(|standing| wanted.contains(standing)).count() as u32;
    Tally {
        runs: standings.len() as u32 - count(&[Standing::Unseen]),
        failures: count(&[Standing::Fails, Standing::Crashes]),
        crashes: count(&[Standing::Crashes]),
    }
}
