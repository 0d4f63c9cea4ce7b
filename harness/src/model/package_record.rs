//! What a history knows of one package. Runs are ordered by it.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{Key, Moment};

/// A failure that has lasted this many runs, with no release to explain it, counts as a cause.
const RUNS_OF_A_CAUSE: u32 = 3;
/// The days after which a release counts half, and those after which a failure or a cause does.
const HALF_LIVES: (f64, f64) = (90.0, 180.0);

/// One package over the runs of one series.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PackageRecord {
    pub last: Option<LastTest>,
    pub failures_in_a_row: u32,
    /// Whether those failures began after a pass of the same version, and have not been counted as a cause yet.
    pub may_be_a_cause: bool,
    pub counts: Counts,
    /// How many runs with a budget have left it out since its last test.
    pub times_left_out: u32,
    /// Whether the last of them saw a new failure that it had no time to confirm.
    pub is_suspected: bool,
}

/// What has happened to a package up to its last test. Older events count less.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub causes: f64,
    /// How often it failed after a pass of the same version, by chance or not.
    pub new_failures: f64,
    pub releases: f64,
}

/// The last run that had a result for a package.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LastTest {
    pub moment: Moment,
    /// The package's.
    pub version: Option<String>,
    pub state: State,
    /// Equal for equal failures. It is set only where the baseline's result was known.
    pub failure: Option<Key>,
    /// The `id` of the baseline, and that of the variant if the run had only one other.
    pub baseline: Option<Key>,
    pub variant: Option<Key>,
}

impl LastTest {
    /// Of a run whose compilers and failures cannot be compared with ours.
    pub fn new(moment: Moment, version: Option<String>, state: State) -> Self {
        Self { moment, version, state, failure: None, baseline: None, variant: None }
    }
}

/// How a package fared in a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    Passing,
    /// It failed by chance, and passes otherwise.
    Flaky,
    /// It failed, and the baseline was not shown to do better.
    Failing,
    Regressed,
}

impl State {
    pub fn fails(self) -> bool {
        matches!(self, Self::Failing | Self::Regressed)
    }
}

impl PackageRecord {
    pub fn state(&self) -> Option<State> {
        self.last.as_ref().map(|last| last.state)
    }

    pub fn has_passed_last(&self) -> bool {
        self.state().is_some_and(|state| !state.fails())
    }

    /// Whether `version` is another than the one that was last tested.
    pub fn is_new_release(&self, version: Option<&str>) -> bool {
        self.last.as_ref().and_then(|last| last.version.as_deref()).zip(version).is_some_and(|(old, new)| old != new)
    }

    /// The counts as they stand at the time `started`, which is in RFC 3339.
    pub fn counts_at(&self, started: &str) -> Counts {
        let time = |text: &str| humantime::parse_rfc3339(text).ok();
        let span = self.last.as_ref().and_then(|last| time(started)?.duration_since(time(&last.moment.started)?).ok());
        let days = span.unwrap_or_default().as_secs_f64() / 86_400.0;
        let [releases, failures] = [HALF_LIVES.0, HALF_LIVES.1].map(|half_life| (-days / half_life).exp2());
        Counts {
            causes: self.counts.causes * failures,
            new_failures: self.counts.new_failures * failures,
            releases: self.counts.releases * releases,
        }
    }

    /// A result that `is_stored` from an earlier run is no further failure in a row.
    pub fn add(&mut self, test: LastTest, is_stored: bool) {
        let is_new_release = self.is_new_release(test.version.as_deref());
        let has_broken = self.has_passed_last() && !is_new_release && test.state != State::Passing;
        self.counts = self.counts_at(&test.moment.started);
        self.counts.releases += f64::from(is_new_release);
        self.counts.new_failures += f64::from(has_broken && !is_stored);
        self.failures_in_a_row = match test.state.fails() {
            false => 0,
            true if is_new_release => 1,
            true => (self.failures_in_a_row + u32::from(!is_stored)).max(1),
        };
        let may_be_a_cause = test.state.fails() && !is_new_release && (has_broken || self.may_be_a_cause);
        let is_cause = match test.state {
            State::Regressed => self.state() != Some(State::Regressed),
            _ => may_be_a_cause && self.failures_in_a_row >= RUNS_OF_A_CAUSE,
        };
        self.counts.causes += f64::from(is_cause);
        self.may_be_a_cause = may_be_a_cause && !is_cause;
        (self.last, self.times_left_out, self.is_suspected) = (Some(test), 0, false);
    }

    /// A regression becomes an ordinary failure when the compiler that had it becomes the `baseline`.
    pub fn move_baseline(&mut self, baseline: Option<Key>) {
        if let Some(last) = &mut self.last
            && last.state == State::Regressed
            && baseline.is_some()
            && last.variant == baseline
        {
            last.state = State::Failing;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::State::*;
    use super::*;

    fn after(runs: &[(&str, State)]) -> PackageRecord {
        let mut record = PackageRecord::default();
        for &(version, state) in runs {
            let moment = Moment { started: "2026-01-01T00:00:00Z".into(), version: String::new(), commit: None };
            record.add(LastTest::new(moment, Some(version.to_owned()), state), false);
        }
        record
    }

    #[test]
    fn a_cause_is_a_regression_or_a_lasting_failure_of_an_unchanged_package_and_counts_once() {
        let counts = |runs: &[(&str, State)]| {
            let Counts { causes, new_failures, releases } = after(runs).counts;
            [causes, new_failures, releases]
        };
        let (pass, fail, regressed) = (("1", Passing), ("1", Failing), ("1", Regressed));
        assert_eq!(counts(&[pass, fail, fail, pass, ("1", Flaky)]), [0.0, 2.0, 0.0]);
        assert_eq!(counts(&[pass, fail, fail, fail, fail]), [1.0, 1.0, 0.0]);
        assert_eq!(counts(&[pass, regressed, regressed, fail, fail]), [1.0, 1.0, 0.0]);
        assert_eq!(counts(&[pass, ("2", Failing), ("2", Failing), ("2", Failing)]), [0.0, 0.0, 1.0]);
        assert_eq!(counts(&[fail, fail, fail]), [0.0; 3]);
    }

    #[test]
    fn old_events_count_less() {
        let counts = after(&[("1", Passing), ("2", Regressed)]).counts_at("2026-06-30T00:00:00Z");
        assert_eq!((counts.causes, counts.releases), (0.5, 0.25));
    }
}
