//! Reads the files of a registry's index: one for each crate, with a line of JSON for each version.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use semver::Version;
use serde::Deserialize;

use super::crate_list::{Kind, Row, precedence};
use crate::bounds;

/// The newest format of a line that cargo reads.
const FORMAT: u32 = 2;

/// What is read of every line.
#[derive(Deserialize)]
struct Heading<'a> {
    #[serde(borrow)]
    vers: Cow<'a, str>,
    yanked: Option<bool>,
    v: Option<u32>,
}

/// What is read of the newest version's line.
#[derive(Deserialize)]
struct Line {
    name: String,
    deps: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    /// The crate's real name, if the manifest renames it.
    package: Option<String>,
    #[serde(default)]
    optional: bool,
    kind: Option<String>,
    /// It is absent for a crate of the same registry.
    registry: Option<String>,
}

/// Whether this is where an index keeps a crate of that name. It may have any folders above it.
pub fn is_crate_file(file: &Path) -> bool {
    let Some(name) = file.file_name().and_then(|name| name.to_str()) else { return false };
    if !name.bytes().all(|letter| letter.is_ascii_alphanumeric() || b"-_".contains(&letter)) {
        return false;
    }
    file.ends_with(match name.len() {
        length @ ..3 => format!("{length}/{name}"),
        3 => format!("3/{}/{name}", &name[..1]),
        _ => format!("{}/{}/{name}", &name[..2], &name[2..4]),
    })
}

/// The crate of one file, unless its every version is yanked.
pub fn read(path: &Path, size: u64, mut file: impl Read) -> io::Result<Option<Row<String>>> {
    let mut read = || {
        let mut text = String::new();
        bounds::INDEX_FILE.check(size)?;
        file.read_to_string(&mut text)?;
        Ok(newest(&text)?)
    };
    read().map_err(|error: io::Error| io::Error::other(format!("in {}, {error}", path.display())))
}

fn newest(text: &str) -> serde_json::Result<Option<Row<String>>> {
    let mut usable = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let Heading { vers, yanked, v } = serde_json::from_str(line)?;
        if yanked != Some(true) && v.is_none_or(|format| format <= FORMAT) {
            usable.extend(Version::parse(&vers).ok().map(|version| (version, line)));
        }
    }
    let newest = usable.into_iter().max_by(|(one, _), (other, _)| precedence(one).cmp(&precedence(other)));
    let Some((version, line)) = newest else { return Ok(None) };
    let Line { name, deps } = serde_json::from_str(line)?;
    let dependencies = deps
        .into_iter()
        .filter(|one| one.registry.is_none())
        .map(|one| (one.package.unwrap_or(one.name), Kind::of(one.kind.as_deref() == Some("dev"), one.optional)));
    Ok(Some(Row { id: name.clone(), name, version, dependencies: dependencies.collect() }))
}
