//! Freezes a folder of the user's in the store, so that editing it cannot disturb a run.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::checkout::Listing;
use super::tree::{self, Skip, TreeHash};
use crate::secret;
use crate::store::{Entry, EntryKind, Store};

/// In bytes. A larger file is data, and not settings.
const LARGEST_SETTINGS: u64 = 256 << 10;

/// The package may need the files that git ignores, so they are part of the copy. That is then a private entry,
/// and the secrets in those files are masked from now on.
pub fn snapshot(store: &Store, folder: &Path) -> io::Result<(TreeHash, Entry<()>)> {
    // A folder in the store is a copy already, of which the repository around the store knows nothing.
    let listing = (!folder.starts_with(store.root())).then(|| Listing::of(folder));
    let is_tracked = |path: &Path| listing.as_ref().is_some_and(|listing| listing.tracks(path));
    let skip = |path: &Path| path != folder && !is_tracked(path) && tree::is_no_content(path, store);
    let ignored = listing.as_ref().map_or(Ok(Vec::new()), |listing| ignored_files(listing, folder, &skip))?;
    secret::learn_files(ignored.iter().filter_map(|file| settings(file)));
    let is_private = !ignored.is_empty() || store.is_private(folder);

    let hash = TreeHash::of(folder, &skip)?;
    if let Some(entry) = store.find(EntryKind::Downloads, hash.key())?
        && (store.is_private(&entry.data()) || !is_private)
    {
        return Ok((hash, entry));
    }
    let mut draft = store.draft()?;
    draft.is_private = is_private;
    tree::copy(folder, &draft.data(), &skip)?;
    // The folder may have changed in the meantime; the copy is what counts.
    let copied = TreeHash::of(&draft.data(), &tree::nothing)?;
    draft.is_private |= copied != hash;
    Ok((copied, tree::keep(store, draft, copied)?))
}

fn ignored_files(listing: &Listing, folder: &Path, skip: Skip<'_>) -> io::Result<Vec<PathBuf>> {
    let mut ignored = Vec::new();
    for file in WalkDir::new(folder).into_iter().filter_entry(|file| !skip(file.path())) {
        let file = file?;
        if !file.file_type().is_dir() && listing.ignores(file.path()) {
            ignored.push(file.into_path());
        }
    }
    Ok(ignored)
}

/// Its name and its text.
fn settings(file: &Path) -> Option<(String, String)> {
    file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= LARGEST_SETTINGS)?;
    Some((file.file_name()?.to_string_lossy().into_owned(), std::fs::read_to_string(file).ok()?))
}

#[cfg(test)]
mod tests {
    use fs_err as fs;

    use super::*;
    use crate::host::git;
    use crate::host::output::{self, Claim, RUN};

    fn write(folder: &Path, name: &str, text: &str) {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }

    fn track_all(folder: &Path) {
        for arguments in [["init", "--quiet"], ["add", "--all"]] {
            assert!(git::command(folder).args(arguments).status().unwrap().success());
        }
    }

    #[test]
    fn ignored_files_are_copied_for_this_process_alone_and_their_secrets_are_masked() {
        let (repository, root) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (package, store) = (repository.path().join("lib/A"), Store::open(root.path()).unwrap());
        write(repository.path(), ".gitignore", "local.toml\ntarget");
        write(&package, "src/A.jl", "tracked");
        track_all(repository.path());
        write(&package, "src/new.jl", "not ignored");
        write(&package, "target/CACHEDIR.TAG", "");
        assert!(!store.is_private(&snapshot(&store, &package).unwrap().1.data()));

        write(&package, "src/local.toml", "api_token = \"in-an-ignored-file\"");
        let copy = snapshot(&store, &package).unwrap().1.data();
        assert!(store.is_private(&copy) && copy.join("src/local.toml").exists());
        assert!(store.is_private(&snapshot(&store, &copy.join("src")).unwrap().1.data()));
        assert_eq!(secret::mask("got in-an-ignored-file"), "got ***");
        drop(store);
        assert!(!secret::appears_below(&secret::known(), root.path()).unwrap());
    }

    #[test]
    fn a_run_that_was_written_into_a_package_is_no_part_of_it_but_a_fixture_like_one_is() {
        let (package, root) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (package, store) = (package.path(), Store::open(root.path()).unwrap());
        write(package, "src/A.jl", "");
        let before = snapshot(&store, package).unwrap().0;
        for run in [package, &package.join("out")] {
            ["results.json", "report.md", "logs/a.log"].iter().for_each(|name| write(run, name, ""));
            output::record(run, Vec::new()).unwrap();
        }
        let running = Claim::take(&package.join("running")).unwrap();
        assert_eq!(snapshot(&store, package).unwrap().0, before);
        drop(running);

        tree::copy(&package.join("out"), &package.join("test/copied"), &tree::nothing).unwrap();
        let copy = snapshot(&store, package).unwrap().1.data();
        assert!(RUN.iter().all(|name| copy.join("test/copied").join(name).exists()) && !copy.join("out/logs").exists());

        write(package, "test/cache/CACHEDIR.TAG", "");
        track_all(package);
        let copy = snapshot(&store, package).unwrap().1.data();
        assert!(copy.join("out/logs/a.log").exists() && copy.join("test/cache/CACHEDIR.TAG").exists());
    }
}
