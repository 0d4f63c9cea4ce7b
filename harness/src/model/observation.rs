//! How one package or probe fared on one variant: a row of `results.json`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Coverage, Failure, Key, Measure, Measures, Outcome, Reading, SkipReason, Status, SurvivedCrash, TestResults,
    Timing, Track,
};

/// What packages and probes have in common: how one of them fared on one variant.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub variant: String,
    #[serde(flatten, with = "super::flat")]
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub survived_crashes: Vec<SurvivedCrash>,
    /// What ended its step, where `outcome` is one of the crashes that it survived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub without_crashes: Option<Outcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<Arc<TestResults>>,
    /// The versions of the dependencies that any of its failures is blamed on.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub blamed_versions: BTreeMap<String, String>,
    /// Why it is incompatible with the variant, where no bound of its own says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruled_out: Option<String>,
    /// Whether it is one of the variant's own packages, whose change is what is being evaluated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaced: bool,
    #[serde(default)]
    pub cached: bool,
    /// Relative to the run's folder.
    #[serde(default)]
    pub log: Option<String>,
    /// The stored step that gave this outcome, which `shell` opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Key>,
    /// When that step ran, and for how many seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<f64>,
    /// What that step had to compile for itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub precompile_misses: Vec<String>,
    /// Whether it passed with dependencies that had the features of other selected packages too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared_features: bool,
    /// The link of the known failure that the configuration declares for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<String>,
    /// The packages that it got in another version than on the baseline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub version_differences: Vec<VersionDifference>,
    /// The bound that keeps it from being installed beside the variant's own version of a package.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excluded_by: Option<String>,
    /// Such a bound, if it was tested with that version all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub past_bound: Option<String>,
    /// The features that were turned on so that it uses a library whose dependents are selected.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added_features: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Box<Coverage>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<Box<Track>>,
    /// For a benchmark: the name of its suite, which has a row of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<String>,
    #[serde(flatten)]
    pub reading: Reading,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<Box<Timing>>,
    #[serde(default, skip_serializing_if = "Measures::is_empty")]
    pub measures: Measures,
    /// Which process took each measure. Times are compared only with times taken beside them.
    #[serde(skip)]
    pub measured_by: BTreeMap<Measure, Key>,
}

impl Observation {
    /// What ended its step, whatever crashes that survived.
    pub fn own_outcome(&self) -> &Outcome {
        self.without_crashes.as_ref().unwrap_or(&self.outcome)
    }

    /// Fatal or not, each with the step that had it if that is one which its own step needs.
    pub fn crashes(&self) -> impl Iterator<Item = (&Failure, Option<Key>)> {
        let fatal = self.own_outcome().failure().filter(|failure| failure.reason.status() == Status::Crash);
        let survived = self.survived_crashes.iter().map(|crash| (&crash.failure, crash.step));
        fatal.map(|failure| (failure, None)).into_iter().chain(survived)
    }

    /// All of them: what ended its step, the crashes that it survived, and those of its tests.
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        let of_tests = self.tests.iter().flat_map(|tests| {
            tests.failed.iter().map(|test| &test.failure).chain(tests.stops.iter().flat_map(|stop| &stop.failure))
        });
        self.own_outcome()
            .failure()
            .into_iter()
            .chain(self.survived_crashes.iter().map(|crash| &crash.failure))
            .chain(of_tests)
    }

    /// Whether it failed, or survived a crash.
    pub fn has_failure(&self) -> bool {
        self.outcome.failure().is_some() || !self.survived_crashes.is_empty()
    }

    /// Whether it failed, or was not run because it had failed before.
    pub fn is_known_to_fail(&self) -> bool {
        self.outcome.failure().is_some() || self.outcome == Outcome::Skip(SkipReason::FailedBefore)
    }

    /// Whether a baseline was not run because it could have told nothing new.
    pub fn is_spared(&self) -> bool {
        matches!(self.outcome, Outcome::Skip(SkipReason::NotNeeded | SkipReason::FailedBefore))
    }

    pub fn is_over_budget(&self) -> bool {
        self.outcome == Outcome::Skip(SkipReason::OverBudget)
    }

    /// For a benchmark's row, which is named `subject`: its name within its suite.
    pub fn member<'a>(&self, subject: &'a str) -> Option<&'a str> {
        subject.strip_prefix(self.suite.as_deref()?)?.strip_prefix('/')
    }

    /// The name under which the configuration has this row's `subject`.
    pub fn configured<'a>(&'a self, subject: &'a str) -> &'a str {
        self.suite.as_deref().unwrap_or(subject)
    }

    /// In a few words, all of them our own.
    pub fn state(&self) -> String {
        match (self.reading.allocation, self.outcome.reason()) {
            (Some(allocation), _) if self.outcome == Outcome::Pass => allocation.to_string(),
            (_, Some(reason)) => format!("{} ({reason})", self.outcome.status()),
            (_, None) => self.outcome.status().to_string(),
        }
    }

    pub fn new(variant: &str, outcome: Outcome) -> Self {
        Self {
            variant: variant.to_owned(),
            outcome,
            survived_crashes: Vec::new(),
            without_crashes: None,
            tests: None,
            blamed_versions: BTreeMap::new(),
            ruled_out: None,
            replaced: false,
            cached: false,
            log: None,
            step: None,
            finished: None,
            duration: None,
            precompile_misses: Vec::new(),
            shared_features: false,
            known: None,
            version_differences: Vec::new(),
            excluded_by: None,
            past_bound: None,
            added_features: Vec::new(),
            coverage: None,
            history: None,
            suite: None,
            reading: Reading::default(),
            timing: None,
            measures: Measures::new(),
            measured_by: BTreeMap::new(),
        }
    }
}

/// A package whose version differs from the one that the baseline used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionDifference {
    pub package: String,
    pub baseline: String,
    pub version: String,
}
