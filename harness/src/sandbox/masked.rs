//! Keeps secrets from getting out of a container, and out of its stored description.

use std::path::Path;

use super::{Container, Exit, Input, Sandbox, SandboxError};
use crate::host::Host;
use crate::secret::{self, MASK, MaskedStream};
use crate::store::{Store, open_up};

/// As [`Sandbox::run`], with the known secrets masked in all that the command prints and reports.
pub fn run_masked(
    sandbox: &dyn Sandbox,
    host: &Host,
    container: &Container,
    outputs: &Path,
    log: &mut dyn FnMut(&[u8]),
    at_end: &dyn Fn(),
) -> Result<Exit, SandboxError> {
    let secrets = secret::known();
    let mut stream = MaskedStream::new(secrets.clone());
    let exit = sandbox.run(host, container, outputs, &mut |bytes| stream.feed(bytes, log), at_end);
    stream.flush(log);
    let mut exit = exit?;
    exit.facts.values_mut().for_each(|value| *value = secrets.mask(value));
    // What it has left must be readable, to be searched for them.
    if !secrets.is_empty() && outputs.exists() {
        open_up(outputs)?;
    }
    Ok(exit)
}

impl Container {
    /// Whether it is given files that must not outlive this process.
    pub fn has_private_input(&self, store: &Store) -> bool {
        self.host_paths().any(|path| store.is_private(path))
    }

    /// The description that may be stored, in which [`MASK`] is the value of each variable that holds a secret.
    /// There is none if any other part of it is not to be kept.
    pub fn for_storing(mut self, store: &Store) -> Option<Self> {
        let secrets = secret::known();
        let texts = self.inputs.iter().filter_map(|input| match input {
            Input::Text { text, .. } => Some(text),
            _ => None,
        });
        if self.has_private_input(store) || texts.chain(&self.command).any(|text| secrets.appear_in(text.as_bytes())) {
            return None;
        }
        for (name, value) in &mut self.env {
            if secret::is_secret_name(name) || secret::appears_in(value) {
                MASK.clone_into(value);
            }
        }
        Some(self)
    }
}
