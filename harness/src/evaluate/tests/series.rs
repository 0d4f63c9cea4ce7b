//! What runs with a budget do for each other.

use std::collections::BTreeSet;

use super::{import, names, take_by_package, verdicts};
use crate::history;
use crate::judge::{Conclusion, conclusion};
use crate::model::{Key, Run, State};
use crate::report::headline;
use crate::simulation::{Does, Script, Turn, World};

fn world(packages: &'static str, budget: &str) -> World {
    let mut world = World::new(packages);
    (world.settings, world.precompiles, world.jobs) = (format!("budget = \"{budget}\""), false, 1);
    world
}

/// The variant is a new compiler, and the baseline stays.
fn next(world: &mut World, script: Script<'_>) -> Run {
    world.compilers[1] += 1;
    world.run(script)
}

fn baseline_of(run: &Run, name: &str) -> String {
    run.results.iter().find(|row| row.package == name).unwrap().seen.state()
}

#[test]
fn a_series_reaches_every_package_and_comes_back_to_it_even_if_it_fails() {
    let (mut random, mut world) = (fastrand::Rng::with_seed(1), world(names(60), "1h"));
    let seconds = Vec::from_iter((0..60).map(|_| 1.0 + 30.0 * random.f64().powi(4)));
    world.settings = format!("budget = \"{:.0}s\"", seconds.iter().sum::<f64>() / 4.0);
    world.writes_reports = false;
    let script =
        |turn: &Turn<'_>| if turn.subject() == "P7" { Does::Fail("old") } else { take_by_package(&seconds)(turn) };
    let mut runs_to_reach_all = || {
        let mut missing = BTreeSet::from_iter(names(60).split_whitespace());
        (1..=40).find(|_| {
            let run = next(&mut world, &script);
            let left_out = run.left_out();
            missing.retain(|name| left_out.contains(name));
            missing.is_empty()
        })
    };
    let rounds = [(); 3].map(|()| runs_to_reach_all().unwrap());
    assert!(rounds[0] <= 5 && rounds[2] > rounds[0], "{rounds:?}");
}

#[test]
fn a_known_failure_needs_no_baseline_until_it_fails_in_another_way() {
    let mut world = world("Old Fine", "1h");
    let fails = |turn: &Turn<'_>| if turn.subject() == "Old" { Does::Fail("old") } else { Does::Pass };
    assert_eq!(baseline_of(&next(&mut world, &fails), "Old"), "fail (test-errors)");
    let again = next(&mut world, &fails);
    assert_eq!((baseline_of(&again, "Old"), conclusion(&again)), ("skip (failed-before)".into(), Conclusion::AllClear));
    assert_eq!(world.timeline.started(), ["test Fine on new", "test Old on new"]);

    let crashes = |turn: &Turn<'_>| if turn.is("Old", "new") { Does::Crash("new") } else { fails(turn) };
    for _ in 0..2 {
        assert_eq!(verdicts(&next(&mut world, &crashes)), ["Old regressed"]);
    }
}

#[test]
fn a_failure_is_compared_again_with_a_fresh_run_and_after_a_release() {
    let mut world = world("A Fine", "1h");
    let on_both = |turn: &Turn<'_>| if turn.subject() == "A" { Does::Fail("same") } else { Does::Pass };
    let on_new = |turn: &Turn<'_>| if turn.is_baseline() { Does::Pass } else { on_both(turn) };
    next(&mut world, &on_both);
    world.fresh = true;
    assert_eq!(verdicts(&next(&mut world, &on_new)), ["A regressed"]);
    next(&mut world, &on_both);
    (world.fresh, world.packages[0].version) = (false, Some("2.0.0"));
    assert_eq!(verdicts(&next(&mut world, &on_new)), ["A regressed"]);
}

#[test]
fn an_imported_failure_excuses_none_of_ours() {
    let world = world("A Fine", "1h");
    import(&world, 1, &[("A", State::Failing, 1.0)]);
    let run = world.run(&|turn| if turn.is("A", "new") { Does::Fail("new") } else { Does::Pass });
    assert_eq!(verdicts(&run), ["A regressed"]);
}

#[test]
fn a_failure_on_both_sides_may_be_an_older_regression_if_the_baseline_has_moved_past_the_last_pass() {
    for (baseline, expected) in [(2, vec!["Late unconfirmed"]), (1, vec![])] {
        let mut world = world("Early Late", "1h");
        world.packages[1].version = Some("1.0.0");
        world.run(&|turn| Does::Take(if turn.subject() == "Late" { 100.0 } else { 1.0 }));
        (world.compilers, world.settings) = ([1, 2], "budget = \"10s\"".into());
        assert!(world.run(&|_| Does::Pass).left_out().contains("Late"));

        world.packages[1].version = Some("1.0.1");
        (world.compilers, world.settings) = ([baseline, 3], "budget = \"1h\"".into());
        let run = world.run(&|turn| if turn.subject() == "Late" { Does::Fail("since c2") } else { Does::Pass });
        assert_eq!(verdicts(&run), expected);
        if let Some(change) = run.changes.first() {
            assert_eq!(change.last_passed.as_ref().unwrap().commit.as_deref(), Some("c1"));
            assert!(change.note.as_ref().unwrap().ends_with("at c1, in its version 1.0.0"));
            assert_eq!(headline(&run), "1 regression may be older than the baseline.");
            assert_eq!(conclusion(&run), Conclusion::None);
        }
    }
}

fn a_regresses(turn: &Turn<'_>) -> Does {
    if turn.is("A", "new") { Does::Fail("new") } else { Does::Pass }
}

fn a_hangs(turn: &Turn<'_>) -> Does {
    if turn.subject() == "A" { Does::Hang } else { Does::Pass }
}

#[test]
fn an_incomplete_run_passes_its_regressions_on_and_an_error_clears_none() {
    let mut world = world("A Fine Faulty", "100s");
    world.jobs = 2;
    assert!(
        !next(&mut world, &|turn| if turn.subject() == "Faulty" { Does::DiskFull } else { a_regresses(turn) }).complete
    );
    assert!(!next(&mut world, &|turn| if turn.is_baseline() { Does::DiskFull } else { a_regresses(turn) }).complete);
    assert_eq!(next(&mut world, &a_hangs).budget.unwrap().earlier_regressions, ["A"]);
}

#[test]
fn a_package_that_was_too_long_stays_suspected_and_can_still_show_an_older_regression() {
    let mut world = world("A Fine", "1h");
    world.jobs = 2;
    next(&mut world, &|turn| Does::Take(if turn.subject() == "A" { 500.0 } else { 1.0 }));
    world.settings = "budget = \"100s\"".into();
    assert_eq!(next(&mut world, &a_hangs).budget.unwrap().too_long, ["A"]);
    (world.settings, world.compilers) = ("budget = \"1h\"".into(), [7, 8]);
    let run = world.run(&|turn| if turn.subject() == "A" { Does::Fail("since") } else { Does::Pass });
    assert!(run.changes[0].last_passed.is_some());
}

#[test]
fn a_suspected_package_is_not_passed_over_as_a_known_failure() {
    let mut world = world("A", "1h");
    next(&mut world, &|_| Does::Fail("new"));
    world.fresh = true;
    let run = next(&mut world, &|turn| if turn.attempt() > 1 { Does::Take(2000.0) } else { a_regresses(turn) });
    assert_eq!(verdicts(&run), ["A unconfirmed"]);
    world.fresh = false;
    assert_eq!(verdicts(&next(&mut world, &a_regresses)), ["A regressed"]);
}

#[test]
fn a_merged_run_is_held_to_the_regressions_that_its_shards_did_not_know() {
    let (mut whole, mut shard) = (world("A Fine", "1h"), world("A Fine", "100s"));
    whole.settings += "\nhistory = \"nightly\"";
    next(&mut whole, &a_regresses);
    shard.jobs = 2;
    let mut run = shard.run(&a_hangs);
    assert_eq!(conclusion(&run), Conclusion::AllClear);
    history::check_merged_run(&whole.host(), Some(Key::of("named series").with("nightly").finish()), &mut run);
    assert_eq!(conclusion(&run), Conclusion::None);
}
