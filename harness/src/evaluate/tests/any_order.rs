//! Properties that hold in whatever order steps end, and whatever goes wrong on the way.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{statuses, verdicts};
use crate::judge::{self, Conclusion};
use crate::model::Run;
use crate::simulation::{Does, Script, Simulation, Turn, World};

/// `Base` is not selected.
const PACKAGES: &str = "A:Base B:Base C D:C";
const NAMES: [&str; 5] = ["Base", "A", "B", "C", "D"];

/// How a package behaves, in its tests or in its precompilation.
#[derive(Debug, Clone, Copy)]
enum Behaviour {
    Passes,
    Regresses,
    Improves,
    AlwaysFails,
    FailsFirstOnNew,
    RegressesAndFailsFirstOnOld,
    CrashesOftenOnNew,
}

fn behaviours() -> impl Strategy<Value = [(Behaviour, bool); 5]> {
    use Behaviour::*;
    let others = [Regresses, Improves, AlwaysFails, FailsFirstOnNew, RegressesAndFailsFirstOnOld, CrashesOftenOnNew];
    let behaviour = prop_oneof![1 => Just(Passes), 2 => prop::sample::select(others.to_vec())];
    prop::array::uniform5((behaviour, prop::bool::weighted(0.7)))
}

/// A number that only the step and `seed` decide.
fn chance(turn: &Turn<'_>, seed: u64) -> u64 {
    let mut hasher = DefaultHasher::new();
    (turn.step.label(), seed).hash(&mut hasher);
    hasher.finish()
}

fn act(behaviours: &[(Behaviour, bool); 5], turn: &Turn<'_>) -> Does {
    let place = NAMES.iter().position(|name| *name == turn.step.subject).unwrap();
    let ((behaviour, in_tests), is_new) = (behaviours[place], &*turn.step.variant == "new");
    let fails = match behaviour {
        _ if turn.is_test() != (in_tests && place > 0) => false,
        Behaviour::Passes => false,
        Behaviour::Regresses => is_new,
        Behaviour::Improves => !is_new,
        Behaviour::AlwaysFails => true,
        Behaviour::FailsFirstOnNew => is_new && turn.attempt() == 1,
        Behaviour::RegressesAndFailsFirstOnOld => is_new || turn.attempt() == 1,
        Behaviour::CrashesOftenOnNew if is_new && !chance(turn, 0).is_multiple_of(4) => return Does::Crash("crash"),
        Behaviour::CrashesOftenOnNew => false,
    };
    if fails { Does::Fail(["one", "two"][place % 2]) } else { Does::Pass }
}

/// The `order` decides the jobs and how long each step takes.
fn run(world: &mut World, script: Script<'_>, order: u64, interrupt: Option<f64>) -> Run {
    let mut random = fastrand::Rng::with_seed(order);
    (world.jobs, world.settings) = (random.usize(1..=4), "confirm = 2".into());
    let host = world.host();
    let mut simulation = Simulation::new(&host, &world.timeline, script);
    simulation.winding_up = Duration::from_millis(random.u64(..500));
    simulation.seconds = Box::new(move |_| 0.1 + 10.0 * random.f64().powi(3));
    simulation.at_each_time = Box::new(|now| {
        if interrupt.is_some_and(|time| time <= now) {
            host.interrupt();
        }
    });
    let run = world.run_with(&host, simulation);
    assert!(world.timeline.most_at_once() as usize <= world.jobs);
    run
}

fn findings(run: &Run) -> [Vec<String>; 3] {
    [verdicts(run), statuses(run, "old"), statuses(run, "new")]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_same_results_in_any_order_give_the_same_verdicts(behaviours in behaviours(), orders: [u64; 3]) {
        let runs = orders.map(|order| run(&mut World::new(PACKAGES), &|turn| act(&behaviours, turn), order, None));
        for other in &runs[1..] {
            prop_assert!(other.complete);
            prop_assert_eq!(findings(other), findings(&runs[0]));
        }
    }

    #[test]
    fn an_interrupted_run_resumes_to_the_same_verdicts_and_repeats_no_first_run(
        behaviours in behaviours(), order: u64, time in 0.0..40.0,
    ) {
        let (script, mut world) = (|turn: &Turn<'_>| act(&behaviours, turn), World::new(PACKAGES));
        let whole = run(&mut World::new(PACKAGES), &script, order, None);
        let first = run(&mut world, &script, order, Some(time));
        prop_assert!(first.complete || judge::conclusion(&first) == Conclusion::None);
        // A command that has ended is stored by the time its container has gone.
        let ended = world.timeline.with("-").into_iter().filter(|(end, label)| end + 0.5 < time && !label.contains(','));
        let ended = HashSet::<String>::from_iter(ended.map(|(_, label)| label));
        prop_assert_eq!(findings(&run(&mut world, &script, !order, None)), findings(&whole));
        prop_assert_eq!(Vec::from_iter(world.timeline.started().into_iter().filter(|label| ended.contains(label))), [""; 0]);
    }

    #[test]
    fn a_fault_of_the_harness_costs_time_or_the_verdict_and_never_changes_it(behaviours in behaviours(), order: u64) {
        let whole = run(&mut World::new(PACKAGES), &|turn| act(&behaviours, turn), order, None);
        let with = |fault: Does, one_in: u64| {
            let script = |turn: &Turn<'_>| match chance(turn, order).is_multiple_of(one_in) && turn.starts == 0 {
                true => fault,
                false => act(&behaviours, turn),
            };
            run(&mut World::new(PACKAGES), &script, order, None)
        };
        prop_assert_eq!(findings(&with(Does::Disconnect, 4)), findings(&whole));
        let failed = with(Does::DiskFull, 25);
        prop_assert!(judge::conclusion(&failed) == Conclusion::None || findings(&failed) == findings(&whole));
    }
}
