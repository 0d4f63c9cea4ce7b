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
mod revision;
mod snapshot;
pub mod surroundings;
pub mod tree;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::fault::Fault;
use crate::model::duration;
use crate::store::Store;
pub use events::{Event, Listener};
pub use fetch::FetchError;
pub use log::CappedLog;
pub use processor::processor;

/// Signals this close together count as one: `timeout` signals its command, and then its own process group.
const SAME_INTERRUPT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

pub struct Host {
    pub store: Store,
    /// How many steps may run at once, if the user said.
    pub jobs: Option<usize>,
    listener: Arc<dyn Listener>,
    progress: Mutex<String>,
    interrupt: CancellationToken,
    http: OnceLock<reqwest::Client>,
    runtime: Runtime,
}

impl Host {
    pub fn new(store: Store, listener: Arc<dyn Listener>) -> Result<Self, Fault> {
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        Ok(Self {
            store,
            jobs: None,
            listener,
            progress: Mutex::default(),
            interrupt: CancellationToken::new(),
            http: OnceLock::new(),
            runtime,
        })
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
            Event::Batch { title, .. } => *progress = title.to_owned(),
            Event::StepEnded { done, steps, seconds_left, .. } => {
                let title = progress.split(": ").next().unwrap_or_default();
                *progress = format!("{title}: {done} of {steps} steps, about {} left", duration(seconds_left));
            }
            Event::Detail(_) | Event::Warning(_) | Event::StepStarted { .. } | Event::Done => {}
        }
        self.listener.on(event);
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
        struct Silence;
        impl Listener for Silence {
            fn on(&self, _: Event<'_>) {}
        }
        Self::new(Store::open(store).unwrap(), Arc::new(Silence)).unwrap()
    }
}
