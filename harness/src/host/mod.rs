//! This machine, as the rest of the harness uses it: the store, downloads, git and folders.
//!
//! Its callers are plain blocking code. Whatever waits on the outside does so through
//! [`Host::wait`], which gives up when the user interrupts.

pub mod archive;
mod checkout;
mod events;
mod fetch;
pub mod git;
mod log;
pub mod output;
mod processor;
mod remote;
mod revision;
mod snapshot;
pub mod surroundings;
pub mod tree;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::fault::Fault;
use crate::store::Store;
pub use events::{Event, Listener, time_left};
pub use fetch::FetchError;
pub use log::CappedLog;
pub use processor::processor;

/// Signals this close together count as one: `timeout` signals its command, and then its own process group.
const SAME_INTERRUPT: Duration = Duration::from_secs(2);

/// The user has pressed Ctrl-C, or the work was cancelled.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// The store, the listener and the user's interrupt, which every part of the harness needs.
#[derive(Clone)]
pub struct Host {
    pub store: Arc<Store>,
    /// How many steps may run at once, if the user said.
    pub jobs: Option<usize>,
    /// When the command started. A budget counts from here.
    pub started: Instant,
    listeners: Vec<Arc<dyn Listener>>,
    progress: Arc<Mutex<String>>,
    interrupt: CancellationToken,
    http: Arc<OnceLock<reqwest::Client>>,
    runtime: Arc<Runtime>,
}

impl Host {
    pub fn new(store: Store, listeners: Vec<Arc<dyn Listener>>) -> Result<Self, Fault> {
        let runtime = Builder::new_multi_thread().enable_all().build()?;
        Ok(Self {
            store: Arc::new(store),
            jobs: None,
            started: Instant::now(),
            listeners,
            progress: Arc::default(),
            interrupt: CancellationToken::new(),
            http: Arc::default(),
            runtime: Arc::new(runtime),
        })
    }

    /// For work that the token also interrupts, and no other work with it.
    pub fn with_own_interrupt(&self) -> (Self, CancellationToken) {
        let interrupt = self.interrupt.child_token();
        (Self { interrupt: interrupt.clone(), ..self.clone() }, interrupt)
    }

    /// For work that is also interrupted when the `deadline` comes, if there is one.
    pub fn until(&self, deadline: Option<Instant>) -> Self {
        let (host, interrupt) = self.with_own_interrupt();
        if let Some(deadline) = deadline {
            self.runtime.spawn(async move {
                tokio::time::sleep_until(deadline.into()).await;
                interrupt.cancel();
            });
        }
        host
    }

    /// Turns the first Ctrl-C or SIGTERM into an orderly stop. A later one ends the process with
    /// `exit_code`, and leaves its containers to the next run's sweep.
    pub fn catch_interrupts(&self, exit_code: i32) -> Result<(), Fault> {
        let _inside = self.runtime.enter();
        let (mut ctrl_c, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let interrupt = self.interrupt.clone();
        self.runtime.spawn(async move {
            let mut first = None;
            loop {
                tokio::select! { _ = ctrl_c.recv() => {}, _ = terminate.recv() => {} }
                if first.get_or_insert_with(Instant::now).elapsed() > SAME_INTERRUPT {
                    std::process::exit(exit_code);
                }
                interrupt.cancel();
            }
        });
        Ok(())
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.is_cancelled()
    }

    pub fn check_interrupt(&self) -> Result<(), Interrupted> {
        if self.is_interrupted() { Err(Interrupted) } else { Ok(()) }
    }

    /// Runs `work` to its end, unless the user interrupts.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Interrupted> {
        self.runtime.block_on(self.interrupt.run_until_cancelled(work)).ok_or(Interrupted)
    }

    /// Runs `work` to its end whatever the user does: for what must not be left half done.
    pub fn finish<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    pub fn pause(&self, time: Duration) -> Result<(), Interrupted> {
        self.wait(async { tokio::time::sleep(time).await })
    }

    pub fn tell(&self, event: Event<'_>) {
        let mut progress = self.progress.lock().expect("no thread panics with the lock");
        match event {
            // What follows a semicolon is a path of this machine.
            Event::Activity(line) => *progress = line.split("; ").next().unwrap_or_default().to_owned(),
            Event::Steps { title, .. } => *progress = title.to_owned(),
            Event::StepEnded { done, steps, seconds_left, .. } => {
                let title = progress.split(": ").next().unwrap_or_default();
                *progress = format!("{title}: {done} of {steps} steps{}", time_left(seconds_left));
            }
            _ => {}
        }
        self.listeners.iter().for_each(|listener| listener.on(event));
    }

    /// How far the work is, for somebody who looks only now and then.
    pub fn progress(&self) -> String {
        self.progress.lock().expect("no thread panics with the lock").clone()
    }

    /// Says what the harness is about to spend time on.
    pub fn announce(&self, activity: &str) {
        self.tell(Event::Activity(activity));
    }
}

#[cfg(test)]
impl Host {
    pub fn silent(store: &std::path::Path) -> Self {
        Self::new(Store::open(store).unwrap(), Vec::new()).unwrap()
    }

    pub fn interrupt(&self) {
        self.interrupt.cancel();
    }
}
