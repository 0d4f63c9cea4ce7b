//! What is measured of every package while it is compiled and tested.

use std::collections::BTreeMap;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use super::{ChangeKind, Ratio, duration};

/// A time, size or count that is recorded for a package while it is compiled and tested.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    #[strum(to_string = "CPU time to precompile")]
    PrecompileSeconds,
    #[strum(to_string = "CPU time to load")]
    LoadSeconds,
    #[strum(to_string = "CPU time to test")]
    TestSeconds,
    #[strum(to_string = "GC time of the tests")]
    GcSeconds,
    #[strum(to_string = "Bytes that the tests allocate")]
    TestBytes,
    #[strum(to_string = "Allocations of the tests")]
    TestAllocations,
    #[strum(to_string = "Peak memory of the tests")]
    PeakMemory,
    #[strum(to_string = "Size of the precompile files")]
    CacheBytes,
    #[strum(to_string = "Instructions to compile")]
    CompileInstructions,
    #[strum(to_string = "CPU time to compile")]
    CompileSeconds,
    #[strum(to_string = "Peak memory of the compiler")]
    CompileMemory,
    #[strum(to_string = "Size of the compiled files")]
    ArtifactBytes,
}

/// The values that were measured of a package, each in the unit of its [`Measure`].
pub type Measures = BTreeMap<Measure, f64>;

impl Measure {
    pub fn is_time(self) -> bool {
        use Measure::*;
        matches!(self, PrecompileSeconds | CompileSeconds | LoadSeconds | TestSeconds | GcSeconds)
    }

    /// The kind of a change in it.
    pub fn change_kind(self) -> ChangeKind {
        if self.is_time() || self == Self::CompileInstructions { ChangeKind::Time } else { ChangeKind::Allocation }
    }

    /// The factor by which it must move to be told from noise by single runs. Instructions hardly vary.
    pub fn least_factor(self) -> f64 {
        if self == Self::CompileInstructions { 1.02 } else { 1.25 }
    }

    /// The least difference that anybody would look into.
    pub fn least_of_note(self) -> f64 {
        match self {
            Self::PrecompileSeconds | Self::CompileSeconds | Self::TestSeconds => 2.0,
            Self::LoadSeconds | Self::GcSeconds => 0.5,
            Self::TestBytes | Self::PeakMemory | Self::CompileMemory => 50e6,
            Self::CompileInstructions => 20e6,
            Self::TestAllocations | Self::CacheBytes | Self::ArtifactBytes => 1e6,
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            _ if self.is_time() => duration(value),
            Self::CompileInstructions => format!("{:.1} million", value / 1e6),
            Self::TestAllocations => format!("{value:.0}"),
            _ => ByteSize(value as u64).to_string(),
        }
    }
}

/// One measure on one variant against the baseline, across the packages that pass on both.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    pub variant: String,
    pub measure: Measure,
    pub packages: usize,
    /// The geometric mean.
    #[serde(flatten)]
    pub mean: Ratio,
    /// The packages' own ratios in order, evenly thinned if they are many.
    pub spread: Vec<f64>,
}

impl Trend {
    /// The mean with its interval. In instructions a tenth of a percent is of interest.
    pub fn show_mean(&self) -> String {
        let digits = if self.measure == Measure::CompileInstructions { 4 } else { 2 };
        format!("{:.digits$}", self.mean)
    }
}

/// A package whose measure moved unlike the others', each time that it was taken.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outlier {
    pub measure: Measure,
    /// The baseline's value and the variant's, in each pair of runs.
    pub samples: Vec<(f64, f64)>,
}
