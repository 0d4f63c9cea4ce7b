//! An executor whose clock jumps from one step's end to the next.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::script::{CAPACITY, Does, Scripted, Turn};
use crate::host::{Event, Host, Interrupted, Listener};
use crate::plan::StepId;
use crate::sandbox::Capacity;
use crate::schedule::{Execution, Executor, Report};

/// What has happened, each with its second.
#[derive(Default)]
pub struct Timeline(Mutex<(f64, Vec<(f64, String)>)>);

impl Timeline {
    fn add(&self, text: String) {
        let (now, events) = &mut *self.0.lock().unwrap();
        events.push((*now, text));
    }

    /// The rest of the events that start with `prefix`: `+` for a step's start, `-` for its command's end.
    pub fn with(&self, prefix: &str) -> Vec<(f64, String)> {
        let events = &self.0.lock().unwrap().1;
        events.iter().filter_map(|(time, text)| Some((*time, text.strip_prefix(prefix)?.to_owned()))).collect()
    }

    pub fn started(&self) -> Vec<String> {
        self.with("+").into_iter().map(|(_, label)| label).collect()
    }

    #[track_caller]
    pub fn time_of(&self, event: &str) -> f64 {
        self.with(event).iter().find(|(_, rest)| rest.is_empty()).unwrap_or_else(|| panic!("no `{event}`")).0
    }

    pub fn most_at_once(&self) -> i32 {
        let changes = self
            .with("")
            .into_iter()
            .map(|(_, text)| i32::from(text.starts_with('+')) - i32::from(text.starts_with('-')));
        changes.fold((0, 0), |(now, most), change| (now + change, most.max(now + change))).1
    }
}

impl Listener for Timeline {
    fn on(&self, event: Event<'_>) {
        match event {
            Event::Confirmed { cause, .. } => self.add(format!("confirmed {cause}")),
            Event::Steps { steps, reused, .. } => self.add(format!("steps {steps}, {reused} stored")),
            Event::StepEnded { seconds_left, .. } => self.add(format!("left {seconds_left:.0?}")),
            _ => {}
        }
    }
}

pub type Script<'a> = &'a dyn Fn(&Turn<'_>) -> Does;

struct Running {
    id: StepId,
    execution: Execution,
    /// There is none once it has been stopped.
    sandbox: Option<Scripted>,
    is_winding_up: bool,
}

pub struct Simulation<'a> {
    host: &'a Host,
    timeline: Arc<Timeline>,
    script: Script<'a>,
    /// The time of a step whose script gives none.
    pub seconds: Box<dyn FnMut() -> f64 + 'a>,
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
        *timeline.0.lock().unwrap() = Default::default();
        Self {
            host,
            timeline: Arc::clone(timeline),
            script,
            seconds: Box::new(|| 1.0),
            winding_up: Duration::ZERO,
            at_each_time: Box::new(drop),
            now: Duration::ZERO,
            starts: HashMap::new(),
            running: BTreeMap::new(),
        }
    }

    fn move_clock(&mut self, time: Duration) {
        self.now = time.max(self.now);
        self.timeline.0.lock().unwrap().0 = self.now.as_secs_f64();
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
        CAPACITY
    }

    fn now(&self) -> Duration {
        self.now
    }

    fn start(&mut self, id: StepId, execution: Execution) {
        let (step, starts) = (&*execution.step, self.starts.entry(id).or_default());
        let does = (self.script)(&Turn { step, starts: std::mem::replace(starts, *starts + 1) });
        let seconds = match does {
            Does::Hang => f64::MAX,
            Does::Take(seconds) => seconds,
            _ => (self.seconds)(),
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
