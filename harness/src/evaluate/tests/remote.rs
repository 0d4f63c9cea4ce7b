//! One machine after another, with a remote between them.

use super::{statuses, verdicts};
use crate::judge::{self, Conclusion};
use crate::simulation::{Cluster, ClusterRun, Does, Machine, Turn, World};

const PACKAGES: &str = "Base Middle:Base Breaks:Middle Fine:Middle Blocked:Broken";

pub fn two_regress(turn: &Turn<'_>) -> Does {
    match turn.subject() {
        "Breaks" if turn.is_test() && !turn.is_baseline() => Does::Fail("in its tests"),
        "Broken" if !turn.is_baseline() => Does::Crash("while it compiles"),
        _ => Does::Pass,
    }
}

fn alone(cluster: &Cluster<'_>) -> ClusterRun {
    cluster.run(&[Machine::default()])
}

#[track_caller]
fn assert_verdicts(ran: &ClusterRun) {
    let run = ran.run.as_ref().unwrap();
    assert_eq!((verdicts(run), run.complete), (vec!["Blocked regressed".into(), "Breaks regressed".into()], true));
}

fn warnings(ran: &ClusterRun) -> Vec<String> {
    ran.timelines[0].with("warning the remote bucket ").into_iter().map(|(_, text)| text).collect()
}

#[test]
fn a_second_machine_runs_no_step_and_has_the_history_and_the_times_of_the_first() {
    let world = World::new(PACKAGES);
    let cluster = Cluster::new(&world, &two_regress);
    let (first, second) = (alone(&cluster), alone(&cluster));
    assert_verdicts(&second);
    assert_eq!((second.started(), warnings(&second)), (vec![], vec![]));
    let (first, second) = (first.run.unwrap(), second.run.unwrap());
    assert_eq!((second.previous, &second.variants), (Some(first.started), &first.variants));
    assert_eq!(cluster.with_host(|host| host.store.costs().unwrap()["test Fine"].seconds), 10.0);
}

#[test]
fn a_new_release_is_tested_on_fetched_compilations_and_its_time_is_compared_only_on_one_machine() {
    let mut world = World::new("Base Top:Base");
    let bucket = {
        let cluster = Cluster::new(&world, &|_| Does::Pass);
        alone(&cluster);
        cluster.bucket
    };
    world.packages[1].version = Some("2");
    let ran = alone(&Cluster { bucket, ..Cluster::new(&world, &|_| Does::Pass) });
    let mut started = ran.started();
    started.sort();
    assert_eq!(started, ["test Top on new", "test Top on old"]);
}

#[test]
fn whichever_object_is_damaged_or_gone_the_verdicts_stay_and_the_next_machine_finds_it_whole() {
    let mut world = World::new("Breaks:Base Blocked:Broken");
    world.settings = "confirm = 2\ndebugger = false".to_owned();
    let cluster = Cluster::new(&world, &two_regress);
    alone(&cluster);
    let whole = cluster.bucket.lock().unwrap().objects.clone();
    let paths = Vec::from_iter(whole.keys().filter(|path| path.starts_with("entries") || path.starts_with("history")));
    let mut noticed = 0;
    for (number, path) in paths.iter().enumerate() {
        let mut objects = whole.clone();
        match number % 3 {
            0 => objects.get_mut(*path).unwrap().0.truncate(20),
            1 => drop(objects.insert((*path).clone(), whole[paths[(number + 5) % paths.len()]].clone())),
            _ => drop(objects.remove(*path)),
        }
        cluster.bucket.lock().unwrap().objects = objects;
        let ran = alone(&cluster);
        assert_verdicts(&ran);
        assert!(warnings(&ran).len() <= 1, "{path}");
        noticed += warnings(&ran).len();
        if !ran.started().is_empty() {
            assert_eq!(alone(&cluster).started(), [""; 0], "{path}");
        }
    }
    assert!(noticed >= 5, "{noticed}");
}

#[test]
fn a_remote_that_is_away_or_full_costs_one_warning() {
    let world = World::new(PACKAGES);
    for (away, is_full) in [(0.0..f64::MAX, false), (25.0..f64::MAX, false), (25.0..40.0, false), (0.0..0.0, true)] {
        let cluster = Cluster::new(&world, &two_regress);
        cluster.bucket.lock().unwrap().away = away;
        cluster.bucket.lock().unwrap().is_full = is_full;
        let ran = alone(&cluster);
        assert_verdicts(&ran);
        assert_eq!(warnings(&ran).len(), 1);
    }
}

#[test]
fn a_budget_gives_no_all_clear_without_the_history_and_a_short_outage_loses_none_of_that() {
    let mut world = World::new(super::names(20));
    world.settings = "budget = \"100s\"".to_owned();
    let cluster = Cluster::new(&world, &|_| Does::Pass);
    let conclude = |away| {
        cluster.bucket.lock().unwrap().away = away;
        let run = alone(&cluster).run.unwrap();
        (judge::conclusion(&run), run)
    };
    assert_eq!(conclude(0.0..f64::MAX).0, Conclusion::None);
    let (conclusion, first) = conclude(25.0..60.0);
    assert_eq!((conclusion, conclude(0.0..0.0).1.previous), (Conclusion::AllClear, Some(first.started)));
}

#[test]
fn a_full_remote_is_still_read_and_a_read_only_run_writes_nothing() {
    let world = World::new(PACKAGES);
    let cluster = Cluster::new(&world, &two_regress);
    let read_only = [Machine { is_read_only: true, ..Machine::default() }];
    assert!(!cluster.run(&read_only).started().is_empty() && cluster.bucket.lock().unwrap().objects.is_empty());
    alone(&cluster);
    let ran = cluster.run(&read_only);
    assert!(
        ran.started().is_empty() && ran.traffic.requests.keys().all(|(method, _)| ["GET", "LIST"].contains(method))
    );
    cluster.bucket.lock().unwrap().is_full = true;
    assert_eq!(alone(&cluster).started(), [""; 0]);
}

#[test]
fn a_slow_machines_time_outs_are_no_regression_beside_a_fast_machines_passes() {
    let mut world = World::new("Long");
    world.settings = "[limits]\ntime = \"50s\"".to_owned();
    let script = |turn: &Turn<'_>| Does::Take(if turn.is_test() { 10.0 } else { 1.0 });
    let cluster = Cluster::new(&world, &script);
    alone(&cluster);
    // The variant's result is gone, so the slow machine has its own beside the fast one's baseline.
    let whole = cluster.bucket.lock().unwrap().objects.clone();
    let mut has_timed_out = false;
    for path in whole.keys().filter(|path| path.starts_with("entries")) {
        cluster.bucket.lock().unwrap().objects = whole.clone();
        cluster.bucket.lock().unwrap().objects.remove(path);
        let run = cluster.run(&[Machine { slowness: 30.0, ..Machine::default() }]).run.unwrap();
        has_timed_out |= statuses(&run, "new") == ["killed"];
        assert!(!run.has_regression() && run.variants[1].time_ratio.is_none_or(|ratio| ratio == 1.0), "{path}");
    }
    assert!(has_timed_out);
}
