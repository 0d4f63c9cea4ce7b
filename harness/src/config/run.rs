//! `[run]` and `[[known]]`: how differences are looked for and judged.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Spanned;
use super::Time;
use super::file::{File, Written};
use crate::fault::Fault;
use crate::model::{Outcome, Reason};

/// The `[run]` table: when the baseline runs, and how a difference is confirmed and followed up.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct RunSettings {
    /// How many pairs of runs, the first included, must agree before a difference counts.
    pub confirm: NonZeroU32,
    /// When a package is tested on the baseline.
    pub baseline: Baseline,
    /// Whether a new crash is run again under the debugger.
    pub debugger: bool,
    /// The name of its history, where the file's path will not do.
    pub history: Option<String>,
    /// The wall time within which a run ends.
    pub budget: Option<Time>,
}

impl Default for RunSettings {
    fn default() -> Self {
        // A coin toss survives five pairs once in 4^5 = 1,024 times.
        Self {
            confirm: const { NonZeroU32::new(5).unwrap() },
            baseline: Baseline::Always,
            debugger: true,
            history: None,
            budget: None,
        }
    }
}

/// Whether the baseline runs every package, or only those that fail on another variant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Baseline {
    Always,
    OnFailure,
}

/// A package's failure that the configuration declares as known, with a link to where it is tracked.
#[derive(Debug, Clone)]
pub struct KnownFailure {
    pub package: Written<String>,
    pub link: String,
    variant: Option<String>,
    reason: Option<Reason>,
}

impl KnownFailure {
    /// Whether this declaration speaks of that result: the declared failure itself, a package that
    /// it blocks, or the declared package passing after all.
    pub fn covers(&self, subject: &str, variant: &str, outcome: &Outcome) -> bool {
        let on_variant = self.variant.as_ref().is_none_or(|name| name == variant);
        let same_reason =
            outcome.failure().is_none_or(|failure| self.reason.is_none_or(|reason| reason == failure.reason));
        let about = match outcome {
            Outcome::Pass | Outcome::Failed(_) => subject == self.package.value,
            Outcome::Blocked { by, .. } => [subject, by].contains(&self.package.value.as_str()),
            Outcome::Skip(_) | Outcome::Error(_) => false,
        };
        on_variant && same_reason && about
    }
}

/// A `[[known]]` table as it is written, before validation.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawKnown {
    /// The package or probe that is known to fail.
    package: Spanned<String>,
    /// The address of its bug report.
    link: Spanned<String>,
    /// Only on this variant.
    variant: Option<Spanned<String>>,
    /// Only for this reason.
    reason: Option<Reason>,
}

impl RawKnown {
    pub fn validate(self, variants: &[&str], file: &File) -> Result<KnownFailure, Fault> {
        let link = url::Url::parse(self.link.get_ref()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let link =
            link.ok_or_else(|| file.mistake(&self.link, "a known failure needs an http or https link to its report"))?;
        let names = || variants.iter().copied();
        if let Some(unknown) = self.variant.as_ref().filter(|wanted| !names().any(|name| name == wanted.get_ref())) {
            let mistake = file.mistake(unknown, format!("there is no variant `{}`", unknown.get_ref()));
            return Err(mistake.suggest(unknown.get_ref(), names()).into());
        }
        Ok(KnownFailure {
            package: file.written(self.package),
            link: link.into(),
            variant: self.variant.map(Spanned::into_inner),
            reason: self.reason,
        })
    }
}
