//! The scheduler's sandbox and clock.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::execute::Execution;
use crate::host::Host;
use crate::plan::{Record, StepId};
use crate::sandbox::{Capacity, Sandbox, SandboxError};
use crate::store::Entry;

/// Runs steps side by side. It decides nothing.
pub trait Executor {
    fn capacity(&self) -> Capacity;

    /// The time since it was made.
    fn now(&self) -> Duration;

    fn start(&mut self, step: StepId, execution: Execution);

    /// Interrupts a running step. Its end is still reported.
    fn stop(&mut self, step: StepId);

    /// The next report, unless the time `until` comes first.
    fn wait(&mut self, until: Option<Duration>) -> Option<(StepId, Report)>;
}

/// What an executor says of a running step.
pub enum Report {
    /// Its command is over. What is left is mostly waiting for the engine.
    WindingUp,
    Ended(Box<Result<Entry<Record>, SandboxError>>),
}

/// Runs each step on a thread, by the real clock.
pub struct Threads<'a> {
    host: &'a Host,
    sandbox: Arc<dyn Sandbox>,
    started: Instant,
    running: HashMap<StepId, CancellationToken>,
    sender: mpsc::Sender<(StepId, Report)>,
    receiver: mpsc::Receiver<(StepId, Report)>,
}

impl<'a> Threads<'a> {
    pub fn new(host: &'a Host, sandbox: Arc<dyn Sandbox>) -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { host, sandbox, started: Instant::now(), running: HashMap::new(), sender, receiver }
    }
}

impl Executor for Threads<'_> {
    fn capacity(&self) -> Capacity {
        self.sandbox.capacity()
    }

    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn start(&mut self, step: StepId, execution: Execution) {
        let (sandbox, sender) = (Arc::clone(&self.sandbox), self.sender.clone());
        let winding_up = self.sender.clone();
        let interrupt = self.host.in_background(
            move |host| execution.run(host, &*sandbox, &|| drop(winding_up.send((step, Report::WindingUp)))),
            move |result| drop(sender.send((step, Report::Ended(Box::new(result))))),
        );
        self.running.insert(step, interrupt);
    }

    fn stop(&mut self, step: StepId) {
        self.running.get(&step).inspect(|interrupt| interrupt.cancel());
    }

    fn wait(&mut self, until: Option<Duration>) -> Option<(StepId, Report)> {
        let (step, report) = match until {
            Some(until) => self.receiver.recv_timeout(until.saturating_sub(self.now())).ok()?,
            None => self.receiver.recv().ok()?,
        };
        if matches!(report, Report::Ended(_)) {
            self.running.remove(&step);
        }
        Some((step, report))
    }
}
