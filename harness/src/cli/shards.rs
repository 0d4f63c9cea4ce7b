//! The commands around shards: `merge` and `slurm`.

use std::path::PathBuf;

use clap::Args;

use super::run::{conclude, default_folder};
use super::{code, print, with_host};
use crate::config::Config;
use crate::fault::Fault;
use crate::host::Event;
use crate::shard::{self, MOST_SHARDS, Submission};

#[derive(Args)]
pub struct Merge {
    /// The folder of every shard's run
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The merged run's folder
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
}

#[derive(Args)]
pub struct Slurm {
    /// The configuration file
    #[arg(long, short, value_name = "FILE", default_value = "pkgeval.toml")]
    config: PathBuf,
    /// How many tasks the job array has
    #[arg(long, value_name = "N", value_parser = count)]
    shards: usize,
    /// A new folder that every node can reach [default: reports/CONFIGURATION-TIME]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Options for every sbatch, such as --partition=long --cpus-per-task=32
    #[arg(last = true)]
    options: Vec<String>,
}

pub fn count(text: &str) -> Result<usize, String> {
    text.parse()
        .ok()
        .filter(|count| (1..=MOST_SHARDS).contains(count))
        .ok_or_else(|| format!("there can be 1 to {MOST_SHARDS} shards"))
}

pub fn merge(arguments: &Merge) -> Result<u8, Fault> {
    with_host(None, |host| conclude(host, &shard::merge(host, &arguments.runs, &arguments.out)?))
}

pub fn slurm(arguments: &Slurm) -> Result<u8, Fault> {
    let config = Config::load(&arguments.config)?;
    let out = arguments.out.clone().unwrap_or_else(|| default_folder(&config.path));
    with_host(None, |host| {
        let Submission { jobs, report } = shard::submit(host, &config, arguments.shards, &out, &arguments.options)?;
        host.tell(Event::Done);
        print(&String::from_iter(jobs.iter().map(|(purpose, id)| format!("{purpose} {id}\n"))))?;
        super::say(&format!("The report will be {}", report.join("report.md").display()));
        Ok(code::NO_REGRESSION)
    })
}
