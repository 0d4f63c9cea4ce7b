//! `[[probe]]` and `[[benchmark]]`: code whose behaviour and speed are compared.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Spanned;
use super::file::{File, Written, read_text};
use super::included::Included;
use super::tags::Predicate;
use crate::fault::Fault;
use crate::secret;

/// A suite of benchmarks counts as one probe, until it has run and shown what it holds.
#[derive(Debug, Clone)]
pub struct Probe {
    pub name: String,
    pub code: Code,
    /// For a suite, its one package, unless that is at `path`.
    pub packages: Vec<Written<String>>,
    pub path: Option<Written<PathBuf>>,
}

/// What a probe runs: a single program, or a package's benchmark suite.
#[derive(Debug, Clone, Serialize)]
pub enum Code {
    Program {
        /// The last part of the file's path, which stack traces show.
        file_name: String,
        text: String,
        included: Included,
        /// Whether any call into the runtime fails it.
        is_static: bool,
    },
    Suite {
        tags: Predicate,
        /// The groups to load, of a suite that loads them one by one. Empty means all.
        groups: Vec<String>,
    },
}

/// A `[[probe]]` table as it is written, before its file is read.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Raw {
    /// Its name in reports.
    pub name: Spanned<String>,
    /// A file that defines probe, and perhaps setup.
    file: Spanned<String>,
    /// The packages that it loads.
    #[serde(default)]
    packages: Vec<Spanned<String>>,
    /// Whether any call into the runtime fails it.
    #[serde(default)]
    r#static: bool,
}

impl Raw {
    pub fn validate(self, file: &File) -> Result<Probe, Fault> {
        let path = file.existing(&self.file)?;
        let text = read_text(&path).map_err(|mistake| mistake.at(file.place(self.file.span())))?;
        let included = Included::by(&path, &text).map_err(|mistake| mistake.at(file.place(self.file.span())))?;
        secret::learn_files(included.files.values().chain([&text]).map(|text| (String::new(), text.clone())));
        let code = Code::Program {
            file_name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            text,
            included,
            is_static: self.r#static,
        };
        let packages = self.packages.into_iter().map(|name| file.written(name)).collect();
        Ok(Probe { name: self.name.into_inner(), code, packages, path: None })
    }
}

/// A `[[benchmark]]` table as it is written, before validation.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawSuite {
    /// Its name in reports.
    pub name: Spanned<String>,
    /// The registered package whose suite it is.
    package: Option<Spanned<String>>,
    /// The local package whose suite it is.
    path: Option<Spanned<String>>,
    /// Selects benchmarks, as in "array" && !"simd".
    #[serde(default)]
    tags: Predicate,
    /// The groups of BaseBenchmarks to load. The default is all.
    #[serde(default)]
    groups: Vec<String>,
}

impl RawSuite {
    pub fn validate(self, file: &File) -> Result<Probe, Fault> {
        if self.package.is_some() == self.path.is_some() {
            return Err(file.mistake(&self.name, "a benchmark suite has exactly one of `package` and `path`").into());
        }
        Ok(Probe {
            name: self.name.into_inner(),
            code: Code::Suite { tags: self.tags, groups: self.groups },
            packages: self.package.into_iter().map(|name| file.written(name)).collect(),
            path: self.path.map(|path| file.written_folder(&path)).transpose()?,
        })
    }
}
