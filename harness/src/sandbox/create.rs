//! What the engine is asked for: a container's mounts, limits, rights and first process.

use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig, Mount, MountType};
use bollard::query_parameters::CreateContainerOptions;

use super::engine::{User, failed, security_options};
use super::network::inherited_variables;
use super::stage::{AUTHORITIES, HOME, REPORT, Stage};
use super::{Container, Docker, SandboxError};
use crate::host::Host;
use crate::model::Key;

pub(super) const SUPERVISE: &str = include_str!("supervise.sh");
const ADDRESS: &str = include_str!("address.sh");
/// What it takes to run that script, and then to become the step's user.
const ADDRESS_CAPABILITIES: [&str; 5] = ["NET_ADMIN", "CHOWN", "SETUID", "SETGID", "SETPCAP"];
const SETPRIV: &str = "/usr/bin/setpriv";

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

/// The words with which root runs a command as `user`, for good and with no capability.
pub(super) fn as_user(User { uid, gid, .. }: User) -> Vec<String> {
    let words = format!("{SETPRIV} --reuid {uid} --regid {gid} --clear-groups --inh-caps -all --bounding-set -all --");
    words.split(' ').map(String::from).collect()
}

impl Docker {
    /// A step must meet its own limit before the machine's, or the two could not be told apart.
    pub(super) fn memory_limit(&self, container: &Container) -> u64 {
        container.limits.memory.min(self.machine().memory_for_steps())
    }

    /// Such a container gets an address, and its step is started as the step's user.
    pub(super) fn starts_as_root(&self, host: &Host, container: &Container) -> Result<bool, SandboxError> {
        Ok(!container.limits.network && self.image_facts(host, &container.image)?.gives_address)
    }

    /// For one command, which has no process of root's beside it.
    pub(super) fn create<'a>(
        &'a self,
        host: &'a Host,
        container: &Container,
        stage: &Stage,
        keyboard: Keyboard,
    ) -> Result<Created<'a>, SandboxError> {
        let mut body = self.body(container, stage, keyboard);
        let display: &[&str] =
            if container.limits.display == Some(true) { &["xvfb-run", "--auto-servernum"] } else { &[] };
        let supervisor =
            Vec::from_iter(["sh", "-c", SUPERVISE, "pkgeval"].iter().chain(display).map(ToString::to_string));
        match self.starts_as_root(host, container)? {
            true => Self::start_as_root(&mut body, &[], [as_user(self.user()), supervisor].concat()),
            false => body.entrypoint = Some(supervisor),
        }
        self.create_from(host, body)
    }

    /// Its command stays root, with the rights to start processes as the step's user and to end them.
    pub(super) fn create_for_many_steps<'a>(
        &'a self,
        host: &'a Host,
        container: &Container,
        stage: &Stage,
    ) -> Result<Created<'a>, SandboxError> {
        let mut body = self.body(container, stage, Keyboard::Pipe);
        let with_fewer_rights = [SETPRIV, "--inh-caps", "-all", "--bounding-set", "-net_admin,-chown", "--"];
        Self::start_as_root(&mut body, &["KILL"], with_fewer_rights.map(String::from).into());
        body.host_config.get_or_insert_default().readonly_rootfs = Some(true);
        self.create_from(host, body)
    }

    /// `then` follows `address.sh`, and comes before the container's command.
    fn start_as_root(body: &mut ContainerCreateBody, more_capabilities: &[&str], then: Vec<String>) {
        let owner = body.user.replace("0:0".to_owned()).unwrap_or_default();
        body.entrypoint =
            Some(["sh", "-c", ADDRESS, "pkgeval", &owner].map(String::from).into_iter().chain(then).collect());
        let capabilities = ADDRESS_CAPABILITIES.iter().chain(more_capabilities).map(ToString::to_string);
        body.host_config.get_or_insert_default().cap_add = Some(capabilities.collect());
    }

    /// It has no entry point.
    fn body(&self, container: &Container, stage: &Stage, keyboard: Keyboard) -> ContainerCreateBody {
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
        ContainerCreateBody {
            image: Some(container.image.0.clone()),
            cmd: Some(container.command.clone()),
            working_dir: Some(container.workdir.clone()),
            env: Some(env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            user: Some(format!("{}:{}", user.uid, user.gid)),
            hostname: Some("localhost".to_owned()),
            // Setting up even the network `none` takes the engine as long as all the rest. Loopback still works.
            network_disabled: Some(!limits.network),
            tty: Some(keyboard == Keyboard::Terminal),
            open_stdin: Some(keyboard != Keyboard::None),
            stdin_once: Some(keyboard != Keyboard::None),
            host_config: Some(HostConfig {
                mounts: Some(mounts.collect()),
                network_mode: Some(if limits.network { "bridge" } else { "none" }.to_owned()),
                cap_drop: Some(vec!["ALL".to_owned()]),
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
        }
    }

    fn create_from<'a>(&'a self, host: &'a Host, body: ContainerCreateBody) -> Result<Created<'a>, SandboxError> {
        let body = ContainerCreateBody { labels: Some(Self::labels(host)), ..body };
        // With a name of our own it can be removed even if the engine's answer is lost.
        let created = Created::of(self, host, format!("pkgeval-{}", Key::random()));
        let options = CreateContainerOptions { name: Some(created.id.clone()), ..Default::default() };
        // If this request were given up, the removal could overtake it.
        host.finish(self.client.create_container(Some(options), body)).map_err(failed("create a container"))?;
        Ok(created)
    }
}
