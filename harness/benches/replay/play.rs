//! Plays one day through pkgeval, which learns of a result only by running its step.

use std::collections::BTreeSet;

use pkgeval::benchmark::{Capacity, Run, Simulation, Turn, World};

use crate::days::Day;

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

    pub fn import(&self, day: &Day) {
        self.0.import(|known| day.as_import(day.results.keys().map(|&name| (name, name)), known));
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
            outcome.act(turn, name, next.and_then(|next| next.results.get(name)))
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
