//! Seeds the history with runs that were made elsewhere. They order later runs, and excuse no failure.

mod files;
mod published;

use std::path::PathBuf;

use crate::fault::Fault;
use crate::host::Host;
use crate::model::{Key, LastTest};
use crate::store::StepCosts;

/// A run from elsewhere.
pub struct ImportedRun {
    /// In RFC 3339.
    pub started: String,
    pub results: Vec<ImportedResult>,
    pub costs: StepCosts,
}

/// A package that such a run has tested.
pub struct ImportedResult {
    pub package: String,
    pub test: LastTest,
    /// Whether the result was taken from a still earlier run.
    pub is_stored: bool,
}

/// What an import has done.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Imported {
    pub runs: usize,
    /// The runs that are no later than one which had been imported before.
    pub passed_over: usize,
    /// How many packages all imports together know, and when their last run started.
    pub packages: usize,
    pub last: Option<String>,
}

fn series() -> Key {
    Key::of("imported series").finish()
}

/// Imports the runs in and below `paths`, or none if one cannot be read. `anew` forgets the earlier imports.
pub fn import_paths(host: &Host, paths: &[PathBuf], anew: bool) -> Result<Imported, Fault> {
    // Years of runs do not fit in memory, so each file is read once for its date and once for its results.
    let mut dated = Vec::new();
    for file in files::find(paths)? {
        host.check_interrupt()?;
        dated.push((files::read(&file, &StepCosts::new())?.started, file));
    }
    dated.sort();
    if anew {
        host.store.remove_series(series())?;
    }
    import(host, dated.iter().map(|(_, file)| |known: &StepCosts| files::read(file, known)))
}

/// Each of the `runs` is made from the costs so far. They come in the order of their starts.
pub fn import(
    host: &Host,
    runs: impl IntoIterator<Item = impl FnOnce(&StepCosts) -> Result<ImportedRun, Fault>>,
) -> Result<Imported, Fault> {
    let (known, mut imported) = (host.store.costs()?, Imported::default());
    let mut costs = known.clone();
    let added = host.store.update_series(series(), |series| {
        for run in runs {
            host.check_interrupt()?;
            let run = run(&costs)?;
            if series.last.as_ref().is_some_and(|last| *last >= run.started) {
                imported.passed_over += 1;
                continue;
            }
            for ImportedResult { package, test, is_stored } in run.results {
                series.packages.entry(package).or_default().add(test, is_stored);
            }
            costs.extend(run.costs);
            (series.last, imported.runs) = (Some(run.started), imported.runs + 1);
        }
        Ok::<_, Fault>(Imported { packages: series.packages.len(), last: series.last.clone(), ..imported })
    })?;
    costs.retain(|step, cost| known.get(step) != Some(cost));
    host.store.import_costs(&costs)?;
    added
}
