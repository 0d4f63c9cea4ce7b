//! Reads repositories through the user's own `git`, with its credentials and settings.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use fs_err as fs;
use tokio::process::Command;

use super::checkout::Listing;
use super::{Host, Interrupted, tree};
use crate::model::{Key, without_credentials};
use crate::secret;

/// Why a `git` command could not be started, or failed.
#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run `git`, which sources from a repository need")]
    Absent(#[source] io::Error),
    #[error("git {action} failed for {repository}: {said}")]
    Failed { action: String, repository: String, said: String },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

/// A git repository on this machine: the user's checkout, or a mirror in the store.
pub struct Repository<'a> {
    pub(super) host: &'a Host,
    folder: PathBuf,
    /// Set for a mirror in the store. Without it this is the user's checkout, which is only read.
    url: Option<String>,
    /// Whether it is fetched without the user's settings and credentials.
    is_anonymous: bool,
    _lock: Option<std::fs::File>,
}

impl<'a> Repository<'a> {
    pub(super) fn checkout(host: &'a Host, folder: &Path) -> Self {
        Self { host, folder: folder.to_owned(), url: None, is_anonymous: false, _lock: None }
    }

    /// The store's copy of `url`, as of the last fetch. Nobody else uses it until it is dropped.
    pub fn mirror(host: &'a Host, url: &str) -> Result<Self, GitError> {
        Self::mirror_as(host, url, false)
    }

    /// As [`Self::mirror`], with only what the server gives to anybody.
    pub fn anonymous_mirror(host: &'a Host, url: &str) -> Result<Self, GitError> {
        Self::mirror_as(host, url, true)
    }

    fn mirror_as(host: &'a Host, url: &str, is_anonymous: bool) -> Result<Self, GitError> {
        let kind = if is_anonymous { "anonymous mirror" } else { "mirror" };
        let name = format!("git-{}", Key::of(kind).with(&without_credentials(url)).finish());
        let lock = host.store.exclusive(&name)?;
        let mirror =
            Self { host, folder: host.store.cache(&name)?, url: Some(url.to_owned()), is_anonymous, _lock: Some(lock) };
        let attributes = mirror.folder.join("info/attributes");
        if !attributes.exists() {
            mirror.run(&["init", "--bare", "--quiet"], &[])?;
            // Files must come out as they went in, or their tree's hash would differ.
            fs::create_dir_all(mirror.folder.join("info"))?;
            fs::write(attributes, "* -text -filter -ident -working-tree-encoding\n")?;
        }
        Ok(mirror)
    }

    pub(super) fn is_mirror(&self) -> bool {
        self.url.is_some()
    }

    pub(super) fn name(&self) -> String {
        self.url.as_deref().map_or_else(|| self.folder.display().to_string(), without_credentials)
    }

    /// The URL that it was cloned from, without its credentials.
    pub fn origin(&self) -> Option<String> {
        let url = self.url.clone().or_else(|| self.text(&["config", "remote.origin.url"]).ok());
        url.as_deref().map(without_credentials)
    }

    /// Brings `refspecs` from a mirror's origin.
    pub fn fetch(&self, options: &[&str], refspecs: &[&str]) -> Result<(), GitError> {
        let Some(url) = &self.url else { return Ok(()) };
        // `FETCH_HEAD` would keep the URL's query.
        let fetch = ["fetch", "--quiet", "--force", "--no-write-fetch-head"];
        self.run(&[&fetch, options, &["--", url], refspecs].concat(), &[]).map(drop)
    }

    /// The mirror of a `URL` or a `URL#REV` with that commit and none of its history, and the id of the commit's tree.
    pub fn shallow_mirror(host: &'a Host, address: &str) -> Result<(Self, String), GitError> {
        let (url, rev) = address.split_once('#').unwrap_or((address, "HEAD"));
        let mirror = Self::mirror(host, url)?;
        mirror.fetch(&["--depth=1"], &[&format!("{rev}:refs/pkgeval/registry")])?;
        let tree = mirror.text(&["rev-parse", "refs/pkgeval/registry^{tree}"])?;
        Ok((mirror, tree))
    }

    pub fn fetch_branches_and_tags(&self) -> Result<(), GitError> {
        self.fetch(&["--prune"], &["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"])
    }

    /// The id of the object of `kind` that `rev` leads to, if there is one.
    pub fn resolve(&self, rev: &str, kind: &str) -> Result<Option<String>, GitError> {
        self.text_if_any(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{rev}^{{{kind}}}")])
    }

    /// The newest commit that both descend from, if there is one.
    pub fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>, GitError> {
        self.text_if_any(&["merge-base", "--end-of-options", one, other])
    }

    /// For a question to which git answers no by failing in silence.
    fn text_if_any(&self, arguments: &[&str]) -> Result<Option<String>, GitError> {
        match self.text(arguments) {
            Ok(text) => Ok(Some(text)),
            Err(GitError::Failed { said, .. }) if said.is_empty() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.run(arguments, &[])?).trim().to_owned())
    }

    /// Writes the files of a commit or a tree into the new folder `destination`.
    pub fn export(&self, id: &str, destination: &Path) -> Result<(), GitError> {
        fs::create_dir_all(destination)?;
        // An index of our own leaves the repository untouched. `git archive` would leave out files.
        let scratch = self.host.store.scratch()?;
        let index = scratch.path().join("index");
        let environment = [("GIT_INDEX_FILE", index.as_path()), ("GIT_WORK_TREE", destination)];
        self.run(&["read-tree", "--reset", "-u", "--no-sparse-checkout", id], &environment).map(drop)
    }

    /// A line of `COMMIT PATH` for each submodule of `commit`, or else of the index.
    pub fn submodules(&self, commit: Option<&str>) -> Result<String, GitError> {
        let listing = self.text(&commit.map_or(vec!["ls-files", "--stage"], |commit| vec!["ls-tree", "-r", commit]))?;
        let link = |row: &str| {
            let (facts, path) = row.strip_prefix("160000 ")?.split_once('\t')?;
            Some(format!("{} {path}\n", facts.split(' ').max_by_key(|word| word.len())?))
        };
        Ok(listing.lines().filter_map(link).collect())
    }

    /// Copies the working tree as it is now, without the files that git ignores.
    pub fn export_working_tree(&self, destination: &Path) -> Result<(), GitError> {
        let listing = self.run(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"], &[])?;
        let mut names: Vec<_> = listing.split(|&byte| byte == 0).filter(|name| !name.is_empty()).collect();
        // A file with a merge conflict is listed once for each side.
        names.dedup();
        let listing = Listing::of(&self.folder);
        let is_ours = |path: &Path| !listing.tracks(path) && tree::is_our_output(path, &self.host.store);
        for name in names {
            let name = Path::new(OsStr::from_bytes(name));
            let file = self.folder.join(name);
            if file.symlink_metadata().is_ok() && !name.ancestors().any(|part| is_ours(&self.folder.join(part))) {
                tree::copy(&file, &destination.join(name), &|path| path.ends_with(".git"))?;
            }
        }
        Ok(())
    }

    fn run(&self, arguments: &[&str], environment: &[(&str, &Path)]) -> Result<Vec<u8>, GitError> {
        let mut command = Command::from(command(&self.folder));
        if self.url.is_some() {
            command.env("GIT_DIR", &self.folder);
        }
        if self.is_anonymous {
            // Credentials come from settings, from `.netrc` at home, and from programs that variables name.
            let is_for_the_network = |name: &str| {
                name.to_lowercase().ends_with("_proxy")
                    || name.starts_with("SSL_CERT_")
                    || name.starts_with("GIT_SSL_CA")
            };
            let own = ["GIT_DIR", "GIT_TERMINAL_PROMPT", "GIT_OPTIONAL_LOCKS", "PATH"];
            for (name, _) in std::env::vars_os() {
                if !name.to_str().is_some_and(|name| own.contains(&name) || is_for_the_network(name)) {
                    command.env_remove(name);
                }
            }
            command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("HOME", "/dev/null")]);
        }
        command.args(arguments).envs(environment.iter().copied()).kill_on_drop(true);
        let output = self.host.wait(async { command.output().await })?.map_err(GitError::Absent)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(GitError::Failed {
            action: arguments[0].to_owned(),
            repository: self.name(),
            said: secret::mask(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default()),
        })
    }
}

/// git in `folder`, set up to write nothing that it is not asked to, and to ask nothing.
pub fn command(folder: &Path) -> std::process::Command {
    let mut command = std::process::Command::new("git");
    command.arg("-C").arg(folder);
    for setting in ["core.autocrlf=false", "core.fsmonitor=false", "core.splitIndex=false", "gc.auto=0"] {
        command.args(["-c", setting]);
    }
    // A git hook that calls pkgeval passes these on, and they would point git elsewhere.
    for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(inherited);
    }
    command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]).stdin(Stdio::null());
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_anonymous_mirror_has_none_of_the_users_settings_and_none_of_their_objects() {
        let folder = tempfile::tempdir().unwrap();
        let host = Host::silent(folder.path());
        let home =
            |repository: &Repository<'_>| repository.text(&["-c", "alias.home=!echo $HOME $CARGO", "home"]).unwrap();
        let (own, anonymous) =
            (Repository::mirror(&host, "u").unwrap(), Repository::anonymous_mirror(&host, "u").unwrap());
        assert_eq!(home(&anonymous), "/dev/null");
        assert!(home(&own) != "/dev/null" && own.folder != anonymous.folder);
    }
}
