//! Takes the build that a compiler's own CI has published for a commit, in the place of building it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Compiler, Download, Effort, NoToolchain, Provider, Toolchain, Unpacked};
use crate::config::{GitSource, Source, Variant};
use crate::fault::Fault;
use crate::host::git::Repository;
use crate::host::{Event, FetchError, Host};
use crate::model::{AssertionKind, DIRTY, Key, without_credentials};
use crate::store::EntryKind;

/// The build to look for.
pub struct WantedBuild<'a> {
    pub repository: &'a Repository<'a>,
    pub commit: &'a str,
    pub assertions: BTreeSet<AssertionKind>,
    /// Takes the place of the scheme and host of every official server.
    pub mirror: Option<&'a str>,
    pub needs_linter: bool,
}

impl<'a> WantedBuild<'a> {
    fn of(
        compiler: &dyn Compiler,
        variant: &Variant,
        git: &'a GitSource,
        repository: &'a Repository<'a>,
        commit: &'a str,
    ) -> Self {
        Self {
            repository,
            commit,
            assertions: compiler.info().wanted_assertions(variant),
            mirror: git.mirror.as_deref(),
            needs_linter: variant.needs_linter,
        }
    }

    /// The text of a file in the commit, if it has one.
    pub fn file(&self, path: &str) -> Result<Option<String>, Fault> {
        let is_there = !self.repository.text(&["ls-tree", self.commit, "--", path])?.is_empty();
        let text = || self.repository.text(&["cat-file", "blob", &format!("{}:{path}", self.commit)]);
        Ok(is_there.then(text).transpose()?)
    }
}

/// A published build that is known to exist.
pub struct Build {
    commit: String,
    /// Of the note that leads from the commit to its installation.
    key: Key,
    files: Files,
}

enum Files {
    Stored(Note),
    OnServer(Vec<Download>),
}

/// Lets a build be used with no network, and after the server has dropped it.
#[derive(Serialize, Deserialize)]
struct Note {
    url: String,
    toolchain: Key,
}

impl Provider<'_> {
    /// Nothing, if the variant is to be built from source.
    pub(super) fn locate_published(
        &self,
        variant: &Variant,
        git: &GitSource,
        repository: &Repository<'_>,
        commit: &str,
    ) -> Result<Option<Build>, NoToolchain> {
        if commit.ends_with(DIRTY) || !takes_published(self.compiler, git, repository) {
            return Ok(None);
        }
        let wanted = WantedBuild::of(self.compiler, variant, git, repository, commit);
        let found = look_up(self.host, self.compiler, &wanted, self.effort);
        match &found {
            Ok(None) if self.effort != Effort::Dry => {
                self.host.announce(&format!("CI has no build of {commit:.10} with the assertions of {}", variant.name));
            }
            Err(fault) if fetch_error(fault).is_some_and(FetchError::is_unreachable) => {
                let warning = format!("`{}` is built from source: {}", variant.name, fault.describe());
                self.host.tell(Event::Warning(&warning));
                return Ok(None);
            }
            _ => {}
        }
        Ok(found?)
    }

    pub(super) fn install_published(&self, build: &Build) -> Result<Unpacked, NoToolchain> {
        let store = &self.host.store;
        let (unpacked, url) = match &build.files {
            Files::Stored(Note { url, toolchain }) => {
                let entry = store.find::<()>(EntryKind::Toolchains, *toolchain)?;
                let entry = entry.ok_or_else(|| std::io::Error::other(format!("the store has lost {url}")))?;
                (Unpacked::at(*toolchain, self.installation_in(&entry.data())?), url.clone())
            }
            Files::OnServer(parts) => {
                let unpacked = self.install_downloads(parts).map_err(|why| match why {
                    // It has expired since it was looked up.
                    NoToolchain::Fault(fault) if fetch_error(&fault).is_some_and(FetchError::is_missing) => {
                        NoToolchain::Unusable(fault)
                    }
                    other => other,
                })?;
                let note = Note { url: without_credentials(&parts[0].url), toolchain: unpacked.id };
                (unpacked, store.share_note(build.key, note)?.record.url)
            }
        };
        Ok(Unpacked { commit: Some(build.commit.clone()), published: Some(url), ..unpacked })
    }
}

fn look_up(
    host: &Host,
    compiler: &dyn Compiler,
    wanted: &WantedBuild<'_>,
    effort: Effort,
) -> Result<Option<Build>, Fault> {
    let kind = if wanted.needs_linter { "published with its linter" } else { "published" };
    let key = Key::of(kind).with(compiler.info().upstream).with(wanted.commit).with(&wanted.assertions);
    let key = key.with(&wanted.mirror.map(without_credentials)).finish();
    let is_installed = |note: &Note| {
        super::find_where(host, effort, (EntryKind::Toolchains, note.toolchain), |()| true)
            .is_ok_and(|entry| entry.is_some())
    };
    let files = match super::find_where(host, effort, (EntryKind::Notes, key), is_installed)? {
        Some(note) => Some(Files::Stored(note.record)),
        None if effort == Effort::Dry => None,
        None => compiler.published(host, wanted)?.map(Files::OnServer),
    };
    Ok(files.map(|files| Build { commit: wanted.commit.to_owned(), key, files }))
}

/// For a variant whose `rev` is a commit's id. It downloads nothing.
pub fn is_published(host: &Host, compiler: &dyn Compiler, variant: &Variant) -> Result<Option<bool>, Fault> {
    ask(host, compiler, variant, |wanted| {
        let is_stored = look_up(host, compiler, wanted, Effort::Dry)?.is_some();
        Ok(Some(is_stored || compiler.published(host, wanted)?.is_some()))
    })
}

/// For a variant whose `rev` is a commit's id.
pub fn nightly_after(host: &Host, compiler: &dyn Compiler, variant: &Variant) -> Result<Option<String>, Fault> {
    ask(host, compiler, variant, |wanted| compiler.nightly_after(host, wanted))
}

/// There is no answer for a variant that would not take CI's build, or from a server that cannot be reached.
fn ask<T>(
    host: &Host,
    compiler: &dyn Compiler,
    variant: &Variant,
    question: impl FnOnce(&WantedBuild<'_>) -> Result<Option<T>, Fault>,
) -> Result<Option<T>, Fault> {
    let Source::Git(git @ GitSource { rev: Some(commit), .. }) = &variant.source.value else { return Ok(None) };
    let repository = Repository::at(host, &git.repository)?;
    if !takes_published(compiler, git, &repository) {
        return Ok(None);
    }
    match question(&WantedBuild::of(compiler, variant, git, &repository, commit)) {
        Err(fault) if fetch_error(&fault).is_some_and(FetchError::is_unreachable) => Ok(None),
        answer => answer,
    }
}

/// A file is found by a short id or by a version, and either can be another commit's.
pub(super) fn verify_commit(variant: &Variant, toolchain: &Toolchain, wanted: Option<&str>) -> Result<(), Fault> {
    match (&toolchain.published, toolchain.commit.as_deref(), wanted) {
        (Some(url), Some(found), Some(wanted)) if found != wanted => {
            let mistake = variant.source.mistake(format!("{url} was built from commit {found}, not from {wanted}"));
            Err(mistake.help("`prebuilt = false` builds the compiler here").into())
        }
        _ => Ok(()),
    }
}

/// Unless the user says so, the official servers are not told of another repository's commits.
fn takes_published(compiler: &dyn Compiler, git: &GitSource, repository: &Repository<'_>) -> bool {
    let is_of_upstream = || {
        let remotes = repository.text(&["config", "--local", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
        let origin = repository.origin().unwrap_or_default();
        remotes.split_whitespace().chain([&*origin]).any(|url| is_on_github(url, compiler.info().upstream))
    };
    !git.has_own_recipe(compiler.info().assertion_flag)
        && git.prebuilt.unwrap_or_else(|| git.mirror.is_some() || is_of_upstream())
}

fn is_on_github(url: &str, name: &str) -> bool {
    let form = format!(r"(?i)^([a-z]+://)?([^/@]*@)?github\.com[:/]{}(\.git)?/?$", regex::escape(name));
    regex::Regex::new(&form).expect("the pattern is valid").is_match(url)
}

fn fetch_error(fault: &Fault) -> Option<&FetchError> {
    match fault {
        Fault::Harness(error) => error.downcast_ref(),
        Fault::Mistake(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Written;
    use crate::host::{Host, git};
    use crate::model::Location;

    #[test]
    fn only_the_default_recipe_on_the_upstream_repository_is_looked_for_unasked() {
        let folder = tempfile::tempdir().unwrap();
        let host = Host::silent(&folder.path().join("store"));
        let compiler = crate::ecosystem::named(&Written::nowhere("julia".to_owned())).unwrap().info().compiler;
        let takes =
            |source: GitSource| takes_published(compiler, &source, &Repository::at(&host, &source.repository).unwrap());
        let at = |url: &str| GitSource::new(Location::Url(url.to_owned()));
        let upstream = || at("https://github.com/JuliaLang/julia");
        assert!(takes(upstream()) && takes(at("git@github.com:julialang/julia.git")));
        assert!(takes(GitSource { buildflags: vec!["LLVM_ASSERTIONS = 1".into()], ..upstream() }));
        for other in ["https://github.com/me/julia", "https://example.org/github.com/JuliaLang/julia"] {
            assert!(!takes(at(other)) && takes(GitSource { prebuilt: Some(true), ..at(other) }));
        }
        for own in [
            GitSource { prebuilt: Some(false), ..upstream() },
            GitSource { prebuilt: Some(true), buildflags: vec!["LLVM_ASSERTIONS=0".into()], ..upstream() },
            GitSource { debug: true, ..upstream() },
            GitSource { builder: Some("mine".into()), ..upstream() },
            GitSource { buildcommands: Some("make".into()), ..upstream() },
            GitSource { preparation: Some("make deps".into()), ..upstream() },
            GitSource { buildmounts: [("/deps".into(), "deps".into())].into(), ..upstream() },
        ] {
            assert!(!takes(own.clone()), "{own:?}");
        }

        let checkout = || GitSource::new(Location::Local(folder.path().to_owned()));
        let run = |arguments: &[&str]| assert!(git::command(folder.path()).args(arguments).status().unwrap().success());
        run(&["init", "--quiet"]);
        run(&["remote", "add", "origin", "https://github.com/me/julia"]);
        assert!(!takes(checkout()));
        run(&["remote", "add", "upstream", "https://github.com/JuliaLang/julia.git"]);
        assert!(takes(checkout()));
    }
}
