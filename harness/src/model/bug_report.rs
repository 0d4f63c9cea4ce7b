//! A difference that has been narrowed down, with all that a bug report says of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Bisection, Observation, PassBisection, Program, Reading, VariantSummary};

/// All that is known of one difference between two variants.
pub struct BugReport {
    pub origin: Origin,
    /// The difference, in words.
    pub change: String,
    /// The baseline's, and the other variant's. Their results are those of the reduced program, if there is one.
    pub sides: [Side; 2],
    /// What each side saw before anything was reduced. Only then is a probe's code read.
    pub original_readings: [Reading; 2],
    pub reduced: Option<Reduced>,
    pub bisection: Option<Bisection>,
    pub pass: Option<PassBisection>,
    pub ir: Option<Ir>,
    /// The packages and probes of a run that have this cause.
    pub affected: Vec<String>,
    /// What could not be had, and why.
    pub notes: Vec<(String, String)>,
}

/// The package or the probe in which a difference was found.
#[derive(Clone)]
pub struct Origin {
    pub name: String,
    pub is_probe: bool,
    pub version: Option<String>,
}

/// One of the two variants in a bug report, with its result.
pub struct Side {
    pub variant: VariantSummary,
    /// Where its compiler came from. A bug report is public, so this names no path and no address.
    pub source: &'static str,
    /// The names of the variables that the variant sets. Their values may be secret.
    pub variables: Vec<String>,
    pub seen: Observation,
}

/// The smallest program that is known to show a difference.
pub struct Reduced {
    /// The name under which code blocks are highlighted.
    pub language: &'static str,
    pub program: Program,
    /// The name that the program's main file is saved under.
    pub main: String,
    pub instructions: Instructions,
    /// Of all the source that has been part of the program.
    pub original_lines: usize,
    /// Whether no edit is left to try.
    pub is_finished: bool,
}

/// How to run a program without pkgeval.
#[derive(Debug, Clone, Default)]
pub struct Instructions {
    /// Without the variant's own arguments.
    pub commands: Vec<Vec<String>>,
    /// Those that pin its environment or describe its packages, each with its path.
    pub files: Vec<(String, String)>,
    /// The packages that it still loads, with their versions.
    pub packages: Vec<String>,
    /// The packages over whose folders its files must be laid, with their versions.
    pub overlaid: Vec<String>,
}

/// LLVM IR that shows a difference.
#[derive(Debug, Clone, Default)]
pub struct Ir {
    /// By their names.
    pub files: BTreeMap<String, String>,
    /// For a crash inside LLVM.
    pub crash: Option<IrCrash>,
}

/// How a module crashes LLVM's own tools.
#[derive(Debug, Clone)]
pub struct IrCrash {
    pub file: String,
    /// The pass before which it was taken.
    pub pass: String,
    pub command: String,
    pub check: IrCheck,
}

/// How far the toolchain's LLVM has let a module be tried.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IrCheck {
    NotTried,
    NotShown,
    Shown,
    Reduced { from_lines: usize },
}

/// What `run --narrow` or `run --bisect` has found of one cause.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Narrowed {
    /// For a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bisection: Option<Bisection>,
    /// The bug report and the files beside it, relative to the run's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Of the reduced program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<usize>,
    /// Whether the reduction was stopped while it had edits left to try.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut_short: bool,
}

impl BugReport {
    /// Those that go with it, by their paths.
    pub fn files(&self) -> BTreeMap<String, String> {
        let mut files = self.ir.as_ref().map(|ir| ir.files.clone()).unwrap_or_default();
        if let Some(reduced) = &self.reduced {
            files.extend(reduced.sources().map(|(path, text)| (path.to_owned(), text.to_owned())));
            files.extend(reduced.instructions.files.iter().cloned());
        }
        files
    }
}

impl Reduced {
    /// By the paths that they are saved under, the main one first.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &str)> {
        let Program { main, files, needs_package_files, .. } = &self.program;
        let others =
            files.iter().filter(move |(path, text)| *path != main && (*needs_package_files || !text.trim().is_empty()));
        [(&self.main, &files[main])].into_iter().chain(others).map(|(path, text)| (path.as_str(), &**text))
    }
}

impl Instructions {
    /// Adds the files that only `other`, which are for another variant, have. No text is given twice.
    pub fn with_files_of(mut self, other: Self) -> Self {
        for (path, text) in std::mem::take(&mut self.files).into_iter().chain(other.files) {
            if self.files.iter().all(|(known, same)| *known != path && *same != text) {
                self.files.push((path, text));
            }
        }
        self
    }
}
