//! What the harness says of its progress. How that looks is up to the listener.

use crate::model::{Outcome, Run, duration};

/// One piece of progress.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// Something that takes a while has begun, such as a download.
    Activity(&'a str),
    /// The latest line of that activity.
    Detail(&'a str),
    Warning(&'a str),
    /// Steps are about to run. More may be added as their results come.
    Steps {
        title: &'a str,
        steps: usize,
        reused: usize,
    },
    StepStarted {
        label: &'a str,
    },
    /// `seconds` is absent if the step did not run. The two counts are since [`Event::Steps`].
    StepEnded {
        label: &'a str,
        outcome: &'a Outcome,
        seconds: Option<f64>,
        done: usize,
        steps: usize,
        seconds_left: Option<f64>,
    },
    /// A cause's first regression has been confirmed, on `subject`.
    Confirmed {
        variant: &'a str,
        cause: &'a str,
        subject: &'a str,
    },
    /// The activity is over, or the steps are.
    Done,
    /// The run's folder is written.
    Finished(&'a Run),
}

/// The end of a line of progress, which is empty if there is no estimate.
pub fn time_left(seconds: Option<f64>) -> String {
    seconds.map(|seconds| format!(", about {} left", duration(seconds))).unwrap_or_default()
}

/// Shows or records progress.
pub trait Listener: Send + Sync {
    fn on(&self, event: Event<'_>);
}
