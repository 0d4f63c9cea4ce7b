//! Plays one day through pkgeval, which learns of a result only by running its step.

use std::collections::BTreeSet;

use pkgeval::benchmark::{Capacity, Does, ImportedRun, LastTest, Moment, Run, Simulation, State, Turn, World};

use crate::days::{Day, Outcome};

const CRASHES: [&str; 4] = ["segfault", "abort", "unreachable", "gc_corruption"];

/// A store that holds only a history.
pub struct Knowledge(World);

/// What came of a day.
pub struct Played {
    pub run: Run,
    /// The packages that finished on the variant.
    pub picks: BTreeSet<String>,
}

impl Knowledge {
    pub fn new() -> Self {
        Self(World::new(""))
    }

    /// As `pkgeval history import` would take that day's `db.json`.
    pub fn import(&self, day: &Day) {
        self.0.import(|known| {
            let moment = Moment { started: day.started(), version: String::new(), commit: None };
            let mut run = ImportedRun { started: day.started(), results: Vec::new(), costs: Default::default() };
            for (&name, outcome) in &day.results {
                let state = if outcome.passes() { State::Passing } else { State::Failing };
                let test = LastTest::new(moment.clone(), day.version(name).map(String::from), state);
                run.add(name.to_owned(), test, Some(outcome.seconds), known);
            }
            run
        });
    }

    /// Plays `day` on an empty store with this history, and gives the history that it leaves. `next` is the day after.
    pub fn play(&self, day: &Day, next: Option<&Day>, settings: &str, jobs: usize) -> (Played, Self) {
        let mut world = World::new("");
        if self.0.history_file().exists() {
            fs_err::copy(self.0.history_file(), world.history_file()).expect("a temporary folder can be written");
        }
        world.settings = format!("history = \"replay\"\ndebugger = false\n{settings}\n[limits]\ntime = \"24h\"\n");
        (world.packages, world.jobs, world.compilers) = (day.packages(), jobs, [day.run, day.run + 1]);
        (world.started, world.precompiles, world.writes_reports) = (Some(day.started()), false, false);

        let script = |turn: &Turn<'_>| {
            let (&name, outcome) =
                day.results.get_key_value(turn.subject()).expect("only the day's packages have steps");
            act(turn, name, outcome, next.and_then(|next| next.results.get(name)))
        };
        let host = world.host();
        let mut simulation = Simulation::new(&host, &world.timeline, &script);
        simulation.capacity = Capacity { cores: jobs, memory: 1 << 50 };
        simulation.seconds = Box::new(|turn| day.results[turn.subject()].seconds);
        let run = world.run_with(&host, simulation);
        let finished = run.results.iter().filter(|row| row.seen.variant == "new" && row.seen.duration.is_some());
        let picks = finished.map(|row| row.package.clone()).collect();
        (Played { run, picks }, Self(world))
    }
}

/// The files have one result a day, so the baseline's and the reruns' follow from a rule. Each package's failure has a
/// signature of its own, or it would tell which of them share a cause.
fn act(turn: &Turn<'_>, name: &'static str, outcome: &Outcome, next: Option<&Outcome>) -> Does {
    let fails = if outcome.cause.is_some() {
        !turn.is_baseline()
    } else if next.is_some_and(Outcome::passes) {
        !outcome.passes() && !turn.is_baseline() && turn.attempt() == 1
    } else {
        !outcome.passes()
    };
    match fails {
        false => Does::Pass,
        true if CRASHES.contains(&outcome.status) => Does::Crash(name),
        true => Does::Fail(name),
    }
}
