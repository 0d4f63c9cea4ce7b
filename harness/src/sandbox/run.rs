//! One container's life, from its creation to its removal.

use std::path::Path;
use std::time::Instant;

use bollard::container::AttachContainerResults;
use bollard::errors::Error as EngineError;
use bollard::query_parameters::AttachContainerOptions;
use futures_util::StreamExt;

use super::cgroup::Cgroup;
use super::create::Keyboard;
use super::engine::failed;
use super::instructions::Counters;
use super::stage::{REPORT, Stage};
use super::watch::{TIME_TO_EXIT, stop_line};
use super::{Capacity, Container, Docker, Exit, Sandbox, SandboxError};
use crate::host::Host;
use crate::model::{Ending, Stop, Usage};

/// With fewer bytes free than this, a failure may well be the disk's.
pub(super) const FULL_DISK: u64 = 16 << 20;

impl Sandbox for Docker {
    fn capacity(&self) -> Capacity {
        self.machine()
    }

    fn run(
        &self,
        host: &Host,
        container: &Container,
        outputs: &Path,
        log: &mut dyn FnMut(&[u8]),
        at_end: &dyn Fn(),
    ) -> Result<Exit, SandboxError> {
        if self.is_away() {
            self.recover(host)?;
        }
        let result = match self.run_in_reused(host, container, outputs, log).transpose() {
            Some(result) => result.inspect(|_| at_end()),
            None => self.run_once(host, container, outputs, log, at_end),
        };
        if matches!(result, Err(SandboxError::Engine { .. } | SandboxError::Disconnected)) {
            self.recover(host)?;
        }
        result
    }

    fn clear(&self, host: &Host) {
        self.remove_all_waiting(host);
    }
}

impl Docker {
    fn run_once(
        &self,
        host: &Host,
        container: &Container,
        outputs: &Path,
        log: &mut dyn FnMut(&[u8]),
        at_end: &dyn Fn(),
    ) -> Result<Exit, SandboxError> {
        host.check_interrupt()?;
        let stage = Stage::lay_out(host, container, self.user())?;
        let mut instructions = Counters::new(container, &stage)?;
        let created = self.create(host, container, &stage, Keyboard::None)?;
        let (seconds, mut stopped, exit_code) = host.wait(async {
            let attached = self.start(&created.id, Keyboard::None).await?;
            let started = Instant::now();
            let stopped = instructions.during(self.watch(&created.id, container, &stage, attached.output, log)).await?;
            let (seconds, had_ended) = (started.elapsed().as_secs_f64(), stage.has_ended());
            if had_ended {
                at_end();
            }
            let exit_code = tokio::time::timeout(TIME_TO_EXIT, self.exit_code(&created.id)).await;
            // A broken connection looks like the end of the output, except that the command outlives it.
            match exit_code {
                Ok(exit_code) if had_ended || !stage.has_ended() => Ok((seconds, stopped, exit_code?)),
                _ => Err(SandboxError::Disconnected),
            }
        })??;

        let cgroup = Cgroup::of(&stage);
        let mut out_of_memory = cgroup.has_killed();
        if !stage.has_ended() && stopped.is_none() {
            // The supervisor died before it could speak: the kernel chose it, or somebody else did.
            let inspection =
                host.wait(self.client.inspect_container(&created.id, None))?.map_err(failed("inspect a container"))?;
            out_of_memory = inspection.state.and_then(|state| state.oom_killed) == Some(true);
            if !out_of_memory && exit_code == 137 {
                return Err(SandboxError::Vanished(exit_code));
            }
        }
        if out_of_memory && cgroup.has_kept_below(self.memory_limit(container)) {
            return Err(SandboxError::MachineMemory);
        }
        if exit_code != 0 && host.store.free_space()? < FULL_DISK {
            return Err(SandboxError::DiskFull);
        }
        drop(created);

        let facts = stage.read_facts(REPORT);
        if !stage.take_outputs(container, outputs)? && stopped.is_none() {
            stopped = Some(Stop::DiskLimit);
            log(stop_line(Stop::DiskLimit, container.limits).as_bytes());
        }
        let usage = Usage { seconds, cpu_seconds: cgroup.cpu_seconds(), peak_memory: cgroup.peak() };
        let ending = Ending { exit_code, stopped, out_of_memory, out_of_processes: cgroup.has_refused_a_process() };
        Ok(Exit { ending, usage, facts, instructions: instructions.finish() })
    }

    /// Attaches first, so that no output is lost.
    pub(super) async fn start(&self, id: &str, keyboard: Keyboard) -> Result<AttachContainerResults, SandboxError> {
        let stdin = keyboard != Keyboard::None;
        let options = AttachContainerOptions { stream: true, stdout: true, stderr: true, stdin, ..Default::default() };
        let attached =
            self.client.attach_container(id, Some(options)).await.map_err(failed("attach to a container"))?;
        self.client.start_container(id, None).await.map_err(failed("start a container"))?;
        Ok(attached)
    }

    pub(super) async fn exit_code(&self, id: &str) -> Result<i64, SandboxError> {
        match self.client.wait_container(id, None).next().await {
            Some(Ok(exit)) => Ok(exit.status_code),
            Some(Err(EngineError::DockerContainerWaitError { code, .. })) => Ok(code),
            Some(Err(error)) => Err(failed("wait for a container")(error)),
            None => Err(SandboxError::Disconnected),
        }
    }
}
