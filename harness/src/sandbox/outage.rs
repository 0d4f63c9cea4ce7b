//! Sits out the engine's absence, and then removes the containers that were out of reach meanwhile.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use bollard::errors::Error as EngineError;
use bollard::query_parameters::RemoveContainerOptions;

use super::{Docker, SandboxError};
use crate::host::{Event, Host};

/// Enough for an upgrade of the engine.
const PATIENCE: Duration = Duration::from_mins(5);
const TIME_TO_PING: Duration = Duration::from_secs(10);

/// Since when the engine has been unreachable, and the containers to remove once it is back.
#[derive(Default)]
pub(super) struct Outage {
    since: Mutex<Option<Instant>>,
    leftovers: Mutex<Vec<String>>,
}

impl Docker {
    pub(super) fn is_away(&self) -> bool {
        self.outage.since.lock().expect("no thread panics with the lock").is_some()
    }

    pub(super) async fn answers(&self) -> bool {
        matches!(tokio::time::timeout(TIME_TO_PING, self.client.ping()).await, Ok(Ok(_)))
    }

    /// Returns when the engine answers. One thread asks it, and the others wait for the lock.
    pub(super) fn recover(&self, host: &Host) -> Result<(), SandboxError> {
        let mut since = self.outage.since.lock().expect("no thread panics with the lock");
        while !host.wait(self.answers())? {
            let began = since.get_or_insert_with(|| {
                host.tell(Event::Warning("Docker does not answer; waiting for it"));
                Instant::now()
            });
            if began.elapsed() > PATIENCE {
                return Err(SandboxError::Away(PATIENCE.into()));
            }
            host.pause(Duration::from_secs(1))?;
        }
        *since = None;
        let leftovers = std::mem::take(&mut *self.outage.leftovers.lock().expect("no thread panics with the lock"));
        leftovers.iter().for_each(|name| self.remove(host, name));
        Ok(())
    }

    pub(super) fn remove(&self, host: &Host, name: &str) {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        match host.finish(self.client.remove_container(name, Some(options))) {
            // It was never made, or another run's sweep is at it.
            Ok(()) | Err(EngineError::DockerResponseServerError { status_code: 404 | 409, .. }) => {}
            Err(error) => {
                // It carries our labels, so failing all else a later run's sweep removes it.
                tracing::warn!("cannot remove container {name}: {error}");
                self.outage.leftovers.lock().expect("no thread panics with the lock").push(name.to_owned());
            }
        }
    }
}
