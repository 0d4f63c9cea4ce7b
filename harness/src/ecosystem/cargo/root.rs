//! The crate of our own making that depends on a published one.

/// Its name.
pub const ROOT: &str = "pkgeval-root";
