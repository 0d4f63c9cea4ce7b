//! The only code that knows Docker: images, and commands run in containers under limits.

mod cgroup;
mod container;
mod copies;
mod create;
mod engine;
mod image;
mod instructions;
mod masked;
mod network;
mod outage;
mod reused;
mod run;
mod shared_image;
mod shell;
mod socket;
mod stage;
mod watch;

use std::io;
use std::path::Path;

use crate::host::{Host, Interrupted};
use crate::model::{Ending, Usage};
pub use container::{Container, Facts, Input, SCRATCH, SERVER_SOCKET, SERVER_URL, SHARED};
pub use engine::{Capacity, Docker};
pub use image::{ImageId, Purpose};
pub use instructions::{COUNTER_SOCKET, why_no_counters};
pub use masked::run_masked;
pub use shared_image::agreed_image;
pub use stage::{AUTHORITIES, HOME, listen_for_container, read_left};

/// A failure of the harness or of the machine, and never of the command in the container.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error(
        "cannot reach Docker at {address}; start it, or set DOCKER_HOST, and check that this user may open its socket"
    )]
    Unreachable { address: String, source: bollard::errors::Error },
    #[error(
        "DOCKER_HOST is {0}, but containers must see this machine's files; use a `unix://` socket, or run pkgeval on that host"
    )]
    Remote(String),
    #[error(
        "Docker is installed as a snap, under which no container with `no-new-privileges` can start; install Docker's or your distribution's package"
    )]
    Snap,
    #[error("Docker could not {action}")]
    Engine { action: String, source: bollard::errors::Error },
    #[error("Docker has not answered for {0}; start it, and run the same command to resume")]
    Away(humantime::Duration),
    #[error("the connection to a running container was lost; check Docker, and run the same command to resume")]
    Disconnected,
    #[error("cannot pull the image {name}; if that takes a login, run `docker pull` on it first")]
    Pull { name: String, source: bollard::errors::Error },
    #[error("cannot make the image {tag}: {said}")]
    Image { tag: String, said: String },
    #[error(
        "a container ended unexpectedly with exit code {0}; was it stopped from outside, or has its image no `sh`?"
    )]
    Vanished(i64),
    #[error("the machine ran out of memory before the step reached its own limit; try fewer --jobs")]
    MachineMemory,
    #[error("the store's disk is full; `pkgeval gc` makes room")]
    DiskFull,
    #[error("the step failed after a download of its own did: {0}")]
    Download(String),
    #[error("pkgeval panicked on this step, which is a bug in pkgeval; its message is on standard error")]
    Panicked,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl SandboxError {
    /// Whether the same step may well run in a moment.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Engine { .. } | Self::Disconnected | Self::Vanished(_) | Self::MachineMemory)
    }
}

/// How a container's command ended.
#[derive(Debug, Default)]
pub struct Exit {
    pub ending: Ending,
    pub usage: Usage,
    /// What the command wrote to the file that `PKGEVAL_REPORT` names.
    pub facts: Facts,
    /// Of each process that has asked to be counted, and could be.
    pub instructions: Vec<u64>,
}

/// What the scheduler needs of a sandbox.
pub trait Sandbox: Send + Sync {
    fn capacity(&self) -> Capacity;

    /// Runs `container` to its end, passing all that it prints to `log`, and moves its outputs
    /// into the folder `outputs`. The command's own failure is no error.
    /// `at_end` is called as soon as the command is over, before its container is wound up.
    fn run(
        &self,
        host: &Host,
        container: &Container,
        outputs: &Path,
        log: &mut dyn FnMut(&[u8]),
        at_end: &dyn Fn(),
    ) -> Result<Exit, SandboxError>;

    /// Removes whatever it has kept for further steps.
    fn clear(&self, _: &Host) {}
}
