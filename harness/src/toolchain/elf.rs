//! Looks into a compiler's shared libraries for the traces that assertions leave.

use std::io;
use std::path::Path;

use fs_err as fs;
use object::{Object, ObjectSymbol};

/// The bytes of an ELF shared library, to be searched for symbols and strings.
pub struct Library(Vec<u8>);

impl Library {
    pub fn open(path: &Path) -> io::Result<Self> {
        let library = Self(fs::read(path)?);
        object::File::parse(&*library.0).map_err(io::Error::other)?;
        Ok(library)
    }

    /// Whether it can call the C library's `assert`.
    pub fn asserts(&self) -> bool {
        self.has_symbol("__assert_fail", false)
    }

    pub fn exports(&self, name: &str) -> bool {
        self.has_symbol(name, true)
    }

    pub fn contains(&self, text: &str) -> bool {
        memchr::memmem::find(&self.0, text.as_bytes()).is_some()
    }

    fn has_symbol(&self, name: &str, defined: bool) -> bool {
        let Ok(file) = object::File::parse(&*self.0) else { return false };
        file.dynamic_symbols().any(|symbol| symbol.name() == Ok(name) && symbol.is_undefined() != defined)
    }
}
