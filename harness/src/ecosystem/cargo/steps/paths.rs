//! Where things are in a step's container.

use std::path::Path;

use crate::sandbox::SCRATCH;

/// The path of `place` in the container.
pub fn at(place: impl AsRef<Path>) -> String {
    Path::new(SCRATCH).join(place).display().to_string()
}
