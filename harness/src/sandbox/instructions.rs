//! Counts the instructions of single processes in a container, from outside: the container itself may open no counter.
//!
//! A process has a child connect to [`COUNTER_SOCKET`], and waits until that is closed. From then on it is counted, with
//! all that it starts. Only user space counts, as in rustc-perf's `instructions:u`.

use std::io;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::LazyLock;

use perf_event::events::Hardware;
use perf_event::{Builder, CountAndTime, Counter};

use super::Container;
use super::stage::{Stage, listen_for_container};

/// It is there only if the container asks for it, and this machine has counters.
pub const COUNTER_SOCKET: &str = "/pkgeval/out/instructions";
/// In one step. A process beyond these is not counted.
const MOST_PROCESSES: usize = 10_000;

/// Why this process cannot count instructions, if it cannot.
pub fn why_no_counters() -> Option<&'static str> {
    static WHY: LazyLock<Option<&str>> = LazyLock::new(|| match open(0).map(|mut counter| read(&mut counter)) {
        Ok(Some(_)) => None,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Some(
            "this user may not use the processor's counters, which takes a kernel.perf_event_paranoid of 2 or less",
        ),
        _ => Some("this machine has no counters, as is usual for a virtual one"),
    });
    *WHY
}

/// The counters of one container's processes.
#[derive(Default)]
pub(super) struct Counters {
    listener: Option<UnixListener>,
    /// Each holds a file open, and a step may have only a few.
    running: Vec<(i32, Counter)>,
    most_running: usize,
    counts: Vec<u64>,
}

impl Counters {
    pub fn new(container: &Container, stage: &Stage) -> io::Result<Self> {
        if !container.counts_instructions || why_no_counters().is_some() {
            return Ok(Self::default());
        }
        let listener = listen_for_container(&stage.locate(Path::new(COUNTER_SOCKET)))?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener: Some(listener), most_running: 2 * container.limits.cpus as usize + 2, ..Self::default() })
    }

    /// Takes requests until `work` is done.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            result = &mut work => return result,
            // The socket is closed with that, so nobody waits for it in vain.
            Err(error) = self.serve() => tracing::warn!("cannot count instructions: {error}"),
        }
        work.await
    }

    async fn serve(&mut self) -> io::Result<()> {
        let Some(listener) = self.listener.take() else { return Ok(()) };
        let listener = tokio::net::UnixListener::from_std(listener)?;
        while self.counts.len() < MOST_PROCESSES {
            let (request, _) = listener.accept().await?;
            let ended = self.running.extract_if(.., |(process, _)| !Path::new(&format!("/proc/{process}")).exists());
            self.counts.extend(ended.filter_map(|(_, mut counter)| read(&mut counter)));
            let process = request.peer_cred().ok().and_then(|peer| parent(peer.pid()?));
            if let Some(process) = process
                && self.running.len() < self.most_running
            {
                self.running.extend(open(process).map(|counter| (process, counter)));
            }
        }
        Ok(())
    }

    /// One for each process that could be counted in full.
    pub fn finish(mut self) -> Vec<u64> {
        self.counts.extend(self.running.iter_mut().filter_map(|(_, counter)| read(counter)));
        self.counts
    }
}

/// None for a container's first process, whose parent is the engine's.
fn parent(process: i32) -> Option<i32> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?;
    let namespace = |process| std::fs::read_link(format!("/proc/{process}/ns/pid")).ok();
    (namespace(process)? == namespace(parent)?).then_some(parent)
}

/// The process 0 is the calling thread.
fn open(process: i32) -> io::Result<Counter> {
    let mut builder = Builder::new().kind(Hardware::INSTRUCTIONS).observe_pid(process);
    builder.inherit(true).enabled(true).exclude_kernel(true);
    builder.build()
}

/// A counter that had to take turns with others, or that only some cores have, would give an estimate.
fn read(counter: &mut Counter) -> Option<u64> {
    let CountAndTime { count, time_enabled, time_running } = counter.read_count_and_time().ok()?;
    (count > 0 && time_running >= time_enabled).then_some(count)
}
