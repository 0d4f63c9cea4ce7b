//! The scheduler's decisions, with a sandbox whose steps do as their names say.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::*;
use crate::host::Host;
use crate::model::{Failure, Key, Limits, Outcome, Reason, Status};
use crate::plan::{Finding, Graph, Inputs, Job, LogReader, Machine, Need, Step, StepId, StepKind};
use crate::sandbox::{Capacity, Container, Exit, ImageId, Sandbox, SandboxError};
use crate::store::Cost;

#[derive(Default)]
struct Scripted {
    /// `+name` when a step starts, and `-name` when it ends.
    events: Mutex<Vec<String>>,
}

impl Scripted {
    fn started(&self) -> Vec<String> {
        self.events.lock().unwrap().iter().filter_map(|event| event.strip_prefix('+')).map(String::from).collect()
    }
}

impl Sandbox for Scripted {
    fn capacity(&self) -> Capacity {
        Capacity { cores: 1, memory: 10 << 30 }
    }

    fn run(
        &self,
        _: &Host,
        container: &Container,
        _: &Path,
        _: &mut dyn FnMut(&[u8]),
        at_end: &dyn Fn(),
    ) -> Result<Exit, SandboxError> {
        let name = &container.command[0];
        self.events.lock().unwrap().push(format!("+{name}"));
        at_end();
        // This one is wound up only once another has started.
        for _ in 0..if name == "lingering" { 1000 } else { 1 } {
            std::thread::sleep(std::time::Duration::from_millis(10));
            if self.started().len() > 1 {
                break;
            }
        }
        self.events.lock().unwrap().push(format!("-{name}"));
        if name == "fault" { Err(io::Error::other("the disk is full").into()) } else { Ok(Exit::default()) }
    }
}

struct Named(String);

impl Job for Named {
    fn container(&self, step: &Step, _: &Inputs) -> Container {
        Container::new(&ImageId(String::new()), step.limits, [&self.0])
    }

    fn reader<'a>(&'a self, _: &'a Step, _: &'a Inputs) -> Box<dyn LogReader + 'a> {
        Box::new(self)
    }
}

impl LogReader for &Named {
    fn feed(&mut self, _: &[u8], _: &mut dyn FnMut(&[u8])) {}

    fn conclude(self: Box<Self>, _: &Exit, _: &Path) -> io::Result<Finding> {
        assert!(!self.0.starts_with("unreadable"), "a bug in a classifier");
        Ok(if self.0.starts_with("broken") { Failure::new(Reason::Precompile, "broken").into() } else { Outcome::Pass }
            .into())
    }
}

fn add(graph: &mut Graph, name: &str, needs: &[(StepId, bool)]) -> StepId {
    graph.add(Step {
        key: Key::of(name).finish(),
        kind: StepKind::Precompile,
        subject: name.to_owned(),
        company: String::new(),
        flavour: String::new(),
        variant: "variant".into(),
        needs: needs.iter().map(|&(step, essential)| Need { step, essential }).collect(),
        limits: Limits::default(),
        rerun: None,
        focus: Default::default(),
        job: Arc::new(Named(name.to_owned())),
    })
}

fn run(host: &Host, graph: &Graph, targets: &[StepId], fresh: bool) -> (Scripted, Ledger) {
    let sandbox = Scripted::default();
    let mut scheduler = Scheduler::new(host, &sandbox, fresh);
    scheduler.run(graph, "test", targets).unwrap();
    let ledger = scheduler.ledger;
    (sandbox, ledger)
}

fn remember(host: &Host, costs: &[(&str, f64, u64)]) {
    let costs = costs
        .iter()
        .map(|&(name, seconds, gib)| (format!("precompile {name}"), Cost { seconds, memory: Some(gib << 30) }));
    host.store.add_history(costs.collect()).unwrap();
}

#[test]
fn the_longest_path_starts_first() {
    let (store, mut graph) = (tempfile::tempdir().unwrap(), Graph::default());
    let host = Host::silent(store.path());
    remember(&host, &[("short", 1.0, 1), ("long", 50.0, 1), ("medium", 20.0, 1), ("tiny", 0.5, 1)]);
    let short = add(&mut graph, "short", &[]);
    let targets =
        [add(&mut graph, "tiny", &[]), add(&mut graph, "long", &[(short, true)]), add(&mut graph, "medium", &[])];
    assert_eq!(
        Costs::new(host.store.history()).estimate(&graph, &[short, targets[0], targets[1], targets[2]], 0.0, 4),
        51.0
    );
    assert_eq!(run(&host, &graph, &targets, false).0.started(), ["short", "long", "medium", "tiny"]);
}

#[test]
fn the_next_step_starts_while_a_container_is_wound_up() {
    let (store, mut graph) = (tempfile::tempdir().unwrap(), Graph::default());
    let host = Host::silent(store.path());
    remember(&host, &[("lingering", 2.0, 1), ("next", 1.0, 1)]);
    let targets = ["lingering", "next"].map(|name| add(&mut graph, name, &[]));
    assert_eq!(run(&host, &graph, &targets, false).0.events.lock().unwrap()[..2], ["+lingering", "+next"]);
}

#[test]
fn steps_that_would_not_fit_in_memory_together_wait_for_each_other() {
    let (store, mut graph) = (tempfile::tempdir().unwrap(), Graph::default());
    let mut host = Host::silent(store.path());
    host.jobs = Some(4);
    remember(&host, &[("a", 2.0, 5), ("b", 1.0, 5)]);
    let targets = ["a", "b"].map(|name| add(&mut graph, name, &[]));
    assert_eq!(*run(&host, &graph, &targets, false).0.events.lock().unwrap(), ["+a", "-a", "+b", "-b"]);
}

#[test]
fn steps_that_are_timed_run_alone_and_in_their_order() {
    let (store, mut graph) = (tempfile::tempdir().unwrap(), Graph::default());
    let mut host = Host::silent(store.path());
    host.jobs = Some(4);
    remember(&host, &[("a", 1.0, 1), ("b", 9.0, 1), ("c", 5.0, 1)]);
    let (sandbox, targets) = (Scripted::default(), ["a", "b", "c"].map(|name| add(&mut graph, name, &[])));
    Scheduler::new(&host, &sandbox, false).run_in_turn(&graph, "test", &targets).unwrap();
    assert_eq!(*sandbox.events.lock().unwrap(), ["+a", "-a", "+b", "-b", "+c", "-c"]);
}

#[test]
fn a_failure_blocks_only_the_steps_that_cannot_do_without_it() {
    let (store, mut graph) = (tempfile::tempdir().unwrap(), Graph::default());
    let root = add(&mut graph, "broken", &[]);
    let branch = add(&mut graph, "branch", &[(root, true)]);
    let targets = [
        add(&mut graph, "leaf", &[(branch, true)]),
        add(&mut graph, "broken alike", &[(root, false)]),
        add(&mut graph, "lister", &[(branch, false)]),
    ];
    let (sandbox, ledger) = run(&Host::silent(store.path()), &graph, &targets, false);
    let blamed = targets.map(|step| ledger.outcome(&graph, step).blame().map(String::from));
    assert_eq!(blamed, [Some("broken".to_owned()), Some("broken".to_owned()), None]);
    assert!(!sandbox.started().iter().any(|name| name == "branch" || name == "leaf"));
}

#[test]
fn a_fault_of_the_harness_is_passed_on_as_an_error_and_never_stored() {
    let (store, mut graph) = (tempfile::tempdir().unwrap(), Graph::default());
    let host = Host::silent(store.path());
    let fault = add(&mut graph, "fault", &[]);
    let above = add(&mut graph, "above", &[(fault, false)]);
    for _ in 0..2 {
        let (sandbox, ledger) = run(&host, &graph, &[above], false);
        assert_eq!(
            (sandbox.started(), ledger.outcome(&graph, above).status()),
            (vec!["fault".to_owned()], Status::Error)
        );
    }
}

#[test]
fn what_was_compiled_against_a_replaced_compilation_is_compiled_again() {
    let (store, mut graph) = (tempfile::tempdir().unwrap(), Graph::default());
    let host = Host::silent(store.path());
    let below = add(&mut graph, "below", &[]);
    let above = add(&mut graph, "above", &[(below, true)]);
    assert_eq!(run(&host, &graph, &[above], false).0.started(), ["below", "above"]);
    assert_eq!(run(&host, &graph, &[above], false).0.started(), [""; 0]);
    assert_eq!(run(&host, &graph, &[below], true).0.started(), ["below"]);
    assert_eq!(run(&host, &graph, &[above], false).0.started(), ["above"]);
}

#[test]
fn a_classifier_that_panics_costs_only_its_own_steps() {
    let (store, mut graph) = (tempfile::tempdir().unwrap(), Graph::default());
    let host = Host::silent(store.path());
    remember(&host, &[("last", 0.001, 1), ("typical", 9.0, 1)]);
    let mut targets = Vec::from_iter((0..10).map(|number| add(&mut graph, &format!("unreadable {number}"), &[])));
    targets.push(add(&mut graph, "last", &[]));
    let (_, ledger) = run(&host, &graph, &targets, false);
    let statuses = Vec::from_iter(targets.iter().map(|&step| ledger.outcome(&graph, step).status()));
    assert_eq!(statuses, [&[Status::Error; 10][..], &[Status::Pass]].concat());
}

#[test]
fn an_early_failure_leaves_a_steps_recorded_cost_and_a_pass_replaces_it() {
    let (store, mut graph) = (tempfile::tempdir().unwrap(), Graph::default());
    let host = Host::silent(store.path());
    remember(&host, &[("broken", 50.0, 3), ("fine", 50.0, 3)]);
    let targets = ["broken", "fine"].map(|name| add(&mut graph, name, &[]));
    run(&host, &graph, &targets, false);
    let history = host.store.history();
    assert_eq!(history["precompile broken"], Cost { seconds: 50.0, memory: Some(3 << 30) });
    assert_eq!(history["precompile fine"], Cost { seconds: 0.0, memory: None });
}

#[test]
fn a_result_is_reused_only_on_the_same_processor_and_under_the_same_limits_in_effect() {
    let store = tempfile::tempdir().unwrap();
    let host = Host::silent(store.path());
    let runs_on = |processor: &str, gib: u64, unenforced: &[&'static str]| {
        let (processor, capacity) = (Some(Key::of(processor).finish()), Some(Capacity { cores: 2, memory: gib << 30 }));
        let mut graph = Graph::new(Machine { processor, capacity, unenforced: unenforced.to_vec() });
        let step = add(&mut graph, "step", &[]);
        !run(&host, &graph, &[step], false).0.started().is_empty()
    };
    assert!(runs_on("one", 16, &[]));
    assert!(!runs_on("one", 64, &[]), "both machines have the 8 GiB of the limit");
    assert!(runs_on("one", 4, &[]) && runs_on("one", 16, &["memory"]) && runs_on("other", 16, &[]));
}
