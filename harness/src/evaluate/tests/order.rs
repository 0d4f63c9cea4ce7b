//! The order in which a run takes its packages.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{import, names, take_by_package};
use crate::model::State::{Failing, Passing};
use crate::sandbox::Capacity;
use crate::simulation::{Does, Simulation, World};
use crate::store::Cost;

/// By their tests on `new`, on one core.
fn order(mut world: World) -> String {
    world.jobs = 1;
    world.run(&|_| Does::Pass);
    let started = world.timeline.started();
    Vec::from_iter(started.iter().filter_map(|label| label.strip_prefix("test ")?.strip_suffix(" on new"))).join(" ")
}

#[test]
fn with_no_history_a_package_that_needs_little_comes_first() {
    let mut world = World::new("Large:Other Small");
    world.precompiles = false;
    assert_eq!(order(world), "Small Large");
}

#[test]
fn past_causes_come_first_and_long_tests_and_known_failures_last() {
    let mut world = World::new("Failing Long Usual Fragile");
    for day in 1..=6 {
        let fragile = if (2..=4).contains(&day) { Failing } else { Passing };
        let others = [("Failing", Failing, 10.0), ("Long", Passing, 200.0), ("Usual", Passing, 10.0)];
        import(&world, day, &[&others[..], &[("Fragile", fragile, 10.0)]].concat());
    }
    world.started = Some("2026-01-07T00:00:00Z".into());
    assert_eq!(order(world), "Fragile Usual Long Failing");
}

#[test]
fn precompilation_counts_until_it_is_stored() {
    let world = |is_stored: bool| {
        let mut world = World::new("Other:Heavy");
        if is_stored {
            world.run(&|_| Does::Pass);
        }
        let costs = [("precompile Heavy", 500.0), ("precompile Light", 20.0), ("precompile Other", 1.0)];
        let costs = costs.map(|(step, seconds)| (step.to_owned(), Cost { seconds, memory: None }));
        world.host().store.add_costs(&costs.into()).unwrap();
        world.packages = World::new("A:Heavy B:Light").packages;
        world
    };
    assert_eq!([order(world(false)), order(world(true))], ["B A", "A B"]);
}

#[test]
fn a_whole_run_takes_at_most_three_percent_longer_than_with_the_longest_first() {
    for (seed, jobs) in [2, 4, 8, 32].into_iter().enumerate() {
        let (mut random, mut world) = (fastrand::Rng::with_seed(seed as u64), World::new(names(250)));
        let mut seconds = Vec::from_iter((0..250).map(|_| (10.0 + 2500.0 * random.f64().powi(12)).round()));
        import(
            &world,
            1,
            &Vec::from_iter(names(250).split(' ').zip(&seconds).map(|(name, &time)| (name, Passing, time))),
        );
        (world.jobs, world.precompiles, world.writes_reports) = (jobs, false, false);
        let ours = {
            let (host, script) = (world.host(), take_by_package(&seconds));
            let mut simulation = Simulation::new(&host, &world.timeline, &script);
            simulation.capacity = Capacity { cores: jobs, memory: 1 << 40 };
            world.run_with(&host, simulation).seconds
        };

        seconds.sort_by(|a, b| b.total_cmp(a));
        let mut ends = BinaryHeap::from(vec![Reverse(0); jobs]);
        seconds.iter().flat_map(|&time| [time as u32; 2]).for_each(|time| ends.peek_mut().unwrap().0 += time);
        let longest_first = f64::from(ends.into_iter().map(|Reverse(end)| end).max().unwrap());
        assert!(ours <= 1.03 * longest_first, "{jobs} jobs: {ours} against {longest_first}");
    }
}
