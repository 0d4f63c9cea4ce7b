//! Which lines of a package its tests run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// For each file within the package, how often each line of code ran.
pub type LineCounts = BTreeMap<String, BTreeMap<u32, u64>>;

/// How much of each of a package's source files its tests run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub files: BTreeMap<String, Covered>,
    /// The file in the run's folder that has every line.
    pub lcov: Option<String>,
}

/// How many lines were run, out of those that could be.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Covered {
    pub covered: usize,
    pub lines: usize,
}

impl Covered {
    pub fn of(counts: &BTreeMap<u32, u64>) -> Self {
        Self { covered: counts.values().filter(|&&count| count > 0).count(), lines: counts.len() }
    }
}

impl Coverage {
    pub fn total(&self) -> Covered {
        let add =
            |sum: Covered, one: &Covered| Covered { covered: sum.covered + one.covered, lines: sum.lines + one.lines };
        self.files.values().fold(Covered::default(), add)
    }
}

impl std::fmt::Display for Covered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let percent = 100.0 * self.covered as f64 / self.lines.max(1) as f64;
        write!(f, "{percent:.1}% ({} of {})", self.covered, super::counted(self.lines, "line"))
    }
}
