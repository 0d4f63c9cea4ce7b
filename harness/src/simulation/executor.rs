//! An executor whose clock jumps from one step's end to the next.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::Timeline;
use super::script::{CAPACITY, Does, Scripted, Turn};
use crate::host::{Host, Interrupted};
use crate::plan::StepId;
use crate::sandbox::Capacity;
use crate::schedule::{Execution, Executor, Report};

/// Says what each run of a step does.
pub type Script<'a> = &'a dyn Fn(&Turn<'_>) -> Does;

struct Running {
    id: StepId,
    execution: Execution,
    /// There is none once it has been stopped.
    sandbox: Option<Scripted>,
    is_winding_up: bool,
}

/// Runs the steps of a [`Script`].
pub struct Simulation<'a> {
    host: &'a Host,
    timeline: Arc<Timeline>,
    script: Script<'a>,
    /// The time of a step whose script gives none.
    pub seconds: Box<dyn FnMut(&Turn<'_>) -> f64 + 'a>,
    pub capacity: Capacity,
    /// How long a container takes to go.
    pub winding_up: Duration,
    /// It is called whenever the clock has moved on, with the time.
    pub at_each_time: Box<dyn FnMut(f64) + 'a>,
    now: Duration,
    starts: HashMap<StepId, usize>,
    /// By the time of its next report.
    running: BTreeMap<(Duration, StepId), Running>,
}

impl<'a> Simulation<'a> {
    pub fn new(host: &'a Host, timeline: &Arc<Timeline>, script: Script<'a>) -> Self {
        timeline.clear();
        Self {
            host,
            timeline: Arc::clone(timeline),
            script,
            seconds: Box::new(|_| 1.0),
            capacity: CAPACITY,
            winding_up: Duration::ZERO,
            at_each_time: Box::new(drop),
            now: Duration::ZERO,
            starts: HashMap::new(),
            running: BTreeMap::new(),
        }
    }

    fn move_clock(&mut self, time: Duration) {
        self.now = time.max(self.now);
        self.timeline.set_time(self.now.as_secs_f64());
        (self.at_each_time)(self.now.as_secs_f64());
    }

    fn stop_command(&mut self, key: (Duration, StepId)) {
        let mut running = self.running.remove(&key).unwrap();
        running.sandbox = None;
        self.running.insert((self.now, key.1), running);
    }
}

impl Executor for Simulation<'_> {
    fn capacity(&self) -> Capacity {
        self.capacity
    }

    fn now(&self) -> Duration {
        self.now
    }

    fn start(&mut self, id: StepId, execution: Execution) {
        let (step, starts) = (&*execution.step, self.starts.entry(id).or_default());
        let turn = Turn { step, starts: std::mem::replace(starts, *starts + 1) };
        let does = (self.script)(&turn);
        let seconds = match does {
            Does::Hang => f64::MAX,
            Does::Take(seconds) => seconds,
            _ => (self.seconds)(&turn),
        };
        let seconds = seconds.min(step.limits.time.as_secs_f64());
        self.timeline.add(format!("+{}", step.label()));
        let running = Running { id, execution, sandbox: Some(Scripted { does, seconds }), is_winding_up: false };
        self.running.insert((self.now + Duration::from_secs_f64(seconds), id), running);
    }

    fn stop(&mut self, id: StepId) {
        if let Some(&key) = self.running.keys().find(|(_, running)| *running == id) {
            self.stop_command(key);
        }
    }

    fn wait(&mut self, until: Option<Duration>) -> Option<(StepId, Report)> {
        if self.host.is_interrupted() {
            Vec::from_iter(self.running.keys().copied()).into_iter().for_each(|key| self.stop_command(key));
        }
        let next = self.running.keys().next().map(|&(time, _)| time);
        self.move_clock(next.into_iter().chain(until).min().expect("the scheduler waits for something"));
        let mut running = self.running.first_entry().filter(|first| first.key().0 <= self.now)?.remove();
        let id = running.id;
        if !std::mem::replace(&mut running.is_winding_up, true) {
            self.timeline.add(format!("-{}", running.execution.step.label()));
            self.running.insert((self.now + self.winding_up, id), running);
            return Some((id, Report::WindingUp));
        }
        let result = match &running.sandbox {
            Some(sandbox) => running.execution.run(self.host, sandbox, &|| {}),
            None => Err(Interrupted.into()),
        };
        Some((id, Report::Ended(Box::new(result))))
    }
}
