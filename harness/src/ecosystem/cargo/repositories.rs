//! `git`: the crates of repositories, which are evaluated as local ones are but replace nothing.

use std::collections::BTreeMap;

use super::local::{self, Local};
use super::tool::Tool;
use crate::config::Written;
use crate::fault::Fault;
use crate::host::git::Repository;
use crate::model::{Location, without_credentials};

/// The place of a repository's files.
const PLACE: &str = "repository";

/// A repository that the configuration names.
pub struct GitCrates {
    pub location: Location,
    /// A branch, a tag or a commit. Without one, its `HEAD`.
    pub rev: Option<String>,
}

/// The crates of all repositories, as of one commit of each.
#[derive(Default)]
pub struct Repositories {
    /// In the order of the configuration.
    pub commits: Vec<String>,
    /// By their labels, each with the place of its commit.
    pub crates: BTreeMap<String, (Local, usize)>,
}

/// `saved` has the commits that a saved plan has fixed, if there is one.
pub fn read(tool: &Tool<'_>, sources: &[Written<GitCrates>], saved: &[String]) -> Result<Repositories, Fault> {
    let mut read = Repositories::default();
    for (place, source) in sources.iter().enumerate() {
        let files = tool.host.store.scratch_path();
        let export = || {
            let repository = Repository::at(tool.host, &source.value.location)?;
            let commit =
                repository.commit(saved.get(place).or(source.value.rev.as_ref()).map_or("HEAD", String::as_str))?;
            repository.export(&commit, files.path())?;
            Ok::<_, Fault>(commit)
        };
        read.commits.push(export().map_err(|fault| fault.at(&source.place))?);
        let name = source.value.short_name();
        if !files.path().join("Cargo.toml").exists() {
            return Err(source.mistake(format!("{name} has no Cargo.toml at its top")).into());
        }
        let folder = Written { value: files.path().to_owned(), place: source.place.clone() };
        for local in local::read(tool, &[folder], PLACE)?.into_values() {
            // The repository may be a stranger's, whose manifest must not bring this machine's files into a step.
            if local.trees.iter().any(|tree| tree.place != std::path::Path::new(PLACE)) {
                return Err(source.mistake(format!("a manifest of {name} names a folder outside it")).into());
            }
            if read.crates.insert(format!("{}@{name}", local.name), (local, place)).is_some() {
                return Err(source.mistake(format!("{name} is selected twice")).into());
            }
        }
    }
    Ok(read)
}

impl GitCrates {
    /// Such as `owner/repository#branch`.
    fn short_name(&self) -> String {
        let (whole, parts) = match &self.location {
            Location::Url(url) => (without_credentials(url), 2),
            Location::Local(folder) => (folder.display().to_string(), 1),
        };
        let all = Vec::from_iter(whole.trim_end_matches('/').trim_end_matches(".git").split(['/', ':']));
        let name = all[all.len().saturating_sub(parts)..].join("/");
        self.rev.as_ref().map_or(name.clone(), |rev| format!("{name}#{rev}"))
    }
}
