//! `pkgeval history`.

use std::path::{Path, PathBuf};

use super::args::{History, StoreConfig};
use super::finished::check_out;
use super::output::{code, print};
use super::setup::{RemoteUse, store_config, use_remote, with_host};
use crate::fault::{Fault, Mistake};
use crate::history::{self, Imported};
use crate::model::{Timeline, counted};
use crate::{report, run_folder};

pub fn history(arguments: &History) -> Result<u8, Fault> {
    match arguments {
        History::Import { paths, anew, store } => import(paths, *anew, store),
        History::Report { config: Some(config), out, .. } => page_of_history(config, out),
        History::Report { config: None, paths, out } => page_of_folders(paths, out),
    }
}

fn page_of_history(path: &Path, out: &Path) -> Result<u8, Fault> {
    check_out(Some(out), &[])?;
    let config = store_config(Some(path))?;
    with_host(None, |host| {
        use_remote(host, &config, RemoteUse::Look)?;
        // What this store has alone may be of any age.
        if config.series.is_some_and(|series| !host.store.fetch_series(series)) {
            return Err(std::io::Error::other("the remote's history cannot be read").into());
        }
        let timeline = config.series.map(|series| host.store.timeline(series)).transpose()?.unwrap_or_default();
        if timeline.runs.is_empty() {
            return Err(Mistake::new(format!("the history has no run of {} to show", path.display()))
                .help("for runs of pkgeval 0.1.0 or of another store, name their folders in the place of --config")
                .into());
        }
        write_page(&path.file_name().unwrap_or_default().to_string_lossy(), &timeline, out)
    })
}

fn page_of_folders(paths: &[PathBuf], out: &Path) -> Result<u8, Fault> {
    check_out(Some(out), &Vec::from_iter(paths.iter().map(PathBuf::as_path)))?;
    let (series, mut timeline) = (run_folder::find_series(paths)?, Timeline::default());
    for file in &series.results {
        history::add_run(&mut timeline, &run_folder::load(file)?);
    }
    write_page(&series.name, &timeline, out)
}

fn write_page(name: &str, timeline: &Timeline, out: &Path) -> Result<u8, Fault> {
    fs_err::write(out, report::series_html(name, timeline))?;
    print(&format!("{} The page is {}\n", report::series_headline(timeline), out.display()))?;
    Ok(code::NO_REGRESSION)
}

fn import(paths: &[PathBuf], anew: bool, store: &StoreConfig) -> Result<u8, Fault> {
    let config = store_config(store.config.as_deref())?;
    with_host(None, |host| {
        use_remote(host, &config, RemoteUse::Evaluate)?;
        let Imported { runs, passed_over, packages, last } = history::import_paths(host, paths, anew)?;
        print(&format!(
            "Imported {}. All imports together know {}, up to {:.10}.\n",
            counted(runs, "run"),
            counted(packages, "package"),
            last.unwrap_or_default()
        ))?;
        if passed_over > 0 {
            print(&format!(
                "Passed over {} no later than one already imported. To add earlier runs, import all with --anew.\n",
                counted(passed_over, "run")
            ))?;
        }
        Ok(code::NO_REGRESSION)
    })
}
