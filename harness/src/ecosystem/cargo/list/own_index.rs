//! Finds the git repository of the index that this machine's cargo resolves against.

use std::path::{Path, PathBuf};

use fs_err as fs;
use serde::Deserialize;
use toml::{Table, toml};

use crate::config::{Written, read_text};
use crate::ecosystem::cargo::resolve::dependent_manifest;
use crate::ecosystem::cargo::tool::{Refusal, Tool};
use crate::fault::{Fault, Mistake};
use crate::model::is_url;
use crate::secret;

/// What cargo's settings call the default registry.
const DEFAULT: &str = "crates-io";

/// The part of a file of cargo's settings that can replace a registry.
#[derive(Deserialize)]
struct Settings {
    #[serde(default)]
    source: Table,
    #[serde(default)]
    include: Vec<Include>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Include {
    Plain(PathBuf),
    Table { path: PathBuf },
}

/// The `[source]` tables of cargo's settings. Of two that have a key, the first counts.
struct Sources(Vec<Table>);

/// Where a chain of replacements ends.
#[derive(Debug, PartialEq)]
enum Replacement<'a> {
    Index(&'a str),
    /// By its name.
    Registry(&'a str),
    /// A folder, a repository of sources, or a circle.
    Other,
}

/// The URL for the registry of that name, or else for the default one. It makes no request.
pub fn own_index(tool: &Tool<'_>, registry: Option<Written<&str>>) -> Result<String, Fault> {
    let (name, place) = registry.map_or((DEFAULT, None), |name| (name.value, name.place));
    let refusal = |why: &str| {
        let mistake = Mistake::new(format!("cannot list the crates of `{name}`: {why}")).at(place.clone());
        mistake.help("set `crate_list` under [packages] to its database dump or its index, as a file or a URL")
    };
    let index_of = |name: &str| match ask_cargo(tool, name) {
        Err(Refusal::Unresolvable(said)) => Err(refusal(said.lines().last().unwrap_or_default().trim()).into()),
        answer => answer.map_err(Refusal::into_fault),
    };
    let (usual, sources) = (index_of(name)?, Sources::read(&tool.folder, cargo_home(&tool.folder))?);
    let index = match sources.replacement(name, &usual) {
        None => usual,
        Some(Replacement::Index(index)) => index.to_owned(),
        Some(Replacement::Registry(name)) => index_of(name)?,
        Some(Replacement::Other) => return Err(refusal("cargo's settings replace it with no registry").into()),
    };
    secret::learn(&index);
    match is_url(&index) && !index.starts_with("sparse+") {
        true => Ok(index),
        false => Err(refusal("cargo's settings give it an index that is no git repository").into()),
    }
}

/// cargo knows the default registry by its index's repository, though it reads a sparse copy of that.
fn ask_cargo(tool: &Tool<'_>, registry: &str) -> Result<String, Refusal> {
    let (folder, mut manifest) = (tempfile::tempdir()?, dependent_manifest(None));
    manifest.extend(toml! { dependencies = { any = { version = "*", registry = registry } } });
    fs::write(folder.path().join("Cargo.toml"), manifest.to_string())?;
    let mut dependencies = tool.workspace(folder.path())?.packages.into_iter().flat_map(|root| root.dependencies);
    let source = dependencies.find_map(|one| one.source).unwrap_or_default();
    Ok(source.strip_prefix("registry+").unwrap_or(&source).to_owned())
}

/// For a cargo that starts in `folder`.
fn cargo_home(folder: &Path) -> Option<PathBuf> {
    let given = std::env::var_os("CARGO_HOME").filter(|home| !home.is_empty());
    given.map(|home| folder.join(home)).or_else(|| Some(std::env::home_dir()?.join(".cargo")))
}

impl Sources {
    /// No stable command of cargo's tells what replaces a registry.
    fn read(folder: &Path, home: Option<PathBuf>) -> Result<Self, Fault> {
        let folders = folder.ancestors().map(|above| above.join(".cargo")).chain(home);
        let file =
            |folder: PathBuf| ["config", "config.toml"].iter().map(|name| folder.join(name)).find(|it| it.exists());
        let (mut pending, mut seen, mut tables) = (Vec::from_iter(folders.filter_map(file)), Vec::new(), Vec::new());
        pending.reverse();
        while let Some(file) = pending.pop() {
            // cargo has refused the settings if an absent file is not optional.
            let Some(real) = file.canonicalize().ok().filter(|real| !seen.contains(real)) else { continue };
            seen.push(real);
            let Settings { source, include } = toml::from_str(&read_text(&file)?)
                .map_err(|error| Mistake::new(format!("cannot read {}: {}", file.display(), error.message())))?;
            tables.push(source);
            pending.extend(
                include.iter().map(|(Include::Plain(path) | Include::Table { path })| file.with_file_name(path)),
            );
        }
        Ok(Self(tables))
    }

    fn get(&self, name: &str, key: &str) -> Option<&str> {
        self.0.iter().find_map(|sources| sources.get(name)?.get(key)?.as_str())
    }

    /// For the `registry` whose usual `index` that is.
    fn replacement(&self, registry: &str, index: &str) -> Option<Replacement<'_>> {
        let names = Vec::from_iter(self.0.iter().flat_map(Table::keys).map(String::as_str));
        let plain = |url: &str| url.trim_end_matches('/').trim_end_matches(".git").to_owned();
        let has_index = |name: &&str| self.get(name, "registry").is_some_and(|own| plain(own) == plain(index));
        let mut name = if registry == DEFAULT { DEFAULT } else { names.iter().copied().find(has_index)? };
        for _ in 0..=names.len() {
            let Some(next) = self.get(name, "replace-with") else {
                let is_elsewhere =
                    ["directory", "local-registry", "git"].iter().any(|key| self.get(name, key).is_some());
                return match self.get(name, "registry") {
                    Some(index) => Some(Replacement::Index(index)),
                    None if is_elsewhere => Some(Replacement::Other),
                    None => (name != registry).then_some(Replacement::Registry(name)),
                };
            };
            name = next;
        }
        Some(Replacement::Other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_is_followed_to_its_end() {
        let mirror = "source.mirror.registry = 'file:///mirror'";
        let twice = format!("source.crates-io.replace-with = 'next'\nsource.next.replace-with = 'mirror'\n{mirror}");
        let named = format!("source.any = {{ registry = 'file:///own.git', replace-with = 'mirror' }}\n{mirror}");
        for (settings, registry, expected) in [
            (mirror, DEFAULT, None),
            (&twice, DEFAULT, Some(Replacement::Index("file:///mirror"))),
            (&twice, "own", None),
            (&named, "own", Some(Replacement::Index("file:///mirror"))),
            ("source.crates-io.replace-with = 'near'", DEFAULT, Some(Replacement::Registry("near"))),
            ("source.crates-io.replace-with = 'v'\nsource.v.directory = 'v'", DEFAULT, Some(Replacement::Other)),
            ("source.crates-io.replace-with = 'crates-io'", DEFAULT, Some(Replacement::Other)),
        ] {
            let sources = Sources(vec![toml::from_str::<Settings>(settings).unwrap().source]);
            assert_eq!(sources.replacement(registry, "file:///own"), expected, "{settings}");
        }
    }

    #[test]
    fn the_nearest_settings_count_and_then_those_that_they_include_last() {
        let top = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("a/b/.cargo/config.toml", "include = ['1.toml', { path = '2.toml' }, 'absent.toml']\nsource.s.a = 'b'"),
            ("a/b/.cargo/1.toml", "source.s = { a = '1', b = '1', c = '1' }"),
            ("a/b/.cargo/2.toml", "source.s = { a = '2', b = '2' }"),
            ("a/.cargo/config", "source.s = { c = 'a', d = 'a' }"),
            ("a/.cargo/config.toml", "source.s.e = 'ignored'"),
            ("home/config.toml", "source.s = { d = 'home', e = 'home' }"),
        ] {
            fs::create_dir_all(top.path().join(file).parent().unwrap()).unwrap();
            fs::write(top.path().join(file), text).unwrap();
        }
        let sources = Sources::read(&top.path().join("a/b"), Some(top.path().join("home"))).unwrap();
        assert_eq!(["a", "b", "c", "d", "e"].map(|key| sources.get("s", key).unwrap()), ["b", "2", "1", "a", "home"]);
    }
}
