//! `[performance]`: how time is sampled, and which changes count.

use schemars::JsonSchema;
use serde::Deserialize;

/// Timings are judged after each so many pairs of processes.
pub const PAIRS_PER_LOOK: u32 = 5;

/// The `[performance]` table: how large a change must be to count, and how many processes are timed.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Performance {
    /// The least change in time that counts. The default is "5%".
    pub threshold: Threshold,
    /// The most processes that time a probe on each side: 5 or more, or 0 for none. The default is 30.
    pub processes: Processes,
    /// Whether a package that stands out for the worse fails the run.
    pub packages_regress: bool,
}

impl Default for Performance {
    fn default() -> Self {
        Self { threshold: Threshold(0.05), processes: Processes(30), packages_regress: false }
    }
}

/// The least change in time that counts, as a fraction.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "String")]
pub struct Threshold(pub f64);

impl TryFrom<toml::Value> for Threshold {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        // A bare number could be meant as either a fraction or a percentage.
        let percent = value.as_str().and_then(|text| text.trim().strip_suffix('%')?.trim().parse::<f64>().ok());
        let sensible = percent.filter(|percent| percent.is_finite() && *percent > 0.0);
        sensible
            .map(|percent| Self(percent / 100.0))
            .ok_or_else(|| format!("{value} is not a percentage such as \"5%\""))
    }
}

/// The most processes that time a probe on each side. None means that time is not compared.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
#[schemars(with = "u32")]
pub struct Processes(pub u32);

impl TryFrom<u32> for Processes {
    type Error = String;

    fn try_from(count: u32) -> Result<Self, String> {
        match count == 0 || (PAIRS_PER_LOOK..=1000).contains(&count) {
            true => Ok(Self(count)),
            false => Err(format!("timing takes from {PAIRS_PER_LOOK} to 1000 processes, or 0 for none")),
        }
    }
}
