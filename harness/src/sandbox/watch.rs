//! Follows a running container's output, and stops it when it overstays, falls idle or writes too much.

use std::time::Duration;

use bollard::container::LogOutput;
use bollard::errors::Error as EngineError;
use bollard::exec::{CreateExecOptions, StartExecOptions};
use bollard::query_parameters::StatsOptions;
use bytesize::ByteSize;
use futures_util::{Stream, StreamExt};
use humantime::format_duration;
use tokio::time::{Instant, sleep, sleep_until};

use super::engine::failed;
use super::stage::Stage;
use super::{Container, Docker, SandboxError};
use crate::model::{Limits, STOP_MARKER, Stop};

/// Built-ins only, since a step at its process limit can start nothing.
const ASK_FOR_STACKS: &str = r#"for process in /proc/[0-9]*; do
    read -r name <"$process/comm" && case $name in "$1"*) kill -s USR1 "${process#/proc/}" ;; esac
done"#;
/// Spares the first process, which still has to report the counters.
const KILL_THE_REST: &str = "kill -s KILL -- -1";
const TIME_TO_ANSWER: Duration = Duration::from_secs(3);
/// For the engine to wind up a container whose command has ended.
pub(super) const TIME_TO_EXIT: Duration = Duration::from_mins(2);
/// In bytes a second.
const FAST_DISK: u64 = 2 << 30;
/// Below this share of a core a step counts as waiting: timers and pollers tick in any hung program.
const IDLE_CPU_SHARE: f64 = 0.01;

/// The stream of what a running container prints, as the engine delivers it.
pub(super) trait Output: Stream<Item = Result<LogOutput, EngineError>> + Unpin {}

impl<S: Stream<Item = Result<LogOutput, EngineError>> + Unpin> Output for S {}

/// What a container has consumed so far.
#[derive(Clone, Copy, Default)]
struct Effort {
    cpu_nanoseconds: u64,
    io_bytes: u64,
}

impl Docker {
    /// Returns when the container's output ends, with the reason if we ended it.
    pub(super) async fn watch(
        &self,
        id: &str,
        container: &Container,
        stage: &Stage,
        mut output: impl Output,
        log: &mut dyn FnMut(&[u8]),
    ) -> Result<Option<Stop>, SandboxError> {
        let limits = container.limits;
        let stop = tokio::select! {
            stop = self.follow(id, limits, stage, &mut output, log) => stop?,
            () = outgrows(stage, limits.disk) => Some(Stop::DiskLimit),
        };
        let Some(reason) = stop else { return Ok(None) };
        // An engine that stalls holds up a step that prints, and that time is not the step's.
        if reason != Stop::DiskLimit && !self.answers().await {
            return Err(SandboxError::Disconnected);
        }

        log(stop_line(reason, limits).as_bytes());
        // Waiting for the stacks would let it go on writing.
        let prints_stack = if stop == Some(Stop::DiskLimit) { None } else { container.prints_stack.as_deref() };
        let ask = prints_stack.map(|name| (ASK_FOR_STACKS, name));
        for (script, argument) in ask.into_iter().chain([(KILL_THE_REST, "")]) {
            if let Err(error) = self.execute(id, script, argument).await {
                tracing::debug!("cannot signal the processes of {id}: {error}");
            }
            if relay(&mut output, Instant::now() + TIME_TO_ANSWER, log).await?.is_none() {
                return Ok(stop);
            }
        }
        match self.client.kill_container(id, None).await {
            // A conflict means that it has just ended by itself.
            Ok(()) | Err(EngineError::DockerResponseServerError { status_code: 409, .. }) => {
                drain(&mut output, log).await.map(|()| stop)
            }
            Err(error) => Err(failed("kill a container")(error)),
        }
    }

    /// Relays the output until it ends, or until the step has overstayed or fallen idle.
    async fn follow(
        &self,
        id: &str,
        limits: Limits,
        stage: &Stage,
        output: &mut impl Output,
        log: &mut dyn FnMut(&[u8]),
    ) -> Result<Option<Stop>, SandboxError> {
        let deadline = Instant::now() + limits.time;
        let interval = limits.idle / 4;
        let (mut active_at, mut effort) = (Instant::now(), Effort::default());
        while let Some(printed) = relay(output, deadline.min(Instant::now() + interval), log).await? {
            if stage.has_ended() {
                // Any further delay is the engine's.
                return drain(output, log).await.map(|()| None);
            }
            if Instant::now() >= deadline {
                return Ok(Some(Stop::TimeLimit));
            }
            let before = std::mem::replace(&mut effort, self.effort(id).await.unwrap_or_default());
            let cpu = effort.cpu_nanoseconds.abs_diff(before.cpu_nanoseconds) as f64 / 1e9;
            // An engine that gives no figures leaves the step to its time limit.
            let unmeasured = effort.cpu_nanoseconds == 0;
            if printed
                || unmeasured
                || cpu > IDLE_CPU_SHARE * interval.as_secs_f64()
                || effort.io_bytes != before.io_bytes
            {
                active_at = Instant::now();
            } else if active_at.elapsed() >= limits.idle {
                return Ok(Some(Stop::Idle));
            }
        }
        Ok(None)
    }

    async fn effort(&self, id: &str) -> Option<Effort> {
        let stats = self.client.stats(id, Some(StatsOptions { stream: false, one_shot: true })).next().await?.ok()?;
        let disk = stats
            .blkio_stats
            .and_then(|disk| disk.io_service_bytes_recursive)
            .into_iter()
            .flatten()
            .filter_map(|row| row.value);
        let network = stats.networks.into_iter().flatten().filter_map(|(_, link)| link.rx_bytes);
        // Whole blocks of 64 KiB, so that a network's background chatter is not work.
        let io_bytes = (disk.sum::<u64>() + network.sum::<u64>()) >> 16 << 16;
        Some(Effort { cpu_nanoseconds: stats.cpu_stats?.cpu_usage?.total_usage?, io_bytes })
    }

    async fn execute(&self, id: &str, script: &str, argument: &str) -> Result<(), EngineError> {
        // The container's own user may be root, who has given way to this one.
        let user = format!("{}:{}", self.user().uid, self.user().gid);
        let options = CreateExecOptions {
            user: Some(user.as_str()),
            cmd: Some(vec!["sh", "-c", script, "sh", argument]),
            working_dir: Some("/"),
            ..Default::default()
        };
        let exec = self.client.create_exec(id, options).await?;
        self.client.start_exec(&exec.id, Some(StartExecOptions { detach: true, ..Default::default() })).await.map(drop)
    }
}

pub(super) fn stop_line(reason: Stop, limits: Limits) -> String {
    let why = match reason {
        Stop::TimeLimit => format!("it reached its time limit of {}", format_duration(limits.time)),
        Stop::Idle => format!("it was idle for {}", format_duration(limits.idle)),
        Stop::DiskLimit => format!("its files outgrew its disk limit of {}", ByteSize(limits.disk)),
    };
    format!("\n{STOP_MARKER}: {why}\n")
}

/// Returns once the stage holds more than `limit` bytes. It looks only when a fast disk could have got there.
pub(super) async fn outgrows(stage: &Stage, limit: u64) {
    let mut used = 0;
    while used <= limit {
        sleep(Duration::from_secs(((limit - used) / FAST_DISK).clamp(1, 60))).await;
        used = stage.disk_usage();
    }
}

/// Passes on the rest of the output of a command that has ended.
async fn drain(output: &mut impl Output, log: &mut dyn FnMut(&[u8])) -> Result<(), SandboxError> {
    relay(output, Instant::now() + TIME_TO_EXIT, log).await?.map_or(Ok(()), |_| Err(SandboxError::Disconnected))
}

/// Passes output to `log` until `until`. Says whether there was any, or `None` if it has ended.
async fn relay(
    output: &mut impl Output,
    until: Instant,
    log: &mut dyn FnMut(&[u8]),
) -> Result<Option<bool>, SandboxError> {
    let mut printed = false;
    let mut timer = std::pin::pin!(sleep_until(until));
    loop {
        tokio::select! {
            // The timer goes first, or a flood of output would starve it.
            biased;
            () = &mut timer => return Ok(Some(printed)),
            frame = output.next() => match frame {
                Some(frame) => {
                    log(&frame.map_err(failed("read a container's output"))?.into_bytes());
                    printed = true;
                }
                None => return Ok(None),
            },
        }
    }
}
