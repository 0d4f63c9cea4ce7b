//! Crates and workspaces in the user's own folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::tool::{Metadata, Refusal, Tool};
use crate::config::{Written, read_text};
use crate::fault::Fault;
use crate::host::surroundings::{Frozen, Surroundings};
use crate::host::tree;
use crate::model::Key;

/// The place of the crates that only one variant has.
pub const OF_VARIANT: &str = "variant";

/// By their names.
pub type Locals = BTreeMap<String, Local>;

/// A place is a path below the folder in which cargo is run, here or in a container.
#[derive(Debug, Clone, Serialize)]
pub struct Local {
    pub name: String,
    pub version: semver::Version,
    pub features: Vec<String>,
    /// Whether its manifest lets it be published.
    pub is_for_publishing: bool,
    pub place: PathBuf,
    pub workspace: PathBuf,
    /// Whether cargo would take a target folder in its usual place for a member of the workspace, and fail.
    pub lists_target_folder: bool,
    /// Its workspace, and all that this points to.
    pub trees: Vec<Tree>,
    /// The files of the repositories that those are part of, and their `.git` folders.
    pub repositories: Vec<Tree>,
    /// What its links and includes lead to outside the workspaces.
    pub linked: Option<Tree>,
}

impl Local {
    pub fn is_of_variant(&self) -> bool {
        self.place.starts_with(OF_VARIANT)
    }

    /// All that its code can see. A tree is laid over those before it.
    pub fn layers(&self) -> impl Iterator<Item = &Tree> + Clone {
        self.repositories.iter().chain(&self.trees).chain(&self.linked)
    }
}

/// A folder as the store has frozen it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Tree {
    pub place: PathBuf,
    content: Key,
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Tree {
    pub fn at(place: PathBuf, Frozen { key, folder }: Frozen) -> Self {
        Self { place, content: key, folder }
    }
}

/// The crates at `paths`, where a workspace means all its members. They get places below `top`, and
/// lie there as they do here, so that the paths between them hold.
pub fn read(tool: &Tool<'_>, paths: &[Written<PathBuf>], top: &str) -> Result<Locals, Fault> {
    let mut workspaces = BTreeMap::new();
    let mut families = Vec::new();
    for path in paths {
        families.push(family(tool, &path.value, &mut workspaces).map_err(|refusal| unreadable(path, refusal))?);
    }
    let store = &tool.host.store;
    let outermost = |root: &PathBuf| workspaces.keys().find(|outer| root.starts_with(outer)).cloned();
    let surroundings = families.iter().map(|roots| {
        Surroundings::of(store, roots.iter().filter_map(outermost).collect(), Some(&tool.folder), included)
    });
    let surroundings = Vec::from_iter(surroundings);
    let holds_all =
        |folder: &&Path| surroundings.iter().flat_map(Surroundings::paths).all(|path| path.starts_with(folder));
    let common = workspaces.keys().next().and_then(|root| root.ancestors().find(holds_all)).unwrap_or(Path::new("/"));
    let place =
        |folder: &Path| PathBuf::from_iter(Path::new(top).iter().chain(folder.iter().skip(common.iter().count())));

    let mut frozen = BTreeMap::new();
    for repository in BTreeSet::from_iter(surroundings.iter().flat_map(|seen| &seen.repositories)) {
        let (top, is_whole) = (place(&repository.top), |seen: &Surroundings| seen.roots.contains(&repository.top));
        let is_needed = surroundings.iter().any(|seen| seen.repositories.contains(repository) && !is_whole(seen));
        let files = if is_needed { repository.files(store)? } else { None };
        let history = repository.history(store)?.map(|history| Tree::at(top.join(".git"), history));
        frozen.insert(repository, Vec::from_iter(files.map(|files| Tree::at(top, files)).into_iter().chain(history)));
    }

    let mut locals = Locals::new();
    for ((path, roots), seen) in paths.iter().zip(families).zip(&surroundings) {
        let mut trees = Vec::new();
        for root in &seen.roots {
            let (hash, entry) = tree::snapshot(store, root)?;
            trees.push(Tree::at(place(root), Frozen { key: hash.key(), folder: entry.data() }));
        }
        let repositories = Vec::from_iter(seen.repositories.iter().flat_map(|one| &frozen[one]).cloned());
        let linked = seen.linked.freeze(store, common)?.map(|linked| Tree::at(top.into(), linked));
        for package in workspaces[&roots[0]].members_at(&path.value) {
            let (name, version) = (package.name.clone(), package.version.clone());
            let local = Local {
                name,
                version,
                features: package.features.keys().cloned().collect(),
                is_for_publishing: package.publish.as_ref().is_none_or(|registries| !registries.is_empty()),
                place: place(package.folder()),
                workspace: place(&roots[0]),
                lists_target_folder: lists_target_folder(&roots[0]),
                trees: trees.clone(),
                repositories: repositories.clone(),
                linked: linked.clone(),
            };
            if locals.insert(package.name.clone(), local).is_some_and(|other| other.place != place(package.folder())) {
                return Err(path.mistake(format!("two local crates have the name {}", package.name)).into());
            }
        }
    }
    Ok(locals)
}

/// The names of the crates that [`read`] would find at `folder`.
pub fn names(tool: &Tool<'_>, folder: &Path) -> Result<Vec<String>, Fault> {
    let workspace =
        tool.workspace(folder).map_err(|refusal| unreadable(&Written::nowhere(folder.to_owned()), refusal))?;
    Ok(workspace.members_at(folder).map(|package| package.name.clone()).collect())
}

fn unreadable(path: &Written<PathBuf>, refusal: Refusal) -> Fault {
    match refusal {
        Refusal::Unresolvable(said) => {
            path.mistake(format!("cargo cannot read {}", path.value.display())).help(said).into()
        }
        Refusal::Fault(fault) => fault,
    }
}

/// The paths upwards that the compiler or cargo would read for `file`.
fn included(file: &Path) -> Vec<PathBuf> {
    let form = match file.extension() {
        Some(extension) if extension == "rs" => regex!(concat!(
            r#"(?:include(?:_str|_bytes)?!\s*\(|#\[path\s*=)\s*"(?<near>\.\./[^"]+)""#,
            r#"|env!\("CARGO_MANIFEST_DIR"\),\s*"/(?<far>\.\./[^"]+)""#,
        )),
        _ if file.ends_with("Cargo.toml") => {
            regex!(r#"\b(?:path|build|readme|license-file)\s*=\s*"(?<near>\.\./[^"]+)""#)
        }
        _ => return Vec::new(),
    };
    let text = if file.is_file() { std::fs::read_to_string(file).unwrap_or_default() } else { String::new() };
    let path = |found: regex::Captures<'_>| match found.name("near") {
        Some(near) => Some(file.with_file_name(near.as_str())),
        None => Some(file.ancestors().find(|folder| folder.join("Cargo.toml").exists())?.join(&found["far"])),
    };
    form.captures_iter(&text).filter_map(path).collect()
}

/// The root of the workspace of `folder`, and then those of all that it points to.
fn family(tool: &Tool<'_>, folder: &Path, known: &mut BTreeMap<PathBuf, Metadata>) -> Result<Vec<PathBuf>, Refusal> {
    let (mut roots, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = pending.pop() {
        let has_it = |workspace: &&Metadata| workspace.packages.iter().any(|package| package.folder() == folder);
        let root = match known.values().find(has_it) {
            Some(workspace) => workspace.workspace_root.clone(),
            None => {
                let workspace = tool.workspace(&folder)?;
                known.entry(workspace.workspace_root.clone()).or_insert(workspace).workspace_root.clone()
            }
        };
        if !roots.contains(&root) {
            let dependencies = known[&root].packages.iter().flat_map(|package| &package.dependencies);
            pending.extend(dependencies.filter_map(|dependency| dependency.path.clone()).chain(patched(&root)));
            roots.push(root);
        }
    }
    Ok(roots)
}

fn manifest(root: &Path) -> Option<toml::Table> {
    read_text(&root.join("Cargo.toml")).ok()?.parse().ok()
}

fn lists_target_folder(root: &Path) -> bool {
    let manifest = manifest(root);
    let members =
        manifest.iter().filter_map(|manifest| manifest.get("workspace")?.get("members")?.as_array()).flatten();
    let mut first_parts = members.filter_map(|pattern| pattern.as_str()?.trim_start_matches("./").split('/').next());
    first_parts.any(|part| globset::Glob::new(part).is_ok_and(|glob| glob.compile_matcher().is_match("target")))
}

/// The folders that the `[patch]` of a workspace names.
fn patched(root: &Path) -> Vec<PathBuf> {
    let manifest = manifest(root);
    let sources =
        manifest.iter().filter_map(|manifest| manifest.get("patch")?.as_table()).flat_map(toml::Table::values);
    let patches = sources.filter_map(toml::Value::as_table).flat_map(toml::Table::values);
    patches.filter_map(|patch| root.join(patch.get("path")?.as_str()?).canonicalize().ok()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_source_names_the_files_above_it_that_it_includes() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("lib.rs");
        std::fs::write(&file, r#"include_str!("../../README"); include!("beside.rs");"#).unwrap();
        assert_eq!(super::included(&file), [folder.path().join("../../README")]);
    }
}
