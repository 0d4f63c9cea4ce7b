//! The events of a simulated run.

use std::sync::Mutex;

use crate::host::{Event, Listener};

/// What has happened, each with its second.
#[derive(Default)]
pub struct Timeline(Mutex<(f64, Vec<(f64, String)>)>);

impl Timeline {
    pub(super) fn clear(&self) {
        *self.0.lock().unwrap() = Default::default();
    }

    pub(super) fn set_time(&self, seconds: f64) {
        self.0.lock().unwrap().0 = seconds;
    }

    pub fn now(&self) -> f64 {
        self.0.lock().unwrap().0
    }

    pub(super) fn add(&self, text: String) {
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
            Event::Warning(text) => self.add(format!("warning {text}")),
            _ => {}
        }
    }
}
