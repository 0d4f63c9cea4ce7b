//! An evaluation as a graph of keyed steps. An ecosystem fills the graph; nothing here runs it.

mod graph;
mod job;
mod reducer;
mod steps;

use std::collections::BTreeMap;

use crate::model::{Key, Outcome, SkipReason, Subject, VersionDifference};
pub use graph::{BenchmarkSelection, Graph, Machine, Need, Rerun, RerunOptions, Role, Step, StepId, StepKind};
pub use job::{FileServer, Finding, Inputs, Job, LogReader, Record};
pub use reducer::{Purpose, Reducer};
pub use steps::{Ended, Pending, Priority, Steps, passed_on};

/// One row of the results: a package or a probe on one variant.
#[derive(Debug)]
pub struct Target {
    pub name: String,
    pub probe: bool,
    /// An index into the configuration's variants.
    pub variant: usize,
    pub version: Option<String>,
    /// Whether it is one of the variant's own packages, whose change is what is being evaluated.
    pub is_replaced: bool,
    pub work: Work,
    /// A cheaper step that shares more with other packages. Its pass stands for the work's, and its failure says nothing.
    pub shortcut: Option<StepId>,
    /// The packages that it gets in another version than on the baseline: first the baseline's.
    pub differences: BTreeMap<String, (String, String)>,
    /// The features that were turned on so that it uses a library whose dependents are selected.
    pub added_features: Vec<String>,
    /// The bound on one of the variant's own packages that it is tested past.
    pub past_bound: Option<String>,
    /// The downloads that its steps read, if a run may drop them. Planning it again brings them back.
    pub sources: Vec<Key>,
}

/// What gives a target its outcome.
#[derive(Debug, Clone)]
pub enum Work {
    /// The step's outcome is the target's, except that a pass may only be a skip.
    Step { step: StepId, pass_means: Option<SkipReason> },
    /// Known without running anything.
    Decided(Outcome),
    /// That bound keeps it from being installed beside one of the variant's own packages.
    Excluded(String),
    /// The variant rules it out, for this reason, though no bound of its own does.
    Incompatible(String),
    /// A dry plan would have to download or run something to tell.
    Unplanned,
}

impl Target {
    /// A package of which only the name is known.
    pub fn bare(name: &str, variant: usize, work: Work) -> Self {
        Self {
            name: name.to_owned(),
            probe: false,
            variant,
            version: None,
            is_replaced: false,
            work,
            shortcut: None,
            differences: BTreeMap::new(),
            added_features: Vec::new(),
            past_bound: None,
            sources: Vec::new(),
        }
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { name: &self.name, probe: self.probe }
    }

    pub fn step(&self) -> Option<StepId> {
        match self.work {
            Work::Step { step, .. } => Some(step),
            Work::Decided(_) | Work::Excluded(_) | Work::Incompatible(_) | Work::Unplanned => None,
        }
    }

    pub fn version_differences(&self) -> Vec<VersionDifference> {
        let difference = |(package, (baseline, version)): (&String, &(String, String))| VersionDifference {
            package: package.clone(),
            baseline: baseline.clone(),
            version: version.clone(),
        };
        self.differences.iter().map(difference).collect()
    }

    /// The step to try first.
    pub fn first_step(&self) -> Option<StepId> {
        self.shortcut.or(self.step())
    }

    /// Puts the shortcut in the place of the work, or drops it. The variants of a package must be compared on like
    /// steps, so it `is_usable` only if none of that package's shortcuts has failed.
    pub fn settle_shortcut(&mut self, is_usable: bool) {
        if !is_usable || self.shortcut == self.step() {
            self.shortcut = None;
        }
        if let (Work::Step { step, .. }, Some(shortcut)) = (&mut self.work, self.shortcut) {
            *step = shortcut;
        }
    }

    pub fn outcome(&self, steps: &Steps) -> Outcome {
        match &self.work {
            Work::Step { step, pass_means } => match (steps.outcome(*step), pass_means) {
                (Outcome::Pass, Some(skip)) => Outcome::Skip(*skip),
                (outcome, _) => outcome,
            },
            Work::Decided(outcome) => outcome.clone(),
            Work::Excluded(_) | Work::Incompatible(_) => Outcome::Skip(SkipReason::Incompatible),
            Work::Unplanned => Outcome::Error("it was not planned".to_owned()),
        }
    }
}
