//! One virtual clock for several machines, each on a thread of its own. Only one of them runs at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use crate::store::RENEWAL_CHECK;

/// It moves on when every machine waits, to the first time that one waits for.
pub struct Clock {
    state: Mutex<State>,
    turns: Vec<Condvar>,
    /// What each machine does in the background at every tick, whichever has the turn.
    on_tick: Mutex<BTreeMap<usize, Box<dyn Fn() + Send>>>,
}

struct State {
    now: Duration,
    next_tick: Duration,
    running: usize,
    waiting: BTreeSet<(Duration, usize)>,
}

impl Clock {
    /// Each machine must begin with [`Self::wait_for_turn`], and end with [`Self::leave`].
    pub fn new(machines: usize) -> Self {
        let waiting = (1..machines).map(|machine| (Duration::ZERO, machine)).collect();
        let turns = (0..machines).map(|_| Condvar::new()).collect();
        Self {
            state: Mutex::new(State { now: Duration::ZERO, next_tick: RENEWAL_CHECK, running: 0, waiting }),
            turns,
            on_tick: Mutex::default(),
        }
    }

    pub fn now(&self) -> Duration {
        self.state.lock().unwrap().now
    }

    pub fn wait_for_turn(&self, machine: usize) {
        drop(self.turns[machine].wait_while(self.state.lock().unwrap(), |state| state.running != machine));
    }

    pub fn sleep_until(&self, machine: usize, time: Duration) {
        self.state.lock().unwrap().waiting.insert((time, machine));
        self.pass_turn();
        self.wait_for_turn(machine);
    }

    pub fn at_each_tick(&self, machine: usize, work: impl Fn() + Send + 'static) {
        self.on_tick.lock().unwrap().insert(machine, Box::new(work));
    }

    pub fn leave(&self, machine: usize) {
        self.on_tick.lock().unwrap().remove(&machine);
        self.pass_turn();
    }

    fn pass_turn(&self) {
        let mut state = self.state.lock().unwrap();
        let Some((time, machine)) = state.waiting.pop_first() else { return };
        while state.next_tick <= time {
            (state.now, state.next_tick) = (state.next_tick, state.next_tick + RENEWAL_CHECK);
            drop(state);
            self.on_tick.lock().unwrap().values().for_each(|work| work());
            state = self.state.lock().unwrap();
        }
        (state.now, state.running) = (state.now.max(time), machine);
        self.turns[machine].notify_one();
    }
}
