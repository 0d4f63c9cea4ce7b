//! The files outside a package's folder that its links lead to, or that its source includes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fs_err as fs;
use walkdir::WalkDir;

use super::repository::is_ignored;
use super::{Frozen, Includes};
use crate::host::tree;
use crate::store::Store;

/// A link to a folder with more is taken for one to data that the package can do without.
const MOST_FILES: usize = 10_000;

/// Files that some folders need from outside, and the links that lead to them.
#[derive(Default)]
pub struct Linked {
    files: BTreeSet<PathBuf>,
    /// Each link with where it leads in the end.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl Linked {
    /// The package may be a stranger's, so it gets only what lies in one of `bounds`, is not hidden there or ignored
    /// by git, and may be read by anyone.
    pub fn find(store: &Store, roots: &BTreeSet<PathBuf>, bounds: &[&Path], includes: Includes) -> Self {
        let is_inside = |path: &Path| roots.iter().any(|root| path.starts_with(root));
        let is_open = |path: &Path| {
            let is_public = |step: &Path| {
                step.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
                    && step.symlink_metadata().is_ok_and(|file| file.mode() & 0o004 != 0)
            };
            let is_within = |bound: &&Path| {
                path.starts_with(bound) && path.ancestors().take_while(|step| step != bound).all(is_public)
            };
            bounds.iter().any(is_within) && roots.iter().all(|root| !root.starts_with(path))
        };
        let is_output = |path: &Path| path.join("CACHEDIR.TAG").exists() || tree::is_our_output(path, store);
        let (mut found, mut seen, mut pending) = (Self::default(), roots.clone(), Vec::from_iter(roots.clone()));
        while let Some(start) = pending.pop() {
            let is_kept = |path: &Path| match is_inside(&start) {
                true => !path.ends_with(".git") && !is_output(path),
                false => !is_inside(path) && is_open(path) && !is_output(path) && !is_ignored(path),
            };
            let files = WalkDir::new(&start).sort_by_file_name().into_iter().filter_entry(|file| is_kept(file.path()));
            for file in files.flatten().filter(|file| !file.file_type().is_dir()) {
                let (path, is_link) = (file.path(), file.path_is_symlink());
                if !is_link && !is_inside(path) && found.files.len() < MOST_FILES {
                    found.files.insert(path.to_owned());
                }
                let named = if is_link { vec![path.to_owned()] } else { includes(path) };
                for target in named.iter().filter_map(|target| target.canonicalize().ok()) {
                    let is_reached = is_inside(&target) || is_open(&target);
                    let is_intact =
                        is_inside(path) && is_inside(&target) && path.read_link().is_ok_and(|to| to.is_relative());
                    if is_link && is_reached && !is_intact {
                        found.links.insert(path.to_owned(), target.clone());
                    }
                    if is_reached && !is_inside(&target) && (is_link || target.is_file()) && seen.insert(target.clone())
                    {
                        pending.push(target);
                    }
                }
            }
        }
        found
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().chain(self.links.keys()).chain(self.links.values())
    }

    /// As they lie below `top`, with each link made relative.
    pub fn freeze(&self, store: &Store, top: &Path) -> io::Result<Option<Frozen>> {
        if self.paths().next().is_none() {
            return Ok(None);
        }
        let draft = store.draft()?;
        let inner = |path: &Path| PathBuf::from_iter(path.iter().skip(top.iter().count()));
        for file in &self.files {
            tree::copy(file, &draft.data().join(inner(file)), &tree::nothing)?;
        }
        for (link, target) in &self.links {
            let (link, way_up) = (draft.data().join(inner(link)), inner(link).iter().count() - 1);
            fs::create_dir_all(link.parent().unwrap_or(&link))?;
            fs::os::unix::fs::symlink(Path::new(&format!("./{}", "../".repeat(way_up))).join(inner(target)), link)?;
        }
        Frozen::keep(store, draft).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_package_gets_the_open_files_beside_it_that_it_names_and_no_others() {
        let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (top, store) = (folder.path().join("top"), Store::open(elsewhere.path()).unwrap());
        let write = |name: &str, text: &str, mode| {
            fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
            fs::write(top.join(name), text).unwrap();
            fs::set_permissions(top.join(name), PermissionsExt::from_mode(mode)).unwrap();
        };
        write("app/src/lib.rs", "../../README", 0o644);
        for name in ["README", "data/a", "data/.token", "absolute", "unnamed", ".ssh/key", "../beyond"] {
            write(name, name, 0o644);
        }
        write("private", "", 0o600);
        for (number, target) in ["../data", "../.ssh/key", "../private", "../../beyond", "..", "0"].iter().enumerate() {
            symlink(target, top.join(format!("app/{number}"))).unwrap();
        }
        symlink(top.join("absolute"), top.join("data/onward")).unwrap();
        symlink("..", top.join("app/src/loop")).unwrap();

        let includes = |file: &Path| match file.ends_with("lib.rs") {
            true => vec![file.with_file_name(fs::read_to_string(file).unwrap())],
            false => Vec::new(),
        };
        let linked = Linked::find(&store, &BTreeSet::from([top.join("app")]), &[&top], includes);
        assert_eq!(linked.files, ["README", "absolute", "data/a"].map(|name| top.join(name)).into());
        let frozen = linked.freeze(&store, &top).unwrap().unwrap().folder;
        assert_eq!(frozen.join("app/0/onward").canonicalize().unwrap(), frozen.join("absolute"));
    }
}
