//! Keeps the store under a size by removing what was used longest ago.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs_err as fs;
use strum::IntoEnumIterator;
use walkdir::WalkDir;

use super::entry::{generations, numbered};
use super::{Access, Shelf, Store, lease, lock};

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
    pub fn collect(&self, max_size: u64, dry_run: bool) -> io::Result<Collection> {
        let mut candidates = self.candidates()?;
        candidates.sort_by_key(|candidate| candidate.used);
        let mut collection =
            Collection { left: candidates.iter().map(|candidate| candidate.size).sum(), ..Collection::default() };
        for candidate in candidates {
            if collection.left <= max_size {
                break;
            }
            // Only the rename happens under the lock; the slow removal comes when `trash` is dropped.
            let trash = self.scratch_path();
            let guard = lock(&self.root.join("gc.lock"), Access::Exclusive)?;
            let Ok(used) = std::fs::metadata(&candidate.folder).and_then(|metadata| metadata.modified()) else {
                collection.left -= candidate.size;
                continue;
            };
            if self.oldest_other_lease()?.is_some_and(|since| candidate.is_cache || used >= since) {
                collection.in_use += 1;
                continue;
            }
            if !dry_run {
                fs::rename(&candidate.folder, trash.path())?;
                if let Some(slot) = candidate.folder.parent().filter(|_| !candidate.is_cache) {
                    // This fails, rightly, while the key has another generation.
                    let _ = std::fs::remove_dir(slot);
                }
            }
            drop(guard);
            collection.removed += 1;
            collection.freed += candidate.size;
            collection.left -= candidate.size;
        }
        Ok(collection)
    }

    /// Whatever was used since then may be mounted in a running container.
    fn oldest_other_lease(&self) -> io::Result<Option<SystemTime>> {
        let work = self.root.join("work");
        let others = lease::all(&work)?.into_iter().filter(|&id| id != self.lease.id);
        Ok(others.filter_map(|id| lease::held_since(&work, id)).min())
    }

    fn candidates(&self) -> io::Result<Vec<Candidate>> {
        let caches = self.root.join("caches");
        let mut folders: Vec<_> =
            numbered::<String>(&caches)?.into_iter().map(|name| (caches.join(name), true)).collect();
        for shelf in Shelf::iter() {
            for key in self.keys(shelf)? {
                let slot = self.slot(shelf, key);
                folders.extend(generations(&slot)?.into_iter().map(|number| (slot.join(number.to_string()), false)));
            }
        }
        let candidates = folders.into_iter().filter_map(|(folder, is_cache)| {
            let used = std::fs::metadata(&folder).ok()?.modified().ok()?;
            Some(Candidate { size: disk_usage(&folder), folder, is_cache, used })
        });
        Ok(candidates.collect())
    }
}

/// A file with hard links counts in full each time. That overstates the store, but it is the only
/// count under which what is left is never larger than was asked.
pub fn disk_usage(folder: &Path) -> u64 {
    let files = WalkDir::new(folder).into_iter().filter_map(|file| file.ok()?.path().symlink_metadata().ok());
    files.map(|metadata| metadata.blocks() * 512).sum()
}
