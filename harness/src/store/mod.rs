//! The only code that knows how finished work lies on the disk, and on a remote.
//!
//! ```text
//! format                                the layout's version
//! entries/KIND/KEY/GENERATION/         record.json, and perhaps data/, log and container.json.gz
//! work/LEASE/                           the unfinished files of one running process, and its private entries
//! caches/NAME/                          what other tools keep between calls: git, conda, ccache
//! history.sqlite                        what each step has cost, and how each package has fared
//! locks/, gc.lock                       empty files that processes lock
//! ```
//!
//! An entry appears by one rename and never changes. Running a step afresh adds a generation, so
//! that another process can go on reading the old one.
//!
//! CI caches the store and shares it. So an entry that may hold a secret is private: only the process
//! that made it finds it, and it goes with that process.

mod dropping;
mod entry;
mod gc;
mod history;
mod lease;
mod remote;
mod root;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use fs_err as fs;

pub use entry::{Draft, Entry, EntryKind};
pub use gc::{Collection, disk_usage, preview_collection};
pub use history::{Cost, Series, StepCosts};
use lease::Lease;
pub use remote::{
    Address, Claim, ClaimState, Client, EntryName, ObjectInfo, Objects, RENEWAL_CHECK, Remote, RemoteOptions, Sharing,
    WorkList, check_remote, collect_remote,
};
pub use root::default_root;

use crate::model::Key;

const FORMAT: u32 = 1;

/// Why the store cannot be located or opened.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("this user has no cache folder; set PKGEVAL_STORE to a folder for the store")]
    Nowhere,
    #[error("the store {} has format {found}, and this pkgeval reads format {FORMAT}; upgrade pkgeval, or set PKGEVAL_STORE to another folder", .root.display())]
    Format { root: PathBuf, found: u32 },
    #[error("{} is no store of pkgeval's, and it is not empty: it holds `{name}`", .root.display())]
    Foreign { root: PathBuf, name: String },
    #[error("cannot use the store; PKGEVAL_STORE moves it")]
    Io(#[from] io::Error),
}

/// The on-disk cache of toolchains, downloads and step results, which processes can share.
pub struct Store {
    root: PathBuf,
    lease: Lease,
    /// The entries that this process has made, or has found to be whole.
    whole: Mutex<HashSet<Key>>,
    remote: OnceLock<Arc<Remote>>,
    machine: Key,
    opened: SystemTime,
    keeps_entries_local: AtomicBool,
    lacks_its_remote: AtomicBool,
}

impl Store {
    pub fn open(root: &Path) -> Result<Self, StoreError> {
        let _guard = root::adopt(root)?;
        let root = fs::canonicalize(root)?;
        let lease = Lease::take(&root.join("work"))?;
        // Machines that are made from one image have the same name and the same `/etc/machine-id`.
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
        let machine = Key::of("machine").with(&boot).with(&root.to_string_lossy()).finish();
        Ok(Self {
            root,
            lease,
            whole: Mutex::default(),
            remote: OnceLock::new(),
            machine,
            opened: SystemTime::now(),
            keeps_entries_local: AtomicBool::new(false),
            lacks_its_remote: AtomicBool::new(false),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn opened(&self) -> SystemTime {
        self.opened
    }

    /// In bytes.
    pub fn free_space(&self) -> io::Result<u64> {
        let disk = rustix::fs::statvfs(&self.root)?;
        Ok(disk.f_bavail * disk.f_frsize)
    }

    /// Names this process among those that use the store.
    pub fn lease_id(&self) -> Key {
        self.lease.id
    }

    /// Keeps all that this process makes from any remote, even when a later run that may write to one uses it.
    pub fn keep_entries_local(&self) {
        self.keeps_entries_local.store(true, Ordering::Relaxed);
    }

    /// For a remote that is configured, and cannot even be connected to.
    pub fn go_on_without_remote(&self) {
        self.lacks_its_remote.store(true, Ordering::Relaxed);
    }

    fn lacks_its_remote(&self) -> bool {
        self.lacks_its_remote.load(Ordering::Relaxed)
    }

    /// Names this store on this machine, until the machine is started again.
    pub fn machine(&self) -> Key {
        self.machine
    }

    /// Whether the process that held this lease is gone.
    pub fn has_lapsed(&self, lease_id: &str) -> bool {
        lease_id.parse().is_ok_and(|id| lease::held_since(&self.root.join("work"), id).is_none())
    }

    /// An empty folder on the store's file system, removed when it is dropped.
    pub fn scratch(&self) -> io::Result<Scratch> {
        let scratch = self.scratch_path();
        fs::create_dir(scratch.path())?;
        Ok(scratch)
    }

    /// As [`Self::scratch`], for a caller that makes the folder or a file itself, if it needs one at all.
    pub fn scratch_path(&self) -> Scratch {
        Scratch(self.lease.unused_path())
    }

    /// A folder that another tool may keep things in. `gc` empties it only while nothing runs.
    pub fn cache(&self, name: &str) -> io::Result<PathBuf> {
        let folder = self.root.join("caches").join(name);
        fs::create_dir_all(&folder)?;
        touch(&folder)?;
        Ok(folder)
    }

    /// Waits until no other process or thread holds the lock `name`, and holds it until the result
    /// is dropped.
    pub fn exclusive(&self, name: &str) -> io::Result<std::fs::File> {
        let folder = self.root.join("locks");
        fs::create_dir_all(&folder)?;
        lock(&folder.join(name), Access::Exclusive)
    }
}

/// A temporary folder on the store's file system, removed when it is dropped.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What stays goes with the lease, or at the next `gc`.
        if remove_tree(&self.0).is_err() {
            let _ = fs::remove_file(&self.0);
        }
    }
}

enum Access {
    Shared,
    Exclusive,
}

fn lock(path: &Path, access: Access) -> io::Result<std::fs::File> {
    let file = fs::OpenOptions::new().create(true).truncate(false).read(true).write(true).open(path)?.into_parts().0;
    match access {
        Access::Shared => file.lock_shared()?,
        Access::Exclusive => file.lock()?,
    }
    Ok(file)
}

/// Marks a folder as used now, by the file system's clock, which also dates the leases.
fn touch(folder: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    Ok(utimensat(CWD, folder, &Timestamps { last_access: now, last_modification: now }, AtFlags::empty())?)
}

/// Removes a folder, if there is one, even where a package has taken away the right to.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    match std::fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            open_up(folder)?;
            fs::remove_dir_all(folder)
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        done => done,
    }
}

/// Lets everybody read all below `path`, and its owner change every folder. Follows no link.
pub fn open_up(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        let metadata = fs::symlink_metadata(&path)?;
        let mode = metadata.permissions().mode() & 0o7777;
        let wanted = match metadata.is_dir() || mode & 0o100 != 0 {
            true => 0o755,
            false => 0o644,
        };
        if !metadata.is_symlink() && mode != wanted {
            fs::set_permissions(&path, PermissionsExt::from_mode(wanted))?;
        }
        if metadata.is_dir() {
            for child in fs::read_dir(&path)? {
                pending.push(child?.path());
            }
        }
    }
    Ok(())
}
