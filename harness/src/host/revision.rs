//! From the names that users give to a repository and its commits, to commit ids.

use super::Host;
use super::git::{GitError, Repository};
use crate::fault::{Fault, Mistake};
use crate::model::{DIRTY, Location};

impl<'a> Repository<'a> {
    pub fn at(host: &'a Host, location: &Location) -> Result<Self, Fault> {
        let folder = match location {
            Location::Url(url) => return Ok(Self::mirror(host, url)?),
            Location::Local(folder) => folder,
        };
        let checkout = Self::checkout(host, folder);
        match checkout.text(&["rev-parse", "--show-cdup"]) {
            Ok(way_up) if way_up.is_empty() => Ok(checkout),
            Ok(_) | Err(GitError::Failed { .. }) => {
                Err(Mistake::new(format!("{} is not the top of a git checkout", folder.display())).into())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// A checkout's commit, marked if the working tree differs from it.
    pub fn working_commit(&self) -> Result<Option<String>, GitError> {
        let mark = if self.text(&["status", "--porcelain"])?.is_empty() { "" } else { DIRTY };
        Ok(self.resolve("HEAD", "commit")?.map(|commit| commit + mark))
    }

    /// A tag or a commit does not move, so one that a mirror has already needs no network.
    pub fn must_fetch(&self, rev: &str) -> Result<bool, GitError> {
        let is_commit = rev.len() >= 7 && rev.chars().all(|digit| digit.is_ascii_hexdigit());
        let fixed = if is_commit { rev.to_owned() } else { format!("refs/tags/{rev}") };
        Ok(self.is_mirror() && self.resolve(&fixed, "commit")?.is_none())
    }

    /// The commit that a branch, tag, commit or pull-request ref means now.
    pub fn commit(&self, rev: &str) -> Result<String, Fault> {
        let commit = if self.must_fetch(rev)? { self.fetch_commit(rev)? } else { self.resolve(rev, "commit")? };
        let Some(commit) = commit else {
            let names = self.text(&["for-each-ref", "--format=%(refname:short)"])?;
            let mistake = Mistake::new(format!("{} has no branch, tag or commit `{rev}`", self.name()));
            return Err(mistake.suggest(rev, names.lines()).into());
        };
        Ok(commit)
    }

    fn fetch_commit(&self, rev: &str) -> Result<Option<String>, Fault> {
        self.host.announce(&format!("Fetching {}", self.name()));
        self.fetch_branches_and_tags()?;
        let is_special = rev == "HEAD" || rev.trim_start_matches("refs/").starts_with("pull/");
        if let Some(commit) = self.resolve(rev, "commit")?
            && !is_special
        {
            return Ok(Some(commit));
        }
        // A pull request, or a commit on no branch, comes only when it is asked for by name. The
        // origin has just answered, so a refusal means that it has no such thing.
        match self.fetch(&[], &[&format!("{rev}:refs/pkgeval/wanted")]) {
            Ok(()) => Ok(self.resolve("refs/pkgeval/wanted", "commit")?),
            Err(_) => Ok(self.host.check_interrupt().map(|()| None)?),
        }
    }
}
