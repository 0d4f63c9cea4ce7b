//! A run that plans its packages as it goes.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::remote::two_regress;
use super::{names, statuses, verdicts};
use crate::judge::{Conclusion, conclusion};
use crate::model::Run;
use crate::report::headline;
use crate::simulation::{Does, Simulation, Turn, World};
use crate::store::EntryKind;

fn in_batches(packages: &'static str, size: usize) -> World {
    let mut world = World::new(packages);
    (world.batch, world.writes_reports) = (Some(size), false);
    world
}

#[test]
fn batches_of_any_size_give_the_results_of_a_whole_plan() {
    let packages = "Also:Broken Base Blocked:Broken Breaks:Middle Fine:Middle Middle:Base";
    let findings = |run: Run| (verdicts(&run), statuses(&run, "old"), statuses(&run, "new"), run.complete);
    let whole = findings(World::new(packages).run(&two_regress));
    assert_eq!(whole.0.len(), 3);
    for size in [1, 4, 6, 50] {
        assert_eq!(findings(in_batches(packages, size).run(&two_regress)), whole, "{size}");
    }
}

#[test]
fn planning_stays_a_batch_ahead_and_keeps_the_cores_busy() {
    let mut world = in_batches(names(60), 10);
    world.precompiles = false;
    let tests = AtomicUsize::new(0);
    let run = world.run(&|_| {
        let started = tests.fetch_add(1, Ordering::Relaxed) / 2;
        assert!(world.planned.load(Ordering::Relaxed) <= started + 12, "after {started}");
        Does::Take(10.0)
    });
    assert_eq!((tests.into_inner(), conclusion(&run)), (120, Conclusion::AllClear));
    assert!(run.seconds < 1.01 * 600.0, "{}", run.seconds);
}

#[test]
fn a_budget_leaves_packages_unplanned_and_the_next_run_starts_with_them() {
    let mut world = in_batches("A B C D E F G H I J", 3);
    (world.settings, world.precompiles, world.jobs) = ("budget = \"45s\"".into(), false, 1);
    let run = world.run(&|_| Does::Take(10.0));
    assert_eq!(headline(&run), "No regression in the 4 of 10 packages that fit, which should show 40% of new causes.");
    assert_eq!((run.results.len(), world.planned.load(Ordering::Relaxed)), (20, 6));

    // What was left out because there was no time to confirm it is no all-clear.
    (world.compilers, world.settings) = ([0, 2], "budget = \"15s\"".into());
    let run = world.run(&|turn: &Turn<'_>| if turn.is_baseline() { Does::Take(60.0) } else { Does::Crash("new") });
    assert_eq!(conclusion(&run), Conclusion::None);
    assert!(!["A", "B", "C", "D"].contains(&run.changes[0].subject.as_str()), "{:?}", verdicts(&run));
}

#[test]
fn a_run_that_stops_early_accounts_for_the_packages_that_it_never_planned() {
    let world = in_batches(names(30), 5);
    let host = world.host();
    let mut simulation = Simulation::new(&host, &world.timeline, &|_| Does::Pass);
    simulation.at_each_time = Box::new(|now| {
        if now >= 3.0 {
            host.interrupt();
        }
    });
    let run = world.run_with(&host, simulation);
    assert_eq!((run.results.len(), run.complete, conclusion(&run)), (60, false, Conclusion::None));

    let mut world = in_batches(names(30), 5);
    world.fail_fast = true;
    let run = world.run(&|turn| if turn.is_baseline() { Does::Pass } else { Does::Fail("new") });
    assert_eq!((run.results.len() + run.unfinished.unwrap().results, conclusion(&run)), (60, Conclusion::Regression));
    assert!(world.planned.load(Ordering::Relaxed) < 30);
}

/// Each of 24 packages needs `Base` and a dependency of its own, and the store has room for nothing.
fn with_no_room(tests: bool) -> World {
    let mut world = in_batches(names(24), 2);
    for package in &mut world.packages {
        package.needs = vec!["Base", format!("Below{}", package.name).leak()];
    }
    (world.tests, world.has_files, world.writes_reports, world.jobs) = (tests, true, true, 1);
    world.settings = "[store]\nmax_run_size = \"1B\"".into();
    world
}

/// How many whole entries of that kind the store at `root` has.
fn entries(root: &std::path::Path, kind: EntryKind) -> usize {
    let files = walkdir::WalkDir::new(root.join(format!("entries/{kind}"))).into_iter().flatten();
    files.filter(|file| file.file_name() == "record.json").count()
}

#[test]
fn a_run_keeps_only_what_is_waited_for_and_the_next_still_skips_its_passes() {
    for tests in [false, true] {
        let world = with_no_room(tests);
        let (root, most) = (world.host().store.root().to_owned(), AtomicUsize::new(0));
        let run = world.run(&|_| {
            most.fetch_max(entries(&root, EntryKind::Downloads), Ordering::Relaxed);
            Does::Pass
        });
        assert_eq!(conclusion(&run), Conclusion::AllClear);
        assert!(most.into_inner() <= 9, "49 sources in all");
        assert_eq!(entries(&root, EntryKind::Steps), if tests { 48 } else { 0 });
        assert_eq!(world.timeline.with("+precompile Base").len(), 2);

        let again = world.run(&|_| Does::Fail("it has run again"));
        assert_eq!((conclusion(&again), again.steps.ran), (Conclusion::AllClear, 0));
    }
}

#[test]
fn what_has_been_dropped_is_made_again_and_changes_no_verdict() {
    let script = |turn: &Turn<'_>| match (turn.subject(), turn.is_baseline()) {
        ("BelowP3" | "BelowP7" | "P12" | "P20", false) => Does::Fail("new"),
        ("BelowP5", true) | ("BelowP9", false) if turn.attempt() == 1 => Does::Fail("chance"),
        ("P5" | "BelowP15" | "P17", _) => Does::Fail("old"),
        _ => Does::Pass,
    };
    for tests in [false, true] {
        let [(dropping, ran), (keeping, least)] = [true, false].map(|drops| {
            let mut world = with_no_room(tests);
            for (package, need) in [(0, "Rare"), (12, "Rare"), (22, "P1"), (23, "BelowP15")] {
                world.packages[package].needs.push(need);
            }
            world.settings.truncate(if drops { usize::MAX } else { 0 });
            let run = world.run(&script);
            ((verdicts(&run), statuses(&run, "old"), statuses(&run, "new"), run.complete), run.steps.ran)
        });
        assert_eq!(dropping, keeping);
        assert!(keeping.3 && keeping.0.contains(&"P12 regressed".to_owned()) && ran > least, "{keeping:?}");
    }
}

#[test]
fn a_blocked_package_keeps_its_source_since_it_may_be_run_after_all() {
    let sources = |failing: &'static str| {
        let world = with_no_room(true);
        world.run(&|turn| if turn.subject() == failing { Does::Fail("on both sides") } else { Does::Pass });
        entries(world.host().store.root(), EntryKind::Downloads)
    };
    assert_eq!((sources("P3"), sources("BelowP3")), (0, 3));
}

#[test]
fn nothing_is_dropped_that_another_process_may_be_using() {
    let world = with_no_room(false);
    let other = world.host();
    assert_eq!(conclusion(&world.run(&|_| Does::Pass)), Conclusion::AllClear);
    assert_eq!([EntryKind::Downloads, EntryKind::Steps].map(|kind| entries(other.store.root(), kind)), [49, 98]);
    assert_eq!(world.timeline.with("warning files that this run no longer needs stay").len(), 1);
}
