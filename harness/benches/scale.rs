//! The command line with a sandbox that runs nothing and lets every step pass. `bench/scale.py` measures it.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use pkgeval::benchmark::{Capacity, Container, Exit, Host, Sandbox, SandboxError, main_with};

struct EverythingPasses;

impl Sandbox for EverythingPasses {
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
        log(b"The benchmark's sandbox ran nothing.\n");
        Ok(Exit { facts: [("passed".to_owned(), "true".to_owned())].into(), ..Exit::default() })
    }
}

fn main() -> ExitCode {
    main_with(Some(Arc::new(EverythingPasses)))
}
