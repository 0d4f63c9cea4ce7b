//! Where a repository or a file is: at a URL, or on this machine.

use std::fmt;
use std::path::PathBuf;

use crate::fault::Mistake;

/// Follows a commit's id where a working tree differs from it.
pub const DIRTY: &str = "+dirty";

/// The address of a repository or a file: a URL, or a path on this machine.
#[derive(Debug, Clone)]
pub enum Location {
    Url(String),
    Local(PathBuf),
}

impl Location {
    /// A repository that the command line names.
    pub fn of_argument(text: &str) -> Result<Self, Mistake> {
        match is_url(text) {
            true => Ok(Self::Url(text.to_owned())),
            false => std::fs::canonicalize(text)
                .map(Self::Local)
                .map_err(|error| Mistake::new(format!("cannot open {text}: {error}"))),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => f.write_str(&super::without_credentials(url)),
            // Reports are shared, so they name a folder without the way to it.
            Self::Local(path) => path.file_name().unwrap_or_default().display().fmt(f),
        }
    }
}

/// Also true of git's `user@host:path`.
pub fn is_url(text: &str) -> bool {
    text.contains("://") || text.split_once(':').is_some_and(|(host, _)| host.contains('@') && !host.contains('/'))
}
