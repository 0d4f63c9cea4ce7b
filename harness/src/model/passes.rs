//! The optimisation pass at which a change appears: the content of `pkgeval bisect --passes --json`.

use serde::{Deserialize, Serialize};

/// One run of one of LLVM's passes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PassRun {
    pub pass: String,
    /// As LLVM calls it.
    pub function: Option<String>,
}

/// What one step has shown of LLVM's passes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassTrace {
    /// The highest number that any of its processes gave to a pass which it ran.
    pub count: u32,
    /// The passes with that number. Each process counts for itself.
    pub highest: Vec<PassRun>,
    /// The pass that began last.
    pub last: Option<PassRun>,
}

/// The result of searching LLVM's optional passes for the first that it takes to show a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PassBisection {
    pub subject: String,
    pub variant: String,
    /// What was looked for, in words.
    pub change: String,
    /// The least `-opt-bisect-limit` that shows it, and the number of all passes.
    pub limit: u32,
    pub passes: u32,
    /// There are several if several processes had a pass of that number.
    pub first_bad: Vec<PassRun>,
}
