//! A local package laid out as it is for its user: in its repository, and beside the files that it links to.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;
use walkdir::WalkDir;

use crate::bounds;
use crate::host::surroundings::Surroundings;
use crate::host::tree::{self, TreeHash};
use crate::model::Key;
use crate::sandbox::Container;
use crate::store::{EntryKind, Store, open_up};

/// A folder in the store that holds a local package together with its surroundings.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Layout {
    /// Covers all of it.
    pub key: Key,
    top: PathBuf,
    /// The package's folder within it.
    inner: PathBuf,
    /// The place of a `.git` within it, and the folder to mount there.
    history: Option<(PathBuf, PathBuf)>,
}

impl Layout {
    /// `copy` is the snapshot of `folder`, with its hash. There is no layout if that is all that the package can see.
    pub fn of(
        store: &Store,
        folder: &Path,
        (hash, copy): (TreeHash, &Path),
        beside_config: Option<&Path>,
    ) -> io::Result<Option<Self>> {
        let folder = &fs::canonicalize(folder)?;
        let mut seen = Surroundings::of(store, BTreeSet::from([folder.clone()]), beside_config, included);
        // Every edit anywhere in a repository would outdate the results of all the packages in it.
        seen.repositories.retain(|repository| repository.top == *folder || looks_around(copy));
        if seen.repositories.is_empty() && seen.linked.paths().next().is_none() {
            return Ok(None);
        }
        let holds_all = |above: &&Path| seen.paths().all(|path| path.starts_with(above));
        let top = folder.ancestors().find(holds_all).unwrap_or(Path::new("/"));
        let place = |path: &Path| PathBuf::from_iter(path.iter().skip(top.iter().count()));

        // Each is laid over those before it.
        let (mut layers, mut history) = (Vec::new(), None);
        if let Some(repository) = seen.repositories.first() {
            if repository.top != *folder {
                layers.extend(repository.files(store)?.map(|files| (place(&repository.top), files.key, files.folder)));
            }
            history = repository.history(store)?.map(|git| (place(&repository.top).join(".git"), git.key, git.folder));
        }
        layers.push((place(folder), hash.key(), copy.to_owned()));
        layers.extend(seen.linked.freeze(store, top)?.map(|linked| (PathBuf::new(), linked.key, linked.folder)));

        let contents = Vec::from_iter(layers.iter().map(|(place, key, _)| (place.to_string_lossy(), key)));
        let files = Key::of("layout").with(&contents).with(&history.as_ref().map(|git| git.0.to_string_lossy()));
        let files = files.with(&store.is_private(copy)).finish();
        let entry = match store.find::<()>(EntryKind::Downloads, files)? {
            Some(entry) => entry,
            None => {
                let mut draft = store.draft()?;
                draft.is_private = store.is_private(copy);
                for (place, _, layer) in &layers {
                    tree::copy(layer, &below(&draft.data(), place), &tree::nothing)?;
                }
                // A mount point cannot be made in a read-only folder.
                history.iter().try_for_each(|(place, ..)| fs::create_dir_all(draft.data().join(place)))?;
                open_up(&draft.data())?;
                store.publish(EntryKind::Downloads, files, draft, ())?
            }
        };
        Ok(Some(Self {
            key: Key::of("layout and history").with(&files).with(&history.as_ref().map(|git| git.1)).finish(),
            top: entry.data(),
            inner: place(folder),
            history: history.map(|(place, _, folder)| (place, folder)),
        }))
    }

    /// The package's folder on this machine.
    pub fn folder(&self) -> PathBuf {
        below(&self.top, &self.inner)
    }

    /// The package's folder in a container that has the layout at `top`.
    pub fn path(&self, top: &str) -> String {
        below(Path::new(top), &self.inner).display().to_string()
    }

    /// Adds, read-only, all that lies around the package at `path`.
    pub fn surround(&self, container: &mut Container, path: &str) {
        let top = Path::new(path).ancestors().nth(self.inner.iter().count()).unwrap_or(Path::new(path));
        if top != Path::new(path) {
            container.add_read_only(top.to_string_lossy(), &self.top);
        }
        if let Some((place, folder)) = &self.history {
            container.add_read_only(top.join(place).to_string_lossy(), folder);
            // git refuses a repository that another user owns.
            container.add_text("/etc/gitconfig", "[safe]\ndirectory = *\n");
        }
    }
}

/// Without the closing slash that joining an empty path gives.
fn below(top: &Path, inner: &Path) -> PathBuf {
    top.iter().chain(inner).collect()
}

fn source(file: &Path) -> String {
    if file.extension().is_none_or(|extension| extension != "jl") || !file.is_file() {
        return String::new();
    }
    String::from_utf8_lossy(&bounds::TEXT.read(file).unwrap_or_default()).into_owned()
}

fn included(file: &Path) -> Vec<PathBuf> {
    let text = source(file);
    let calls = regex!(r#"\binclude\(\s*(?:joinpath\(\s*(?:@__DIR__(?:\(\))?\s*,\s*)?)?("\.\.[^()]*")\s*\)"#);
    let path = |call: regex::Captures<'_>| {
        file.with_file_name(Vec::from_iter(call[1].split('"').skip(1).step_by(2)).join("/"))
    };
    calls.captures_iter(&text).map(path).collect()
}

/// Whether any source in `folder` speaks of git, or of a path that may lead above the package.
fn looks_around(folder: &Path) -> bool {
    let signs = regex!(concat!(
        r"\b[Gg]it\b|LibGit2|\.\./\.\.",
        r#"|"\.\.",\s*"\.\.|pkgdir\(.*"\.\.|dirname\((?:pkgdir|dirname\((?:@__DIR__|dirname))"#,
    ));
    let files = WalkDir::new(folder).into_iter().flatten().filter(|file| file.file_type().is_file());
    files.into_iter().any(|file| signs.is_match(&source(file.path())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::git;

    #[test]
    fn a_package_in_a_larger_repository_depends_on_the_rest_of_it_only_if_it_looks_there() {
        let (top, root) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (package, store) = (top.path().join("lib/A"), Store::open(root.path()).unwrap());
        fs::create_dir_all(&package).unwrap();
        let layout = |code: &str, readme: &str| {
            fs::write(package.join("A.jl"), code).unwrap();
            fs::write(top.path().join("README"), readme).unwrap();
            for arguments in [["init", "--quiet"], ["add", "--all"]] {
                assert!(git::command(top.path()).args(arguments).status().unwrap().success());
            }
            let (hash, copy) = tree::snapshot(&store, &package).unwrap();
            Layout::of(&store, &package, (hash, &copy.data()), None).unwrap()
        };
        assert_eq!(layout("digit = 1", "one"), None);
        let [one, two] = ["one", "two"].map(|readme| layout("read(\"../../README\")", readme).unwrap());
        assert_ne!(one.key, two.key);
        assert_eq!(fs::read_to_string(two.folder().join("../../README")).unwrap(), "two");
        assert_eq!(two.path("/top"), "/top/lib/A");
    }
}
