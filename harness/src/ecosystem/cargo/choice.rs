//! One selected crate.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::model::SkipReason;

/// The names of a crate's dependencies, and of all that it needs directly or not.
pub type Needs = [BTreeSet<String>; 2];

/// A crate with the version and the features that are asked of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Choice {
    pub name: String,
    /// What results call it: its name, with `@` and a version or a repository where that would not tell it apart.
    pub label: String,
    pub version: Option<String>,
    /// For a crate of the lockfile, the address of its registry's index.
    pub index: Option<String>,
    pub features: Vec<String>,
    pub default_features: bool,
    /// Whether it is selected only for its use of some libraries.
    pub is_dependent: bool,
    /// Set if it is not to be evaluated on any variant.
    pub skip: Option<SkipReason>,
    /// Finding them takes a call of cargo, which most runs can do without.
    #[serde(skip)]
    pub needs: OnceLock<Needs>,
}

impl Choice {
    /// The newest version of a published crate, with its default features.
    pub fn plain(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            label: name.to_owned(),
            version: None,
            index: None,
            features: Vec::new(),
            default_features: true,
            is_dependent: false,
            skip: None,
            needs: OnceLock::new(),
        }
    }

    pub fn all_needs(&self) -> impl Iterator<Item = &String> {
        self.needs.get().into_iter().flat_map(|[_, all]| all)
    }

    /// Whether the configuration means this crate by `text`.
    pub fn is_called(&self, text: &str) -> bool {
        self.name == text || self.label == text
    }
}
