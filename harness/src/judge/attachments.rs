//! Names the files that a run's results point to. Writing them is left to the run's folder.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::model::{Key, LOGS, file_name};
use crate::plan::{Rerun, StepId, Steps};

/// What is to be written.
pub enum Content {
    CopyOf(Box<Path>),
    Bytes(Vec<u8>),
}

/// Each method gives a file's path within the run's folder, and the same path for the same file.
#[derive(Default)]
pub struct Attachments {
    /// In lower case, since the folder may be copied to a file system that ignores case.
    taken: HashSet<String>,
    paths: HashMap<Key, String>,
    unwritten: Vec<(String, Content)>,
}

impl Attachments {
    /// It gives none of the paths `taken`.
    pub fn avoiding(taken: impl Iterator<Item = String>) -> Self {
        Self { taken: taken.map(|path| path.to_lowercase()).collect(), ..Self::default() }
    }

    /// The log of `step`, if it has run.
    pub fn step_log(&mut self, steps: &Steps, step: StepId) -> Option<String> {
        let (entry, step) = (steps.entry(step)?, &steps.graph[step]);
        let rerun = match step.rerun {
            None => String::new(),
            Some(Rerun::Attempt(number)) => format!(".attempt{number}"),
            Some(Rerun::Recheck) => ".recheck".to_owned(),
            Some(Rerun::Debugger(_)) => ".debugger".to_owned(),
            Some(Rerun::Allocations) => ".allocations".to_owned(),
            Some(Rerun::Timing(round)) => format!(".timing{round}"),
        };
        let stem = stem(&step.variant, &format!("{}.{}{rerun}", step.name(), step.kind));
        Some(self.add(entry.id, &stem, "log", Content::CopyOf(entry.log().into())))
    }

    pub fn file(&mut self, variant: &str, name: &str, extension: &str, bytes: Vec<u8>) -> String {
        let key = Key::of("attachment").with(&(variant, name, extension, blake3::hash(&bytes).as_bytes())).finish();
        self.add(key, &stem(variant, name), extension, Content::Bytes(bytes))
    }

    pub fn copy(&mut self, variant: &str, name: &str, extension: &str, source: &Path) -> String {
        let key = Key::of("copy").with(&(variant, name, source.to_string_lossy())).finish();
        self.add(key, &stem(variant, name), extension, Content::CopyOf(source.into()))
    }

    /// It lies among the logs, which are replaced with the run.
    pub fn picture(&mut self, svg: String) -> String {
        self.add(Key::of("picture").with(&svg).finish(), &format!("{LOGS}/ratios"), "svg", Content::Bytes(svg.into()))
    }

    pub fn take_unwritten(&mut self) -> Vec<(String, Content)> {
        std::mem::take(&mut self.unwritten)
    }

    fn add(&mut self, identity: Key, stem: &str, extension: &str, content: Content) -> String {
        let path = self.paths.entry(identity).or_insert_with(|| {
            let numbered = (2..).map(|number| format!("{stem}-{number}.{extension}"));
            let mut paths = std::iter::once(format!("{stem}.{extension}")).chain(numbered);
            let path = paths.find(|path| self.taken.insert(path.to_lowercase())).unwrap_or_default();
            self.unwritten.push((path.clone(), content));
            path
        });
        path.clone()
    }
}

fn stem(variant: &str, name: &str) -> String {
    format!("{LOGS}/{}/{}", file_name(variant), file_name(name))
}
