//! The git repository around a local package, as its build script and its tests find it.
//!
//! Its `.git` is made anew from the commits, since the user's own holds settings with credentials, hooks and stashes.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use fs_err as fs;
use walkdir::WalkDir;

use super::Frozen;
use crate::host::tree::{self, TreeHash};
use crate::model::{Key, without_credentials};
use crate::store::{EntryKind, Store, open_up};

/// In bytes. Every step gets a copy of the files, so a package in a larger repository sees only its own.
const LARGEST: u64 = 64 << 20;
/// In bytes. Of a larger history only the last commit is copied.
const LARGEST_HISTORY: u64 = 256 << 20;
const SETTINGS: &str = "[core]\nrepositoryformatversion = 0\nbare = false\n";

/// A working tree, or what `pr` has written out of one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Repository {
    pub top: PathBuf,
    /// Whether these are the files of a commit that `pr` has written out, with no `.git`.
    pub is_export: bool,
}

impl Repository {
    /// The one that tracks the package at `root`.
    pub fn around(store: &Store, root: &Path) -> Option<Self> {
        if root.starts_with(store.root()) {
            let other = store.scratch_path();
            let top = root.ancestors().find(|folder| folder.parent() == other.path().parent())?;
            return Some(Self { top: top.to_owned(), is_export: true });
        }
        let top = root.ancestors().find(|folder| folder.join(".git").exists())?;
        // A package can be in a repository that is not its own, such as one of a home folder's settings.
        let is_own = top == root || run(git(root).args(["ls-files", "--error-unmatch", "."])).is_ok();
        is_own.then(|| Self { top: top.to_owned(), is_export: false })
    }

    /// The files that it tracks, as they are now, unless they are too large.
    pub fn files(&self, store: &Store) -> io::Result<Option<Frozen>> {
        let names = match self.is_export {
            true => {
                let files = WalkDir::new(&self.top).into_iter().flatten().filter(|file| !file.file_type().is_dir());
                Vec::from_iter(files.filter_map(|file| Some(file.path().strip_prefix(&self.top).ok()?.to_owned())))
            }
            false => {
                let listing = run(git(&self.top).args(["ls-files", "-z", "--recurse-submodules"]))?;
                listing.split(|&byte| byte == 0).map(|name| OsStr::from_bytes(name).into()).collect()
            }
        };
        let size = |name: &Path| self.top.join(name).symlink_metadata().ok().filter(|file| !file.is_dir());
        let present = Vec::from_iter(names.iter().filter_map(|name| Some((name, size(name)?.len()))));
        if present.iter().map(|(_, size)| size).sum::<u64>() > LARGEST {
            return Ok(None);
        }
        let draft = store.draft()?;
        fs::create_dir_all(draft.data())?;
        for (name, _) in present {
            tree::copy(&self.top.join(name), &draft.data().join(name), &tree::nothing)?;
        }
        Frozen::keep(store, draft).map(Some)
    }

    /// A `.git` with the current branch, its commits and their tags. Where those cannot be had, it has one commit
    /// of the files. A repository with no commit gets none.
    pub fn history(&self, store: &Store) -> io::Result<Option<Frozen>> {
        if !self.is_export {
            let Ok(commit) = self.ask(&["rev-parse", "--verify", "HEAD"]) else { return Ok(None) };
            let [branch, origin, tags] =
                [&["symbolic-ref", "HEAD"][..], &["config", "remote.origin.url"], &["show-ref", "--tags"]]
                    .map(|question| self.ask(question).ok());
            let origin = origin.as_deref().map(without_credentials);
            let key = Key::of("history").with(&commit).with(&branch).with(&origin).with(&tags).finish();
            match keep(store, key, |folder| self.fetch_into(folder, &commit, branch.as_deref(), origin.as_deref())) {
                Ok(history) => return Ok(Some(history)),
                Err(error) => tracing::warn!("{} gets no history: {error}", self.top.display()),
            }
        }
        let files = match self.is_export {
            true => self.top.clone(),
            false => match self.files(store)? {
                Some(files) => files.folder,
                None => return Ok(None),
            },
        };
        let key = Key::of("one commit").with(&TreeHash::of(&files, &tree::nothing)?).finish();
        keep(store, key, |folder| commit_into(folder, &files)).map(Some)
    }

    fn ask(&self, question: &[&str]) -> io::Result<String> {
        text(git(&self.top).args(question))
    }

    fn fetch_into(&self, folder: &Path, commit: &str, branch: Option<&str>, origin: Option<&str>) -> io::Result<()> {
        let new = || {
            let mut command = git(&self.top);
            command.arg("--git-dir").arg(folder).args(["-c", "core.logAllRefUpdates=false"]);
            command
        };
        let wanted = format!("HEAD:{}", branch.unwrap_or("refs/heads/detached"));
        let options = ["--quiet", "--update-shallow", "--update-head-ok", "--no-recurse-submodules"];
        let sizes = self.ask(&["count-objects", "-v"])?;
        let kibibytes =
            sizes.lines().filter_map(|line| line.strip_prefix("size: ").or(line.strip_prefix("size-pack: ")));
        let kibibytes = kibibytes.flat_map(str::parse::<u64>);
        let depth = (kibibytes.sum::<u64>() > LARGEST_HISTORY >> 10).then_some("--depth=1");
        run(new().arg("fetch").args(options).args(depth).args([".", &wanted]))?;
        fs::write(folder.join("HEAD"), branch.map_or(format!("{commit}\n"), |branch| format!("ref: {branch}\n")))?;
        run(new().args(["read-tree", "HEAD"]))?;
        origin.map(|url| run(new().args(["config", "remote.origin.url", url]))).transpose()?;
        fs::remove_file(folder.join("FETCH_HEAD"))
    }
}

/// The same files give the same commit.
fn commit_into(folder: &Path, files: &Path) -> io::Result<()> {
    let new = || {
        let mut command = git(files);
        command.arg("--git-dir").arg(folder).envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        for role in ["AUTHOR", "COMMITTER"] {
            let fields = [("NAME", "pkgeval"), ("EMAIL", "pkgeval@localhost"), ("DATE", "1000000000 +0000")];
            command.envs(fields.map(|(field, value)| (format!("GIT_{role}_{field}"), value)));
        }
        command
    };
    run(new().args(["add", "--all", "--force"]))?;
    run(new().args(["commit", "--quiet", "--message=The files under test"])).map(drop)
}

/// `fill` gets an empty repository.
fn keep(store: &Store, key: Key, fill: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<Frozen> {
    let entry = store.find_or_make(EntryKind::Downloads, key, |draft| {
        let folder = draft.data();
        ["objects", "refs"].iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
        fs::write(folder.join("HEAD"), "ref: refs/heads/main\n")?;
        fs::write(folder.join("config"), SETTINGS)?;
        fill(&folder)?;
        open_up(&folder)
    })?;
    Ok(Frozen { key, folder: entry.data() })
}

/// Whether a repository around it ignores it.
pub fn is_ignored(file: &Path) -> bool {
    file.parent().is_some_and(|folder| run(git(folder).args(["check-ignore", "--quiet", "--"]).arg(file)).is_ok())
}

fn git(folder: &Path) -> Command {
    let mut command = crate::host::git::command(folder);
    command.args(["-c", "core.hooksPath=/dev/null", "-c", "maintenance.auto=false"]);
    command
}

fn run(command: &mut Command) -> io::Result<Vec<u8>> {
    let output = command.output()?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(io::Error::other(format!("git failed: {}", String::from_utf8_lossy(&output.stderr).trim()))),
    }
}

fn text(command: &mut Command) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&run(command)?).trim().to_owned())
}
