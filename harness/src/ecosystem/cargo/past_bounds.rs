//! `past_bounds`: copies of a variant's own crates, with versions that their dependents' bounds admit.
//!
//! cargo cannot be told to ignore a bound, and takes a published crate's bounds from the index. So it is
//! the library's manifest that changes.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use semver::Version;
use toml::{Table, Value};

use super::choice::Choice;
use super::local::{Local, Locals, Tree};
use super::lock::Lock;
use super::resolve::{self, Request};
use super::selected::Selected;
use super::tool::Refusal;
use crate::config::read_text;
use crate::fault::Fault;
use crate::host::surroundings::Frozen;
use crate::host::tree;
use crate::store::Store;

/// For each variant its own crates as they are offered past a bound, or none if no version would change.
pub fn copies(selected: &Selected<'_>) -> Result<Vec<Locals>, Fault> {
    let has_dependents =
        selected.choices.iter().any(|one| !selected.local(&one.name).is_some_and(Local::is_of_variant));
    if selected.config.packages.past_bounds != Some(true) || !has_dependents {
        return Ok(Vec::new());
    }
    let for_variant = |locals: &Locals| {
        let own = Vec::from_iter(locals.values().filter(|local| local.is_of_variant()));
        let mut versions = BTreeMap::new();
        for local in &own {
            let baseline = selected.locals[0].get(&local.name).map(|baseline| release(&baseline.version));
            // Only the first release of a series can be ahead of all that is published.
            let may_be_ahead = local.is_for_publishing && release(&local.version) == series(&local.version);
            let published = if may_be_ahead { newest_published(selected, &local.name)? } else { None };
            versions.insert(local.name.as_str(), stands_for(&local.version, [published, baseline]));
        }
        if own.iter().all(|local| local.version == versions[local.name.as_str()]) {
            return Ok(Locals::new());
        }
        Ok(with_versions(&selected.tool.host.store, &own, &versions)?)
    };
    selected.locals.iter().map(for_variant).collect()
}

/// A new major version stands for the first of the `earlier` ones that it follows, and a pre-release for its release.
fn stands_for(version: &Version, earlier: [Option<Version>; 2]) -> Version {
    earlier.into_iter().flatten().find(|earlier| series(earlier) < series(version)).unwrap_or(release(version))
}

fn release(version: &Version) -> Version {
    Version { pre: semver::Prerelease::EMPTY, ..version.clone() }
}

/// The first of the versions that cargo takes for compatible with this one.
fn series(version: &Version) -> Version {
    match (version.major, version.minor) {
        (0, 0) => Version::new(0, 0, version.patch),
        (0, minor) => Version::new(0, minor, 0),
        (major, _) => Version::new(major, 0, 0),
    }
}

fn newest_published(selected: &Selected<'_>, name: &str) -> Result<Option<Version>, Fault> {
    let choice = Choice { default_features: false, ..Choice::plain(name) };
    let request = Request { own: None, patches: Vec::new(), seed: Lock::default(), ..selected.request(&choice, 0) };
    match resolve::survey(&selected.tool, &request) {
        Ok(lock) => Ok(resolve::published_subject(&lock).map(|published| published.version.clone())),
        Err(Refusal::Unresolvable(_)) => Ok(None),
        Err(Refusal::Fault(fault)) => Err(fault),
    }
}

fn with_versions(store: &Store, own: &[&Local], versions: &BTreeMap<&str, Version>) -> io::Result<Locals> {
    let mut manifests = BTreeMap::from_iter(own.iter().map(|local| (&*local.workspace, None)));
    manifests.extend(own.iter().map(|local| (&*local.place, Some(&versions[local.name.as_str()]))));
    let mut copies = BTreeMap::new();
    for original in own.iter().flat_map(|local| &local.trees) {
        if !copies.contains_key(original) {
            copies.insert(original, copy(store, original, &manifests)?);
        }
    }
    let changed = own.iter().map(|&local| Local {
        version: versions[local.name.as_str()].clone(),
        trees: local.trees.iter().map(|original| copies[original].clone()).collect(),
        ..local.clone()
    });
    Ok(changed.map(|local| (local.name.clone(), local)).collect())
}

/// `manifests` has the places of those to change, each with its crate's new version.
fn copy(store: &Store, original: &Tree, manifests: &BTreeMap<&Path, Option<&Version>>) -> io::Result<Tree> {
    let mut draft = store.draft()?;
    draft.is_private = store.is_private(&original.folder);
    tree::copy(&original.folder, &draft.data(), &tree::nothing)?;
    for (place, version) in manifests {
        let Ok(inner) = place.strip_prefix(&original.place) else { continue };
        let file = draft.data().join(inner).canonicalize()?.join("Cargo.toml");
        if !file.starts_with(draft.data()) {
            return Err(io::Error::other(format!("the link {} leads out of its workspace", inner.display())));
        }
        let text = read_text(&file).map_err(|mistake| io::Error::other(mistake.message))?;
        tree::overwrite(&file, &rewrite(text.parse().map_err(io::Error::other)?, *version).to_string())?;
    }
    Ok(Tree::at(original.place.clone(), Frozen::keep(store, draft)?))
}

/// The crates of a workspace often bound each other's versions, which would no longer fit.
fn rewrite(mut manifest: Table, version: Option<&Version>) -> Table {
    if let (Some(Value::Table(package)), Some(version)) = (manifest.get_mut("package"), version) {
        package.insert("version".to_owned(), version.to_string().into());
    }
    let mut pending = vec![(&mut manifest, false)];
    while let Some((table, is_list)) = pending.pop() {
        for (key, inner) in table.iter_mut().filter_map(|(key, value)| Some((key, value.as_table_mut()?))) {
            if !is_list {
                pending.push((inner, key.ends_with("dependencies")));
            } else if inner.contains_key("path") {
                inner.remove("version");
            }
        }
    }
    manifest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_stands_for_its_release_or_for_the_series_before() {
        for (own, published, baseline, expected) in [
            ("1.6.0-dev", "", "1.5.0", "1.6.0"),
            ("1.5.1", "", "1.5.0", "1.5.1"),
            ("2.0.0", "1.7.2", "1.5.0", "1.7.2"),
            ("2.0.0-dev", "1.7.2", "2.0.0", "1.7.2"),
            ("2.0.0", "2.0.0", "2.0.0", "2.0.0"),
            ("2.0.0", "", "1.5.0", "1.5.0"),
            ("0.4.0-rc.1", "0.3.9", "0.4.0", "0.3.9"),
            ("1.0.0", "0.9.3", "", "0.9.3"),
        ] {
            let earlier = [published, baseline].map(|text| text.parse().ok());
            assert_eq!(stands_for(&own.parse().unwrap(), earlier).to_string(), expected, "{own}");
        }
    }

    #[test]
    fn only_bounds_between_folders_are_dropped() {
        let manifest = |version: &str, bound: &str| {
            let text = format!(
                "package = {{ name = 'a', version = {version} }}\n\
                 workspace.dependencies.b = {{ path = 'b'{bound} }}\n\
                 target.x.build-dependencies.c = {{ path = 'c'{bound} }}\n\
                 dependencies = {{ d = {{ version = '2' }}, path = '1' }}"
            );
            text.parse::<Table>().unwrap()
        };
        let rewritten = rewrite(manifest("{ workspace = true }", ", version = '=2.0.0'"), Some(&Version::new(1, 7, 2)));
        assert_eq!(rewritten, manifest("'1.7.2'", ""));
    }
}
