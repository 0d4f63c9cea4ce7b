//! The arguments of the commands around shards.

use std::path::PathBuf;

use clap::Args;

use super::{Budget, StoreConfig};
use crate::shard::MOST_SHARDS;

/// The arguments of `merge`.
#[derive(Args)]
pub struct Merge {
    /// The folder of every shard's run
    #[arg(required = true, value_name = "RUN")]
    pub runs: Vec<PathBuf>,
    /// The merged run's folder
    #[arg(long, short, value_name = "DIR")]
    pub out: PathBuf,
    #[command(flatten)]
    pub store: StoreConfig,
}

/// The arguments of `slurm`.
#[derive(Args)]
pub struct Slurm {
    /// The configuration file
    #[arg(long, short, value_name = "FILE", default_value = "pkgeval.toml")]
    pub config: PathBuf,
    /// How many tasks the job array has
    #[arg(long, value_name = "N", value_parser = count)]
    pub shards: usize,
    #[command(flatten)]
    pub budget: Budget,
    /// A new folder that every node can reach [default: reports/CONFIGURATION-TIME]
    #[arg(long, short, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Options for every sbatch, such as --partition=long --cpus-per-task=32
    #[arg(last = true)]
    pub options: Vec<String>,
}

pub fn count(text: &str) -> Result<usize, String> {
    text.parse()
        .ok()
        .filter(|count| (1..=MOST_SHARDS).contains(count))
        .ok_or_else(|| format!("there can be 1 to {MOST_SHARDS} shards"))
}
