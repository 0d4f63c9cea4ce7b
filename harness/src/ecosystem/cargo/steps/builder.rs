//! Adds a project's steps to the graph, and gives each its key.

use std::collections::HashMap;
use std::sync::Arc;

use super::goals::of_dependency;
use super::job::CargoJob;
use super::project::Project;
use super::setting::Setting;
use crate::config::{Config, Goal};
use crate::model::Key;
use crate::plan::{BenchmarkSelection, Graph, Need, Step, StepId, StepKind};

/// Adds the steps of one project to a graph, each shared one only once.
pub struct Steps<'a> {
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

impl<'a> Steps<'a> {
    pub fn new(graph: &'a mut Graph, config: &'a Config, setting: &'a Arc<Setting>, project: &'a Arc<Project>) -> Self {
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

    pub fn add(&mut self, node: usize, beside: Vec<usize>, goal: Goal, content: Key, needs: Vec<StepId>) -> StepId {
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
