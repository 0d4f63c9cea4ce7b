//! What the harness says of its progress. How that looks is up to the listener.

use crate::model::Outcome;

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// Something that takes a while has begun, such as a download.
    Activity(&'a str),
    /// The latest line of that activity.
    Detail(&'a str),
    Warning(&'a str),
    /// A batch of steps is about to run.
    Batch {
        title: &'a str,
        steps: usize,
        reused: usize,
    },
    StepStarted {
        label: &'a str,
    },
    /// `seconds` is absent if the step did not run. The two counts are of the batch.
    StepEnded {
        label: &'a str,
        outcome: &'a Outcome,
        seconds: Option<f64>,
        done: usize,
        steps: usize,
        seconds_left: f64,
    },
    /// The activity or the batch is over.
    Done,
}

pub trait Listener: Send + Sync {
    fn on(&self, event: Event<'_>);
}
