//! What a step hands on: the files that it has added to cargo's target folder.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;
use walkdir::{DirEntry, WalkDir};

use crate::ecosystem::cargo::root::ROOT;
use crate::plan::Inputs;
use crate::store::open_up;

/// The name of the output, and the target folder's place in a container.
pub const TARGET: &str = "target";
/// The file in it in which cargo keeps what it has asked of rustc.
pub const RUSTC_ANSWERS: &str = ".rustc_info.json";

/// Removes from `outputs` all that came from `inputs`, so that no step can replace another's files.
/// Gives the size of what the compiler wrote.
pub fn sift(inputs: &Inputs, outputs: &Path) -> io::Result<u64> {
    let mut given = HashSet::new();
    for entry in inputs.values() {
        given.extend(walk(&entry.data()).map(|(inner, _)| inner));
    }
    if outputs.exists() {
        open_up(outputs)?;
    }
    let (mut size, roots) = (0, [ROOT.to_owned(), ROOT.replace('-', "_")]);
    for (inner, file) in walk(outputs) {
        let name = inner.to_string_lossy();
        let is_foreign = given.contains(&inner) || roots.iter().any(|root| name.contains(root));
        let is_private = regex!(r"^[^/]+/(?:incremental/|\.cargo-)|^CACHEDIR\.TAG$").is_match(&name);
        if file.file_type().is_dir() {
            // This fails, rightly, for a folder that still holds files of the step's own.
            let _ = (is_foreign || is_private).then(|| std::fs::remove_dir(file.path()));
        } else if is_foreign || is_private {
            fs::remove_file(file.path())?;
        } else if file.depth() >= 3
            && !name.ends_with(".d")
            && !name.contains("/.fingerprint/")
            && !name.contains("/build/")
        {
            size += file.metadata()?.len();
        }
    }
    Ok(size)
}

/// A folder comes after what it holds.
fn walk(top: &Path) -> impl Iterator<Item = (PathBuf, DirEntry)> + use<> {
    let top = top.join(TARGET);
    let files = WalkDir::new(&top).follow_root_links(false).min_depth(1).contents_first(true).into_iter().flatten();
    files.filter_map(move |file| Some((file.path().strip_prefix(&top).ok()?.to_owned(), file)))
}
