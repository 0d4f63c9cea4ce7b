//! What a build script writes outside the target folder: into its own source, or at home. Dependents get those
//! files too, as they would if they were built in one call of cargo.

use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;
use walkdir::WalkDir;

use crate::plan::Inputs;
use crate::store::remove_tree;

/// The folder among a step's outputs. Below it, each file has its place in the container.
const CHANGES: &str = "changes";

/// The name of the output that holds the changes below `place`.
pub fn output(place: &Path) -> String {
    Path::new(CHANGES).join(place).display().to_string()
}

/// The places in which earlier steps have changed files, each with the folder of those files.
pub fn given(inputs: &Inputs) -> impl Iterator<Item = (&Path, PathBuf)> {
    inputs.values().flat_map(|entry| {
        let outputs = entry.record.finding.outputs.iter();
        outputs.filter_map(|name| Some((Path::new(name).strip_prefix(CHANGES).ok()?, entry.data().join(name))))
    })
}

/// Leaves of `place`, among the `outputs`, only the files that differ from the `originals`, which are folders with
/// their places. Says whether there are any.
pub fn sift(outputs: &Path, place: &Path, originals: &[(PathBuf, PathBuf)]) -> io::Result<bool> {
    let (top, mut has_any) = (outputs.join(output(place)), false);
    let stamp = |path: &Path| {
        let file = path.symlink_metadata().ok()?;
        Some((file.file_type(), file.is_file().then(|| (file.len(), file.modified().ok()))))
    };
    for file in WalkDir::new(&top).follow_root_links(false).min_depth(1).contents_first(true).into_iter().flatten() {
        let own = place.join(file.path().strip_prefix(&top).unwrap_or(file.path()));
        let mut others =
            originals.iter().filter_map(|(place, folder)| Some(folder.join(own.strip_prefix(place).ok()?)));
        if !others.any(|other| stamp(&other) == stamp(file.path())) {
            has_any = true;
        } else if file.file_type().is_dir() {
            // This fails, rightly, for a folder that holds a change.
            let _ = std::fs::remove_dir(file.path());
        } else {
            fs::remove_file(file.path())?;
        }
    }
    if !has_any {
        remove_tree(&top)?;
    }
    Ok(has_any)
}
