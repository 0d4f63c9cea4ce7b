//! One virtual clock for several machines, each on a thread of its own. Only one of them runs at a time.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

/// It moves on when every machine waits, to the first time that one waits for.
pub struct Clock {
    state: Mutex<State>,
    turns: Vec<Condvar>,
}

struct State {
    now: Duration,
    running: usize,
    waiting: BTreeSet<(Duration, usize)>,
}

impl Clock {
    /// Each machine must begin with [`Self::wait_for_turn`], and end with [`Self::leave`].
    pub fn new(machines: usize) -> Self {
        let waiting = (1..machines).map(|machine| (Duration::ZERO, machine)).collect();
        let turns = (0..machines).map(|_| Condvar::new()).collect();
        Self { state: Mutex::new(State { now: Duration::ZERO, running: 0, waiting }), turns }
    }

    pub fn now(&self) -> Duration {
        self.state.lock().unwrap().now
    }

    pub fn wait_for_turn(&self, machine: usize) {
        drop(self.turns[machine].wait_while(self.state.lock().unwrap(), |state| state.running != machine));
    }

    pub fn sleep_until(&self, machine: usize, time: Duration) {
        self.state.lock().unwrap().waiting.insert((time, machine));
        self.leave();
        self.wait_for_turn(machine);
    }

    /// Gives the turn to the next machine.
    pub fn leave(&self) {
        let mut state = self.state.lock().unwrap();
        if let Some((time, machine)) = state.waiting.pop_first() {
            (state.now, state.running) = (state.now.max(time), machine);
            self.turns[machine].notify_one();
        }
    }
}
