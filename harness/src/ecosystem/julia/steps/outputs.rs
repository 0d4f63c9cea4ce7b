//! What a step hands on: its precompile files, its package's folder if it changed that, and what it
//! put into the depot and its home folder.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::Path;

use fs_err as fs;
use walkdir::WalkDir;

use super::job::{Action, JuliaJob};
use super::unit::{Closure, TREE, Unit};
use crate::host::tree;
use crate::plan::Inputs;
use crate::store::remove_tree;

/// The names of the outputs.
pub const COMPILED: &str = "compiled";
pub const DEPOT_ADDITIONS: &str = "depot";
pub const HOME_ADDITIONS: &str = "home";
/// The folder of a depot in which even an empty folder counts.
pub const SCRATCH_SPACES: &str = "scratchspaces";

/// The outputs of a step that are handed on to later steps, and what it compiled unplanned.
pub struct Kept {
    pub files: Vec<String>,
    /// The packages and extensions that the step compiled although that was not its job.
    pub misses: Vec<String>,
}

/// Removes from `folder` what is not worth keeping, and lists the rest.
pub fn sift(job: &JuliaJob, inputs: &Inputs, folder: &Path, passed: bool) -> io::Result<Kept> {
    let mut files = precompile_files(folder);
    let misses = if files.is_empty() { Vec::new() } else { misses(job, &files) };
    if matches!(job.action, Action::Build { .. }) {
        // They were compiled before the build, so they may not hold after it.
        files.clear();
        remove_tree(&folder.join(COMPILED))?;
    }
    if let Some(subject) = job.action.subject()
        && folder.join(TREE).exists()
    {
        match passed && tree::fingerprint(&folder.join(TREE))? != tree::fingerprint(&subject.latest_tree(inputs))? {
            true => files.push(TREE.to_owned()),
            false => remove_tree(&folder.join(TREE))?,
        }
    }
    if folder.join(DEPOT_ADDITIONS).exists() {
        for child in fs::read_dir(folder.join(DEPOT_ADDITIONS))? {
            let child = child?;
            let name = child.file_name().to_string_lossy().into_owned();
            let is_folder = child.file_type()?.is_dir();
            let has_files = WalkDir::new(child.path())
                .follow_root_links(false)
                .into_iter()
                .flatten()
                .any(|file| file.file_type().is_file());
            let is_wanted =
                (has_files || name == SCRATCH_SPACES) && !["packages", "logs", "registries"].contains(&name.as_str());
            if passed && is_folder && is_wanted {
                files.push(format!("{DEPOT_ADDITIONS}/{name}"));
            } else if is_folder {
                remove_tree(&child.path())?;
            }
        }
    }
    let home = folder.join(HOME_ADDITIONS);
    if home.exists() {
        match passed && drop_given_files(&home, inputs)? {
            true => files.push(HOME_ADDITIONS.to_owned()),
            false => remove_tree(&home)?,
        }
    }
    Ok(Kept { files, misses })
}

/// Removes from a step's `home` what earlier steps had put there. Says whether anything is left.
fn drop_given_files(home: &Path, inputs: &Inputs) -> io::Result<bool> {
    let given =
        inputs.values().filter(|entry| entry.record.finding.outputs.iter().any(|output| output == HOME_ADDITIONS));
    let given = Vec::from_iter(given.map(|entry| entry.data().join(HOME_ADDITIONS)));
    let stamp = |path: &Path| {
        path.symlink_metadata().ok().map(|file| (file.len(), file.is_file().then(|| file.modified().ok())))
    };
    let mut has_own = false;
    for file in WalkDir::new(home).min_depth(1) {
        let file = file?;
        let (inner, is_folder) = (file.path().strip_prefix(home).unwrap_or(file.path()), file.file_type().is_dir());
        let is_same =
            |other: std::path::PathBuf| if is_folder { other.is_dir() } else { stamp(&other) == stamp(file.path()) };
        match given.iter().any(|other| is_same(other.join(inner))) {
            true if !is_folder => fs::remove_file(file.path())?,
            true => {}
            false => has_own = true,
        }
    }
    Ok(has_own)
}

/// Each is `compiled/v1.X/NAME/FILE`.
fn precompile_files(folder: &Path) -> Vec<String> {
    let files = WalkDir::new(folder.join(COMPILED)).min_depth(3).max_depth(3).sort_by_file_name().into_iter().flatten();
    let files = files.filter(|file| file.file_type().is_file());
    let names = files.filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));
    names.filter(|name| name.ends_with(".ji") || name.ends_with(".so")).collect()
}

/// Tests also compile packages of their own making, which no graph could have given them.
fn misses(job: &JuliaJob, files: &[String]) -> Vec<String> {
    let closure = Closure::of(&job.direct);
    let compiles = matches!(job.action, Action::Precompile { .. } | Action::Load);
    let is_own = |units: &[std::sync::Arc<Unit>]| {
        compiles && units.iter().map(|unit| unit.uuid()).eq(job.direct.iter().map(|unit| unit.uuid()))
    };
    let packages = closure.units().filter(|unit| !is_own(std::slice::from_ref(unit))).map(|unit| unit.package.name());
    let extensions = closure.extensions(&job.setting).into_iter().filter(|extension| !is_own(&extension.tops));
    let given: HashSet<_> = packages.chain(extensions.map(|extension| extension.name)).collect();
    let compiled: BTreeSet<_> = files.iter().filter_map(|file| file.split('/').nth(2)).collect();
    compiled.into_iter().filter(|name| given.contains(name)).map(String::from).collect()
}
