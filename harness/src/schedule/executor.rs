//! The scheduler's sandbox and clock.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::execute::Execution;
use super::remote::{Answer, Question};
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

    /// Takes no core.
    fn ask(&mut self, step: StepId, question: Question);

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
    Answered(Answer),
}

/// It is given the means to say that its step is winding up, and gives its last report.
type Task = (StepId, Box<dyn FnOnce(&dyn Fn()) -> Report + Send>);

/// Runs steps by the real clock, on no more threads than the most steps and questions that it has had at once.
pub struct Threads<'a> {
    host: &'a Host,
    sandbox: Arc<dyn Sandbox>,
    started: Instant,
    running: HashMap<StepId, CancellationToken>,
    workers: usize,
    tasks: mpsc::Sender<Task>,
    waiting_tasks: Arc<Mutex<mpsc::Receiver<Task>>>,
    sender: mpsc::Sender<(StepId, Report)>,
    receiver: mpsc::Receiver<(StepId, Report)>,
}

impl<'a> Threads<'a> {
    pub fn new(host: &'a Host, sandbox: Arc<dyn Sandbox>) -> Self {
        let ((sender, receiver), (tasks, waiting_tasks)) = (mpsc::channel(), mpsc::channel());
        let (started, running, waiting_tasks) = (Instant::now(), HashMap::new(), Arc::new(Mutex::new(waiting_tasks)));
        Self { host, sandbox, started, running, workers: 0, tasks, waiting_tasks, sender, receiver }
    }

    /// It ends when the executor is dropped.
    fn add_worker(&mut self) {
        let (tasks, sender) = (Arc::clone(&self.waiting_tasks), self.sender.clone());
        let next_task = move || tasks.lock().ok()?.recv().ok();
        std::thread::spawn(move || {
            while let Some((step, task)) = next_task() {
                // The process may end after the last report, so the task must have let go of the store by then.
                let report = task(&|| drop(sender.send((step, Report::WindingUp))));
                drop(sender.send((step, report)));
            }
        });
        self.workers += 1;
    }

    fn add_task(&mut self, step: StepId, task: impl FnOnce(&Host, &dyn Fn()) -> Report + Send + 'static) {
        let (host, interrupt) = self.host.with_own_interrupt();
        self.running.insert(step, interrupt);
        if self.workers < self.running.len() {
            self.add_worker();
        }
        self.tasks.send((step, Box::new(move |at_end| task(&host, at_end)))).expect("the executor holds the other end");
    }
}

impl Drop for Threads<'_> {
    fn drop(&mut self) {
        self.sandbox.clear(self.host);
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
        let sandbox = Arc::clone(&self.sandbox);
        self.add_task(step, move |host, at_end| Report::Ended(Box::new(execution.run(host, &*sandbox, at_end))));
    }

    fn ask(&mut self, step: StepId, question: Question) {
        self.add_task(step, move |host, _| Report::Answered(question.ask(&host.store)));
    }

    fn stop(&mut self, step: StepId) {
        self.running.get(&step).inspect(|interrupt| interrupt.cancel());
    }

    fn wait(&mut self, until: Option<Duration>) -> Option<(StepId, Report)> {
        let (step, report) = match until {
            Some(until) => self.receiver.recv_timeout(until.saturating_sub(self.now())).ok()?,
            None => self.receiver.recv().ok()?,
        };
        if !matches!(report, Report::WindingUp) {
            self.running.remove(&step);
        }
        Some((step, report))
    }
}
