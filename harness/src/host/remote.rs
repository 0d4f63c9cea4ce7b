//! Connects the store to its remote, with this process's interrupt and listeners.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::{Event, Host, Interrupted};
use crate::model::counted;
use crate::store::{Address, Claim, ClaimState, Client, EntryName, RemoteOptions};

/// After an interrupt, requests have this long to withdraw claims and to send what is finished.
const GRACE: Duration = Duration::from_millis(1500);
const LOOK_AGAIN: Duration = Duration::from_secs(2);

impl Host {
    /// No request outlasts the `deadline`. A remote that cannot be used only earns a warning.
    pub fn connect_remote(&self, address: &Address, is_writable: bool, deadline: Option<Instant>) {
        let (stop, interrupt) = (CancellationToken::new(), self.interrupt.clone());
        let stopping = stop.clone().drop_guard();
        self.runtime.spawn(async move {
            let _stopping = stopping;
            let time_left =
                deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            let _ = tokio::time::timeout(time_left, async {
                interrupt.cancelled().await;
                tokio::time::sleep(GRACE).await;
            })
            .await;
        });
        let listeners = self.listeners.clone();
        let warn = Box::new(move |problem: &str| {
            let text = format!("{problem}. This costs time, and changes no result");
            listeners.iter().for_each(|listener| listener.on(Event::Warning(&text)));
        });
        let options = RemoteOptions { name: address.to_string(), is_writable, has_threads: true, warn };
        let client = Client::new(address, Arc::clone(&self.runtime), stop);
        if let Err(error) = client.and_then(|client| self.store.connect(Box::new(client), options)) {
            self.store.go_on_without_remote();
            self.tell(Event::Warning(&format!("going on without the remote {address}: {error}")));
        }
    }

    /// Waits while another machine is making the entry, which is `what`. The caller then looks for it once more.
    /// If that machine has failed, all that have waited try at once, and none gets a claim.
    pub fn claim_or_wait(&self, name: EntryName, what: &str) -> Result<Option<Claim>, Interrupted> {
        let Some(remote) = self.store.remote() else { return Ok(None) };
        loop {
            if let Ok(claim) = remote.claim(name) {
                return Ok(claim);
            }
            self.announce(&format!("Waiting for another machine to build {what}"));
            loop {
                self.pause(LOOK_AGAIN)?;
                match remote.claim_state(name) {
                    ClaimState::Held => {}
                    ClaimState::Lapsed => break,
                    ClaimState::Free => return Ok(None),
                }
            }
        }
    }

    /// Waits for the uploads that are left.
    pub fn finish_uploads(&self) {
        let Some(remote) = self.store.remote() else { return };
        if !remote.wait_for_uploads(Duration::from_secs(1)) {
            self.announce(&format!("Uploading {} to {}", counted(remote.uploads_left(), "item"), remote.name()));
            remote.wait_for_uploads(Duration::MAX);
            self.tell(Event::Done);
        }
    }
}
