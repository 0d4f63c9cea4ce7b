//! A folder that the user has named for a command's output. It may hold an earlier output, and files of theirs.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::tree;
use crate::fault::{Fault, Mistake};
use crate::model::Key;
use crate::store::remove_tree;

/// What a run's folder consists of.
pub const RUN: [&str; 3] = ["results.json", "report.md", crate::model::LOGS];
/// Where an interrupted command leaves its output, if that is not to replace an earlier one.
pub const INTERRUPTED: &str = "pkgeval-interrupted";
/// Where an earlier run goes when an incomplete one takes its place.
pub const PREVIOUS: &str = "pkgeval-previous";
const STAGING: &str = ".pkgeval-staging";
const RECEIPT: &str = ".pkgeval-files.json";

/// The sole right to write to an output folder, which ends when it is dropped or the process dies.
pub struct Claim {
    root: PathBuf,
    /// The folders that were made for it, innermost first.
    made: Vec<PathBuf>,
    _lock: File,
}

/// Which files of a folder pkgeval has written.
#[derive(Serialize, Deserialize)]
struct Receipt {
    /// Tells the folder that they were written to from a copy of it.
    place: Key,
    files: Vec<String>,
}

impl Claim {
    pub fn take(root: &Path) -> Result<Self, Fault> {
        let is_busy = || refusal(format!("another pkgeval is writing to {}", root.display()));
        Self::try_take(root)?.ok_or_else(is_busy)
    }

    /// `None` while another process has it.
    pub fn try_take(root: &Path) -> Result<Option<Self>, Fault> {
        let absolute = std::path::absolute(root)?;
        let made = Vec::from_iter(absolute.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned));
        let (staging, file) = (root.join(STAGING), root.join(STAGING).join("lock"));
        let unwritable = |error: io::Error| refusal(format!("cannot write to {}: {}", root.display(), error.kind()));
        let lock = fs::create_dir_all(&staging).and_then(|()| File::create(&file)).map_err(unwritable)?;
        // Some clusters' file systems have no locks, and shards must still be able to write there.
        let is_held = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        // Its last holder removes the file.
        if is_held || file.metadata().map(|now| now.ino()).ok() != Some(lock.metadata()?.ino()) {
            return Ok(None);
        }
        let claim = Self { root: root.to_owned(), made, _lock: lock };
        remove_tree(&claim.staging())?;
        fs::create_dir(claim.staging())?;
        Ok(Some(claim))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A folder on the same file system, for output that is not finished. It goes with the claim.
    pub fn staging(&self) -> PathBuf {
        self.root.join(STAGING).join("files")
    }

    pub fn is_empty(&self) -> io::Result<bool> {
        Ok(fs::read_dir(&self.root)?.flatten().all(|child| child.file_name() == STAGING))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = remove_tree(&self.root.join(STAGING));
        // This fails, rightly, if there is any output.
        let _ = self.made.iter().try_for_each(std::fs::remove_dir);
    }
}

pub fn refusal(problem: String) -> Fault {
    Mistake::new(problem).help("name another folder").into()
}

/// Notes that `files`, as paths within `root`, are pkgeval's own.
pub fn record(root: &Path, files: Vec<String>) -> io::Result<()> {
    tree::replace(&root.join(RECEIPT), &serde_json::to_string(&Receipt { place: place(root)?, files })?)
}

/// The files that were last recorded for `root`.
pub fn recorded(root: &Path) -> Vec<String> {
    receipt(root).map(|receipt| receipt.files).unwrap_or_default()
}

pub fn remove_record(root: &Path) {
    let _ = std::fs::remove_file(root.join(RECEIPT));
}

/// Whether pkgeval has written `path` at that very place. A copy is the user's, who may keep it as a fixture.
pub fn is_ours(path: &Path) -> bool {
    let is_of_a_run =
        RUN.iter().chain(&[RECEIPT, INTERRUPTED, PREVIOUS, crate::model::CAUSES]).any(|name| path.ends_with(name));
    let is_original = |root: &Path| receipt(root).is_some_and(|receipt| place(root).ok() == Some(receipt.place));
    path.ends_with(STAGING) || (is_of_a_run && path.parent().is_some_and(is_original))
}

fn receipt(root: &Path) -> Option<Receipt> {
    serde_json::from_slice(&crate::bounds::RESULTS.read(&root.join(RECEIPT)).ok()?).ok()
}

fn place(root: &Path) -> io::Result<Key> {
    Ok(Key::of("output folder").with(&fs::canonicalize(root)?.to_string_lossy()).finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_has_one_writer_at_a_time_and_is_not_left_behind_empty() {
        let top = tempfile::tempdir().unwrap();
        let root = top.path().join("reports/out");
        let first = Claim::take(&root).unwrap();
        fs::write(first.staging().join("log"), "").unwrap();
        assert!(Claim::take(&root).is_err_and(|fault| fault.describe().starts_with("another pkgeval is writing")));
        assert!(first.staging().join("log").exists() && first.is_empty().unwrap());
        drop(first);
        drop(Claim::take(&root).unwrap());
        assert_eq!(fs::read_dir(top.path()).unwrap().count(), 0);
    }
}
