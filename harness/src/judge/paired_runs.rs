//! Decides, from pairs of runs, whether a difference is real, and when enough have been seen.

use super::compare::{answer, compare};
use super::recurrence::Recurrence;
use super::sequential::Decision;
use super::standing::{Standing, standing};
use crate::model::{
    Allocation, AssertionKind, ChangeKind, NewFailure, Observation, Outcome, Reason, Tally, Verdict, duration,
};

/// How much more time a step gets in order to show whether it is slow or stuck.
const MORE_TIME: u32 = 3;
/// A package that outlasts its time limit has regressed if it takes this many times as long as on the baseline.
/// Below that, it was close to the limit anyway.
const LEAST_SLOWDOWN: f64 = 2.0;
/// Where the time could go to other packages, a failure has this many pairs in which to come a second time.
const PAIRS_UNDER_A_BUDGET: u32 = 3;
pub const NOT_ENDED: &str = "its reruns have not ended";

/// What confirming needs to know of the run and of the two variants.
#[derive(Debug, Clone)]
pub struct ConfirmSettings {
    /// How many pairs must agree, the first included.
    pub confirm: u32,
    pub baseline_assertions: Vec<AssertionKind>,
    /// How many times as long as the baseline the variant is expected to take.
    pub expected_slowdown: f64,
    /// Whether to give up early on a failure that has come only once, unless it is a crash.
    pub has_budget: bool,
}

/// The runs of one difference so far.
pub struct PairedRuns {
    kind: ChangeKind,
    settings: ConfirmSettings,
    /// The baseline's result and the candidate's, from the first run on.
    pairs: Vec<(Observation, Observation)>,
    /// A failure of the baseline's that came before the first pair, and did not come again in it.
    earlier_baseline: Option<Observation>,
    recurrence: Recurrence,
}

/// What the runs so far make of a difference.
#[derive(Debug, PartialEq)]
pub struct Assessment {
    pub kind: ChangeKind,
    pub verdict: Verdict,
    pub note: Option<String>,
    pub unconfirmed: bool,
    pub failures: Vec<NewFailure>,
}

impl PairedRuns {
    pub fn new(
        kind: ChangeKind,
        settings: ConfirmSettings,
        (baseline, candidate): (Observation, Observation),
        earlier_baseline: Option<Observation>,
    ) -> Self {
        let mut recurrence = Recurrence::new(baseline.clone(), settings.confirm, &settings.baseline_assertions);
        earlier_baseline.iter().for_each(|seen| recurrence.add_baseline(seen));
        recurrence.add_candidate(&candidate);
        Self { kind, settings, pairs: vec![(baseline, candidate)], earlier_baseline, recurrence }
    }

    pub fn add(&mut self, baseline: Observation, candidate: Observation) {
        self.pairs.push((baseline, candidate));
        let (baseline, candidate) = &self.pairs[self.pairs.len() - 1];
        if self.error().is_none() {
            // The extra time has only shown how long it takes, which is more than it has.
            let is_too_slow = self.pairs.len() == 2 && self.slow_pass().is_some();
            self.recurrence.add_baseline(baseline);
            self.recurrence.add_candidate(if is_too_slow { &self.pairs[0].1 } else { candidate });
        }
    }

    pub fn pairs(&self) -> &[(Observation, Observation)] {
        &self.pairs
    }

    /// The number of the next attempt, and the multiple of its time limit that the candidate gets.
    pub fn next(&self) -> Option<(u32, u32)> {
        let attempt = self.pairs.len() as u32 + 1;
        let has_had_its_time = self.settings.has_budget && attempt > PAIRS_UNDER_A_BUDGET;
        let goes_on = match self.recurrence.decision() {
            Decision::Real => false,
            Decision::Open => !(has_had_its_time && self.recurrence.has_failed_once_without_a_crash()),
            Decision::Chance => attempt <= self.settings.confirm && self.is_unanimous(),
        };
        let factor = if attempt == 2 && self.timed_out(0) { MORE_TIME } else { 1 };
        (goes_on && self.error().is_none() && !self.was_close_to_its_limit()).then_some((attempt, factor))
    }

    pub fn tallies(&self) -> (Tally, Tally) {
        let baseline = self.earlier_baseline.iter().chain(self.pairs.iter().map(|pair| &pair.0));
        (tally(baseline), tally(self.pairs.iter().map(|pair| &pair.1)))
    }

    /// The verdict of the first pair alone.
    pub fn first_verdict(&self) -> Verdict {
        let (baseline, candidate) = &self.pairs[0];
        compare(self.kind, baseline, candidate).unwrap_or(Verdict::Changed)
    }

    pub fn assessment(&self) -> Assessment {
        let first = self.first_verdict();
        let assessment = |verdict, note| {
            let failures = self.recurrence.failures(verdict == Verdict::Regressed);
            Assessment { kind: self.kind, verdict, note, unconfirmed: false, failures }
        };
        if self.was_close_to_its_limit() {
            let note = self.slow_pass().map(|seconds| self.slowness(seconds));
            return Assessment { kind: ChangeKind::Time, failures: Vec::new(), ..assessment(Verdict::Changed, note) };
        }
        if self.recurrence.decision() == Decision::Real || self.recurrence.has_new_assertion() {
            let hangs = || format!("it hangs: {MORE_TIME} times the time limit was not enough either");
            let note = self.slow_pass().map(|seconds| self.slowness(seconds)).or(self.timed_out(1).then(hangs));
            return Assessment { kind: ChangeKind::Status, ..assessment(Verdict::Regressed, note) };
        }
        if let Some(error) = self.error().or(self.next().map(|_| NOT_ENDED)) {
            let unconfirmed = first == Verdict::Regressed;
            return Assessment { unconfirmed, ..assessment(Verdict::Changed, Some(format!("not confirmed: {error}"))) };
        }
        match self.is_unanimous() {
            true => assessment(first, None),
            false => assessment(
                Verdict::Flaky,
                self.is_unstable().then(|| "unstable: it varies on the baseline itself".to_owned()),
            ),
        }
    }

    fn error(&self) -> Option<&str> {
        self.pairs.iter().flat_map(|(a, b)| [a, b]).find_map(|seen| match &seen.outcome {
            Outcome::Error(message) => Some(message.as_str()),
            _ => None,
        })
    }

    /// Whether every pair has the first one's verdict. New failures are not judged so, but by their recurrence.
    fn is_unanimous(&self) -> bool {
        let first = self.first_verdict();
        let is_new_failure = (self.kind, first) == (ChangeKind::Status, Verdict::Regressed);
        !is_new_failure
            && self.pairs.iter().all(|(baseline, candidate)| compare(self.kind, baseline, candidate) == Some(first))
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
        let (baseline, second) = self.pairs.get(1)?;
        let does_as_well = !matches!(compare(ChangeKind::Status, baseline, second), Some(Verdict::Regressed));
        let has_ended = second.outcome.failure().is_none_or(|failure| failure.reason != Reason::TimeLimit);
        let needed_more = second.duration >= self.pairs[0].1.duration;
        if self.timed_out(0) && does_as_well && has_ended && needed_more { second.duration } else { None }
    }

    /// Whether the candidate is over its time limit for being only a little slower than expected.
    fn was_close_to_its_limit(&self) -> bool {
        let baseline = self.pairs.get(1).and_then(|(baseline, _)| baseline.duration);
        let allowed = LEAST_SLOWDOWN * self.settings.expected_slowdown;
        self.slow_pass().zip(baseline).is_some_and(|(seconds, before)| seconds < allowed * before)
    }

    fn slowness(&self, seconds: f64) -> String {
        let before = self.pairs[1].0.duration.map(|seconds| format!(", against {} on the baseline", duration(seconds)));
        format!("slower, not stuck: given more time it finished in {}{}", duration(seconds), before.unwrap_or_default())
    }
}

fn tally<'a>(side: impl Iterator<Item = &'a Observation>) -> Tally {
    let mut tally = Tally::default();
    for seen in side.filter(|seen| standing(&seen.outcome) != Standing::Unseen) {
        let crashed = seen.crashes().next().is_some();
        tally.runs += 1;
        tally.failures += u32::from(crashed || seen.outcome.failure().is_some());
        tally.crashes += u32::from(crashed);
    }
    tally
}
