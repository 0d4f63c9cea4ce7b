//! What a run would do: the content of `pkgeval plan --json`.

use serde::Serialize;
use strum::Display;

/// What a run would do with each package and probe, and how long that is expected to take.
#[derive(Debug, Serialize)]
pub struct Forecast {
    pub variants: Vec<PlannedVariant>,
    /// A row for every selected package on every variant.
    pub packages: Vec<PlannedPackage>,
    pub probes: Vec<PlannedProbe>,
    pub jobs: usize,
    /// Without getting toolchains and without reruns.
    pub estimated_seconds: f64,
    /// How many of the rows that would run have no duration on record.
    pub unrecorded: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<PlannedBudget>,
}

/// What is expected to fit in a budget.
#[derive(Debug, Serialize)]
pub struct PlannedBudget {
    pub seconds: f64,
    /// How many packages do not.
    pub left_out: usize,
    /// The share of new causes that the others are expected to show.
    pub expected_share: f64,
}

/// A variant in a forecast, and whether the store already has its toolchain.
#[derive(Debug, Serialize)]
pub struct PlannedVariant {
    pub name: String,
    pub source: String,
    /// Known once the toolchain is stored.
    pub version: Option<String>,
    pub stored: bool,
}

/// What a run would do with one package on one variant.
#[derive(Debug, Serialize)]
pub struct PlannedPackage {
    pub package: String,
    pub version: Option<String>,
    #[serde(flatten)]
    pub row: PlannedRow,
}

/// What a run would do with one probe on one variant.
#[derive(Debug, Serialize)]
pub struct PlannedProbe {
    pub probe: String,
    #[serde(flatten)]
    pub row: PlannedRow,
}

/// The part of a forecast's row that packages and probes share: the variant, the action and the reason.
#[derive(Debug, Serialize)]
pub struct PlannedRow {
    pub variant: String,
    pub action: PlannedAction,
    /// Why it is skipped, or fails without running.
    pub reason: Option<String>,
}

/// Whether a result would be computed, taken from the store, or skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PlannedAction {
    Run,
    Stored,
    Skip,
}
