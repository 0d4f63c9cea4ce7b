//! The parts of a resolved dependency graph.

use std::path::PathBuf;

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::model::Key;

/// What is known of a locked package beyond its lock entry: where its files are, and what its manifest says.
#[derive(Default, Serialize, Deserialize)]
pub struct Crate {
    /// Under which the store has a published crate's files.
    pub files: Option<Key>,
    pub place: Option<PathBuf>,
    /// The oldest toolchain that it admits.
    pub rust: Option<Version>,
    /// All that it declares.
    pub features: Vec<String>,
    pub is_macro: bool,
    pub has_build_script: bool,
}

/// One compilation of a crate in the dependency graph, with the features that are turned on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Node {
    pub package: usize,
    pub features: Vec<String>,
    /// Each with whether it runs while this one is compiled, as macros and build dependencies do.
    pub dependencies: Vec<(usize, bool)>,
}
