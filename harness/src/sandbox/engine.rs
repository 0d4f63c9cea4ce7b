//! The connection to the engine, and what it can do.

use std::collections::HashMap;
use std::sync::Mutex;

use bollard::models::{ImageConfig, SystemInfo};
use bollard::query_parameters::ListContainersOptions;

use super::copies::Copies;
use super::outage::Outage;
use super::reused::Waiting;
use super::socket::engine_address;
use super::{ImageId, SandboxError};
use crate::host::Host;
use crate::model::Key;
use crate::secret;

const STORE_LABEL: &str = "pkgeval.store";
const LEASE_LABEL: &str = "pkgeval.lease";
const ADDRESS_LABEL: &str = "pkgeval.gives-address";

/// The connection to the container engine, through which images are built and containers run.
pub struct Docker {
    pub(super) client: bollard::Docker,
    pub(super) info: SystemInfo,
    pub(super) outage: Outage,
    pub(super) waiting: Waiting,
    pub(super) copies: Copies,
    /// By the images' ids.
    images: Mutex<HashMap<String, ImageFacts>>,
}

/// What an image's settings mean for its containers.
#[derive(Clone, Copy)]
pub(super) struct ImageFacts {
    /// Only pkgeval's own image, and those made from it, are trusted to start as root and to give that up.
    pub gives_address: bool,
    pub has_volumes: bool,
}

/// The cores and the memory that are available to containers.
#[derive(Debug, Clone, Copy)]
pub struct Capacity {
    pub cores: usize,
    /// In bytes.
    pub memory: u64,
}

impl Capacity {
    /// A tenth is left to the engine and to us.
    pub fn memory_for_steps(self) -> u64 {
        self.memory / 10 * 9
    }
}

/// Who runs a container's command.
#[derive(Debug, Clone, Copy)]
pub(super) struct User {
    pub uid: u32,
    pub gid: u32,
    /// Whether files that we make must be handed to this user.
    pub is_another: bool,
}

impl Docker {
    pub fn connect(host: &Host) -> Result<Self, SandboxError> {
        secret::learn_servers();
        let address = engine_address();
        if !address.starts_with("unix://") {
            return Err(SandboxError::Remote(address));
        }
        let connect = async {
            let client = bollard::Docker::connect_with_host(&address)?.negotiate_version().await?;
            Ok(Self {
                info: client.info().await?,
                client,
                outage: Outage::default(),
                waiting: Waiting::default(),
                copies: Copies::default(),
                images: Mutex::default(),
            })
        };
        let docker: Self = host.wait(connect)?.map_err(|source| SandboxError::Unreachable { address, source })?;
        if is_confined_snap(&docker.info) { Err(SandboxError::Snap) } else { Ok(docker) }
    }

    /// In words, for `doctor`.
    pub fn describe(&self, host: &Host) -> Result<String, SandboxError> {
        let parts = host.wait(self.client.version())?.map_err(failed("tell its version"))?.components;
        let name = if parts.iter().flatten().any(|part| part.name.starts_with("Podman")) { "Podman" } else { "Docker" };
        let version = self.info.server_version.as_deref().unwrap_or("of unknown version");
        let cgroup = self.info.cgroup_version.map(|version| format!(", cgroup v{version}")).unwrap_or_default();
        Ok(format!("{name} {version}{cgroup}{}", if self.is_rootless() { ", rootless" } else { "" }))
    }

    /// The limits that this engine would accept and then ignore.
    pub fn unenforced_limits(&self) -> Vec<&'static str> {
        let limits = [
            ("memory", self.info.memory_limit),
            ("processes", self.info.pids_limit),
            ("cpus", self.info.cpu_cfs_quota),
        ];
        limits.into_iter().filter(|(_, enforced)| *enforced == Some(false)).map(|(name, _)| name).collect()
    }

    pub(super) fn machine(&self) -> Capacity {
        let whole = Capacity {
            cores: self.info.ncpu.map_or(1, |cores| cores.max(1) as usize),
            memory: self.info.mem_total.map_or(u64::MAX, |bytes| bytes as u64),
        };
        Capacity { memory: memory_under_slurm(whole, |name| std::env::var(name).ok()?.parse().ok()), ..whole }
    }

    fn is_rootless(&self) -> bool {
        has_security_option(&self.info, "rootless")
    }

    /// Always one whose files pkgeval can delete, and never this machine's root.
    pub(super) fn user(&self) -> User {
        let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        match uid {
            // A rootless engine maps the container's root to the user who started it.
            _ if self.is_rootless() => User { uid: 0, gid: 0, is_another: false },
            0 => User { uid: 1000, gid: 1000, is_another: true },
            _ => User { uid, gid, is_another: false },
        }
    }

    pub(super) fn image_facts(&self, host: &Host, image: &ImageId) -> Result<ImageFacts, SandboxError> {
        let known = || self.images.lock().expect("no thread panics with the lock");
        if let Some(&answer) = known().get(&image.0) {
            return Ok(answer);
        }
        let config = host.wait(self.client.inspect_image(&image.0))?.map_err(failed("inspect an image"))?.config;
        let ImageConfig { labels, volumes, .. } = config.unwrap_or_default();
        let answer = ImageFacts {
            gives_address: labels.is_some_and(|labels| labels.contains_key(ADDRESS_LABEL)),
            has_volumes: volumes.is_some_and(|volumes| !volumes.is_empty()),
        };
        known().insert(image.0.clone(), answer);
        Ok(answer)
    }

    pub(super) fn labels(host: &Host) -> HashMap<String, String> {
        HashMap::from([
            (STORE_LABEL.to_owned(), store_label(host)),
            (LEASE_LABEL.to_owned(), host.store.lease_id().to_string()),
        ])
    }

    /// Removes the containers of this store's processes that were killed, and nobody else's.
    pub fn sweep(&self, host: &Host) -> Result<(), SandboxError> {
        let filters = HashMap::from([("label".to_owned(), vec![format!("{STORE_LABEL}={}", store_label(host))])]);
        let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
        for container in host.wait(self.client.list_containers(Some(options)))?.map_err(failed("list containers"))? {
            let lease = container.labels.as_ref().and_then(|labels| labels.get(LEASE_LABEL));
            if let Some(id) = container.id.as_ref()
                && lease.is_some_and(|lease| host.store.has_lapsed(lease))
            {
                self.remove(host, id);
            }
        }
        Ok(())
    }
}

fn has_security_option(info: &SystemInfo, name: &str) -> bool {
    info.security_options.iter().flatten().any(|option| option.contains(&format!("name={name}")))
}

/// SELinux would keep a container from the files that it mounts, and relabelling would change the user's own.
pub(super) fn security_options(info: &SystemInfo) -> Vec<String> {
    let unlabelled = has_security_option(info, "selinux").then_some("label=disable");
    ["no-new-privileges"].into_iter().chain(unlabelled).map(String::from).collect()
}

/// AppArmor then refuses the step from the snap's profile to the container's.
fn is_confined_snap(info: &SystemInfo) -> bool {
    info.docker_root_dir.as_ref().is_some_and(|folder| folder.starts_with("/var/snap/"))
        && has_security_option(info, "apparmor")
}

/// In bytes: what Slurm has given this job of a `machine`, or else its share by cores. Slurm counts in MiB, and 0 is all.
fn memory_under_slurm(machine: Capacity, variable: impl Fn(&str) -> Option<u64>) -> u64 {
    let Some(cores) = variable("SLURM_CPUS_ON_NODE") else { return machine.memory };
    let asked = variable("SLURM_MEM_PER_NODE").or(variable("SLURM_MEM_PER_CPU").map(|each| each.saturating_mul(cores)));
    machine.memory.min(match asked {
        Some(0) => u64::MAX,
        Some(mebibytes) => mebibytes.saturating_mul(1 << 20),
        None => (machine.memory / machine.cores as u64).saturating_mul(cores),
    })
}

fn store_label(host: &Host) -> String {
    Key::of("store").with(&host.store.root().to_string_lossy()).finish().to_string()
}

pub(super) fn failed(action: impl Into<String>) -> impl FnOnce(bollard::errors::Error) -> SandboxError {
    move |source| SandboxError::Engine { action: action.into(), source }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slurm_job_keeps_to_the_memory_that_it_was_given_or_else_to_its_share() {
        let gibibytes = |variables: &[(&str, u64)]| {
            let variable =
                |wanted: &str| variables.iter().find(|(name, _)| wanted.ends_with(name)).map(|(_, value)| *value);
            memory_under_slurm(Capacity { cores: 64, memory: 256 << 30 }, variable) >> 30
        };
        let cores = ("CPUS_ON_NODE", 16);
        assert_eq!([gibibytes(&[]), gibibytes(&[cores]), gibibytes(&[cores, ("PER_CPU", 2048)])], [256, 64, 32]);
        assert_eq!([10_240, 0, 1 << 30].map(|all| gibibytes(&[cores, ("PER_NODE", all)])), [10, 256, 256]);
    }

    #[test]
    fn selinux_takes_away_the_label_and_only_a_confined_snap_is_refused() {
        let info = |folder: &str, option: &str| SystemInfo {
            docker_root_dir: Some(folder.to_owned()),
            security_options: Some(vec!["name=seccomp,profile=builtin".to_owned(), format!("name={option}")]),
            ..SystemInfo::default()
        };
        let (snap, plain) = ("/var/snap/docker/common/var-lib-docker", "/var/lib/docker");
        let engines = [info(snap, "apparmor"), info(plain, "apparmor"), info(snap, "selinux")];
        assert_eq!(engines.each_ref().map(is_confined_snap), [true, false, false]);
        assert_eq!(engines.each_ref().map(|info| security_options(info).len()), [1, 1, 2]);
    }
}
