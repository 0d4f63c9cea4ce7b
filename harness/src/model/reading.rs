//! What is measured of a probe or a benchmark.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::counted;

/// What one call allocates: the least over several calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    pub bytes: u64,
    pub allocations: u64,
}

impl std::fmt::Display for Allocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in {}", counted(self.bytes as usize, "byte"), counted(self.allocations as usize, "allocation"))
    }
}

/// A type, and a function that allocates it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AllocationSite {
    /// Without its parameters.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The innermost one that is written in the language itself.
    pub function: String,
    pub file: String,
}

/// What a profile shows of one site.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SiteCounts {
    pub site: AllocationSite,
    pub allocations: f64,
    pub bytes: f64,
    /// The standard error of `allocations`, where only a sample of them was recorded.
    pub error: f64,
}

/// What one process saw of a probe. A benchmark has only its allocation and its time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    #[serde(flatten)]
    pub allocation: Option<Allocation>,
    /// Of one call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// How many calls of a benchmark made one sample. Both sides are timed with the baseline's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluations: Option<u64>,
    /// What the first call returned and printed. A long text is cut, and ends in a hash of the whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The distinct functions among the `call_sites`. It is absent if the code could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime_calls: Option<Vec<String>>,
    /// The likeliest cause first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub call_sites: Vec<CallSite>,
    /// The callees whose code was not read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfollowed: Vec<String>,
}

/// Why generated code needs the runtime. A kind tends to bring the later ones with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
pub enum CallKind {
    #[strum(to_string = "a mutable global")]
    MutableGlobal,
    #[strum(to_string = "a dynamic call")]
    DynamicCall,
    #[strum(to_string = "an allocation")]
    Allocation,
    #[strum(to_string = "a runtime call")]
    Other,
    /// Anything that happens only on the way to an exception.
    #[strum(to_string = "a throw")]
    Throw,
}

/// A place where a probe's compiled code depends on the language's runtime.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallSite {
    pub kind: CallKind,
    /// The runtime's function, or the global.
    pub name: String,
    /// In the probe, or in a callee that was not inlined.
    #[serde(flatten)]
    pub place: SourceLine,
    /// The user's innermost line, if that is in a function which was inlined there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inlined: Option<SourceLine>,
}

/// A position in source code: a function, its file and a line number.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceLine {
    pub function: String,
    pub file: String,
    pub line: u32,
}

impl CallSite {
    /// In words, with each name from the program passed through `quote`.
    pub fn describe(&self, quote: fn(&str) -> String) -> String {
        let at = |place: &SourceLine| {
            format!("{} at {}", quote(&place.function), quote(&format!("{}:{}", place.file, place.line)))
        };
        let inlined = self.inlined.as_ref().map(|place| format!(", inlined from {}", at(place))).unwrap_or_default();
        format!("{} ({}) in {}{inlined}", self.kind, quote(&self.name), at(&self.place))
    }
}

impl std::fmt::Display for CallSite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.describe(str::to_owned))
    }
}

/// How the time of a probe or a benchmark compares with the baseline's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimeChange {
    /// Shown to be within the threshold.
    Same,
    Slower,
    Faster,
    /// Neither a change nor its absence could be shown.
    Noisy,
}

/// A variant's time against the baseline's, from processes that took turns on one core.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    #[serde(rename = "pace")]
    pub change: TimeChange,
    #[serde(flatten)]
    pub ratio: Ratio,
    /// The seconds of one call in each pair of processes, the baseline's first.
    pub samples: Vec<(f64, f64)>,
}

/// An estimate with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
}

impl std::fmt::Display for Ratio {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digits = f.precision().unwrap_or(2);
        write!(f, "{:.digits$}× ({:.digits$} to {:.digits$})", self.ratio, self.low, self.high)
    }
}
