//! Copies of read-only folders, for containers that are running and so can get no further mount.
//!
//! Many steps need the same sources. A copy is lent to one step at a time, and is used again only if that left it as it was.

use std::collections::VecDeque;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use fs_err as fs;
use walkdir::WalkDir;

use crate::host::{Host, tree};
use crate::model::Key;
use crate::store::{Scratch, disk_usage, open_up};

/// Of the copies that no step has, in bytes.
const MOST_KEPT: u64 = 1 << 30;

/// A file's number, and the time of its last change of any kind, which no user can set back.
type Stamp = (u64, i64, i64);

/// The copies that no step has, the one that has waited longest first.
#[derive(Default)]
pub(super) struct Copies(Mutex<VecDeque<FolderCopy>>);

/// One copy of a folder that never changes.
pub(super) struct FolderCopy {
    original: PathBuf,
    /// Where it is while no step has it.
    place: Scratch,
    /// Of all that is in it.
    stamps: Key,
    /// Of the folder itself, since it was last lent.
    own_stamp: Stamp,
    bytes: u64,
}

impl Copies {
    fn all(&self) -> MutexGuard<'_, VecDeque<FolderCopy>> {
        self.0.lock().expect("no thread panics with the lock")
    }

    /// Puts a copy of `original` in the place of the empty folder `to`.
    pub fn lend(&self, host: &Host, original: &Path, to: &Path) -> io::Result<FolderCopy> {
        let kept = {
            let mut all = self.all();
            all.iter().rposition(|copy| copy.original == original).and_then(|place| all.remove(place))
        };
        let copy = kept.map_or_else(|| FolderCopy::make(host, original), Ok)?;
        fs::rename(copy.place.path(), to)?;
        Ok(FolderCopy { own_stamp: stamp(&fs::symlink_metadata(to)?), ..copy })
    }

    /// Takes `copy` away from where it was lent, and says whether it is unchanged.
    pub fn take_back(&self, copy: FolderCopy, from: &Path) -> bool {
        let is_unchanged = from.symlink_metadata().is_ok_and(|folder| stamp(&folder) == copy.own_stamp)
            && stamps(from).is_ok_and(|now| now == copy.stamps)
            && fs::rename(from, copy.place.path()).is_ok();
        if is_unchanged {
            drop(self.keep(copy));
        }
        is_unchanged
    }

    /// Gives those that have to make room, so that they are removed without the lock.
    fn keep(&self, copy: FolderCopy) -> Vec<FolderCopy> {
        let mut all = self.all();
        all.push_back(copy);
        let mut bytes = 0;
        let last_beyond = all.iter().rposition(|copy| {
            bytes += copy.bytes;
            bytes > MOST_KEPT
        });
        all.drain(..last_beyond.map_or(0, |place| place + 1)).collect()
    }

    pub fn clear(&self) {
        self.all().clear();
    }
}

impl FolderCopy {
    fn make(host: &Host, original: &Path) -> io::Result<Self> {
        let place = host.store.scratch_path();
        tree::copy(original, place.path(), &tree::nothing)?;
        open_up(place.path())?;
        let (stamps, bytes) = (stamps(place.path())?, disk_usage(place.path()));
        Ok(Self { original: original.to_owned(), place, stamps, own_stamp: Stamp::default(), bytes })
    }
}

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.ctime(), file.ctime_nsec())
}

fn stamps(folder: &Path) -> io::Result<Key> {
    let files = WalkDir::new(folder).min_depth(1).into_iter();
    let mut all = files.map(|file| Ok(stamp(&file?.metadata()?))).collect::<io::Result<Vec<_>>>()?;
    all.sort_unstable();
    Ok(Key::of("stamps").with(&all).finish())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[test]
    fn a_copy_is_lent_again_only_if_it_is_unchanged() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::new(Store::open(&root.path().join("store")).unwrap(), Vec::new()).unwrap();
        let (original, lent, copies) = (root.path().join("original"), root.path().join("lent"), Copies::default());
        fs::create_dir_all(original.join("inner")).unwrap();
        fs::write(original.join("inner/file"), "old").unwrap();
        let file = lent.join("inner/file");
        let round = |step: &dyn Fn()| {
            let copy = copies.lend(&host, &original, &lent).unwrap();
            assert_eq!(fs::read_to_string(&file).unwrap(), "old");
            let found = stamp(&fs::metadata(&file).unwrap());
            // A file's times go by a clock that ticks only every few milliseconds.
            std::thread::sleep(std::time::Duration::from_millis(20));
            step();
            let is_unchanged = copies.take_back(copy, &lent);
            crate::store::remove_tree(&lent).unwrap();
            (found, is_unchanged)
        };
        let first = round(&|| ());
        assert_eq!((first.1, round(&|| ())), (true, first));

        let overwrite_and_set_back_the_date = || {
            let date = fs::metadata(&file).unwrap().modified().unwrap();
            fs::write(&file, "new").unwrap();
            std::fs::File::open(&file).unwrap().set_modified(date).unwrap();
        };
        assert!(!round(&overwrite_and_set_back_the_date).1);
        for folder in [lent.clone(), lent.join("inner")] {
            assert!(!round(&|| drop(tempfile::NamedTempFile::new_in(&folder).unwrap())).1);
        }
        assert!(!round(&|| fs::remove_dir_all(&lent).unwrap()).1);
        assert!(round(&|| ()).1);
    }
}
