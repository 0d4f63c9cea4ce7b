//! What the user learns before the run ends.

use std::cell::RefCell;

use super::verdicts;
use crate::judge::{self, Conclusion};
use crate::model::{Unfinished, WhyUnfinished};
use crate::simulation::{Does, Simulation, Turn, World};
use crate::{report, run_folder};

fn one_hangs_and_one_regresses(turn: &Turn<'_>) -> Does {
    match (turn.step.subject.as_str(), &*turn.step.variant) {
        ("Hangs", "new") if turn.is_test() => Does::Hang,
        ("Breaks", "new") if turn.is_test() => Does::Fail("broken"),
        _ => Does::Pass,
    }
}

#[test]
fn a_cause_is_printed_and_written_while_another_package_hangs() {
    let (world, shown) = (World::new("Hangs Breaks Fine"), RefCell::new(None));
    let host = world.host();
    let mut simulation = Simulation::new(&host, &world.timeline, &one_hangs_and_one_regresses);
    simulation.at_each_time = Box::new(|now| {
        if now > 100.0 {
            shown.borrow_mut().get_or_insert_with(|| run_folder::load(&world.out()).unwrap());
        }
    });
    let run = world.run_with(&host, simulation);
    assert!(world.timeline.time_of("confirmed broken") < 30.0 && world.timeline.time_of("-test Hangs on new") > 1000.0);
    assert_eq!((verdicts(&run), run.unfinished), (vec!["Breaks regressed".into(), "Hangs regressed".into()], None));

    let shown = shown.take().unwrap();
    assert_eq!((verdicts(&shown), judge::conclusion(&shown)), (vec!["Breaks regressed".into()], Conclusion::None));
    assert_eq!(shown.unfinished, Some(Unfinished { why: WhyUnfinished::Running, results: 2 }));
    assert_eq!(report::headline(&shown), "Incomplete run. 1 cause breaks 1 of 2 packages.");
}

#[test]
fn a_rerun_that_hangs_holds_up_no_other() {
    let world = World::new("Hangs Breaks");
    let script = |turn: &Turn<'_>| match turn.attempt() {
        1 if turn.is("Hangs", "new") && turn.is_test() => Does::Fail("at first"),
        _ => one_hangs_and_one_regresses(turn),
    };
    world.run(&script);
    assert!(world.timeline.time_of("confirmed broken") < 30.0);
}

#[test]
fn a_new_kind_of_assertion_is_printed_before_its_reruns() {
    let mut world = World::new("A");
    world.adds_assertions = true;
    world.run(&|turn| if turn.is("A", "new") { Does::FailAssertion } else { Does::Pass });
    assert_eq!(world.timeline.with("confirmed ").len(), 1);
    assert!(world.timeline.time_of("confirmed assertion") < world.timeline.time_of("-precompile A on new, attempt 2"));
}

#[test]
fn fail_fast_stops_what_is_running_and_the_next_run_resumes() {
    let mut world = World::new("Hangs Breaks");
    world.fail_fast = true;
    let run = world.run(&one_hangs_and_one_regresses);
    assert_eq!(world.timeline.time_of("-test Hangs on new"), world.timeline.time_of("confirmed broken"));
    assert_eq!((run.complete, judge::conclusion(&run)), (false, Conclusion::Regression));
    assert_eq!(run.unfinished, Some(Unfinished { why: WhyUnfinished::FailFast, results: 2 }));

    world.fail_fast = false;
    assert!(world.run(&one_hangs_and_one_regresses).complete);
    assert!(world.timeline.started().iter().all(|label| label.contains("Hangs")));
}

#[test]
fn fail_fast_does_not_stop_for_a_flaky_package() {
    let mut world = World::new("Breaks Fine");
    world.fail_fast = true;
    let run = world.run(&|turn| if turn.attempt() == 1 { one_hangs_and_one_regresses(turn) } else { Does::Pass });
    assert_eq!((verdicts(&run), judge::conclusion(&run)), (vec!["Breaks flaky".into()], Conclusion::AllClear));
}

#[test]
fn an_interrupt_leaves_a_possible_regression_unconfirmed() {
    let world = World::new("Breaks");
    let host = world.host();
    let mut simulation = Simulation::new(&host, &world.timeline, &one_hangs_and_one_regresses);
    simulation.at_each_time = Box::new(|now| {
        if now >= 3.0 {
            host.interrupt();
        }
    });
    let run = world.run_with(&host, simulation);
    assert_eq!((verdicts(&run), judge::conclusion(&run)), (vec!["Breaks unconfirmed".into()], Conclusion::None));
}
