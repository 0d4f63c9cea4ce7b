//! A reduced program's place in a container, and the packages whose source is part of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::unit::Unit;
use crate::model::Program;
use crate::plan::{Inputs, Purpose};
use crate::sandbox::{Container, Input};

/// The folder of a probe's or a program's files.
pub const PROGRAMS: &str = "/pkgeval/probe";

/// What a step has besides its environment when it runs a program.
#[derive(Default)]
pub struct Overlay {
    /// The packages whose folders lie below the program's files, each under its name.
    pub folders: Vec<Arc<Unit>>,
    /// The packages that are loaded from the program's files.
    pub packages: Vec<EditedPackage>,
    /// The options of `Pkg.test` are left out.
    pub is_plain: bool,
    /// It is absent for a step that runs no program.
    pub purpose: Option<Purpose>,
}

/// A package whose source is part of a program.
pub struct EditedPackage {
    pub unit: Arc<Unit>,
    pub manifest_entry: String,
    /// Its `Project.toml`, where it has no folder to bring one.
    pub project: Option<String>,
}

/// The file whose presence in a program says that `package` is loaded as a package, and is no module of another.
pub fn project_file(package: &str) -> String {
    format!("{package}/Project.toml")
}

/// The names of the folders that the program's files lie in.
pub fn folders(program: &Program) -> BTreeSet<&str> {
    program.files.keys().filter_map(|path| Some(path.split_once('/')?.0)).collect()
}

impl Overlay {
    pub fn edits(&self, unit: &Unit) -> bool {
        self.packages.iter().any(|package| package.unit.uuid() == unit.uuid())
    }

    /// The program's own files come after this.
    pub fn add_inputs(&self, container: &mut Container, inputs: &Inputs) {
        for unit in &self.folders {
            let target = format!("{PROGRAMS}/{}", unit.package.name());
            container.inputs.push(Input::Copy { host: unit.latest_tree(inputs), target });
        }
        for EditedPackage { unit, project, .. } in &self.packages {
            let file = format!("{PROGRAMS}/{}", project_file(unit.package.name()));
            project.iter().for_each(|text| container.add_text(&file, text));
        }
    }
}
