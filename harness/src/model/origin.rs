//! What a run is a part of: a set of shards, or a pull request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Key, Measure};

/// Which part of a split evaluation a run is, with what merging the parts needs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// It counts from 1.
    pub index: usize,
    pub count: usize,
    /// Equal for the shards that belong together.
    pub split: Key,
    /// The history that the merged run is added to.
    pub series: Option<Key>,
    /// For each of the `results`, which process took each measure.
    #[serde(default, rename = "sittings")]
    pub measured_by: Vec<BTreeMap<Measure, Key>>,
    /// It is set if the shards claimed their work as they went. Some may then have the same package, and some none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selected: Option<Selected>,
}

/// What the shards of a run must have evaluated between them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selected {
    pub packages: usize,
    pub has_probes: bool,
}

/// The pull request that a run was made for, and where its answer goes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    /// As `owner/name`.
    pub repository: String,
    pub number: u64,
    /// The commit that gets the status.
    pub head: String,
    /// The comment that asked for the run. Each request gets an answer of its own.
    pub request: Option<u64>,
    /// The page of the CI job, which has the logs.
    pub job: Option<String>,
}
