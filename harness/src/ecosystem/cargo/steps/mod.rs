//! Turns a resolved crate into steps, so that each dependency is compiled once for each toolchain,
//! set of features and set of its own dependencies.
//!
//! A dependency's step builds an empty crate that asks for exactly those. cargo then gives its files
//! the names that it looks for in any dependent's build, and finds them fresh there.

mod batches;
mod builder;
mod changes;
mod container;
mod docs_rs;
mod flags;
mod goals;
mod job;
mod layout;
mod outputs;
mod own_settings;
mod paths;
mod program;
mod project;
mod reader;
mod reducer;
mod scripts;
mod setting;

use std::sync::Arc;

use crate::model::Outcome;
use crate::plan::{Graph, Inputs, Job, LogReader, Reducer, Step, StepId};
use crate::sandbox::Container;
pub use batches::add_pool;
pub use builder::add;
pub use container::MESSAGES;
pub use flags::{LintCap, needs_own_folder};
use job::CargoJob;
pub use project::Project;
use reader::Reader;
pub use setting::Setting;

impl Job for CargoJob {
    fn container(&self, step: &Step, inputs: &Inputs) -> Container {
        let for_crate = || container::compose(self, step, inputs);
        self.overlay.as_ref().map_or_else(for_crate, |overlay| overlay.container(&self.setting, step.limits, for_crate))
    }

    fn reducer(self: Arc<Self>, graph: &Graph, step: StepId, outcome: &Outcome) -> Option<Box<dyn Reducer>> {
        Some(Box::new(reducer::CargoReducer::new(self, &graph[step], outcome)?))
    }

    /// With several units, LLVM would number its passes in the order in which their threads come to them.
    fn add_llvm_options(&self, container: &mut Container, options: &[String]) {
        let options = options.iter().map(|option| format!("-Cllvm-args={option}"));
        program::add_flags(container, options.chain(["-Ccodegen-units=1".to_owned()]));
    }

    fn version(&self) -> Option<String> {
        Some(self.project.locked(self.node).version.to_string())
    }

    fn reader<'a>(&'a self, step: &'a Step, inputs: &'a Inputs) -> Box<dyn LogReader + 'a> {
        Box::new(Reader::new(self, step, inputs))
    }
}
