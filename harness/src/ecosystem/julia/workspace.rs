//! The packages that share a manifest with a local package, through `[workspace]`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::project::Project;

/// Every package of the workspace that `folder` is the root or a member of, with those in its members' `[sources]`.
/// A project that cannot be read is passed over, and the resolver then misses it by name.
pub fn members(folder: &Path) -> Vec<(Uuid, PathBuf)> {
    let Ok(own) = folder.canonicalize() else { return Vec::new() };
    let workspaces =
        own.ancestors().map(projects_below).filter(|projects| projects.len() > 1 && projects.contains(&own));
    let mut folders = workspaces.last().unwrap_or_default();
    for member in folders.clone() {
        let project = read(&member).unwrap_or_default();
        folders.extend(project.source_paths().filter_map(|path| member.join(path).canonicalize().ok()));
    }
    folders.into_iter().filter_map(|folder| Some((read(&folder)?.uuid?, folder))).collect()
}

/// `root` and its members, whose own members count too.
fn projects_below(root: &Path) -> BTreeSet<PathBuf> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![root.to_owned()]);
    while let Some(folder) = pending.pop() {
        if let Some(project) = read(&folder)
            && found.insert(folder.clone())
        {
            pending.extend(project.workspace.projects.iter().filter_map(|path| folder.join(path).canonicalize().ok()));
        }
    }
    found
}

fn read(folder: &Path) -> Option<Project> {
    Project::read(folder).ok()?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_finds_the_root_and_its_siblings_and_a_stranger_finds_none() {
        let root = tempfile::tempdir().unwrap();
        let workspace = "[workspace]\nprojects = [\"lib/A\", \"lib/B\", \".\"]";
        for (number, (folder, rest)) in (1..).zip([("", workspace), ("lib/A", ""), ("lib/B", ""), ("lib/C", "")]) {
            std::fs::create_dir_all(root.path().join(folder)).unwrap();
            let project = format!("uuid = \"{}\"\n{rest}", Uuid::from_u128(number));
            std::fs::write(root.path().join(folder).join("Project.toml"), project).unwrap();
        }
        let found = |folder| Vec::from_iter(members(&root.path().join(folder)).iter().map(|(uuid, _)| uuid.as_u128()));
        assert_eq!([found(""), found("lib/B"), found("lib/C")], [vec![1, 2, 3], vec![1, 2, 3], vec![]]);
    }
}
