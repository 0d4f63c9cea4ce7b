//! The folder of one cause's bug report, within a run's.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::replace::remove_logs;
use crate::host::{output, tree};
use crate::model::{CAUSES, file_name};
use crate::secret;

const ISSUE: &str = "issue.md";

/// `causes/NAME`, with a name that no other cause and no file of the user's has.
pub struct CauseFolder {
    root: PathBuf,
    name: String,
    /// What it holds, as paths within the run's folder.
    written: RefCell<Vec<String>>,
}

impl CauseFolder {
    pub fn new(root: &Path, subject: &str) -> Self {
        let first = format!("{CAUSES}/{}", file_name(subject));
        let mut names = std::iter::once(first.clone()).chain((2..).map(|number| format!("{first}-{number}")));
        let name = names.find(|name| root.join(name).symlink_metadata().is_err()).unwrap_or_default();
        Self { root: root.to_owned(), name, written: RefCell::default() }
    }

    /// Replaces all that it has written before. `files` are by their paths within it.
    pub fn save(&self, issue: &str, files: &BTreeMap<String, String>) -> io::Result<()> {
        let texts = files.iter().map(|(path, text)| (path.as_str(), text.as_str())).chain([(ISSUE, issue)]);
        let texts = Vec::from_iter(texts.map(|(path, text)| (format!("{}/{path}", self.name), text)));
        let paths = Vec::from_iter(texts.iter().map(|(path, _)| path.clone()));
        let mut recorded = output::recorded(&self.root);
        recorded.extend(paths.iter().filter(|path| !self.written.borrow().contains(path)).cloned());
        output::record(&self.root, recorded)?;
        for (path, text) in texts {
            let file = self.root.join(path);
            fs::create_dir_all(file.parent().unwrap_or(&self.root))?;
            tree::replace(&file, &secret::known().mask(text))?;
        }
        let mut gone = self.written.replace(paths);
        gone.retain(|path| !self.written.borrow().contains(path) && self.root.join(path).exists());
        remove_logs(&gone, &self.root)
    }

    /// That of its bug report, and those of the other files.
    pub fn paths(&self) -> (Option<String>, Vec<String>) {
        let mut paths = self.written.borrow().clone();
        (paths.pop(), paths)
    }
}
