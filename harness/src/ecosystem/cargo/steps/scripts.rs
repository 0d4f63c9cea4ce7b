//! The scripts that run in a step's container.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use fs_err as fs;

use crate::model::Key;
use crate::store::{EntryKind, Store};

pub const DRIVER: &str = include_str!("step.sh");
pub const RUSTC: &str = include_str!("rustc.sh");
pub const RUNNER: &str = include_str!("runner.sh");

/// Gives an executable file with `text`. It is the same file in every step, since cargo asks a rustc
/// with other dates about itself again.
pub fn keep(store: &Store, text: &str) -> io::Result<PathBuf> {
    let entry = store.find_or_make(EntryKind::Downloads, Key::of("script").with(text).finish(), |draft| {
        fs::create_dir_all(draft.data())?;
        fs::write(draft.data().join("script"), text)?;
        fs::set_permissions(draft.data().join("script"), PermissionsExt::from_mode(0o755))
    })?;
    Ok(entry.data().join("script"))
}
