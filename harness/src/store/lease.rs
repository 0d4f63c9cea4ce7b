//! A running process's claim on the store. The kernel ends it with the process, however that dies.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use fs_err as fs;

use crate::model::Key;

/// A process's locked work folder in the store, which tells other processes that it is still running.
pub struct Lease {
    pub id: Key,
    pub private_entries: PathBuf,
    folder: PathBuf,
    used: AtomicU64,
    _lock: File,
}

impl Lease {
    /// Also clears away what dead processes left. The caller keeps others from doing the same.
    pub fn take(work: &Path) -> io::Result<Self> {
        fs::create_dir_all(work)?;
        for lapsed in all(work)?.into_iter().filter(|&id| held_since(work, id).is_none()) {
            // A container that outlived its process may still be writing here; the next sweep wins.
            let _ = super::remove_tree(&work.join(lapsed.to_string()));
        }
        let id = Key::random();
        let folder = work.join(id.to_string());
        fs::create_dir(&folder)?;
        let lock = super::lock(&folder.join("lock"), super::Access::Exclusive)?;
        Ok(Self { id, private_entries: folder.join("entries"), folder, used: AtomicU64::new(0), _lock: lock })
    }

    pub fn unused_path(&self) -> PathBuf {
        self.folder.join(self.used.fetch_add(1, Ordering::Relaxed).to_string())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = super::remove_tree(&self.folder);
    }
}

pub fn all(work: &Path) -> io::Result<Vec<Key>> {
    super::entry::numbered(work)
}

/// When the oldest running process began that does not hold the lease `own`.
pub fn oldest_other(work: &Path, own: Option<Key>) -> io::Result<Option<SystemTime>> {
    Ok(all(work)?.into_iter().filter(|&id| Some(id) != own).filter_map(|id| held_since(work, id)).min())
}

/// When the lease was taken, if its process is still running.
pub fn held_since(work: &Path, id: Key) -> Option<SystemTime> {
    let lock = File::open(work.join(id.to_string()).join("lock")).ok()?;
    match lock.try_lock_shared() {
        Err(TryLockError::WouldBlock) => lock.metadata().ok()?.modified().ok(),
        Ok(()) | Err(TryLockError::Error(_)) => None,
    }
}
