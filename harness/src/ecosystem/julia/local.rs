//! Packages in the user's own folders.

use std::path::Path;
use std::sync::Arc;

use super::layout::Layout;
use super::project::Project;
use super::release::{Origin, Release};
use super::resolve::Overrides;
use super::workspace;
use crate::config::Written;
use crate::fault::{Fault, with_causes};
use crate::host::{Host, tree};

/// Freezes the package at `path`, and those that it takes from its `[sources]` or its workspace, and adds them to `locals`.
pub fn add(host: &Host, locals: &mut Overrides, path: &Written<impl AsRef<Path>>) -> Result<Arc<Release>, Fault> {
    let folder = path.value.as_ref();
    let invalid = |error| path.mistake(format!("in {}, {}", folder.display(), with_causes(&error)));
    let no_package =
        || path.mistake(format!("{} is no package: it needs a Project.toml with a name and a uuid", folder.display()));
    let project = Project::read(folder).map_err(invalid)?.ok_or_else(no_package)?;
    let (hash, copy) = tree::snapshot(&host.store, folder)?;
    let config = path.place.as_ref().and_then(|place| place.file.path.canonicalize().ok());
    let layout = Layout::of(&host.store, folder, (hash, &copy.data()), config.as_deref().and_then(Path::parent))?;
    let origin = Origin::Local(hash, layout.map(Arc::new));
    let release = Arc::new(project.release(origin).map_err(invalid)?.ok_or_else(no_package)?);
    if let Some(other) = locals.values().find(|other| other.uuid == release.uuid || other.name == release.name) {
        return match other.tree() == release.tree() {
            true => Ok(Arc::clone(other)),
            false => {
                Err(path.mistake(format!("two local packages have the name or the uuid of {}", release.name)).into())
            }
        };
    }
    locals.insert(release.uuid, Arc::clone(&release));
    let tests = Project::read(&folder.join("test")).map_err(invalid)?.unwrap_or_default();
    let sources = project.source_paths().map(|path| folder.join(path));
    let sources = sources.chain(tests.source_paths().map(|path| folder.join("test").join(path)));
    let members = workspace::members(folder).into_iter();
    let members = members.filter(|(uuid, _)| *uuid != release.uuid && (project.lists(*uuid) || tests.lists(*uuid)));
    for source in sources.chain(members.map(|(_, folder)| folder)).filter_map(|source| source.canonicalize().ok()) {
        add(host, locals, &Written { value: source, place: path.place.clone() })?;
    }
    Ok(release)
}
