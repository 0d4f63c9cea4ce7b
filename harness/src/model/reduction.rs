//! A probe that has been shrunk, with all that a bug report says of it.

use std::collections::BTreeMap;

use super::{Bisection, Observation, VariantSummary};

/// A probe shrunk to a small program that still shows a difference, with the facts for a bug report.
pub struct Reduction {
    pub probe: String,
    /// The name under which code blocks are highlighted.
    pub language: &'static str,
    /// The difference that was kept, in words.
    pub change: String,
    pub program: String,
    /// The files that the program includes, by their paths.
    pub included: BTreeMap<String, String>,
    /// The packages that the probe may load.
    pub packages: Vec<String>,
    pub original_lines: usize,
    /// The baseline's, and the other variant's.
    pub sides: [Side; 2],
    pub bisection: Option<Bisection>,
}

/// One of the two variants in a reduction, with its result for the program.
pub struct Side {
    pub variant: VariantSummary,
    /// The names of the variables that the variant sets. Their values may be secret.
    pub variables: Vec<String>,
    pub seen: Observation,
}
