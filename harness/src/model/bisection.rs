//! Where in a compiler's history a change began: the content of `pkgeval bisect --json`.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::ChangeKind;

/// The result of searching a compiler's history for the release or commit that brought a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bisection {
    pub subject: String,
    pub kind: ChangeKind,
    /// What was looked for, in words.
    pub change: String,
    /// Each is a release's version or a commit's id.
    pub last_good: String,
    pub first_bad: String,
    /// The subject line of the commit `first_bad`, and its page.
    pub title: Option<String>,
    pub link: Option<String>,
    /// How many releases or commits may have brought the change, `first_bad` included.
    pub suspects: usize,
    /// How many runs without the change it took to call one of them good.
    pub runs_per_check: u32,
    /// Why the search went no further.
    pub note: Option<String>,
    /// The releases and the series of releases between the two of which there was none to try.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untried: Vec<String>,
    /// Whether only the tests that fail were run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_failing_tests: bool,
    pub checks: Vec<Check>,
}

/// One revision that a bisection tried, and whether it showed the change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub revision: String,
    pub found: Sign,
    /// Why it was skipped.
    pub note: Option<String>,
}

/// Whether a compiler shows the change that is looked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Sign {
    Good,
    Bad,
    /// It does not build, or something else goes wrong that could hide the change.
    Skipped,
}

/// A commit's id, cut short but with the mark of a changed working tree. A version or a name stays whole.
pub fn short_revision(revision: &str) -> String {
    let (id, mark) = revision.split_at(revision.find('+').unwrap_or(revision.len()));
    if id.contains(['.', '-']) { revision.to_owned() } else { format!("{id:.10}{mark}") }
}
