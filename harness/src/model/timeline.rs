//! What changed from run to run of a series. Each map that goes by time has the runs' starts, in RFC 3339, as its keys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Phase, Reason, Status};

/// The runs of one series, with each change of a result and of a cause.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub runs: BTreeMap<String, RunSummary>,
    pub variants: BTreeMap<String, VariantTimeline>,
}

impl Timeline {
    /// Adds what only `other` has. Where both have a run, `other` counts.
    pub fn merge(&mut self, other: Self) {
        self.runs.extend(other.runs);
        for (variant, theirs) in other.variants {
            let own = self.variants.entry(variant).or_default();
            for (package, Results { changes, last_tested }) in theirs.results {
                let results = own.results.entry(package).or_default();
                results.changes.extend(changes);
                results.last_tested = std::mem::take(&mut results.last_tested).max(last_tested);
            }
            for (signature, packages) in theirs.causes {
                let cause = own.causes.entry(signature).or_default();
                packages.into_iter().for_each(|(package, events)| cause.entry(package).or_default().extend(events));
            }
        }
    }
}

/// What a timeline keeps of a run as a whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    pub headline: String,
    /// Each variant's commit, or else its version.
    pub revisions: BTreeMap<String, String>,
}

/// The part of a timeline that concerns one variant.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct VariantTimeline {
    /// By package.
    pub results: BTreeMap<String, Results>,
    /// By signature, then by package, and then by time.
    pub causes: BTreeMap<String, BTreeMap<String, BTreeMap<String, CauseEvent>>>,
}

/// One package's results on one variant.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// Those that differ from the one before.
    pub changes: BTreeMap<String, BriefResult>,
    pub last_tested: String,
}

/// What a timeline keeps of one result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BriefResult {
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The package's.
    pub version: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_flaky: bool,
}

/// What a run has shown of one cause in one package.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CauseEvent {
    Broke(Breakage),
    /// It did not come, but that may be chance.
    Absent,
    Fixed,
}

/// How a cause broke a package, with all that it takes to tell later that it has gone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Breakage {
    /// The package at fault.
    pub root: String,
    pub reason: Reason,
    pub phase: Option<Phase>,
    /// The signature with which the baseline failed, if it did.
    pub baseline_failure: Option<String>,
    /// How many runs in a row must lack it.
    pub runs_to_close: usize,
}
