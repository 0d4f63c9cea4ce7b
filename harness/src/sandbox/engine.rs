//! The connection to the engine, and what it can do.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use bollard::models::SystemInfo;
use bollard::query_parameters::ListContainersOptions;

use super::outage::Outage;
use super::{ImageId, SandboxError};
use crate::host::Host;
use crate::model::Key;

const STORE_LABEL: &str = "pkgeval.store";
const LEASE_LABEL: &str = "pkgeval.lease";
const ADDRESS_LABEL: &str = "pkgeval.gives-address";

/// The connection to the container engine, through which images are built and containers run.
pub struct Docker {
    pub(super) client: bollard::Docker,
    pub(super) info: SystemInfo,
    pub(super) outage: Outage,
    /// By the image's id: whether it has what `address.sh` needs.
    gives_address: Mutex<HashMap<String, bool>>,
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
        let named = std::env::var("DOCKER_HOST").ok().filter(|address| !address.is_empty());
        let address = named.unwrap_or_else(|| format!("unix://{}", usual_socket().display()));
        if !address.starts_with("unix://") {
            return Err(SandboxError::Remote(address));
        }
        let connect = async {
            let client = bollard::Docker::connect_with_host(&address)?.negotiate_version().await?;
            Ok(Self { info: client.info().await?, client, outage: Outage::default(), gives_address: Mutex::default() })
        };
        host.wait(connect)?.map_err(|source| SandboxError::Unreachable { address, source })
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
        Capacity {
            cores: self.info.ncpu.map_or(1, |cores| cores.max(1) as usize),
            memory: self.info.mem_total.map_or(u64::MAX, |bytes| bytes as u64),
        }
    }

    fn is_rootless(&self) -> bool {
        self.info.security_options.iter().flatten().any(|option| option.contains("name=rootless"))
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

    /// Only pkgeval's own image, and those made from it, are trusted to start as root and to give that up.
    pub(super) fn gives_address(&self, host: &Host, image: &ImageId) -> Result<bool, SandboxError> {
        let known = || self.gives_address.lock().expect("no thread panics with the lock");
        if let Some(&answer) = known().get(&image.0) {
            return Ok(answer);
        }
        let config = host.wait(self.client.inspect_image(&image.0))?.map_err(failed("inspect an image"))?.config;
        let answer = config.and_then(|config| config.labels).is_some_and(|labels| labels.contains_key(ADDRESS_LABEL));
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

/// The machine's engine, or else this user's rootless one.
fn usual_socket() -> PathBuf {
    let common = PathBuf::from("/var/run/docker.sock");
    let is_open = |socket: &PathBuf| rustix::fs::access(socket, rustix::fs::Access::WRITE_OK).is_ok();
    let own = dirs::runtime_dir().map(|folder| folder.join("docker.sock"));
    own.filter(|own| !is_open(&common) && is_open(own)).unwrap_or(common)
}

fn store_label(host: &Host) -> String {
    Key::of("store").with(&host.store.root().to_string_lossy()).finish().to_string()
}

pub(super) fn failed(action: impl Into<String>) -> impl FnOnce(bollard::errors::Error) -> SandboxError {
    move |source| SandboxError::Engine { action: action.into(), source }
}
