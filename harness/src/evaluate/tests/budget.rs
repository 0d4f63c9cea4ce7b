//! What one run does within a budget, and what it then claims.

use super::{names, take_by_package, verdicts};
use crate::judge::{Conclusion, conclusion};
use crate::report::headline;
use crate::simulation::{Does, Turn, World};

fn world(packages: &'static str, budget: &str) -> World {
    let mut world = World::new(packages);
    (world.settings, world.precompiles, world.jobs) = (format!("budget = \"{budget}\""), false, 1);
    world
}

#[test]
fn a_run_uses_nearly_all_of_its_budget_and_no_more_with_or_without_a_history() {
    for seed in 0..6 {
        let (mut random, mut world) = (fastrand::Rng::with_seed(seed), World::new(names(120)));
        let seconds = Vec::from_iter((0..120).map(|_| 5.0 + 200.0 * random.f64().powi(4)));
        let (script, jobs) = (take_by_package(&seconds), random.usize(1..=4));
        let budget = (seconds.iter().sum::<f64>() / 3.0 / jobs as f64).floor();
        (world.jobs, world.settings, world.writes_reports) = (jobs, format!("budget = \"{budget}s\""), false);
        for compiler in 1..3 {
            world.compilers = [0, compiler];
            let run = world.run(&script);
            assert!((0.93 * budget..budget).contains(&run.seconds), "seed {seed}: {} of {budget}", run.seconds);
            assert_eq!((run.results.len(), conclusion(&run)), (240, Conclusion::AllClear));
            assert!(world.timeline.started().iter().all(|label| label.ends_with("on new")), "nothing has failed");
        }
    }
}

#[test]
fn the_headline_and_the_rows_say_what_was_left_out() {
    let run = world("A B C D E F G H I J", "45s").run(&|_| Does::Take(10.0));
    assert_eq!(headline(&run), "No regression in the 4 of 10 packages that fit, which should show 40% of new causes.");
    let states =
        |name: &str| Vec::from_iter(run.results.iter().filter(|row| row.package == name).map(|row| row.seen.state()));
    assert_eq!(states("A"), ["skip (not-needed)", "pass"]);
    assert_eq!(states("J"), ["skip (over-budget)", "skip (over-budget)"]);
    assert!(run.complete && run.budget.is_some_and(|budget| budget.left_out == 6));
}

fn a_fails(turn: &Turn<'_>) -> Does {
    if turn.is("A", "new") { Does::Fail("new") } else { Does::Pass }
}

#[test]
fn a_regression_is_confirmed_before_further_packages_start() {
    let run = world("A B C D E F G H I J", "14s").run(&a_fails);
    assert_eq!((verdicts(&run), conclusion(&run)), (vec!["A regressed".to_owned()], Conclusion::Regression));
    assert!(headline(&run).starts_with("1 cause breaks 1 of the "), "{}", headline(&run));
    assert!(run.seconds < 14.0 && run.left_out().contains("J"));
}

#[test]
fn a_new_failure_that_there_was_no_time_to_confirm_is_no_all_clear_and_comes_first_in_the_next_run() {
    let mut world = world("B C D A", "100s");
    world.run(&|_| Does::Pass);
    // These end during A's baseline, and during its reruns.
    for (compiler, budget) in [(2, "5.3s"), (3, "5s")] {
        (world.compilers, world.settings) = ([0, compiler], format!("budget = \"{budget}\""));
        let run = world.run(&a_fails);
        assert_eq!((verdicts(&run), conclusion(&run)), (vec!["A unconfirmed".to_owned()], Conclusion::None));
        assert!(headline(&run).contains("1 possible regression could not be confirmed"));
    }
    assert_eq!(world.timeline.started()[0], "test A on new");
}

#[test]
fn a_crash_whose_baseline_did_not_fit_is_no_all_clear_even_with_no_history() {
    let script = |turn: &Turn<'_>| match turn.subject() {
        "A" => Does::Pass,
        _ if turn.is_baseline() => Does::Hang,
        _ => Does::Crash("new"),
    };
    assert_eq!(verdicts(&world("A B", "60s").run(&script)), ["B unconfirmed"]);
}

#[test]
fn a_regression_that_does_not_fit_in_a_later_run_keeps_that_from_an_all_clear() {
    let mut world = world("A B", "1h");
    assert_eq!(verdicts(&world.run(&a_fails)), ["A regressed"]);
    world.compilers = [0, 2];
    let slow = world.run(&|turn| if turn.is("A", "new") { Does::Take(1000.0) } else { Does::Pass });
    assert_eq!(conclusion(&slow), Conclusion::AllClear);
    world.compilers = [0, 3];
    world.run(&a_fails);

    (world.compilers, world.settings, world.jobs) = ([0, 4], "budget = \"100s\"".into(), 2);
    let run = world.run(&|turn| if turn.is("A", "new") { Does::Hang } else { Does::Pass });
    assert_eq!(
        headline(&run),
        "No all-clear: no regression in the 1 of 2 packages that fit, but an earlier one did not fit."
    );
    assert_eq!(conclusion(&run), Conclusion::None);
}

#[test]
fn a_run_in_which_nothing_fits_has_compared_nothing() {
    let run = world("A B", "20s").run(&|_| Does::Take(100.0));
    assert_eq!(headline(&run), "Nothing could be compared: none of 2 packages fit in the budget.");
    assert_eq!((conclusion(&run), run.budget.unwrap().too_long), (Conclusion::None, vec!["A".to_owned()]));
}

#[test]
fn the_same_run_again_goes_on_where_the_budget_ended() {
    let world = world("A B C D E F G H I J", "45s");
    let left_out = [(); 3].map(|()| world.run(&|_| Does::Take(10.0)).left_out().len());
    assert_eq!(left_out, [6, 2, 0]);
}

#[test]
fn a_baseline_that_failed_by_chance_hides_nothing_when_the_time_ends_before_it_is_overruled() {
    let mut world = World::new("A Hangs Fine");
    world.settings = "budget = \"200s\"".into();
    let run = world.run(&|turn| match turn.subject() {
        "Hangs" => Does::Hang,
        "A" if !turn.is_test() && (!turn.is_baseline() || turn.attempt() == 1) => Does::Fail("precompiling"),
        _ => Does::Pass,
    });
    assert_eq!(verdicts(&run), ["A unconfirmed"]);
}
