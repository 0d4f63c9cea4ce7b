//! A difference between the baseline and another variant.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{
    AllocationSite, Bisection, Failure, Key, Moment, Narrowed, Observation, Outcome, Outlier, Status, Subject,
    VersionDifference,
};

/// Which aspect of a result differs from the baseline's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ChangeKind {
    Status,
    Allocation,
    Time,
    Output,
    RuntimeCalls,
    Coverage,
}

/// How a change is judged: worse, better, due to chance, or merely different.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Regressed,
    Improved,
    Flaky,
    Changed,
}

/// A difference in one package or probe between the baseline and another variant, with its verdict and evidence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub subject: String,
    pub variant: String,
    pub kind: ChangeKind,
    pub verdict: Verdict,
    /// Whether `subject` names a probe rather than a package.
    #[serde(default)]
    pub probe: bool,
    /// It looked like a regression, but the run ended before that could be confirmed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
    /// Set where it fails on both sides, and a budget has left it out since it passed in this earlier run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_passed: Option<Moment>,
    /// Why the verdict is not the one that the two results alone would give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What the variant has and the baseline lacks, one for each signature.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<NewFailure>,
    /// The tests that failed on the baseline and pass on the variant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed_tests: Vec<String>,
    /// For each test set, how many of the baseline's tests the variant never reached.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unreached_tests: BTreeMap<String, u64>,
    /// The newer releases with which the package passes on the variant. Each `baseline` is the version that was used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed_by: Vec<VersionDifference>,
    /// Set where all that differs is a crash in this step, which the subject's own step needs.
    #[serde(skip)]
    pub crashed_step: Option<Key>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<Confirmation>,
    /// For a whole package: the measures that moved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outliers: Vec<Outlier>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ir_diff: Option<CodeDiff>,
    /// For a probe's or a benchmark's allocations: where they have grown most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocation_site: Option<AllocationSite>,
    /// One for each cause that it stands for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub narrowed: Vec<Narrowed>,
    /// That of the first of those causes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bisection: Option<Bisection>,
}

/// A failure on the variant that the baseline lacks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NewFailure {
    #[serde(flatten)]
    pub failure: Failure,
    /// The dependency whose failure it is, if that keeps the package from running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<String>,
    /// The tests that fail in this way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    pub baseline: Rate,
    pub candidate: Rate,
    /// Whether it is a reason for the verdict `regressed`, and not something that came by chance beside those.
    pub confirmed: bool,
    /// Of the first run that had it.
    pub log: Option<String>,
}

/// In how many of a side's runs a failure was seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    pub seen: u32,
    pub runs: u32,
}

impl NewFailure {
    /// As the one result `seen` shows it, with no rerun.
    pub fn new(failure: Failure, seen: &Observation) -> Self {
        let blocked_by = match seen.own_outcome() {
            Outcome::Blocked { by, failure: own } if own.signature == failure.signature => Some(by.clone()),
            _ => None,
        };
        let (baseline, candidate) = (Rate { seen: 0, runs: 1 }, Rate { seen: 1, runs: 1 });
        Self { failure, blocked_by, tests: Vec::new(), baseline, candidate, confirmed: true, log: seen.log.clone() }
    }

    /// The dependency at fault: the one that blocks the package, or the one that threw.
    pub fn blame(&self) -> Option<&str> {
        self.blocked_by.as_deref().or(self.failure.thrown_in.as_deref())
    }
}

/// How a probe's generated code differs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CodeDiff {
    /// The lines around the runtime calls that came or went.
    pub excerpt: Vec<String>,
    /// The whole, relative to the run's folder.
    pub file: Option<String>,
}

impl Change {
    pub fn new(subject: Subject<'_>, variant: &str, kind: ChangeKind, verdict: Verdict) -> Self {
        Self {
            subject: subject.name.to_owned(),
            variant: variant.to_owned(),
            kind,
            verdict,
            probe: subject.probe,
            unconfirmed: false,
            last_passed: None,
            note: None,
            failures: Vec::new(),
            fixed_tests: Vec::new(),
            unreached_tests: BTreeMap::new(),
            fixed_by: Vec::new(),
            crashed_step: None,
            confirmation: None,
            outliers: Vec::new(),
            ir_diff: None,
            allocation_site: None,
            narrowed: Vec::new(),
            bisection: None,
        }
    }

    /// What is known of its cause with that `signature`.
    pub fn narrowed(&self, signature: &str) -> Option<&Narrowed> {
        self.narrowed.iter().find(|one| one.signature.as_deref() == Some(signature))
    }

    /// A run of the first release has one for all its causes.
    pub fn bisection_of(&self, signature: &str) -> Option<&Bisection> {
        if self.narrowed.is_empty() { self.bisection.as_ref() } else { self.narrowed(signature)?.bisection.as_ref() }
    }

    pub fn about(&self) -> Subject<'_> {
        Subject { name: &self.subject, probe: self.probe }
    }
}

/// What rerunning a difference showed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Confirmation {
    pub baseline: Tally,
    pub candidate: Tally,
    /// The packages with the same cause that were rerun in this one's place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub through: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// A crash's native backtrace, from a rerun under the debugger.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub backtrace: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debugger_log: Option<String>,
}

/// How one side fared, the first run included.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub runs: u32,
    /// Runs that did not pass, crashes included.
    pub failures: u32,
    pub crashes: u32,
}

/// The status and the log of one run among those that were made to confirm a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub variant: String,
    /// The first run is attempt 1.
    pub attempt: u32,
    pub status: Status,
    pub reason: Option<String>,
    pub log: Option<String>,
}
