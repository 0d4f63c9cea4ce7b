//! Objects that a process writes again and again to show that it is alive, and the claims that are made of them.
//!
//! A claim only saves work. If two processes make one entry after all, the first to write it wins.

use std::sync::Arc;
use std::time::Duration;

use super::connection::{Access, Unavailable};
use super::{EntryName, ObjectInfo, Remote};

/// How often a claim is written.
pub(super) const RENEWAL: Duration = Duration::from_secs(10);
/// One that has not been written for this long is a dead process's.
pub(super) const LIFETIME: Duration = Duration::from_secs(45);

/// An object that is written again at intervals, to show that its process lives.
pub(super) struct Renewed {
    bytes: Vec<u8>,
    interval: Duration,
    due: Duration,
}

/// This process's word that it is making an entry, until it is dropped.
pub struct Claim {
    remote: Arc<Remote>,
    path: String,
}

/// Whether another process is making an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClaimState {
    Held,
    /// Its holder has died.
    Lapsed,
    /// There is no claim, or no answer.
    Free,
}

/// Another process has the claim.
pub struct ClaimIsHeld;

impl Drop for Claim {
    fn drop(&mut self) {
        self.remote.stop_renewing(&self.path);
        let _ = self.remote.connection.delete(&self.path);
    }
}

fn path_of(name: EntryName) -> String {
    format!("claims/{}", name.id())
}

impl Remote {
    /// There is none if the remote cannot be written to.
    pub fn claim(self: &Arc<Self>, name: EntryName) -> Result<Option<Claim>, ClaimIsHeld> {
        let path = path_of(name);
        if !self.is_writable {
            return Ok(None);
        }
        let Ok(is_first) = self.connection.create_bytes(&path, b"") else { return Ok(None) };
        if !is_first && self.claim_state(name) == ClaimState::Held {
            return Err(ClaimIsHeld);
        }
        if !is_first && self.connection.put_bytes(&path, b"").is_err() {
            return Ok(None);
        }
        self.keep_renewing(&path, Vec::new(), RENEWAL);
        Ok(Some(Claim { remote: Arc::clone(self), path }))
    }

    pub fn claim_state(&self, name: EntryName) -> ClaimState {
        match self.connection.info(&path_of(name)).ok().flatten().and_then(|claim| self.age(&claim).ok()) {
            Some(age) if age < LIFETIME => ClaimState::Held,
            Some(_) => ClaimState::Lapsed,
            None => ClaimState::Free,
        }
    }

    /// Writes again all that is due.
    pub fn renew(&self) {
        let (now, mut due) = (self.connection.now(), Vec::new());
        for (path, renewed) in self.state().renewed.iter_mut().filter(|(_, renewed)| renewed.due <= now) {
            renewed.due = now + renewed.interval;
            due.push((path.clone(), renewed.bytes.clone()));
        }
        due.sort();
        // The pool may be busy with a long list of requests, and these must not wait for it.
        for (path, bytes) in due {
            let _ = self.connection.put_bytes(&path, &bytes);
        }
        if !self.connection.is_paused(Access::Write) {
            self.record_uses_if_due();
        }
    }

    /// For an object that has just been written with these `bytes`.
    pub(super) fn keep_renewing(&self, path: &str, bytes: Vec<u8>, interval: Duration) {
        let renewed = Renewed { bytes, interval, due: self.connection.now() + interval };
        self.state().renewed.insert(path.to_owned(), renewed);
    }

    pub(super) fn stop_renewing(&self, path: &str) {
        self.state().renewed.remove(path);
    }

    pub(super) fn age(&self, object: &ObjectInfo) -> Result<Duration, Unavailable> {
        Ok(self.time()?.saturating_sub(object.modified))
    }

    /// By the remote's clock, since those of the machines may differ.
    pub(super) fn time(&self) -> Result<Duration, Unavailable> {
        let known = self.state().clock_offset;
        let offset = known.map_or_else(|| self.read_clock(), Ok)?;
        Ok(self.connection.now() + offset)
    }

    fn read_clock(&self) -> Result<Duration, Unavailable> {
        let path = self.running_path();
        self.connection.put(&path, &None::<Duration>)?;
        let (written, object) = (self.connection.now(), self.connection.info(&path)?.ok_or(Unavailable)?);
        Ok(*self.state().clock_offset.insert(object.modified.saturating_sub(written)))
    }
}
