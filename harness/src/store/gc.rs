//! Keeps the store under a size by removing what was used longest ago.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs_err as fs;
use strum::IntoEnumIterator;
use walkdir::WalkDir;

use super::entry::{generations, numbered};
use super::{Access, EntryKind, Store, StoreError, lease, lock};
use crate::model::Key;

/// What one garbage collection removed from the store, and what it left.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Collection {
    pub removed: usize,
    /// In bytes, as is `left`.
    pub freed: u64,
    pub left: u64,
    /// How many entries had to stay because a running evaluation may be using them.
    pub in_use: usize,
}

struct Candidate {
    folder: PathBuf,
    is_cache: bool,
    used: SystemTime,
    size: u64,
}

impl Store {
    pub fn collect(&self, max_size: u64) -> io::Result<Collection> {
        shrink(&self.root, max_size, |candidate| {
            // Only the rename happens under the lock; the slow removal comes when `trash` is dropped.
            let trash = self.scratch_path();
            let _guard = lock(&self.root.join("gc.lock"), Access::Exclusive)?;
            let removal = candidate.removal(&self.root, Some(self.lease.id))?;
            if matches!(removal, Removal::Removed) {
                fs::rename(&candidate.folder, trash.path())?;
                if !candidate.is_cache
                    && let Some(slot) = candidate.folder.parent()
                {
                    // This fails, rightly, while the key has another generation.
                    let _ = std::fs::remove_dir(slot);
                }
            }
            Ok(removal)
        })
    }
}

/// What [`Store::collect`] would do. It does not open the store, since even that writes to it.
pub fn preview_collection(root: &Path, max_size: u64) -> Result<Collection, StoreError> {
    super::root::check(root)?;
    Ok(shrink(root, max_size, |candidate| candidate.removal(root, None))?)
}

fn shrink(root: &Path, max_size: u64, remove: impl Fn(&Candidate) -> io::Result<Removal>) -> io::Result<Collection> {
    let mut candidates = candidates(root)?;
    candidates.sort_by_key(|candidate| candidate.used);
    let mut collection =
        Collection { left: candidates.iter().map(|candidate| candidate.size).sum(), ..Collection::default() };
    for candidate in candidates {
        if collection.left <= max_size {
            break;
        }
        match remove(&candidate)? {
            Removal::InUse => collection.in_use += 1,
            Removal::AlreadyGone => collection.left -= candidate.size,
            Removal::Removed => {
                collection.removed += 1;
                collection.freed += candidate.size;
                collection.left -= candidate.size;
            }
        }
    }
    Ok(collection)
}

enum Removal {
    Removed,
    InUse,
    AlreadyGone,
}

impl Candidate {
    /// Whatever was used since the oldest other process began may be mounted in a running container.
    fn removal(&self, root: &Path, own_lease: Option<Key>) -> io::Result<Removal> {
        let Ok(used) = std::fs::metadata(&self.folder).and_then(|metadata| metadata.modified()) else {
            return Ok(Removal::AlreadyGone);
        };
        let oldest = lease::oldest_other(&root.join("work"), own_lease)?;
        Ok(if oldest.is_some_and(|since| self.is_cache || used >= since) { Removal::InUse } else { Removal::Removed })
    }
}

fn candidates(root: &Path) -> io::Result<Vec<Candidate>> {
    let caches = root.join("caches");
    let mut folders: Vec<_> = numbered::<String>(&caches)?.into_iter().map(|name| (caches.join(name), true)).collect();
    for kind in EntryKind::iter().map(|kind| kind.folder(root)) {
        for key in numbered::<Key>(&kind)? {
            let slot = kind.join(key.to_string());
            folders.extend(generations(&slot)?.into_iter().map(|number| (slot.join(number.to_string()), false)));
        }
    }
    let candidates = folders.into_iter().filter_map(|(folder, is_cache)| {
        let used = std::fs::metadata(&folder).ok()?.modified().ok()?;
        Some(Candidate { size: disk_usage(&folder), folder, is_cache, used })
    });
    Ok(candidates.collect())
}

/// A file with hard links counts in full each time. That overstates the store, but it is the only
/// count under which what is left is never larger than was asked.
pub fn disk_usage(folder: &Path) -> u64 {
    let files = WalkDir::new(folder).into_iter().filter_map(|file| file.ok()?.path().symlink_metadata().ok());
    files.map(|metadata| metadata.blocks() * 512).sum()
}
