//! What git says of the files in a folder of the user's.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::git;

/// Which files below one folder git tracks, and which it ignores.
#[derive(Default)]
pub struct Listing {
    is_in_repository: bool,
    /// With the folders that lead to them.
    tracked: HashSet<PathBuf>,
    not_ignored: HashSet<PathBuf>,
}

impl Listing {
    pub fn of(folder: &Path) -> Self {
        let is_in_repository = folder.ancestors().any(|above| above.join(".git").exists());
        let mut listing = Self { is_in_repository, ..Self::default() };
        if is_in_repository {
            listing.add(folder);
        }
        listing
    }

    /// If git gives no answer, no file is known to be fit to share, and all count as ignored.
    fn add(&mut self, folder: &Path) {
        let arguments = ["ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"];
        let rows = git::command(folder).args(arguments).output().map(|output| output.stdout).unwrap_or_default();
        for row in rows.split(|&byte| byte == 0).filter(|row| row.len() > 2) {
            let path = folder.join(OsStr::from_bytes(&row[2..]));
            if row[0] != b'?' {
                self.tracked.extend(path.ancestors().take_while(|above| *above != folder).map(Path::to_owned));
            }
            // A submodule is one row.
            if path != folder && !path.is_symlink() && path.join(".git").exists() {
                self.add(&path);
            }
            self.not_ignored.insert(path);
        }
    }

    /// Whether it is a tracked file, or a folder with one.
    pub fn tracks(&self, path: &Path) -> bool {
        self.tracked.contains(path)
    }

    /// Outside any repository, these are the files that only their owner may read, and any `.env`.
    pub fn ignores(&self, file: &Path) -> bool {
        match self.is_in_repository {
            true => !self.not_ignored.contains(file),
            false => file.ends_with(".env") || file.symlink_metadata().is_ok_and(|it| it.mode() & 0o044 == 0),
        }
    }
}
