//! Steps and the edges between them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Index;
use std::sync::Arc;

use serde::Serialize;
use strum::Display;

use super::Job;
use crate::model::{Key, Limits, Phase};
use crate::sandbox::Capacity;

/// A step's place in its graph. What a step needs always has a smaller id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(pub usize);

/// What a step does to its subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum StepKind {
    Build,
    Compile,
    Precompile,
    Test,
    Probe,
    /// It is one try of a search that has changed the subject's code or the compiler's options.
    Narrow,
}

impl StepKind {
    /// What `subject`'s step is called, in progress lines and in the store's history.
    pub fn title(self, subject: &str) -> String {
        format!("{self} {subject}")
    }
}

/// Equal for the steps that do the same work on different variants, and for their reruns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Role(Key);

/// A step that must end before another can start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Need {
    pub step: StepId,
    /// Whether its failure is certain to fail this step too, which then is not run.
    pub essential: bool,
}

/// How a step is run again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Rerun {
    /// The first run counts as attempt 1.
    Attempt(u32),
    /// On the baseline alone, to see whether it fails again.
    Recheck,
    /// Under the debugger, for a crash in that phase.
    Debugger(Option<Phase>),
    /// Only for the places at which it allocates.
    Allocations,
    /// Only for its time, on a core of its own. The rounds count from 1.
    Timing(u32),
}

/// The benchmarks of a suite that a rerun is for, each with the calls that make one sample. Empty
/// means all of them.
pub type BenchmarkSelection = BTreeMap<String, u64>;

/// How a rerun differs from its original.
pub struct RerunOptions {
    pub rerun: Rerun,
    /// A rerun speaks only for the step that it is compared with: the baseline's attempts of last
    /// week say nothing about a server that has gone since.
    pub beside: Option<StepId>,
    pub time_factor: u32,
    pub benchmarks: BenchmarkSelection,
}

impl RerunOptions {
    pub fn new(rerun: Rerun, beside: Option<StepId>) -> Self {
        Self { rerun, beside, time_factor: 1, benchmarks: BenchmarkSelection::new() }
    }
}

/// One container's work.
#[derive(Clone)]
pub struct Step {
    pub key: Key,
    pub kind: StepKind,
    /// The package or probe that is to blame if this step fails.
    pub subject: String,
    /// What else it is for, in words that follow the subject. It is empty for a step of the subject alone.
    pub name_suffix: String,
    /// Tells apart the steps of one kind and subject that a single package needs, on any variant.
    pub build_settings: String,
    /// The name of the first variant that needs it.
    pub variant: Arc<str>,
    pub needs: Vec<Need>,
    pub limits: Limits,
    pub rerun: Option<Rerun>,
    pub benchmarks: BenchmarkSelection,
    pub job: Arc<dyn Job>,
}

impl Step {
    pub fn name(&self) -> String {
        format!("{}{}", self.subject, self.name_suffix)
    }

    /// The same on every variant and in every run.
    pub fn title(&self) -> String {
        self.kind.title(&self.name())
    }

    pub fn role(&self) -> Role {
        Role(Key::of("role").with(&self.kind).with(&self.name()).with(&self.build_settings).finish())
    }

    pub fn label(&self) -> String {
        let rerun = match self.rerun {
            None => String::new(),
            Some(Rerun::Attempt(number)) => format!(", attempt {number}"),
            Some(Rerun::Recheck) => ", once more".to_owned(),
            Some(Rerun::Debugger(_)) => ", under the debugger".to_owned(),
            Some(Rerun::Allocations) => ", under the allocation profiler".to_owned(),
            Some(Rerun::Timing(round)) => format!(", timing {round}"),
        };
        format!("{} on {}{rerun}", self.title(), self.variant)
    }

    /// A step that runs `job` in the place of its own. `change` is all that sets the two apart. It counts as a
    /// rerun, so that it does not inherit the crashes of the steps that it needs.
    pub fn with_job(&self, job: Arc<dyn Job>, change: &impl Serialize) -> Self {
        let key = Key::of("changed").with(&self.key).with(change).finish();
        Self { key, kind: StepKind::Narrow, rerun: Some(Rerun::Attempt(1)), job, ..self.clone() }
    }

    /// Identifies the very entries of its needs, which `entry_id` gives.
    pub fn made_from(&self, entry_id: impl Fn(StepId) -> Option<Key>) -> Key {
        Key::of("made from").with(&Vec::from_iter(self.needs.iter().map(|need| entry_id(need.step)))).finish()
    }

    /// Whether other steps can use what it leaves.
    pub fn produces(&self) -> bool {
        matches!(self.kind, StepKind::Build | StepKind::Compile | StepKind::Precompile)
    }
}

/// What can change a step's result and is no part of its configuration.
#[derive(Debug, Clone, Default)]
pub struct Machine {
    pub processor: Option<Key>,
    /// The most that a step can get, whatever its limits allow.
    pub capacity: Option<Capacity>,
    /// The limits that the engine ignores.
    pub unenforced: Vec<&'static str>,
}

impl Machine {
    fn limits_in_effect(&self, limits: Limits) -> Limits {
        let Some(Capacity { cores, memory }) = self.capacity else { return limits };
        // The memory that a kernel reports differs by some pages from boot to boot.
        let memory = limits.memory.min(memory / (1 << 28) * (1 << 28));
        Limits { memory, cpus: limits.cpus.min(cores as u32), ..limits }
    }
}

/// Steps by their ids, each only once.
#[derive(Clone, Default)]
pub struct Graph {
    machine: Machine,
    steps: Vec<Arc<Step>>,
    by_key: HashMap<Key, StepId>,
}

impl Graph {
    pub fn new(machine: Machine) -> Self {
        Self { machine, ..Self::default() }
    }

    /// Adds a step, unless the graph has it. On the way in, the step's key covers only what its
    /// job knows; the rest of the step and the keys of all that it needs are added here.
    pub fn add(&mut self, mut step: Step) -> StepId {
        // One need for each step, and the stricter of two.
        step.needs.sort_by_key(|need| (self[need.step].key, !need.essential));
        step.needs.dedup_by_key(|need| need.step);
        let needs: Vec<_> = step.needs.iter().map(|need| self[need.step].key).collect();
        let key = Key::of("step").with(env!("PKGEVAL_RULES")).with(&step.key).with(&step.kind).with(&step.name());
        let key = key.with(&self.machine.processor).with(&self.machine.unenforced);
        step.key = key.with(&self.machine.limits_in_effect(step.limits)).with(&step.rerun).with(&needs).finish();
        self.find(step.key).unwrap_or_else(|| self.insert(step))
    }

    fn insert(&mut self, mut step: Step) -> StepId {
        for need in &mut step.needs {
            need.step = self.find(self[need.step].key).unwrap_or_else(|| self.insert(self[need.step].clone()));
        }
        step.needs.shrink_to_fit();
        self.by_key.insert(step.key, StepId(self.steps.len()));
        self.steps.push(Arc::new(step));
        StepId(self.steps.len() - 1)
    }

    /// Adds a step like `original`, which has an end of its own and which no other step comes to need.
    pub fn add_copy(&mut self, original: StepId) -> StepId {
        self.steps.push(self.shared(original));
        StepId(self.steps.len() - 1)
    }

    /// For `steps` whose outputs are gone, with all that need them. They and their reruns keep their ids, but a step
    /// that is added from now on gets new ones in their place.
    pub fn forget(&mut self, steps: &HashSet<StepId>) {
        let is_gone = |id: &StepId| steps.contains(id);
        self.by_key.retain(|_, id| !is_gone(id) && !self.steps[id.0].needs.iter().any(|need| is_gone(&need.step)));
    }

    /// Adds a step that does the same as `original`, in a fresh container.
    pub fn add_rerun(
        &mut self,
        original: StepId,
        RerunOptions { rerun, beside, time_factor, benchmarks }: RerunOptions,
    ) -> StepId {
        let key = Key::of("rerun").with(&self[original].key).with(&beside.map(|step| self[step].key)).with(&benchmarks);
        let mut step = Step { key: key.finish(), rerun: Some(rerun), benchmarks, ..self[original].clone() };
        step.limits.time *= time_factor;
        self.add(step)
    }

    /// Every step's id is below it.
    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub fn find(&self, key: Key) -> Option<StepId> {
        self.by_key.get(&key).copied()
    }

    /// The step, for a thread that is to run it while the graph grows.
    pub fn shared(&self, step: StepId) -> Arc<Step> {
        Arc::clone(&self.steps[step.0])
    }

    /// `step`, after those that it needs for the same package.
    pub fn own_steps(&self, step: StepId) -> impl Iterator<Item = StepId> {
        let needs = self[step].needs.iter().map(|need| need.step);
        needs.filter(move |&need| self[need].name() == self[step].name()).chain([step])
    }

    /// All that `step` needs, directly or not.
    pub fn below(&self, step: StepId) -> BTreeSet<StepId> {
        let mut found = BTreeSet::new();
        let mut pending = vec![step];
        while let Some(step) = pending.pop() {
            pending.extend(self[step].needs.iter().map(|need| need.step).filter(|&need| found.insert(need)));
        }
        found
    }
}

impl Index<StepId> for Graph {
    type Output = Step;

    fn index(&self, id: StepId) -> &Step {
        &self.steps[id.0]
    }
}

#[cfg(test)]
#[path = "../../build.rs"]
#[expect(dead_code, reason = "its `main` is cargo's to call")]
mod build;

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::build::hash_of_rules;
    use crate::host::tree;

    #[test]
    fn keys_change_with_a_log_rule_and_with_a_containers_make_up_but_not_with_a_report() {
        let copy = tempfile::tempdir().unwrap();
        tree::copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/src"), copy.path(), &tree::nothing).unwrap();
        let mut before = env!("PKGEVAL_RULES").to_owned();
        for (file, matters) in
            [("report/causes.rs", false), ("ecosystem/julia/log/rules.rs", true), ("sandbox/supervise.sh", true)]
        {
            std::fs::write(copy.path().join(file), "changed").unwrap();
            let after = hash_of_rules(copy.path()).unwrap();
            assert_eq!(std::mem::replace(&mut before, after.clone()) != after, matters, "{file}");
        }
    }
}
