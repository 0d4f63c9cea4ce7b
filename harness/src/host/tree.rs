//! Folders by their content: hashing and copying them, and keeping them in the store.

use std::fmt;
use std::fs::FileTimes;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use fs_err as fs;
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use walkdir::WalkDir;

use super::output;
pub use super::snapshot::snapshot;
use crate::model::Key;
use crate::store::{Draft, Entry, EntryKind, Store, open_up};

/// The id that git gives a folder's content.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TreeHash(pub [u8; 20]);

impl TreeHash {
    /// Hashes as git would, which knows no empty folder.
    pub fn of(folder: &Path, skip: Skip<'_>) -> io::Result<Self> {
        Ok(Self(object_id("tree", &listing(folder, skip)?)))
    }

    /// Under which the store keeps this tree.
    pub fn key(self) -> Key {
        Key::of("tree").with(&self).finish()
    }
}

/// Says of a path whether to leave it out.
pub type Skip<'a> = &'a dyn Fn(&Path) -> bool;

pub fn nothing(_: &Path) -> bool {
    false
}

/// The store and a run's files may lie inside a user's package, and are no part of it.
pub fn is_our_output(path: &Path, store: &Store) -> bool {
    path == store.root() || output::is_ours(path)
}

pub(super) fn is_no_content(path: &Path, store: &Store) -> bool {
    // Build tools mark the folders of their output with this file.
    path.ends_with(".git") || path.join("CACHEDIR.TAG").exists() || is_our_output(path, store)
}

fn listing(folder: &Path, skip: Skip<'_>) -> io::Result<Vec<u8>> {
    let mut rows = Vec::new();
    for child in fs::read_dir(folder)? {
        let (path, name) = child.map(|child| (child.path(), child.file_name()))?;
        let metadata = fs::symlink_metadata(&path)?;
        let mut order = name.as_bytes().to_vec();
        let (mode, id) = if skip(&path) {
            continue;
        } else if metadata.is_symlink() {
            ("120000", object_id("blob", fs::read_link(&path)?.as_os_str().as_bytes()))
        } else if metadata.is_file() {
            let hasher = Sha1::new_with_prefix(format!("blob {}\0", metadata.len()));
            (if metadata.mode() & 0o100 == 0 { "100644" } else { "100755" }, digest_file(hasher, &path)?.into())
        } else if metadata.is_dir() {
            let inner = listing(&path, skip)?;
            if inner.is_empty() {
                continue;
            }
            order.push(b'/');
            ("40000", object_id("tree", &inner))
        } else {
            continue;
        };
        rows.push((order, [mode.as_bytes(), b" ", name.as_bytes(), b"\0", &id].concat()));
    }
    rows.sort();
    Ok(rows.into_iter().flat_map(|(_, row)| row).collect())
}

fn object_id(kind: &str, content: &[u8]) -> [u8; 20] {
    Sha1::new_with_prefix(format!("{kind} {}\0", content.len())).chain_update(content).finalize().into()
}

fn digest_file<D: Digest>(mut hasher: D, path: &Path) -> io::Result<sha1::digest::Output<D>> {
    let mut file = fs::File::open(path)?;
    let mut buffer = [0; 1 << 14];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize()),
            length => hasher.update(&buffer[..length]),
        }
    }
}

pub fn sha256(path: &Path) -> io::Result<String> {
    digest_file(sha2::Sha256::new(), path).map(hex::encode)
}

/// Changes when any file below `path` is added, removed or written, and reads none of them. A
/// [`copy`] has the same fingerprint.
pub fn fingerprint(path: &Path) -> io::Result<Key> {
    describe_files(path, &nothing, |metadata| (metadata.len(), metadata.mtime(), metadata.mtime_nsec()))
}

fn describe_files<T: Serialize>(
    path: &Path,
    skip: Skip<'_>,
    describe: impl Fn(&std::fs::Metadata) -> T,
) -> io::Result<Key> {
    let mut key = Key::of("files");
    let is_kept = |file: &walkdir::DirEntry| !(file.file_type().is_dir() && skip(file.path()));
    for file in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_kept) {
        let file = file?;
        key = key.with(&file.path().strip_prefix(path).unwrap_or(file.path()).to_string_lossy());
        if file.file_type().is_file() {
            key = key.with(&describe(&fs::symlink_metadata(file.path())?));
        } else if file.file_type().is_symlink() {
            key = key.with(&fs::read_link(file.path())?.to_string_lossy());
        }
    }
    Ok(key.finish())
}

/// Identifies a large file or folder of the user's by its content, which is read only after it has
/// been touched.
pub fn content_id(store: &Store, path: &Path) -> io::Result<String> {
    let skip = |path: &Path| is_no_content(path, store);
    let touched = describe_files(path, &skip, |metadata| {
        (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
    })?;
    let read = |_: &Draft| match path.is_dir() {
        true => TreeHash::of(path, &skip).map(String::from),
        false => sha256(path),
    };
    Ok(store.find_or_make(EntryKind::Notes, touched, read)?.record)
}

/// Copies a file or a folder, into what is there already. Links stay links, modification times are
/// kept because precompile files record them, and sockets, pipes and devices are left out.
pub fn copy(from: &Path, to: &Path, skip: Skip<'_>) -> io::Result<()> {
    if let Some(parent) = to.parent() {
        fs::create_dir_all(parent)?;
    }
    for file in WalkDir::new(from).follow_root_links(false).into_iter().filter_entry(|file| !skip(file.path())) {
        let file = file?;
        let target = match file.path().strip_prefix(from) {
            Ok(inner) if file.depth() > 0 => to.join(inner),
            _ => to.to_owned(),
        };
        // Writing through a link from an earlier copy could reach any file of this machine.
        if target.symlink_metadata().is_ok_and(|existing| !existing.is_dir()) {
            fs::remove_file(&target)?;
        }
        if file.file_type().is_dir() {
            fs::create_dir_all(&target)?;
        } else if file.file_type().is_symlink() {
            fs::os::unix::fs::symlink(fs::read_link(file.path())?, &target)?;
        } else if file.file_type().is_file() {
            fs::copy(file.path(), &target)?;
            set_modified(&target, fs::metadata(file.path())?.modified()?)?;
        }
    }
    Ok(())
}

fn set_modified(file: &Path, time: SystemTime) -> io::Result<()> {
    fs::File::open(file)?.file().set_times(FileTimes::new().set_modified(time))
}

/// Publishes the tree in `draft`'s data under its hash, unless the store has it already.
pub fn keep(store: &Store, draft: Draft, hash: TreeHash) -> io::Result<Entry<()>> {
    // One date for all files: a tree that is fetched again must not outdate what was compiled from it.
    let date = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    open_up(&draft.data())?;
    for file in WalkDir::new(draft.data()) {
        let file = file?;
        if file.file_type().is_file() {
            set_modified(file.path(), date)?;
        }
    }
    match store.find(EntryKind::Downloads, hash.key())? {
        Some(first) if store.is_private(&first.data()) || !draft.is_private => Ok(first),
        _ => store.publish(EntryKind::Downloads, hash.key(), draft, ()),
    }
}

impl fmt::Display for TreeHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for TreeHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for TreeHash {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl From<TreeHash> for String {
    fn from(hash: TreeHash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for TreeHash {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// Writes a file in a copy of somebody's folder, where a link in its place could lead anywhere.
pub fn overwrite(file: &Path, text: &str) -> io::Result<()> {
    if file.is_symlink() {
        fs::remove_file(file)?;
    }
    fs::write(file, text)
}

/// Writes a file so that nobody ever finds half of it.
pub fn replace(file: &Path, text: &str) -> io::Result<()> {
    replace_by(file, |partial| partial.write_all(text.as_bytes()))
}

/// As [`replace`], for a text that is too large to be held whole.
pub fn replace_by(file: &Path, write: impl FnOnce(&mut BufWriter<fs::File>) -> io::Result<()>) -> io::Result<()> {
    let partial = file.with_file_name(format!(".{}.partial", file.file_name().unwrap_or_default().display()));
    let mut writer = BufWriter::with_capacity(1 << 16, fs::File::create(&partial)?);
    write(&mut writer)?;
    writer.flush()?;
    fs::rename(partial, file)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::process::Command;

    use super::*;

    fn awkward_tree() -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::create_dir_all(at("a/empty")).unwrap();
        fs::create_dir_all(at("only/empty")).unwrap();
        // git sorts the folder `a` as `a/`, which is after `a.txt`.
        for name in ["a.txt", "a/b", "a0", "é run"] {
            fs::write(at(name), name).unwrap();
        }
        fs::set_permissions(at("é run"), PermissionsExt::from_mode(0o755)).unwrap();
        symlink("a/b", at("link")).unwrap();
        folder
    }

    #[test]
    fn a_tree_hashes_as_git_hashes_it() {
        let folder = awkward_tree();
        let ours = TreeHash::of(folder.path(), &nothing).unwrap();
        let git = |arguments: &[&str]| {
            Command::new("git").current_dir(folder.path()).args(arguments).output().unwrap().stdout
        };
        git(&["init"]);
        git(&["add", "--all"]);
        assert_eq!(ours.to_string(), String::from_utf8(git(&["write-tree"])).unwrap().trim());
    }

    #[test]
    fn a_copy_keeps_the_fingerprint_until_it_is_written_to() {
        let (folder, other) = (awkward_tree(), tempfile::tempdir().unwrap());
        copy(folder.path(), other.path(), &nothing).unwrap();
        assert_eq!(fingerprint(folder.path()).unwrap(), fingerprint(other.path()).unwrap());
        fs::write(other.path().join("a/b"), "other").unwrap();
        assert_ne!(fingerprint(folder.path()).unwrap(), fingerprint(other.path()).unwrap());
    }

    #[test]
    fn copying_over_a_link_does_not_write_through_it() {
        let (folder, target, outside) = (awkward_tree(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        symlink(outside.path(), target.path().join("a")).unwrap();
        copy(folder.path(), target.path(), &nothing).unwrap();
        assert!(target.path().join("a/b").is_file());
        assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
    }
}
