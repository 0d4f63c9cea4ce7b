//! Lays a container's inputs out on the disk, and takes its outputs from there.
//!
//! Whatever a command leaves is hostile until shown otherwise: nothing here follows its links.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use fs_err as fs;
use walkdir::WalkDir;

use super::engine::User;
use super::{Container, Facts, Input, SCRATCH, SHARED};
use crate::host::{Host, tree};
use crate::store::{Scratch, disk_usage, open_up, remove_tree};

pub const HOME: &str = "/pkgeval/home";
pub const REPORT: &str = "/pkgeval/out/report";
pub const COUNTERS: &str = "/pkgeval/out/counters";
pub const AUTHORITIES: &str = "/etc/ssl/certs/ca-certificates.crt";
/// The folders that every container may write to.
const WRITABLE: [&str; 3] = [SCRATCH, "/tmp", "/var/tmp"];
/// How much is read of a text that a command has left.
pub const MOST_TEXT: u64 = 16 << 20;

/// A file or folder of this machine that is mounted into a container.
pub struct Mount {
    pub host: PathBuf,
    pub read_only: bool,
    /// Whether it lies in the stage, where we may make mount points.
    staged: bool,
}

/// A temporary folder that holds one container's inputs and outputs, with the mounts that it gets.
pub struct Stage {
    scratch: Scratch,
    /// By their path in the container.
    pub mounts: BTreeMap<PathBuf, Mount>,
}

impl Stage {
    pub fn lay_out(host: &Host, container: &Container, user: User) -> io::Result<Self> {
        let mut stage = Self { scratch: host.store.scratch()?, mounts: BTreeMap::new() };
        for folder in WRITABLE.into_iter().chain([SHARED, HOME, "/pkgeval/out"]) {
            stage.add(&Input::Folder { target: folder.to_owned() })?;
        }
        let shared = stage.locate(Path::new(SHARED));
        stage.mounts.insert(SHARED.into(), Mount { host: shared, read_only: true, staged: true });
        // Programs that look up their user fail for a number that the image does not know.
        let User { uid, gid, .. } = user;
        let text = format!(
            "pkgeval:x:{uid}:{gid}::{HOME}:/bin/sh\nroot:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
        );
        stage.add(&Input::Text { text, target: "/etc/passwd".to_owned() })?;
        if !container.limits.network {
            // Servers listen on 127.0.0.1, and clients would try only ::1 if `localhost` meant that too.
            let text = "127.0.0.1 localhost\n::1 ip6-localhost ip6-loopback\n".to_owned();
            stage.add(&Input::Text { text, target: "/etc/hosts".to_owned() })?;
        } else if let Some(bundle) = openssl_probe::probe().cert_file {
            stage.add(&Input::ReadOnly { host: bundle, target: AUTHORITIES.to_owned() })?;
        }
        container
            .inputs
            .iter()
            .filter(|input| !matches!(input, Input::Link { .. }))
            .try_for_each(|input| stage.add(input))?;
        stage.make_mount_points()?;

        open_up(stage.scratch.path())?;
        if user.is_another {
            for file in WalkDir::new(stage.scratch.path()) {
                lchown(file?.path(), Some(uid), Some(gid))?;
            }
            for mount in stage.mounts.values().filter(|mount| !mount.read_only && !mount.staged) {
                lchown(&mount.host, Some(uid), Some(gid))?;
            }
        }
        // Links come last: they are the store's own files, whose owner must not change.
        container
            .inputs
            .iter()
            .filter(|input| matches!(input, Input::Link { .. }))
            .try_for_each(|input| stage.add(input))?;
        Ok(stage)
    }

    fn add(&mut self, input: &Input) -> io::Result<()> {
        match input {
            Input::ReadOnly { host, target } | Input::Writable { host, target } => {
                fs::metadata(host)?;
                let read_only = matches!(input, Input::ReadOnly { .. });
                self.mounts.insert(target.into(), Mount { host: host.clone(), read_only, staged: false });
                Ok(())
            }
            Input::Copy { host, target } => tree::copy(host, &self.make_room(target)?, &tree::nothing),
            Input::Link { host, target } => fs::hard_link(host, self.make_room(target)?),
            Input::Text { text, target } => tree::overwrite(&self.make_room(target)?, text),
            Input::Folder { target } => fs::create_dir_all(self.make_room(target)?),
        }
    }

    /// Where on the disk to put what belongs at `target`, which gets a mount of its own unless it
    /// lies in a staged one.
    fn make_room(&mut self, target: &str) -> io::Result<PathBuf> {
        let target = Path::new(target);
        if !self.holder(target).is_some_and(|(_, mount)| mount.staged) {
            let host = self.scratch.path().join(self.mounts.len().to_string());
            self.mounts.insert(target.to_owned(), Mount { host, read_only: false, staged: true });
        }
        let path = self.locate(target);
        make_folders(path.parent().unwrap_or(&path))?;
        Ok(path)
    }

    /// The innermost mount that `target` lies in.
    fn holder<'a>(&self, target: &'a Path) -> Option<(&'a Path, &Mount)> {
        target.ancestors().find_map(|folder| Some((folder, self.mounts.get(folder)?)))
    }

    pub fn locate(&self, target: &Path) -> PathBuf {
        let inside = |(folder, mount): (&Path, &Mount)| {
            Some(mount.host.iter().chain(target.strip_prefix(folder).ok()?).collect())
        };
        self.holder(target).and_then(inside).unwrap_or_default()
    }

    /// The engine would make them as root, and then we could not remove them.
    fn make_mount_points(&self) -> io::Result<()> {
        for (target, mount) in &self.mounts {
            let (Some(parent), Some(name)) = (target.parent(), target.file_name()) else { continue };
            if self.holder(parent).is_some_and(|(_, outer)| outer.staged) {
                let folder = self.locate(parent);
                if mount.host.is_dir() {
                    make_folders(&folder.join(name))?;
                } else {
                    make_folders(&folder)?;
                    fs::File::create_new(folder.join(name))?;
                }
            }
        }
        Ok(())
    }

    /// What the command left at `target`, unless the way there leads through a link.
    pub fn left_at(&self, target: &str) -> Option<PathBuf> {
        let path = self.locate(Path::new(target));
        path.canonicalize().ok().filter(|real| *real == path)
    }

    pub fn read_facts(&self, target: &str) -> Facts {
        let mut bytes = Vec::new();
        if let Some(file) = self.left_at(target).filter(|path| path.is_file()) {
            // An unreadable report is an empty one: the command is to blame, not the harness.
            let _ = std::fs::File::open(file).and_then(|file| file.take(1 << 20).read_to_end(&mut bytes));
        }
        let text = String::from_utf8_lossy(&bytes);
        text.lines()
            .filter_map(|line| line.split_once('='))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect()
    }

    /// Whether the supervisor has seen the command end.
    pub fn has_ended(&self) -> bool {
        self.read_facts(COUNTERS).contains_key("status")
    }

    /// Moves all that is in its writable folders into those of `other`, but for the folder that has a mount of its own.
    pub fn hand_over(&self, other: &Self) -> io::Result<()> {
        for folder in WRITABLE.map(Path::new) {
            let [from, to] = [self, other].map(|stage| stage.locate(folder));
            let names = fs::read_dir(&from)?.map(|child| Ok(child?.file_name())).collect::<io::Result<Vec<_>>>()?;
            let mut movable = names.iter().filter(|name| folder.join(name) != Path::new(SHARED));
            movable.try_for_each(|name| fs::rename(from.join(name), to.join(name)))?;
        }
        Ok(())
    }

    /// Whether the writable folders themselves still have the modes that they were given.
    pub fn has_its_modes(&self) -> bool {
        let has_mode = |folder| self.locate(Path::new(folder)).metadata().is_ok_and(|own| own.mode() & 0o7777 == 0o755);
        WRITABLE.into_iter().all(has_mode)
    }

    /// Makes all read-only that [`Self::hand_over`] does not move.
    pub fn protect_what_stays(&mut self) {
        for (target, mount) in &mut self.mounts {
            mount.read_only |= !WRITABLE.map(Path::new).contains(&target.as_path());
        }
    }

    /// In bytes.
    pub fn disk_usage(&self) -> u64 {
        disk_usage(self.scratch.path())
    }

    /// Says whether they are within the limit, and leaves none otherwise. Holes count: a sparse file takes neither time nor
    /// room until a later step gets a copy of it.
    pub fn take_outputs(&self, container: &Container, destination: &Path) -> io::Result<bool> {
        for (target, name) in &container.outputs {
            if let Some(folder) = self.left_at(target).filter(|path| path.is_dir()) {
                open_up(folder.parent().filter(|parent| !is_writable(parent)).unwrap_or(&folder))?;
                let kept = destination.join(name);
                fs::create_dir_all(kept.parent().unwrap_or(destination))?;
                fs::rename(folder, kept)?;
            }
        }
        let files = WalkDir::new(destination).into_iter().filter_map(|file| file.ok()?.metadata().ok());
        let is_within_limit = files.fold(0, |sum: u64, file| sum.saturating_add(file.len())) <= container.limits.disk;
        if !is_within_limit {
            remove_tree(destination)?;
        }
        Ok(is_within_limit)
    }
}

/// Makes a socket that a container's user may connect to.
pub fn listen_for_container(socket: &Path) -> io::Result<UnixListener> {
    // A socket's address holds 107 bytes, and the store's path may be longer.
    let (folder, name) = (fs::File::open(socket.parent().unwrap_or(socket))?, socket.file_name().unwrap_or_default());
    let listener = UnixListener::bind(format!("/proc/self/fd/{}/{}", folder.as_raw_fd(), name.display()))?;
    fs::set_permissions(socket, PermissionsExt::from_mode(0o666)).map(|()| listener)
}

/// Whether `target` lies in one of the system's folders for temporary files.
pub fn is_temporary(target: &str) -> bool {
    WRITABLE.iter().any(|&folder| folder != SCRATCH && Path::new(target).starts_with(folder))
}

/// A text among a command's outputs. The command could have left a link or a pipe in its place.
pub fn read_left(file: &Path) -> Option<String> {
    file.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    std::fs::File::open(file).ok()?.take(MOST_TEXT).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn is_writable(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
}

/// Makes a folder that any user may enter, whatever the umask, and not through a copied link.
fn make_folders(folder: &Path) -> io::Result<()> {
    if folder.canonicalize().is_ok_and(|real| real == folder) {
        return Ok(());
    }
    make_folders(folder.parent().unwrap_or(folder))?;
    if folder.is_symlink() {
        fs::remove_file(folder)?;
    }
    fs::create_dir(folder)?;
    fs::set_permissions(folder, PermissionsExt::from_mode(0o755))
}
