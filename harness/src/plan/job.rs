//! What an ecosystem says about a step: the container to run, and what its end means.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Graph, Reducer, Step, StepId};
use crate::fault::Fault;
use crate::host::Host;
use crate::model::{
    Key, LineCounts, Measures, Outcome, PassTrace, Reading, SiteCounts, Status, SurvivedCrash, TestResults, Usage,
};
use crate::sandbox::{Container, Exit};
use crate::store::Entry;

/// The stored results of all the steps that a step needs, directly or not, failed ones included.
pub type Inputs = BTreeMap<StepId, Arc<Entry<Record>>>;

/// The part of a step that only its ecosystem knows.
pub trait Job: Send + Sync {
    fn container(&self, step: &Step, inputs: &Inputs) -> Container;

    fn reader<'a>(&'a self, step: &'a Step, inputs: &'a Inputs) -> Box<dyn LogReader + 'a>;

    /// What answers the step's downloads while it runs.
    fn server(&self, _: &Step) -> Option<Box<dyn FileServer + '_>> {
        None
    }

    /// The version of the step's subject.
    fn version(&self) -> Option<String> {
        None
    }

    /// Whether it can be run again under a debugger.
    fn can_debug(&self) -> bool {
        false
    }

    /// What reduces its work, if that can be done. It is the job of `step`, and `outcome` is what is to be kept.
    fn reducer(self: Arc<Self>, _graph: &Graph, _step: StepId, _outcome: &Outcome) -> Option<Box<dyn Reducer>> {
        None
    }

    /// Hands `options` to the LLVM of every compilation in its `container`.
    fn add_llvm_options(&self, _container: &mut Container, _options: &[String]) {}
}

/// The files that a step with no network may ask for by HTTP.
pub trait FileServer: Sync {
    /// Writes what the URL's `path` names to `file`. Says whether there is such a thing.
    fn write(&self, host: &Host, path: &str, file: &Path) -> Result<bool, Fault>;
}

/// Sees all that one run of a step prints, even what is cut from the saved log.
pub trait LogReader {
    /// Passes the bytes on to `log`, in the form in which a person should read them.
    fn feed(&mut self, bytes: &[u8], log: &mut dyn FnMut(&[u8]));

    /// `outputs` holds what the container left. What is still there afterwards is stored.
    fn conclude(self: Box<Self>, exit: &Exit, outputs: &Path) -> io::Result<Finding>;
}

/// An ecosystem's reading of a step's end. A run holds one for every step, so the large parts that few have are boxed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    /// What ended the step. The crashes that it survived are no part of that.
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub crashes: Vec<SurvivedCrash>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<Arc<TestResults>>,
    /// The outputs, as paths relative to the entry's data, for the steps that need this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
    /// What the step had to compile for itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub misses: Vec<String>,
    /// A probe's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reading: Option<Box<Reading>>,
    /// A probe's generated code, normalised for comparing, with each runtime call by its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// A suite's benchmarks, by their names within it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub members: BTreeMap<String, (Outcome, Reading)>,
    #[serde(default, skip_serializing_if = "Measures::is_empty")]
    pub measures: Measures,
    #[serde(default, skip_serializing_if = "LineCounts::is_empty")]
    pub lines: LineCounts,
    /// From a run under the debugger.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub backtrace: Vec<String>,
    /// From a run under the allocation profiler: by a benchmark's name, or under the empty name for a probe.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub allocation_sites: BTreeMap<String, Vec<SiteCounts>>,
    /// From a run in which LLVM tells of its passes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passes: Option<Box<PassTrace>>,
    /// What it has made for a bug report, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub texts: BTreeMap<String, String>,
}

impl From<Outcome> for Finding {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            crashes: Vec::new(),
            tests: None,
            outputs: Vec::new(),
            misses: Vec::new(),
            reading: None,
            code: None,
            members: BTreeMap::new(),
            measures: Measures::new(),
            lines: LineCounts::new(),
            backtrace: Vec::new(),
            allocation_sites: BTreeMap::new(),
            passes: None,
            texts: BTreeMap::new(),
        }
    }
}

/// What the store keeps of a step.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub finding: Finding,
    pub usage: Usage,
    /// Identifies the very entries that it was made from. Two compilations of one source differ,
    /// so what was compiled against one is useless beside the other.
    pub made_from: Key,
    /// Whether it had a rerun's outputs in the place of a failed step's. It then stands only beside those, so
    /// that a later run comes to it in the same way, and can run it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_overruled_step: bool,
    /// Names the process that ran it.
    #[serde(rename = "sitting")]
    pub process: Key,
    /// Names the machine. The times of two are not compared.
    #[serde(default)]
    pub machine: Option<Key>,
}

impl Record {
    /// `made_from`, if this record of `step` holds only beside those entries.
    pub fn rests_on(&self, step: &Step) -> Option<Key> {
        let rests = step.produces() || self.needs_overruled_step || self.finding.outcome.status() == Status::Blocked;
        rests.then_some(self.made_from)
    }
}
