//! Brings what cargo has downloaded into the store, in the form of vendored crates.

use std::collections::BTreeMap;
use std::path::PathBuf;

use toml::Value;

use super::folder::ResolveFolder;
use crate::config::read_text;
use crate::ecosystem::cargo::lock::Locked;
use crate::ecosystem::cargo::tool::{Metadata, Package, Refusal};
use crate::host::tree;
use crate::model::Key;
use crate::secret;
use crate::store::{EntryKind, open_up};

/// Copies the crates that one resolution has downloaded into the store.
pub struct Sources<'a> {
    resolving: &'a ResolveFolder<'a>,
    has_vendored: bool,
}

impl<'a> Sources<'a> {
    pub fn new(resolving: &'a ResolveFolder<'a>) -> Self {
        Self { resolving, has_vendored: false }
    }

    /// The key and the folder under which the store has a crate.
    pub fn keep(&mut self, locked: &Locked, package: Option<&Package>) -> Result<(Key, PathBuf), Refusal> {
        let key = Key::of("crate")
            .with(&locked.name)
            .with(&locked.version)
            .with(&locked.source)
            .with(&locked.checksum)
            .finish();
        let entry = self.resolving.tool.host.store.find_or_make(EntryKind::Downloads, key, |draft| {
            // cargo says nothing of a crate without a library, and a repository's crates lean on their workspace.
            let folder = match package {
                Some(package) if locked.index().is_some() => package.folder().to_owned(),
                _ => self.vendor()?.join(format!("{}-{}", locked.name, locked.version)),
            };
            tree::copy(&folder, &draft.data(), &|path| path == folder.join(".cargo-ok"))?;
            let (name, text) = checksum_file(locked);
            tree::overwrite(&draft.data().join(name), &text)?;
            Ok::<_, Refusal>(open_up(&draft.data())?)
        })?;
        Ok((key, entry.data()))
    }

    fn vendor(&mut self) -> Result<PathBuf, Refusal> {
        let folder = self.resolving.path("vendor");
        if !std::mem::replace(&mut self.has_vendored, true) {
            self.resolving.cargo(&[
                "vendor",
                "--respect-source-config",
                "--versioned-dirs",
                &folder.to_string_lossy(),
            ])?;
        }
        Ok(folder)
    }
}

/// The name and the text of the file that makes a folder a vendored crate.
pub fn checksum_file(locked: &Locked) -> (&'static str, String) {
    (".cargo-checksum.json", serde_json::json!({"files": {}, "package": locked.checksum}).to_string())
}

/// Local manifests give a registry by a name that only the user's settings explain.
pub fn registries(metadata: &Metadata) -> BTreeMap<String, String> {
    let locals = || metadata.packages.iter().filter(|package| package.source.is_none());
    let files =
        locals().map(|package| package.manifest_path.clone()).chain([metadata.workspace_root.join("Cargo.toml")]);
    let mut tables: Vec<toml::Table> = files.filter_map(|file| read_text(&file).ok()?.parse().ok()).collect();
    let mut found = BTreeMap::new();
    while let Some(table) = tables.pop() {
        for (key, value) in table {
            let Value::Table(inner) = value else { continue };
            let listed = locals().flat_map(|package| &package.dependencies);
            let mut listed = listed.filter(|one| *one.rename.as_ref().unwrap_or(&one.name) == key);
            let name = inner.get("registry").and_then(Value::as_str).map(String::from);
            found.extend(name.and_then(|name| Some((name, listed.find_map(|one| one.registry.clone())?))));
            tables.push(inner);
        }
    }
    // Steps are told these addresses, and the user's settings may have credentials in them.
    found.values().for_each(|index| secret::learn(index));
    found
}
