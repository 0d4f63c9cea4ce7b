//! What a package's tests did, test by test.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Failure, Key};

/// The record of one run of a package's tests, in the same terms for every ecosystem.
///
/// A test's name is unique within its package, and the same on every compiler: `test/runtests.jl:12` for
/// Julia, and `src/lib.rs: tests::adds` for cargo. A test in a loop has one name and runs many times.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestResults {
    /// Stands for the text of the tests. Where it differs or is absent, a test may have moved to another line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// How many runs of tests passed.
    pub passed: u64,
    /// How many tests ran in each test set, failed ones included. Tests outside any set are under the empty name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sets: BTreeMap<String, u64>,
    /// How often each test ran. It is kept only where something failed: what a pass has reached is never in doubt.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ran: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<FailedTest>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stops: Vec<EarlyStop>,
}

/// A test that was false or that threw, in one test set.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedTest {
    /// The innermost one.
    pub set: String,
    pub test: String,
    /// What is left of the test's identity when its line changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
    /// How many of its runs in that set failed.
    pub count: u64,
    /// Of the first of them.
    pub failure: Failure,
}

/// A point at which the tests, or those of one set, ended before their end: an exception outside a test, a test
/// program that did not compile or that died, a failed set that ends the whole script, an exit, or a kill.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlyStop {
    /// The test set that was left unfinished. It is empty if that is all of the tests.
    pub set: String,
    /// The file in which that set is, and its line that was being run, where those are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The further places among the tests that this line had led to, as by `include` or a call.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub inner_places: BTreeSet<String>,
    /// The last test that ran before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<TestRun>,
    /// It is absent where the stop only follows from tests that have failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

/// One run of one test.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    pub test: String,
    /// It counts from 1, and is not known of a process that was killed.
    pub number: Option<u64>,
}

/// A crash that did not end its step: one of a child or a worker, or an internal error that the compiler caught.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SurvivedCrash {
    #[serde(flatten)]
    pub failure: Failure,
    /// The step that had it, if that is one which this step needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Key>,
}

impl EarlyStop {
    pub fn signature(&self) -> Option<&str> {
        self.failure.as_ref().map(|failure| failure.signature.as_str())
    }
}

impl FailedTest {
    /// Its name in a report.
    pub fn title(&self) -> String {
        match self.test.starts_with(&self.set) {
            true => self.test.clone(),
            false => format!("{}: {}", self.set, self.test),
        }
    }
}

impl From<Failure> for SurvivedCrash {
    fn from(failure: Failure) -> Self {
        Self { failure, step: None }
    }
}

impl TestResults {
    /// The most names that each of its lists takes. `docs/reports.md` states it.
    pub const MOST_NAMES: usize = 20_000;

    /// How many runs of tests failed.
    pub fn failures(&self) -> u64 {
        self.failed.iter().map(|test| test.count).sum()
    }

    pub fn runs_in(&self, set: &str) -> u64 {
        self.sets.get(set).copied().unwrap_or(0)
    }

    pub fn runs(&self) -> u64 {
        self.passed + self.failures()
    }
}
