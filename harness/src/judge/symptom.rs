//! One particular difference, and whether another compiler or another program shows the same.

use super::compare::answer;
use super::failures::{FailureId, new_failures};
use super::standing::{Standing, standing};
use crate::model::{Allocation, ChangeKind, Failure, Key, Measure, Observation, Outcome, Sign, TimeChange, Timing};

/// One difference between two results, which bisection and reduction look for in further results.
pub struct Symptom {
    aspect: Aspect,
    /// The baseline's result, and the one that differs from it. That need not be for the worse.
    pub good: Observation,
    pub bad: Observation,
    /// The new failure that is looked for, if there is one.
    failure: Option<(FailureId, Failure)>,
    /// The step that has it, if that is one which the subject's own step needs.
    pub failing_step: Option<Key>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Aspect {
    /// One failure among others, or a crash that is survived, which the status alone does not show.
    Failure,
    Status,
    Output,
    Allocation,
    Measure(Measure),
    /// A probe's time, as a multiple of the baseline's.
    Time(f64),
}

impl Aspect {
    fn kind(self) -> ChangeKind {
        match self {
            Self::Failure | Self::Status => ChangeKind::Status,
            Self::Output => ChangeKind::Output,
            Self::Measure(measure) => measure.change_kind(),
            Self::Allocation => ChangeKind::Allocation,
            Self::Time(_) => ChangeKind::Time,
        }
    }
}

/// A failure's signature, and the empty text for what works. `None` says nothing of the compiler.
fn mark(seen: &Observation) -> Option<&str> {
    match standing(&seen.outcome) {
        Standing::Works | Standing::Loads => Some(""),
        _ => Some(&seen.outcome.failure()?.signature),
    }
}

impl Symptom {
    /// The gravest difference between two results, or the gravest of that `kind`. With a `cause`, it is a new
    /// failure that has this text in its signature.
    pub fn between(
        good: &Observation,
        bad: &Observation,
        kind: Option<ChangeKind>,
        cause: Option<&str>,
    ) -> Option<Self> {
        let both_pass = good.outcome == Outcome::Pass && bad.outcome == Outcome::Pass;
        let mut new = new_failures(good, bad);
        if let Some(cause) = cause {
            new.retain(|new| new.failure.signature.contains(cause));
            new.sort_by_key(|new| new.failure.signature != cause);
            new.first()?;
        }
        let new = new.into_iter().next();
        let is_other = |failure: &Failure| Some(failure.signature.as_str()) != mark(bad);
        let hidden = mark(good) != Some("")
            || bad.crashes().any(|(crash, _)| is_other(crash))
            || cause.is_some() && new.as_ref().is_some_and(|new| is_other(&new.failure));
        let differs = |aspect: &Aspect| match aspect {
            Aspect::Failure => hidden && new.is_some(),
            Aspect::Status => mark(good).zip(mark(bad)).is_some_and(|(a, b)| a != b),
            _ if !both_pass => false,
            Aspect::Output => answer(good) != answer(bad),
            Aspect::Allocation => good.reading.allocation.zip(bad.reading.allocation).is_some_and(|(a, b)| a != b),
            Aspect::Measure(measure) => {
                good.measures.get(measure).zip(bad.measures.get(measure)).is_some_and(|(a, b)| {
                    (a - b).abs() >= measure.least_of_note() && a.max(*b) >= a.min(*b) * measure.least_factor()
                })
            }
            Aspect::Time(_) => false,
        };
        let measures = bad.measures.keys().copied().map(Aspect::Measure);
        let aspects = [Aspect::Failure, Aspect::Status, Aspect::Output, Aspect::Allocation].into_iter().chain(measures);
        let aspect = aspects.filter(|aspect| kind.is_none_or(|kind| kind == aspect.kind())).find(differs)?;
        let new = if aspect == Aspect::Failure { new } else { None };
        let (failing_step, failure) = new.map(|new| (new.step, (new.id, new.failure.into_owned()))).unzip();
        Some(Self { aspect, good: good.clone(), bad: bad.clone(), failure, failing_step: failing_step.flatten() })
    }

    pub fn of_timing(good: &Observation, bad: &Observation, timing: &Timing) -> Option<Self> {
        let symptom = Self {
            aspect: Aspect::Time(timing.ratio.ratio),
            good: good.clone(),
            bad: bad.clone(),
            failure: None,
            failing_step: None,
        };
        matches!(timing.change, TimeChange::Slower | TimeChange::Faster).then_some(symptom)
    }

    pub fn kind(&self) -> ChangeKind {
        self.aspect.kind()
    }

    pub fn sides(&self) -> [&Observation; 2] {
        [&self.good, &self.bad]
    }

    /// For a change in status: the failure, with the side that has it. That is the baseline if it has been fixed.
    pub fn failure(&self) -> Option<(usize, &Failure)> {
        match self.aspect {
            Aspect::Failure => Some((1, &self.failure.as_ref()?.1)),
            Aspect::Status => [1, 0].into_iter().find_map(|side| Some((side, self.sides()[side].outcome.failure()?))),
            _ => None,
        }
    }

    /// Whether it lies in a measure of a whole package.
    pub fn is_measured(&self) -> bool {
        matches!(self.aspect, Aspect::Measure(_))
    }

    /// Whether it takes [`Self::sign_of_timing`] to tell.
    pub fn is_timed(&self) -> bool {
        matches!(self.aspect, Aspect::Time(_))
    }

    /// A figure counts for the end that it is nearer to.
    pub fn sign(&self, seen: &Observation) -> Sign {
        let nearer = |figure: &dyn Fn(&Observation) -> Option<f64>| {
            let (own, good, bad) = (figure(seen)?, figure(&self.good)?, figure(&self.bad)?);
            Some((own - bad).abs() < (own - good).abs())
        };
        let is_bad = match self.aspect {
            Aspect::Failure => self.has_failure(seen),
            Aspect::Status if mark(seen) == mark(&self.bad) => Some(true),
            Aspect::Status => (mark(seen) == mark(&self.good) || mark(seen) == Some("")).then_some(false),
            _ if seen.outcome != Outcome::Pass => None,
            Aspect::Output if self.answers_like(seen, &self.bad) => Some(true),
            Aspect::Output => self.answers_like(seen, &self.good).then_some(false),
            Aspect::Allocation => {
                let by_bytes = excess(&self.good, &self.bad).is_some_and(|(bytes, _)| bytes != 0);
                let figure = |one: Allocation| if by_bytes { one.bytes } else { one.allocations } as f64;
                nearer(&|seen| seen.reading.allocation.map(figure))
            }
            Aspect::Measure(measure) => nearer(&|seen| seen.measures.get(&measure).copied()),
            Aspect::Time(_) => None,
        };
        is_bad.map_or(Sign::Skipped, |is_bad| if is_bad { Sign::Bad } else { Sign::Good })
    }

    /// `None` where another new failure may have kept `seen` from getting that far.
    fn has_failure(&self, seen: &Observation) -> Option<bool> {
        let (wanted, found) = (&self.failure.as_ref()?.0, new_failures(&self.good, seen));
        let ran_the_test = match (wanted, &seen.tests) {
            (FailureId::Test { name }, Some(tests)) => tests.ran.contains_key(name),
            _ => false,
        };
        let has_it = found.iter().any(|new| new.id == *wanted);
        (has_it || ran_the_test || found.is_empty() && mark(seen).is_some()).then_some(has_it)
    }

    /// Whether a `ratio` of times against the baseline is nearer to the symptom's than to 1.
    pub fn has_most_of(&self, ratio: f64) -> bool {
        matches!(self.aspect, Aspect::Time(whole) if (ratio > whole.sqrt()) == (whole > 1.0))
    }

    /// For a `timing` against the baseline.
    pub fn sign_of_timing(&self, timing: &Timing) -> Sign {
        let is_unclear = self.has_most_of(timing.ratio.low) != self.has_most_of(timing.ratio.high);
        match self.has_most_of(timing.ratio.ratio) {
            _ if timing.change == TimeChange::Noisy && is_unclear => Sign::Skipped,
            true => Sign::Bad,
            false => Sign::Good,
        }
    }

    /// Whether another program, which works on both sides, differs in the same way. Its extra allocations may be
    /// fewer, as when a loop is gone, but must be of the same size. Of a measure, half the difference must be left.
    pub fn persists(&self, baseline: &Observation, candidate: &Observation) -> bool {
        let holds = || match self.aspect {
            Aspect::Allocation => {
                let ((bytes, count), (all_bytes, all_count)) =
                    excess(baseline, candidate).zip(excess(&self.good, &self.bad))?;
                let same_way = (bytes.signum(), count.signum()) == (all_bytes.signum(), all_count.signum());
                Some(same_way && bytes * all_count == all_bytes * count && excess(&self.good, baseline)?.0 <= 0)
            }
            Aspect::Measure(measure) => {
                let [before, after, good, bad] =
                    [baseline, candidate, &self.good, &self.bad].map(|seen| seen.measures.get(&measure));
                Some(
                    (after? - before?) / (bad? - good?) >= 0.5
                        && after?.max(*before?) >= after?.min(*before?) * measure.least_factor(),
                )
            }
            Aspect::Time(_) => Some(self.has_most_of(candidate.reading.seconds? / baseline.reading.seconds?)),
            _ => Some([baseline, candidate].map(|seen| self.sign(seen)) == [Sign::Good, Sign::Bad]),
        };
        baseline.outcome == Outcome::Pass && candidate.outcome == Outcome::Pass && holds() == Some(true)
    }

    /// Of the value and the output, only what differs between the two ends counts.
    fn answers_like(&self, seen: &Observation, end: &Observation) -> bool {
        (0..2)
            .all(|part| answer(&self.good)[part] == answer(&self.bad)[part] || answer(seen)[part] == answer(end)[part])
    }

    pub fn describe(&self) -> String {
        let side = |seen: &Observation| match self.aspect {
            Aspect::Status => seen.outcome.failure().map_or("pass", |failure| &failure.signature).to_owned(),
            Aspect::Output if self.good.reading.value != self.bad.reading.value => {
                format!("{:.60}", seen.reading.value.as_deref().unwrap_or_default())
            }
            Aspect::Output => {
                format!("prints {:?}", format!("{:.60}", seen.reading.output.as_deref().unwrap_or_default()))
            }
            Aspect::Allocation => seen.reading.allocation.as_ref().map(ToString::to_string).unwrap_or_default(),
            Aspect::Measure(measure) => {
                seen.measures.get(&measure).map(|&value| measure.show(value)).unwrap_or_default()
            }
            Aspect::Failure | Aspect::Time(_) => String::new(),
        };
        match self.aspect {
            Aspect::Failure => {
                format!(
                    "{} → {}",
                    self.good.state(),
                    self.failure.as_ref().map_or("", |(_, failure)| &failure.signature)
                )
            }
            Aspect::Time(ratio) => format!("{ratio:.2} times the time"),
            Aspect::Measure(measure) => format!("{measure}: {} → {}", side(&self.good), side(&self.bad)),
            _ => format!("{} → {}", side(&self.good), side(&self.bad)),
        }
    }
}

/// How many more bytes and allocations `after` has.
fn excess(before: &Observation, after: &Observation) -> Option<(i128, i128)> {
    let (before, after) = before.reading.allocation.zip(after.reading.allocation)?;
    let more = |before: u64, after: u64| i128::from(after) - i128::from(before);
    Some((more(before.bytes, after.bytes), more(before.allocations, after.allocations)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Ratio, Reason, SkipReason};

    fn failed(signature: &str) -> Observation {
        Observation::new("", Failure::new(Reason::Segfault, signature).into())
    }

    fn passed(bytes: u64, allocations: u64, value: &str) -> Observation {
        let mut seen = Observation::new("", Outcome::Pass);
        (seen.reading.allocation, seen.reading.value) =
            (Some(Allocation { bytes, allocations }), Some(value.to_owned()));
        seen
    }

    #[test]
    fn only_the_same_failure_is_bad() {
        let symptom = Symptom::between(&passed(0, 0, ""), &failed("ours"), None, None).unwrap();
        let incompatible = Observation::new("", Outcome::Skip(SkipReason::Incompatible));
        let signs = [failed("ours"), failed("another"), incompatible, passed(8, 1, "")].map(|seen| symptom.sign(&seen));
        assert_eq!(signs, [Sign::Bad, Sign::Skipped, Sign::Skipped, Sign::Good]);
    }

    #[test]
    fn a_value_comes_before_an_allocation_unless_the_kind_is_given() {
        let (good, bad) = (passed(0, 0, "1"), passed(80, 1, "2"));
        let others = [passed(16, 1, "2"), passed(96, 2, "3"), failed("x")];
        let signs = |kind| others.each_ref().map(|seen| Symptom::between(&good, &bad, kind, None).unwrap().sign(seen));
        assert_eq!(signs(None), [Sign::Bad, Sign::Skipped, Sign::Skipped]);
        assert_eq!(signs(Some(ChangeKind::Allocation)), [Sign::Good, Sign::Bad, Sign::Skipped]);
        assert!(Symptom::between(&good, &bad, Some(ChangeKind::Status), None).is_none());
    }

    #[test]
    fn a_smaller_program_must_keep_the_same_allocation_and_a_good_baseline() {
        let symptom = Symptom::between(&passed(32, 1, ""), &passed(832, 11, ""), None, None).unwrap();
        assert!(symptom.persists(&passed(0, 0, ""), &passed(80, 1, "")));
        assert!(!symptom.persists(&passed(0, 0, ""), &passed(16, 1, "")));
        assert!(!symptom.persists(&passed(80, 1, ""), &passed(80, 1, "")));
        assert!(!symptom.persists(&passed(64, 2, ""), &passed(144, 3, "")));
    }

    #[test]
    fn a_slowdown_is_there_when_most_of_it_is() {
        let timing =
            |change, ratio, low, high| Timing { change, ratio: Ratio { ratio, low, high }, samples: Vec::new() };
        let seen = passed(0, 0, "");
        let symptom = Symptom::of_timing(&seen, &seen, &timing(TimeChange::Slower, 2.0, 1.9, 2.1)).unwrap();
        let others = [
            (TimeChange::Slower, 1.1, 1.08, 1.12),
            (TimeChange::Noisy, 1.9, 1.5, 2.4),
            (TimeChange::Noisy, 1.5, 0.9, 2.4),
        ];
        let signs = others.map(|(change, ratio, low, high)| symptom.sign_of_timing(&timing(change, ratio, low, high)));
        assert_eq!(signs, [Sign::Good, Sign::Bad, Sign::Skipped]);
    }
}
