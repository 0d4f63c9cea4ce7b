//! Shards that claim their packages from a remote as they go.

use std::collections::BTreeSet;

use super::remote::two_regress;
use super::{statuses, verdicts};
use crate::model::Run;
use crate::simulation::{Cluster, Does, Machine, Turn, World};

/// Most packages need one of three libraries, which all need `Base`.
fn world() -> World {
    let others = (0..40).map(|number| format!(" P{number}:Library{}", number % 3));
    let libraries = "Library0:Base Library1:Base Library2:Base Breaks:Library0 Blocked:Broken Also:Broken";
    let mut world = World::new(String::from_iter([libraries.to_owned()].into_iter().chain(others)).leak());
    world.writes_reports = false;
    world
}

fn essence(run: &Run) -> (BTreeSet<String>, Vec<String>, bool) {
    let rows =
        run.results.iter().map(|row| format!("{} {} {}", row.package, row.seen.variant, row.seen.outcome.status()));
    assert_eq!(statuses(run, "new").len(), 46);
    (rows.collect(), verdicts(run), run.complete)
}

fn machines(count: usize) -> Vec<Machine> {
    vec![Machine::default(); count]
}

#[test]
fn four_shards_run_hardly_more_steps_than_one_machine_in_a_third_of_its_time() {
    let world = world();
    let single = Cluster::new(&world, &two_regress).run(&machines(1));
    let four = Cluster::new(&world, &two_regress).run(&machines(4));
    assert_eq!(essence(four.run.as_ref().unwrap()), essence(single.run.as_ref().unwrap()));
    assert!(four.started().len() as f64 <= 1.02 * single.started().len() as f64, "{:?}", four.started());
    assert!(four.seconds < single.seconds / 3.0, "{} against {}", four.seconds, single.seconds);
}

#[test]
fn a_dead_shard_loses_only_its_running_steps_and_a_slow_one_gets_few_packages() {
    let (world, mut machines) = (world(), machines(4));
    let single = Cluster::new(&world, &two_regress).run(&machines[..1]);
    (machines[0].dies_at, machines[3].slowness) = (Some(115.0), 10.0);
    let four = Cluster::new(&world, &two_regress).run(&machines);
    assert_eq!(essence(four.run.as_ref().unwrap()), essence(single.run.as_ref().unwrap()));
    let started = Vec::from_iter(four.timelines.iter().map(|timeline| timeline.started().len()));
    assert!(started[0] > 10 && 4 * started[3] < started[1], "{started:?}");
    assert!(four.started().len() <= single.started().len() + 2 * world.jobs, "{started:?}");
}

#[test]
fn long_packages_of_one_cause_are_confirmed_while_the_short_ones_run() {
    let mut world = World::new(super::names(200));
    world.precompiles = false;
    let is_long = |turn: &Turn<'_>| ["P0", "P1", "P10", "P100"].contains(&turn.subject());
    let script = |turn: &Turn<'_>| if is_long(turn) && !turn.is_baseline() { Does::Fail("shared") } else { Does::Pass };
    let seconds = |turn: &Turn<'_>| if is_long(turn) { 100.0 } else { 10.0 };
    let cluster = Cluster { seconds: &seconds, ..Cluster::new(&world, &script) };
    let ran = cluster.run(&machines(2));
    let last_start = |wanted: fn(&str) -> bool| {
        let starts = ran.timelines.iter().flat_map(|timeline| timeline.with("+"));
        starts.filter(|(_, label)| wanted(label)).map(|(time, _)| time).fold(0.0, f64::max)
    };
    assert_eq!(verdicts(ran.run.as_ref().unwrap()).len(), 4);
    assert!(last_start(|label| label.contains("attempt")) < last_start(|label| !label.contains("attempt")));
}

#[test]
fn only_two_idle_shards_wait_for_a_long_package_and_they_take_it_over_if_its_shard_dies() {
    let (mut world, mut machines) = (World::new(super::names(10)), machines(5));
    (world.precompiles, world.jobs) = (false, 1);
    let script = |turn: &Turn<'_>| Does::Take(if turn.subject() == "P0" { 300.0 } else { 1.0 });
    machines[1..].iter_mut().for_each(|machine| machine.starts_at = 5.0);
    machines[0].dies_at = Some(200.0);
    let ran = Cluster::new(&world, &script).run(&machines);
    assert_eq!(Vec::from_iter(ran.ends.iter().map(|&end| end < 100.0)), [false, false, false, true, true]);
    assert_eq!(statuses(&ran.run.unwrap(), "new"), ["pass"; 10]);
}

#[test]
fn a_machine_that_fails_every_step_leaves_its_packages_to_the_others() {
    let (world, mut machines) = (world(), machines(2));
    machines[0].is_broken = true;
    let two = Cluster::new(&world, &two_regress).run(&machines);
    assert_eq!(essence(&two.run.unwrap()), essence(&world.run(&two_regress)));
}

#[test]
fn errors_that_every_machine_has_are_rows_of_the_merged_run() {
    let world = world();
    let script = |turn: &Turn<'_>| if turn.subject() == "Library1" { Does::Unreadable } else { Does::Pass };
    let merged = Cluster::new(&world, &script).run(&machines(4)).run.unwrap();
    assert_eq!((essence(&merged), merged.complete), (essence(&world.run(&script)), false));
}

#[test]
fn packages_that_no_living_shard_has_make_the_merge_fail() {
    let (world, mut machines) = (world(), machines(2));
    machines[1].dies_at = Some(50.0);
    let cluster = Cluster::new(&world, &|_| Does::Pass);
    cluster.bucket.lock().unwrap().away = 50.0..f64::MAX;
    assert_eq!(cluster.run(&machines).run.unwrap_err(), "of 2 shards, these are missing: 2");
}

#[test]
fn the_verdicts_are_the_single_runs_however_shards_start_and_die_or_the_remote_comes_and_goes() {
    let world = world();
    let expected = essence(&world.run(&two_regress));
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let machine = |_| Machine {
            slowness: [1.0, 1.0, 3.0][random.usize(..3)],
            starts_at: [0.0, 20.0, 2000.0][random.usize(..3)] * random.f64(),
            ..Machine::default()
        };
        let mut machines = Vec::from_iter((0..3).map(machine));
        let seconds = |turn: &Turn<'_>| 5.0 + f64::from(turn.subject().bytes().last().unwrap() % 10);
        let cluster = Cluster { seconds: &seconds, ..Cluster::new(&world, &two_regress) };
        let moment = 200.0 * random.f64();
        match seed % 4 {
            0 => cluster.bucket.lock().unwrap().away = moment..f64::MAX,
            1 => cluster.bucket.lock().unwrap().away = moment..moment + 100.0 * random.f64(),
            2 => cluster.bucket.lock().unwrap().is_full = true,
            _ => (machines[0].starts_at, machines[0].dies_at) = (0.0, Some(moment)),
        }
        assert_eq!(essence(&cluster.run(&machines).run.unwrap()), expected, "seed {seed}");
    }
}
