//! The arguments of `history`.

use std::path::PathBuf;

use clap::Subcommand;

use super::StoreConfig;

/// What `history` is to do.
#[derive(Subcommand)]
pub enum History {
    /// Learn from PkgEval's published db.json files and from run folders
    Import {
        /// A db.json, a run's folder, or a folder that has any number of them below it
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// First forget the earlier imports
        #[arg(long)]
        anew: bool,
        #[command(flatten)]
        store: StoreConfig,
    },
    /// Write an HTML page for a series of runs: its causes by day, and each package's history
    Report {
        /// The configuration whose history is shown
        #[arg(long, short, value_name = "FILE", required_unless_present = "paths", conflicts_with = "paths")]
        config: Option<PathBuf>,
        /// In its place: a run's folder, or a folder that has any number of them below it
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// The file to write
        #[arg(long, short, value_name = "FILE")]
        out: PathBuf,
    },
}
