//! What pkgeval needs of a bucket or a shared folder.

use std::io;
use std::path::Path;
use std::time::Duration;

/// Named strings of bytes, each of which appears whole or not at all.
pub trait Objects: Send + Sync {
    fn get(&self, path: &str) -> io::Result<Option<Vec<u8>>>;

    fn info(&self, path: &str) -> io::Result<Option<ObjectInfo>>;

    /// All that are in or below `folder`.
    fn list(&self, folder: &str) -> io::Result<Vec<ObjectInfo>>;

    fn put(&self, path: &str, bytes: Vec<u8>) -> io::Result<()>;

    /// Writes it only if there is none, and says whether it did. Of several that try at once, one succeeds.
    fn create(&self, path: &str, bytes: Vec<u8>) -> io::Result<bool>;

    /// It need not exist.
    fn delete(&self, path: &str) -> io::Result<()>;

    /// Says whether there is such an object.
    fn download(&self, path: &str, file: &Path) -> io::Result<bool>;

    fn upload(&self, path: &str, file: &Path) -> io::Result<()>;

    /// This machine's time since some start.
    fn now(&self) -> Duration;
}

/// An object in a listing.
#[derive(Debug, Clone)]
pub struct ObjectInfo {
    pub path: String,
    pub size: u64,
    /// Since 1970, by the remote's clock.
    pub modified: Duration,
}
