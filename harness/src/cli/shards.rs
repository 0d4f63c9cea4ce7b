//! The commands around shards: `merge` and `slurm`.

use super::args::{Merge, Slurm};
use super::output::{code, print, say};
use super::run::{conclude, default_folder};
use super::setup::{RemoteUse, load_config, store_config, use_remote, with_host};
use crate::fault::Fault;
use crate::host::Event;
use crate::shard::{self, Submission};

pub fn merge(arguments: &Merge) -> Result<u8, Fault> {
    let config = store_config(arguments.store.config.as_deref())?;
    with_host(None, |host| {
        use_remote(host, &config, RemoteUse::Evaluate)?;
        conclude(host, &shard::merge(host, &arguments.runs, &arguments.out)?)
    })
}

pub fn slurm(arguments: &Slurm) -> Result<u8, Fault> {
    let mut config = load_config(&arguments.config)?;
    arguments.budget.apply(&mut config);
    let out = arguments.out.clone().unwrap_or_else(|| default_folder(&config.path));
    with_host(None, |host| {
        use_remote(host, &config, RemoteUse::Look)?;
        let Submission { jobs, report } = shard::submit(host, &config, arguments.shards, &out, &arguments.options)?;
        host.tell(Event::Done);
        print(&String::from_iter(jobs.iter().map(|(purpose, id)| format!("{purpose} {id}\n"))))?;
        say(&format!("The report will be {}", report.join("report.md").display()));
        Ok(code::NO_REGRESSION)
    })
}
