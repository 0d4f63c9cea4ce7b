//! The source files that a reduction makes smaller.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::Key;

/// Source files, with what they still need of the package that they came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Program {
    /// The path of the file that is run or compiled.
    pub main: String,
    /// By their paths, with `/` between the parts.
    pub files: BTreeMap<String, Arc<str>>,
    /// Whether the files lie over their packages' own folders. An empty one then hides the original.
    pub needs_package_files: bool,
    /// Whether it takes the options with which the ecosystem runs tests.
    pub needs_test_options: bool,
}

impl Program {
    /// One file that needs nothing.
    pub fn of_file(path: &str, text: &str) -> Self {
        let files = BTreeMap::from([(path.to_owned(), text.into())]);
        Self { main: path.to_owned(), files, needs_package_files: false, needs_test_options: false }
    }

    /// Those that are not blank.
    pub fn lines(&self) -> usize {
        self.files.values().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty()).count()
    }

    pub fn is_one_file(&self) -> bool {
        !self.needs_package_files && self.files.iter().all(|(path, text)| *path == self.main || text.trim().is_empty())
    }

    pub fn key(&self) -> Key {
        let files =
            Vec::from_iter(self.files.iter().map(|(path, text)| (path, *blake3::hash(text.as_bytes()).as_bytes())));
        Key::of("program").with(&(&self.main, files, self.needs_package_files, self.needs_test_options)).finish()
    }

    /// The same without the packages' folders, and so without the empty files that hid theirs.
    pub fn without_package_files(&self) -> Self {
        let mut program = Self { needs_package_files: false, ..self.clone() };
        program.files.retain(|path, text| *path == self.main || !text.trim().is_empty());
        program
    }
}
