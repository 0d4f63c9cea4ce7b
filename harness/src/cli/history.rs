//! `pkgeval history`.

use super::args::History;
use super::output::{code, print};
use super::setup::{RemoteUse, store_config, use_remote, with_host};
use crate::fault::Fault;
use crate::history::{self, Imported};
use crate::model::counted;

pub fn history(History::Import { paths, anew, store }: &History) -> Result<u8, Fault> {
    let config = store_config(store.config.as_deref())?;
    with_host(None, |host| {
        use_remote(host, &config, RemoteUse::Evaluate)?;
        let Imported { runs, passed_over, packages, last } = history::import_paths(host, paths, *anew)?;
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
