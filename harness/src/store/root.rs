//! The store's own folder: whether a folder is one, and who may enter it.

use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::{Access, FORMAT, StoreError, lock};

/// What a new file system has, and what a process has that is just making the store.
const HARMLESS: [&str; 3] = ["lost+found", "gc.lock", "format.partial"];

/// The folder that `PKGEVAL_STORE` names, or the one in the user's cache folder.
pub fn default_root() -> Result<PathBuf, StoreError> {
    let named = std::env::var_os("PKGEVAL_STORE").filter(|path| !path.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(dirs::cache_dir()?.join("pkgeval"))).ok_or(StoreError::Nowhere)
}

/// Refuses a folder that is neither a store of our format nor empty. Changes nothing.
pub fn check(root: &Path) -> Result<(), StoreError> {
    // The listing comes first: whatever another process adds to a store, it adds after `format`.
    let names: Vec<String> = super::entry::numbered(root)?;
    let other = names.into_iter().filter(|name| !HARMLESS.contains(&name.as_str())).min();
    let (format, root) = (root.join("format"), root.to_owned());
    let text = if format.is_file() { fs::read(format)? } else { Vec::new() };
    match (String::from_utf8_lossy(&text).trim().parse(), other) {
        (Ok(FORMAT), _) | (Err(_), None) => Ok(()),
        (Ok(found), _) => Err(StoreError::Format { root, found }),
        (Err(_), Some(name)) => Err(StoreError::Foreign { root, name }),
    }
}

/// Makes `root` a store if it is none yet, and keeps other processes from doing so while the result is held.
pub fn adopt(root: &Path) -> Result<std::fs::File, StoreError> {
    check(root)?;
    make_private(root)?;
    let guard = lock(&root.join("gc.lock"), Access::Exclusive)?;
    let format = root.join("format");
    if !format.exists() {
        let partial = format.with_extension("partial");
        fs::write(&partial, format!("{FORMAT}\n"))?;
        fs::rename(partial, &format)?;
    }
    // A mount point is often somebody else's, and stays as open as they have made it.
    for name in ["entries", "work", "caches"] {
        make_private(&root.join(name))?;
    }
    Ok(guard)
}

/// Containers do not mind: the engine mounts what they need, so they never pass through this folder.
fn make_private(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let metadata = fs::metadata(folder)?;
    if metadata.mode() & 0o077 != 0 && metadata.uid() == rustix::process::geteuid().as_raw() {
        fs::set_permissions(folder, PermissionsExt::from_mode(0o700))?;
    }
    Ok(())
}
