//! One container's life, from its creation to its removal.

use std::path::Path;
use std::time::Instant;

use bollard::container::AttachContainerResults;
use bollard::errors::Error as EngineError;
use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig, Mount, MountType};
use bollard::query_parameters::{AttachContainerOptions, CreateContainerOptions};
use futures_util::StreamExt;

use super::cgroup::Cgroup;
use super::engine::failed;
use super::engine::security_options;
use super::instructions::Counters;
use super::network::inherited_variables;
use super::stage::{AUTHORITIES, HOME, REPORT, Stage, total_length};
use super::watch::{TIME_TO_EXIT, stop_line};
use super::{Capacity, Container, Docker, Exit, Sandbox, SandboxError};
use crate::host::Host;
use crate::model::{Ending, Key, Stop, Usage};
use crate::store::remove_tree;

const SUPERVISE: &str = concat!(include_str!("supervise.sh"), include_str!("counters.sh"), "exit $status");
const ADDRESS: &str = include_str!("address.sh");
/// What that script needs, and gives up before the step begins.
const ADDRESS_CAPABILITIES: [&str; 5] = ["NET_ADMIN", "CHOWN", "SETUID", "SETGID", "SETPCAP"];
/// With fewer bytes free than this, a failure may well be the disk's.
const FULL_DISK: u64 = 16 << 20;

/// How a container's standard input is connected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keyboard {
    None,
    Pipe,
    Terminal,
}

/// A container that may exist, and is removed when this is dropped.
pub(super) struct Created<'a> {
    docker: &'a Docker,
    host: &'a Host,
    pub id: String,
    is_kept: bool,
}

impl<'a> Created<'a> {
    pub fn of(docker: &'a Docker, host: &'a Host, id: String) -> Self {
        Self { docker, host, id, is_kept: false }
    }

    /// Gives its id to a caller who will remove it.
    pub fn keep(mut self) -> String {
        self.is_kept = true;
        std::mem::take(&mut self.id)
    }
}

impl Drop for Created<'_> {
    fn drop(&mut self) {
        if !self.is_kept {
            self.docker.remove(self.host, &self.id);
        }
    }
}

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
        let passed = if container.is_reusable { self.pass_in_reused(host, container, outputs, log) } else { Ok(None) };
        let result = match passed.transpose() {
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
        stage.take_outputs(container, outputs)?;
        // A sparse file takes neither time nor room until a later step gets a copy of it.
        if total_length(outputs) > container.limits.disk {
            remove_tree(outputs)?;
            if stopped.is_none() {
                stopped = Some(Stop::DiskLimit);
                log(stop_line(Stop::DiskLimit, container.limits).as_bytes());
            }
        }
        let usage = Usage { seconds, cpu_seconds: cgroup.cpu_seconds(), peak_memory: cgroup.peak() };
        let ending = Ending { exit_code, stopped, out_of_memory, out_of_processes: cgroup.has_refused_a_process() };
        Ok(Exit { ending, usage, facts, instructions: instructions.finish() })
    }

    /// A step must meet its own limit before the machine's, or the two could not be told apart.
    fn memory_limit(&self, container: &Container) -> u64 {
        container.limits.memory.min(self.machine().memory_for_steps())
    }

    pub(super) fn create<'a>(
        &'a self,
        host: &'a Host,
        container: &Container,
        stage: &Stage,
        keyboard: Keyboard,
    ) -> Result<Created<'a>, SandboxError> {
        let limits = container.limits;
        let mut env = vec![("HOME", HOME), ("USER", "pkgeval"), ("LANG", "C.UTF-8"), ("PKGEVAL_REPORT", REPORT)];
        env.extend(container.tools.as_deref().map(|folder| ("PKGEVAL_TOOLS", folder)));
        env.extend(limits.network.then_some(("SSL_CERT_FILE", AUTHORITIES)));
        // As root, tar would try to restore owners, which takes a capability.
        env.extend((self.user().uid == 0).then_some(("TAR_OPTIONS", "--no-same-owner")));
        let inherited = inherited_variables(container);
        env.extend(inherited.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        env.retain(|(name, _)| !container.env.contains_key(*name));
        env.extend(container.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));

        let display: &[&str] = if limits.display == Some(true) { &["xvfb-run", "--auto-servernum"] } else { &[] };
        let mounts = stage.mounts.iter().map(|(target, mount)| Mount {
            typ: Some(MountType::BIND),
            source: Some(mount.host.to_string_lossy().into_owned()),
            target: Some(target.to_string_lossy().into_owned()),
            read_only: Some(mount.read_only),
            ..Default::default()
        });
        let cores = self.machine().cores as i64;
        let cpus = i64::from(limits.cpus).min(cores);
        // The last cores, since the first takes most interrupts. A quota would only add its pauses.
        let pinned = container.pinned && self.info.cpu_set == Some(true);
        let (user, memory) = (self.user(), self.memory_limit(container) as i64);
        let (uid, gid) = (user.uid.to_string(), user.gid.to_string());
        let gets_address = !limits.network && self.gives_address(host, &container.image)?;
        let address: &[&str] = if gets_address { &["sh", "-c", ADDRESS, "pkgeval", &uid, &gid] } else { &[] };
        let body = ContainerCreateBody {
            image: Some(container.image.0.clone()),
            entrypoint: Some(
                address
                    .iter()
                    .chain(&["sh", "-c", SUPERVISE, "pkgeval"])
                    .chain(display)
                    .map(ToString::to_string)
                    .collect(),
            ),
            cmd: Some(container.command.clone()),
            working_dir: Some(container.workdir.clone()),
            env: Some(env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            user: Some(if gets_address { "0:0".to_owned() } else { format!("{uid}:{gid}") }),
            hostname: Some("localhost".to_owned()),
            // Setting up even the network `none` takes the engine as long as all the rest. Loopback still works.
            network_disabled: Some(!limits.network),
            labels: Some(Self::labels(host)),
            tty: Some(keyboard == Keyboard::Terminal),
            open_stdin: Some(keyboard != Keyboard::None),
            stdin_once: Some(keyboard != Keyboard::None),
            host_config: Some(HostConfig {
                mounts: Some(mounts.collect()),
                network_mode: Some(if limits.network { "bridge" } else { "none" }.to_owned()),
                cap_drop: Some(vec!["ALL".to_owned()]),
                cap_add: gets_address.then(|| ADDRESS_CAPABILITIES.map(String::from).into()),
                security_opt: Some(security_options(&self.info)),
                memory: Some(memory),
                memory_swap: Some(memory),
                shm_size: Some(memory),
                pids_limit: Some(limits.processes.into()),
                cpuset_cpus: pinned.then(|| format!("{}-{}", cores - cpus, cores - 1)),
                nano_cpus: (!pinned && self.info.cpu_cfs_quota == Some(true)).then_some(cpus * 1_000_000_000),
                // We read the output as it comes; the engine's own copy would have no bound.
                log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
                ..Default::default()
            }),
            ..Default::default()
        };
        // With a name of our own it can be removed even if the engine's answer is lost.
        let created = Created::of(self, host, format!("pkgeval-{}", Key::random()));
        let options = CreateContainerOptions { name: Some(created.id.clone()), ..Default::default() };
        // If this request were given up, the removal could overtake it.
        host.finish(self.client.create_container(Some(options), body)).map_err(failed("create a container"))?;
        Ok(created)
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
