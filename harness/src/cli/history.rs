//! `pkgeval history`.

use std::path::{Path, PathBuf};

use super::args::{History, StoreConfig};
use super::finished::check_out;
use super::output::{code, print};
use super::setup::{RemoteUse, store_config, use_remote, with_host};
use crate::fault::Fault;
use crate::history::{self, Imported};
use crate::model::counted;
use crate::report::{self, Timeline};
use crate::run_folder;

pub fn history(arguments: &History) -> Result<u8, Fault> {
    match arguments {
        History::Import { paths, anew, store } => import(paths, *anew, store),
        History::Report { paths, out } => write_page(paths, out),
    }
}

fn write_page(paths: &[PathBuf], out: &Path) -> Result<u8, Fault> {
    check_out(Some(out), &Vec::from_iter(paths.iter().map(PathBuf::as_path)))?;
    let (series, mut timeline) = (run_folder::find_series(paths)?, Timeline::default());
    for file in &series.results {
        report::add_run(&mut timeline, &run_folder::load(file)?);
    }
    fs_err::write(out, report::series_html(&series.name, &timeline))?;
    print(&format!("{} The page is {}\n", report::series_headline(&timeline), out.display()))?;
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
