//! A sandbox that runs nothing and lets every step pass, for measuring the harness itself.

use std::path::Path;

use super::{Capacity, Container, Exit, Sandbox, SandboxError};
use crate::host::Host;

pub struct StandIn;

impl Sandbox for StandIn {
    fn capacity(&self) -> Capacity {
        Capacity { cores: 128, memory: 1 << 40 }
    }

    fn run(
        &self,
        _: &Host,
        _: &Container,
        _: &Path,
        log: &mut dyn FnMut(&[u8]),
        _: &dyn Fn(),
    ) -> Result<Exit, SandboxError> {
        log(b"The stand-in sandbox ran nothing.\n");
        Ok(Exit { facts: [("passed".to_owned(), "true".to_owned())].into(), ..Exit::default() })
    }
}
