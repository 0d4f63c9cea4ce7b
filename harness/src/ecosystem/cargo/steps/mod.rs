//! Turns a resolved crate into steps, so that each dependency is compiled once for each toolchain,
//! set of features and set of its own dependencies.
//!
//! A dependency's step builds an empty crate that asks for exactly those. cargo then gives its files
//! the names that it looks for in any dependent's build, and finds them fresh there.

mod batches;
mod changes;
mod container;
mod docs_rs;
mod flags;
mod job;
mod layout;
mod outputs;
mod own_settings;
mod program;
mod project;
mod reader;
mod reducer;
mod scripts;
mod setting;

use std::collections::HashMap;
use std::sync::Arc;

use crate::config::{Config, Goal};
use crate::model::{Key, Outcome};
use crate::plan::{BenchmarkSelection, Graph, Inputs, Job, LogReader, Need, Reducer, Step, StepId, StepKind};
use crate::sandbox::Container;
pub use batches::add_pool;
pub use container::MESSAGES;
pub use flags::{LintCap, needs_own_folder};
use job::CargoJob;
pub use project::Project;
use reader::Reader;
pub use setting::Setting;

struct Steps<'a> {
    graph: &'a mut Graph,
    config: &'a Config,
    setting: &'a Arc<Setting>,
    project: &'a Arc<Project>,
    known: HashMap<(usize, Goal), StepId>,
}

/// Gives the step that decides the project's outcome.
pub fn add(graph: &mut Graph, config: &Config, setting: &Arc<Setting>, project: &Arc<Project>) -> StepId {
    let mut steps = Steps::new(graph, config, setting, project);
    let (resolution, goal) = (&project.resolution, config.packages.goal);
    let subject = resolution.subject;
    if project.is_shared(subject) {
        return steps.shared(subject, if project.crate_of(subject).is_macro { Goal::Build } else { goal });
    }
    let below = project.closure(subject);
    let shared = below.iter().filter(|(node, _)| project.is_shared(*node));
    let needs = shared.map(|&(node, runs)| steps.shared(node, of_dependency(goal, runs))).collect();
    let contents = Vec::from_iter(below.iter().map(|&(node, runs)| (project.content(node), runs)));
    let twin = if goal == Goal::Test { setting.twin } else { 0 };
    steps.add(
        subject,
        Vec::new(),
        goal,
        Key::of("project")
            .with(&contents)
            .with(&project.trees(subject))
            .with(&twin)
            .with(&setting.rustdoc_flags)
            .finish(),
        needs,
    )
}

/// Whether the goal needs no more of a library than its metadata.
fn only_checks(goal: Goal) -> bool {
    matches!(goal, Goal::Check | Goal::Clippy | Goal::Doc)
}

/// What `runs` during a compilation has to be built, whatever the goal.
fn of_dependency(goal: Goal, runs: bool) -> Goal {
    if only_checks(goal) && !runs { Goal::Check } else { Goal::Build }
}

impl<'a> Steps<'a> {
    fn new(graph: &'a mut Graph, config: &'a Config, setting: &'a Arc<Setting>, project: &'a Arc<Project>) -> Self {
        Self { graph, config, setting, project, known: HashMap::new() }
    }

    fn shared(&mut self, node: usize, goal: Goal) -> StepId {
        if let Some(step) = self.known.get(&(node, goal)) {
            return *step;
        }
        let project = self.project;
        let dependencies = project.resolution.nodes[node].dependencies.iter();
        let needs = dependencies.map(|&(next, runs)| self.shared(next, of_dependency(goal, runs))).collect();
        let step = self.add(node, Vec::new(), goal, project.content(node), needs);
        self.known.insert((node, goal), step);
        step
    }

    fn add(&mut self, node: usize, beside: Vec<usize>, goal: Goal, content: Key, needs: Vec<StepId>) -> StepId {
        let (locked, features) = (self.project.locked(node), &self.project.resolution.nodes[node].features);
        self.graph.add(Step {
            key: Key::of("cargo").with(&self.setting.key).with(&goal).with(&content).finish(),
            kind: if goal == Goal::Test { StepKind::Test } else { StepKind::Compile },
            subject: locked.name.clone(),
            name_suffix: if beside.is_empty() { String::new() } else { format!(" and {} more", beside.len()) },
            build_settings: format!(
                "{} {goal} {features:?}",
                locked.source.as_ref().map(|_| locked.version.to_string()).unwrap_or_default()
            ),
            variant: Arc::clone(&self.setting.variant),
            needs: needs.into_iter().map(|step| Need { step, essential: true }).collect(),
            limits: self.config.limits_for(&locked.name),
            rerun: None,
            benchmarks: BenchmarkSelection::new(),
            job: Arc::new(CargoJob {
                setting: Arc::clone(self.setting),
                project: Arc::clone(self.project),
                node,
                beside,
                goal,
                overlay: None,
            }),
        })
    }
}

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
