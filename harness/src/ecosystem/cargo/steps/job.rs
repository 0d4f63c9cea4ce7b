//! What a step asks of cargo.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::program::Overlay;
use super::project::Project;
use super::setting::Setting;
use crate::config::Goal;
use crate::ecosystem::cargo::resolve::DEPENDENT;

/// The work of one cargo step: which crate of a project to check, build or test, under which setting.
#[derive(Clone)]
pub struct CargoJob {
    pub setting: Arc<Setting>,
    pub project: Arc<Project>,
    pub node: usize,
    /// Further published crates that it compiles, and hands on with that one.
    pub beside: Vec<usize>,
    pub goal: Goal,
    pub overlay: Option<Arc<Overlay>>,
}

impl CargoJob {
    /// The place of the workspace in which cargo runs.
    pub fn workspace(&self) -> &Path {
        let Some(root) = self.project.root(self.node) else { return Path::new(DEPENDENT) };
        self.project.own.as_ref().map_or(root, |own| &own.workspace)
    }

    /// Whether only cargo and rustc run in it. Even a build script that an earlier step has run could have left
    /// files that make them run its code.
    pub fn runs_no_crates_code(&self) -> bool {
        let is_inert = |&(node, _): &(usize, bool)| {
            let one = self.project.crate_of(node);
            !one.has_build_script && !one.is_macro && one.place.is_none()
        };
        self.overlay.is_none() && self.closure().iter().all(is_inert)
    }

    /// Tests can tell more of their container than a compiler does, and the user's folders may be large.
    pub fn only_compiles_published_crates(&self) -> bool {
        self.goal != Goal::Test && self.overlay.is_none() && self.project.trees(self.node).is_empty()
    }

    /// All that its build is made of, each with whether it is on the host's side.
    pub fn closure(&self) -> BTreeSet<(usize, bool)> {
        let of = |&top: &usize| {
            let is_macro = self.project.crate_of(top).is_macro;
            self.project.closure(top).into_iter().map(move |(node, runs)| (node, runs || (is_macro && node != top)))
        };
        self.beside.iter().chain([&self.node]).flat_map(of).collect()
    }
}
