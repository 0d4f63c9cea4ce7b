//! Which reruns a difference gets, and what comes of them.

use super::{statuses, verdicts};
use crate::judge::{self, Conclusion};
use crate::model::{ChangeKind, Limits, Run};
use crate::plan::Rerun;
use crate::simulation::{Does, Turn, World};

/// The packages that have been rerun.
fn rerun(world: &World) -> Vec<String> {
    let second = world.timeline.started().into_iter().filter(|label| label.ends_with("on new, attempt 2"));
    let mut names = Vec::from_iter(second.map(|label| label.split(' ').nth(1).unwrap().to_owned()));
    names.sort();
    names
}

fn through<'a>(run: &'a Run, subject: &str) -> &'a [String] {
    &run.changes.iter().find(|change| change.subject == subject).unwrap().confirmation.as_ref().unwrap().through
}

fn tests_fail_on_new(turn: &Turn<'_>) -> Does {
    if turn.is_test() && &*turn.step.variant == "new" { Does::Fail("shared") } else { Does::Pass }
}

#[test]
fn a_shared_cause_is_confirmed_through_three_packages_and_a_second_run_repeats_nothing() {
    let world = World::new("A B C D E");
    let first = world.run(&tests_fail_on_new);
    assert_eq!(verdicts(&first), ["A", "B", "C", "D", "E"].map(|name| format!("{name} regressed")));
    let representatives = rerun(&world);
    let other = ["A", "B", "C", "D", "E"].into_iter().find(|name| !representatives.iter().any(|one| one == name));
    assert_eq!((representatives.len(), through(&first, other.unwrap())), (3, &representatives[..]));
    assert_eq!(first.steps.ran, 5 * 4 + 3 * 4 * 2);

    let second = world.run(&|_| panic!("all is stored"));
    assert_eq!(second.changes, first.changes);
    assert_eq!(world.timeline.with("steps ")[0].1, format!("0, {} stored", second.steps.reused));
}

#[test]
fn the_later_representatives_are_the_quickest_and_a_second_run_keeps_a_slow_first_one() {
    let mut world = World::new("Slow A B C");
    world.jobs = 1;
    let script = |turn: &Turn<'_>| match (turn.step.subject.as_str(), &*turn.step.variant) {
        ("Slow", "old") => Does::Take(50.0),
        ("B", "old") => Does::Take(20.0),
        _ => tests_fail_on_new(turn),
    };
    let costs = [("test Slow".to_owned(), crate::store::Cost { seconds: 90.0, memory: None })];
    let others =
        ["A", "B", "C"].map(|name| (format!("test {name}"), crate::store::Cost { seconds: 1.0, memory: None }));
    world.host().store.add_costs(&costs.into_iter().chain(others).collect()).unwrap();
    let first = world.run(&script);
    assert_eq!(rerun(&world), ["A", "C", "Slow"]);
    assert_eq!(world.run(&|_| panic!("all is stored")).changes, first.changes);
}

#[test]
fn if_a_representative_disagrees_every_package_is_rerun() {
    let world = World::new("A B C D E");
    let script = |turn: &Turn<'_>| match turn.attempt() == 1 || turn.step.subject == "E" {
        true => tests_fail_on_new(turn),
        false => Does::Pass,
    };
    assert_eq!(verdicts(&world.run(&script)), ["A flaky", "B flaky", "C flaky", "D flaky", "E regressed"]);
    assert_eq!(rerun(&world).len(), 5);
}

#[test]
fn blocked_packages_are_confirmed_through_the_step_that_blocks_them() {
    let world = World::new("A:Root Root B:Root");
    let run = world.run(&|turn| if turn.is("Root", "new") { Does::Fail("syntax") } else { Does::Pass });
    assert_eq!(verdicts(&run), ["A regressed", "B regressed", "Root regressed"]);
    assert_eq!((rerun(&world), through(&run, "A")), (vec!["Root".to_owned()], &["Root".to_owned()][..]));
}

#[test]
fn what_a_dependency_blocked_by_chance_is_evaluated_after_all() {
    let script = |turn: &Turn<'_>| match turn.attempt() {
        1 if turn.is("Unselected", "new") => Does::Fail("chance"),
        _ if turn.is("B", "new") && turn.is_test() => Does::Fail("real"),
        _ => Does::Pass,
    };
    let run = World::new("A:Unselected B:Unselected").run(&script);
    assert_eq!(
        (verdicts(&run), statuses(&run, "new")),
        (vec!["A flaky".into(), "B regressed".into()], vec!["pass".into(), "fail".into()])
    );
}

#[test]
fn a_chance_failure_of_the_baseline_hides_no_regression() {
    for failing in ["A", "Below"] {
        let script = |turn: &Turn<'_>| match turn.attempt() {
            1 if turn.is(failing, "old") && turn.is_test() == (failing == "A") => Does::Fail("shared"),
            _ => tests_fail_on_new(turn),
        };
        let run = World::new("A:Below").run(&script);
        assert_eq!(
            (verdicts(&run), statuses(&run, "old")),
            (vec!["A regressed".into()], vec!["pass".into()]),
            "{failing}"
        );
    }
}

#[test]
fn a_stored_failure_or_flaky_verdict_is_tried_again_until_three_runs_have_given_it() {
    let world = World::new("Both Flaky");
    let script = |turn: &Turn<'_>| match turn.step.subject.as_str() {
        "Both" if turn.is_test() => Does::Fail("always"),
        "Flaky" if turn.attempt() == 1 => tests_fail_on_new(turn),
        _ => Does::Pass,
    };
    let again = 1 + 14 * 2;
    assert_eq!([(); 4].map(|()| world.run(&script).steps.ran), [8 + again, again, again, 0]);
}

#[test]
fn a_stored_flaky_verdict_gives_way_to_a_regression() {
    let world = World::new("A");
    let bad_day = |turn: &Turn<'_>| if turn.attempt() == 1 { tests_fail_on_new(turn) } else { Does::Pass };
    assert_eq!(verdicts(&world.run(&bad_day)), ["A flaky"]);
    assert_eq!(verdicts(&world.run(&tests_fail_on_new)), ["A regressed"]);
}

#[test]
fn with_the_baseline_on_failure_it_runs_only_where_it_could_explain_one() {
    let mut world = World::new("Fine Broken");
    world.settings = "baseline = \"on-failure\"".into();
    let run = world.run(&|turn| if turn.step.subject == "Broken" { tests_fail_on_new(turn) } else { Does::Pass });
    assert_eq!(
        (verdicts(&run), statuses(&run, "old")),
        (vec!["Broken regressed".into()], vec!["skip".into(), "pass".into()])
    );
    assert!(!world.timeline.started().iter().any(|label| label.contains("Fine on old")));
}

#[test]
fn a_time_out_is_weighed_against_what_assertions_cost_in_the_whole_run() {
    let limit = Limits::default().time.as_secs_f64();
    for (cost, expected) in [(1.0, ChangeKind::Status), (4.0, ChangeKind::Time)] {
        let mut world = World::new("Slow Other");
        world.adds_assertions = true;
        let script = |turn: &Turn<'_>| match (turn.step.subject.as_str(), &*turn.step.variant) {
            _ if !turn.is_test() => Does::Pass,
            ("Slow", "old") => Does::Take(limit / 4.0),
            ("Slow", _) => Does::Take(limit * 1.5),
            (_, "old") => Does::Take(10.0),
            _ => Does::Take(10.0 * cost),
        };
        assert_eq!(world.run(&script).changes[0].kind, expected);
    }
}

#[test]
fn one_package_of_a_new_crash_is_run_under_the_debugger() {
    let world = World::new("A B");
    let run = world.run(&|turn| if tests_fail_on_new(turn) == Does::Pass { Does::Pass } else { Does::Crash("in gc") });
    let logs =
        Vec::from_iter(run.changes.iter().filter_map(|change| change.confirmation.as_ref()?.debugger_log.clone()));
    assert_eq!(logs, ["logs/new/A.test.debugger.log"]);
    assert!(world.out().join(&logs[0]).exists());
}

#[test]
fn a_fault_of_the_harness_in_a_rerun_is_no_all_clear() {
    for (first, failing) in [(Does::Pass, Rerun::Attempt(3)), (Does::Fail("shared"), Rerun::Recheck)] {
        let script = |turn: &Turn<'_>| match turn.step.rerun {
            Some(rerun) if rerun == failing => Does::DiskFull,
            _ if turn.is("A", "old") && turn.is_test() => first,
            _ => tests_fail_on_new(turn),
        };
        let run = World::new("A Fine:Other").run(&script);
        assert_eq!(judge::conclusion(&run), Conclusion::None, "{failing:?}");
    }
}

#[test]
fn a_stored_chance_failure_of_a_dependency_does_not_block_the_reruns_of_a_later_run() {
    let script = |turn: &Turn<'_>| match turn.attempt() {
        1 if turn.is("Below", "old") => Does::Fail("chance"),
        _ if turn.is("Below", "new") => Does::Fail("real"),
        _ => Does::Pass,
    };
    let mut world = World::new("A:Below");
    for settings in ["confirm = 2", "confirm = 5"] {
        world.settings = settings.into();
        assert_eq!(verdicts(&world.run(&script)), ["A regressed"], "{settings}");
    }
}
