//! The most that pkgeval takes of each kind of input. `docs/configuration.md` states them.

use std::io::{self, Read};
use std::path::Path;

use bytesize::ByteSize;

/// The largest size in bytes that is accepted for one kind of input.
#[derive(Clone, Copy)]
pub struct Bound(ByteSize);

/// A configuration, a probe, a project's own files, or an event.
pub const TEXT: Bound = Bound(ByteSize::mib(32));
/// A run's results, or a saved plan.
pub const RESULTS: Bound = Bound(ByteSize::gib(2));
/// The TOML files of a packed registry, or a conda channel's index, which are held in memory.
pub const REGISTRY: Bound = Bound(ByteSize::gib(1));
/// The file in which a registry's index lists the versions of one crate.
pub const INDEX_FILE: Bound = Bound(ByteSize::mib(256));
/// A download, and what it unpacks to.
pub const ARCHIVE: Bound = Bound(ByteSize::gib(32));

impl Bound {
    pub fn check(self, size: u64) -> io::Result<()> {
        match size <= self.0.as_u64() {
            true => Ok(()),
            false => Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over the limit of {}", self.0))),
        }
    }

    /// An error does not name the file.
    pub fn read(self, path: &Path) -> io::Result<Vec<u8>> {
        let file = std::fs::File::open(path)?;
        let size = file.metadata()?.len();
        self.check(size)?;
        // A pipe or a device has no size to go by.
        self.read_into(file, Vec::with_capacity(size as usize))
    }

    pub fn read_from(self, source: impl Read) -> io::Result<Vec<u8>> {
        self.read_into(source, Vec::new())
    }

    fn read_into(self, source: impl Read, mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        source.take(self.0.as_u64() + 1).read_to_end(&mut bytes)?;
        self.check(bytes.len() as u64).map(|()| bytes)
    }
}
