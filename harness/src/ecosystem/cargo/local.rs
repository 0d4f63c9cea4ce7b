//! Crates and workspaces in the user's own folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::tool::{Metadata, Refusal, Tool};
use crate::config::{Written, read_text};
use crate::fault::Fault;
use crate::host::tree::{self, TreeHash};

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
    pub place: PathBuf,
    pub workspace: PathBuf,
    /// Its workspace, and all that this points to.
    pub trees: Vec<Tree>,
}

impl Local {
    pub fn is_of_variant(&self) -> bool {
        self.place.starts_with(OF_VARIANT)
    }
}

/// A folder as the store has frozen it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Tree {
    pub place: PathBuf,
    hash: TreeHash,
    #[serde(skip)]
    pub folder: PathBuf,
}

/// The crates at `paths`, where a workspace means all its members. They get places below `top`, and
/// lie there as they do here, so that the paths between them hold.
pub fn read(tool: &Tool<'_>, paths: &[Written<PathBuf>], top: &str) -> Result<Locals, Fault> {
    let mut workspaces = BTreeMap::new();
    let mut families = Vec::new();
    for path in paths {
        families.push(family(tool, &path.value, &mut workspaces).map_err(|refusal| match refusal {
            Refusal::Unresolvable(said) => {
                path.mistake(format!("cargo cannot read {}", path.value.display())).help(said).into()
            }
            Refusal::Fault(fault) => fault,
        })?);
    }
    let holds_all = |folder: &&Path| workspaces.keys().all(|root| root.starts_with(folder));
    let common = workspaces.keys().next().and_then(|root| root.ancestors().find(holds_all)).unwrap_or(Path::new("/"));
    let place =
        |folder: &Path| PathBuf::from_iter(Path::new(top).iter().chain(folder.iter().skip(common.iter().count())));
    let outermost = |root: &Path| workspaces.keys().find(|outer| root.starts_with(outer)).cloned();

    let mut locals = Locals::new();
    for (path, roots) in paths.iter().zip(families) {
        let mut trees = Vec::new();
        for root in BTreeSet::from_iter(roots.iter().filter_map(|root| outermost(root))) {
            let (hash, entry) = tree::snapshot(&tool.host.store, &root)?;
            trees.push(Tree { place: place(&root), hash, folder: entry.data() });
        }
        let members = workspaces[&roots[0]].packages.iter();
        for package in members.filter(|package| path.value == roots[0] || path.value == package.folder()) {
            let (name, version) = (package.name.clone(), package.version.clone());
            let local = Local {
                name,
                version,
                features: package.features.keys().cloned().collect(),
                place: place(package.folder()),
                workspace: place(&roots[0]),
                trees: trees.clone(),
            };
            if locals.insert(package.name.clone(), local).is_some_and(|other| other.place != place(package.folder())) {
                return Err(path.mistake(format!("two local crates have the name {}", package.name)).into());
            }
        }
    }
    Ok(locals)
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

/// The folders that the `[patch]` of a workspace names.
fn patched(root: &Path) -> Vec<PathBuf> {
    let manifest: Option<toml::Table> = read_text(&root.join("Cargo.toml")).ok().and_then(|text| text.parse().ok());
    let sources =
        manifest.iter().filter_map(|manifest| manifest.get("patch")?.as_table()).flat_map(toml::Table::values);
    let patches = sources.filter_map(toml::Value::as_table).flat_map(toml::Table::values);
    patches.filter_map(|patch| root.join(patch.get("path")?.as_str()?).canonicalize().ok()).collect()
}
