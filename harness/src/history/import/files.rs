//! Finds and reads the files to import.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fs_err as fs;
use serde::Deserialize;
use serde::de::IgnoredAny;
use walkdir::WalkDir;

use super::{ImportedResult, ImportedRun, published};
use crate::fault::{Fault, Mistake};
use crate::history::durations;
use crate::history::series::by_package;
use crate::model::Run;
use crate::store::StepCosts;
use crate::{bounds, run_folder};

const NAMES: [&str; 2] = ["db.json", "results.json"];

/// A file is taken whatever its name.
pub fn find(paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>, Fault> {
    let mut files = BTreeSet::new();
    for path in paths {
        let unreadable = |why: String| Mistake::new(format!("{} cannot be read: {why}", path.display()));
        let mut found = Vec::new();
        for entry in WalkDir::new(path) {
            let entry = entry.map_err(|error| unreadable(error.to_string()))?;
            if entry.path().is_file() && (entry.depth() == 0 || NAMES.iter().any(|name| entry.file_name() == *name)) {
                found.push(fs::canonicalize(entry.path())?);
            }
        }
        if found.is_empty() {
            return Err(Mistake::new(format!("{} holds no `{}`", path.display(), NAMES.join("` and no `"))).into());
        }
        files.extend(found);
    }
    Ok(files)
}

pub fn read(file: &Path, known: &StepCosts) -> Result<ImportedRun, Fault> {
    #[derive(Deserialize)]
    struct Header {
        format: Option<IgnoredAny>,
    }
    let neither = |why: String| {
        Mistake::new(format!("{} is neither PkgEval's db.json nor a run's results.json: {why}", file.display()))
    };
    let bytes = bounds::RESULTS.read(file).map_err(|error| neither(error.to_string()))?;
    let (json, ..) = encoding_rs::UTF_8.decode(&bytes);
    match serde_json::from_str(&json).map_err(|error| neither(error.to_string()))? {
        Header { format: Some(_) } => {
            let run = run_folder::load(file)?;
            humantime::parse_rfc3339(&run.started).map_err(|error| neither(format!("its `started`: {error}")))?;
            Ok(of_our_own(&run, known))
        }
        Header { format: None } => Ok(published::read(&json, file, known).map_err(neither)?),
    }
}

fn of_our_own(run: &Run, known: &StepCosts) -> ImportedRun {
    let results = by_package(run).into_iter().filter_map(|(name, package)| {
        let is_stored = package.candidates.iter().all(|row| row.seen.cached);
        Some(ImportedResult { package: name.to_owned(), test: package.test(run)?, is_stored })
    });
    ImportedRun { started: run.started.clone(), results: results.collect(), costs: durations(run, known) }
}
