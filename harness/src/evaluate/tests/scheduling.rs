//! The scheduler's decisions.

use std::time::Duration;

use crate::evaluate::Driver;
use crate::model::{Key, Status};
use crate::plan::{Graph, Machine, Priority, StepId, StepKind, Steps};
use crate::sandbox::Capacity;
use crate::schedule::{Costs, Scheduler, StepEvent};
use crate::simulation::{Does, Script, Simulation, Turn, World, add_step};
use crate::store::Cost;

const PASS: Script<'static> = &|_| Does::Pass;

fn add(graph: &mut Graph, name: &str, needs: &[(StepId, bool)]) -> StepId {
    add_step(graph, StepKind::Precompile, name, "v", needs)
}

fn one_core() -> World {
    let mut world = World::new("");
    world.jobs = 1;
    world
}

fn remember(world: &World, costs: &[(&str, f64, u64)]) {
    let cost = |&(name, seconds, gib): &(&str, f64, u64)| {
        (format!("precompile {name}"), Cost { seconds, memory: Some(gib << 30) })
    };
    world.host().store.add_costs(&costs.iter().map(cost).collect()).unwrap();
}

/// Containers take half a second to go.
fn run(world: &World, graph: Graph, targets: &[StepId], priority: Priority, script: Script<'_>) -> Steps {
    let host = world.host();
    let mut simulation = Simulation::new(&host, &world.timeline, script);
    simulation.winding_up = Duration::from_millis(500);
    let mut driver = Driver::new(&host, simulation, graph, false);
    driver.run("Test", |steps: &mut Steps| steps.want(targets.iter().copied(), priority)).unwrap();
    driver.steps
}

fn run_named(world: &World, names: &[&str], priority: Priority, script: Script<'_>) -> Vec<Status> {
    let mut graph = Graph::default();
    let targets = Vec::from_iter(names.iter().map(|name| add(&mut graph, name, &[])));
    let steps = run(world, graph, &targets, priority, script);
    targets.iter().map(|&step| steps.outcome(step).status()).collect()
}

/// Each as its subject and its second.
fn starts(world: &World) -> Vec<String> {
    let starts = world.timeline.with("+precompile ").into_iter();
    starts.map(|(time, label)| format!("{} {time}", label.trim_end_matches(" on v"))).collect()
}

#[test]
fn a_long_chain_starts_ahead_of_its_turn_and_the_next_step_while_a_container_is_wound_up() {
    let (world, mut graph) = (World::new(""), Graph::default());
    remember(&world, &[("short", 1.0, 1), ("long", 50.0, 1), ("medium", 20.0, 1), ("tiny", 0.5, 1)]);
    let short = add(&mut graph, "short", &[]);
    let targets =
        [add(&mut graph, "tiny", &[]), add(&mut graph, "medium", &[]), add(&mut graph, "long", &[(short, true)])];
    let all = [&[short], &targets[..]].concat();
    assert_eq!(Costs::recorded(&world.host()).estimate(&graph, &all, 0.0, 4), 51.0);
    run(&world, graph, &targets, Priority::Normal, PASS);
    assert_eq!(starts(&world), ["short 0", "medium 0", "tiny 1", "long 1.5"]);
}

#[test]
fn steps_that_would_not_fit_in_memory_together_wait_for_each_other() {
    let world = World::new("");
    remember(&world, &[("a", 2.0, 5), ("b", 1.0, 5)]);
    run_named(&world, &["a", "b"], Priority::Normal, PASS);
    assert_eq!(starts(&world), ["a 0", "b 1.5"]);
}

#[test]
fn steps_that_are_timed_run_alone_and_in_their_order() {
    let world = World::new("");
    remember(&world, &[("a", 1.0, 1), ("b", 9.0, 1), ("c", 5.0, 1)]);
    run_named(&world, &["a", "b", "c"], Priority::Alone, PASS);
    assert_eq!(starts(&world), ["a 0", "b 1.5", "c 3"]);
}

#[test]
fn a_step_is_tried_three_times_and_never_beyond_the_jobs() {
    let world = one_core();
    let script = |turn: &Turn<'_>| match (turn.step.subject.as_str(), turn.starts) {
        ("twice", 0 | 1) | ("always", _) => Does::Disconnect,
        _ => Does::Take(3.0),
    };
    let statuses = run_named(&world, &["twice", "always", "a", "b", "c"], Priority::Normal, &script);
    assert_eq!(statuses, [Status::Pass, Status::Error, Status::Pass, Status::Pass, Status::Pass]);
    assert_eq!((world.timeline.started().len(), world.timeline.most_at_once()), (9, 1));
}

#[test]
fn work_can_be_added_raised_and_cancelled_while_steps_run() {
    let (world, mut graph) = (one_core(), Graph::default());
    let [hang, shared, own, early] = ["hang", "shared", "own", "early"].map(|name| add(&mut graph, name, &[]));
    let cancelled = add(&mut graph, "cancelled", &[(shared, true), (own, true)]);
    let urgent = add(&mut graph, "urgent", &[(shared, true)]);
    let (host, steps) = (world.host(), &mut Steps::new(graph));
    let script = |turn: &Turn<'_>| if turn.step.subject == "hang" { Does::Hang } else { Does::Pass };
    let mut scheduler = Scheduler::new(&host, Box::new(Simulation::new(&host, &world.timeline, &script)), false);
    scheduler.submit(steps, &[(hang, Priority::Normal)]).unwrap();
    assert_eq!(scheduler.next_event(steps, None).unwrap(), Some(StepEvent::Started(hang)));
    scheduler.submit(steps, &[(early, Priority::Normal), (cancelled, Priority::Normal)]).unwrap();
    assert_eq!(scheduler.next_event(steps, Some(Duration::from_secs(7))).unwrap(), None);
    scheduler.submit(steps, &[(urgent, Priority::Urgent)]).unwrap();
    [hang, cancelled].into_iter().for_each(|step| scheduler.cancel(steps, step));
    while scheduler.next_event(steps, None).unwrap().is_some() {}
    assert_eq!(starts(&world), ["hang 0", "shared 7", "urgent 8", "early 9"]);
    assert!([hang, own, cancelled].into_iter().all(|step| steps.get(step).is_none()));
}

#[test]
fn the_time_left_comes_from_what_this_run_has_measured() {
    let left = |world: &World| Vec::from_iter(world.timeline.with("left ").into_iter().map(|(_, left)| left));
    let world = one_core();
    run_named(&world, &["a", "b", "c"], Priority::Normal, &|_| Does::Take(99.5));
    assert_eq!(left(&world), ["Some(200)", "Some(100)", "Some(0)"]);

    // This compiler takes ten times what is on record.
    let world = one_core();
    remember(&world, &[("a", 10.0, 1), ("b", 3.0, 1)]);
    run_named(&world, &["a", "b"], Priority::Normal, &|_| Does::Take(99.5));
    assert_eq!(left(&world)[0], "Some(30)");

    let (world, mut graph) = (one_core(), Graph::default());
    let compiled = add(&mut graph, "a", &[]);
    let test = add_step(&mut graph, StepKind::Test, "a", "v", &[(compiled, true)]);
    run(&world, graph, &[test], Priority::Normal, PASS);
    assert_eq!(left(&world)[0], "None", "no test has been measured");
}

#[test]
fn a_failure_blocks_only_the_steps_that_cannot_do_without_it() {
    let (world, mut graph) = (one_core(), Graph::default());
    let root = add(&mut graph, "broken", &[]);
    let branch = add(&mut graph, "branch", &[(root, true)]);
    let targets = [
        add(&mut graph, "leaf", &[(branch, true)]),
        add(&mut graph, "broken alike", &[(root, false)]),
        add(&mut graph, "lister", &[(branch, false)]),
    ];
    let script = |turn: &Turn<'_>| if turn.step.subject.starts_with("broken") { Does::Fail("x") } else { Does::Pass };
    let steps = run(&world, graph, &targets, Priority::Normal, &script);
    let blamed = targets.map(|step| steps.outcome(step).blame().map(String::from));
    assert_eq!(blamed, [Some("broken".to_owned()), Some("broken".to_owned()), None]);
    assert_eq!(world.timeline.started().len(), 3);
}

#[test]
fn a_fault_of_the_harness_is_passed_on_as_an_error_and_never_stored() {
    let world = one_core();
    for _ in 0..2 {
        let mut graph = Graph::default();
        let fault = add(&mut graph, "fault", &[]);
        let above = add(&mut graph, "above", &[(fault, false)]);
        let steps = run(&world, graph, &[above], Priority::Normal, &|_| Does::DiskFull);
        assert_eq!((starts(&world), steps.outcome(above).status()), (vec!["fault 0".to_owned()], Status::Error));
    }
}

#[test]
fn after_eight_faults_in_a_row_nothing_more_starts_but_a_classifiers_panic_is_none() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "last"];
    let (world, all_errors) = (one_core(), vec![Status::Error; names.len()]);
    assert_eq!(run_named(&world, &names, Priority::Alone, &|_| Does::DiskFull), all_errors);
    assert_eq!(world.timeline.started().len(), 8);
    let script = |turn: &Turn<'_>| if turn.step.subject == "last" { Does::Pass } else { Does::Unreadable };
    assert_eq!(run_named(&world, &names, Priority::Alone, &script), [&all_errors[1..], &[Status::Pass]].concat());
}

#[test]
fn what_was_compiled_against_a_replaced_compilation_is_compiled_again() {
    let world = one_core();
    let started = |target: usize, fresh: bool| {
        let (host, mut graph) = (world.host(), Graph::default());
        let below = add(&mut graph, "below", &[]);
        let target = [below, add(&mut graph, "above", &[(below, true)])][target];
        let mut driver = Driver::new(&host, Simulation::new(&host, &world.timeline, PASS), graph, fresh);
        driver.run("Test", |steps: &mut Steps| steps.want([target], Priority::Normal)).unwrap();
        starts(&world).join(", ")
    };
    let runs = [started(1, false), started(1, false), started(0, true), started(1, false)];
    assert_eq!(runs, ["below 0, above 1", "", "below 0", "above 0"]);
}

#[test]
fn an_early_failure_leaves_a_steps_recorded_cost_and_a_pass_replaces_it() {
    let world = one_core();
    remember(&world, &[("broken", 50.0, 3), ("fine", 50.0, 3)]);
    let script = |turn: &Turn<'_>| if turn.step.subject == "broken" { Does::Fail("x") } else { Does::Pass };
    run_named(&world, &["broken", "fine"], Priority::Normal, &script);
    let history = world.host().store.costs().unwrap();
    assert_eq!(history["precompile broken"], Cost { seconds: 50.0, memory: Some(3 << 30) });
    assert_eq!(history["precompile fine"], Cost { seconds: 1.0, memory: None });
}

#[test]
fn a_result_is_reused_only_on_the_same_processor_and_under_the_same_limits_in_effect() {
    let world = one_core();
    let runs_on = |processor: &str, gib: u64, unenforced: &[&'static str]| {
        let (processor, capacity) = (Some(Key::of(processor).finish()), Some(Capacity { cores: 2, memory: gib << 30 }));
        let mut graph = Graph::new(Machine { processor, capacity, unenforced: unenforced.to_vec() });
        let step = add(&mut graph, "step", &[]);
        run(&world, graph, &[step], Priority::Normal, PASS);
        !world.timeline.started().is_empty()
    };
    assert!(runs_on("one", 16, &[]));
    assert!(!runs_on("one", 64, &[]), "both machines have the 8 GiB of the limit");
    assert!(runs_on("one", 4, &[]) && runs_on("one", 16, &["memory"]) && runs_on("other", 16, &[]));
}
