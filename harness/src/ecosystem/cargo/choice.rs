//! One selected crate.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

/// The names of a crate's dependencies, and of all that it needs directly or not.
pub type Needs = [BTreeSet<String>; 2];

/// A crate with the version and the features that are asked of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Choice {
    pub name: String,
    pub version: Option<String>,
    /// For a crate of the lockfile, the address of its registry's index.
    pub index: Option<String>,
    pub features: Vec<String>,
    pub default_features: bool,
    pub is_excluded: bool,
    /// Finding them takes a call of cargo, which most runs can do without.
    #[serde(skip)]
    pub needs: OnceLock<Needs>,
}

impl Choice {
    pub fn all_needs(&self) -> impl Iterator<Item = &String> {
        self.needs.get().into_iter().flat_map(|[_, all]| all)
    }
}
