//! Lets a running process give up entries that it has used, which `gc` would spare until it ends.

use std::io;
use std::path::Path;

use fs_err as fs;
use serde::de::DeserializeOwned;

use super::entry::{BARE_RECORD, DATA, RECORD, generations};
use super::{Access, Entry, EntryKind, Store, disk_usage, lease, lock, touch};
use crate::model::Key;

impl<T> Entry<T> {
    /// In bytes.
    pub fn disk_usage(&self) -> u64 {
        disk_usage(self.folder())
    }
}

/// Nothing is dropped that another process may be using, and each method says whether it has dropped it. The caller
/// answers for this process.
impl Store {
    pub fn drop_entry<T>(&self, entry: &Entry<T>) -> io::Result<bool> {
        // What it has replaced, perhaps a failure by chance, must not be found again.
        if entry.generation() > 1 {
            return self.drop_data(entry);
        }
        self.unless_in_use(entry.folder(), |trash| {
            fs::rename(entry.folder(), trash)?;
            // This fails, rightly, while the key has another generation.
            let _ = entry.folder().parent().map(std::fs::remove_dir);
            Ok(())
        })
    }

    /// Leaves its log, and its record for [`Self::find_without_data`].
    pub fn drop_data<T>(&self, entry: &Entry<T>) -> io::Result<bool> {
        self.unless_in_use(entry.folder(), |trash| {
            // In this order, neither a kill nor an upload can take what is left for a whole entry.
            fs::rename(entry.folder().join(RECORD), entry.folder().join(BARE_RECORD))?;
            if entry.data().exists() { fs::rename(entry.folder().join(DATA), trash) } else { Ok(()) }
        })
    }

    /// The newest entry under `key`, if its data has been dropped. It is safe from `gc` until this process ends.
    pub fn find_without_data<T: DeserializeOwned>(&self, kind: EntryKind, key: Key) -> io::Result<Option<Entry<T>>> {
        let (slot, _guard) = (self.slot(kind, key), lock(&self.root.join("gc.lock"), Access::Shared)?);
        let Some(folder) = generations(&slot)?.first().map(|newest| slot.join(newest.to_string())) else {
            return Ok(None);
        };
        let envelope = std::fs::read(folder.join(BARE_RECORD)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let entry = envelope.map(|envelope| Entry::new(envelope, folder)).filter(|entry| entry.log().exists());
        entry.iter().try_for_each(|entry| touch(entry.folder()))?;
        Ok(entry)
    }

    /// Only `rename` happens under the lock. What it moves to the path that it is given is removed afterwards.
    fn unless_in_use(&self, folder: &Path, rename: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<bool> {
        let trash = self.scratch_path();
        let _guard = lock(&self.root.join("gc.lock"), Access::Exclusive)?;
        let used = fs::metadata(folder)?.modified()?;
        if lease::oldest_other(&self.root.join("work"), Some(self.lease.id))?.is_some_and(|since| used >= since) {
            return Ok(false);
        }
        rename(trash.path()).map(|()| true)
    }
}
