//! The arguments of the commands around pull requests.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::Evaluation;
use crate::pull::Dependents;

/// The arguments of `pr`.
#[derive(Args)]
pub struct Pr {
    /// The checkout or the URL of the compiler or the package
    #[arg(default_value = ".", value_name = "REPOSITORY")]
    pub repository: String,
    /// Gives the packages, limits and probes, and the pattern for both variants [default: pkgeval.toml, if it exists]
    #[arg(long, short, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The change [default: the working tree]
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// What it is to be merged into [default: the main branch]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// A request as in a comment, such as '@pkgeval runtests(["Example"])'
    #[arg(long, value_name = "TEXT")]
    pub request: Option<String>,
    /// Take all of those from this GitHub event, and answer in its pull request
    #[arg(long, value_name = "FILE", conflicts_with_all = ["repository", "head", "base", "request"])]
    pub event: Option<PathBuf>,
    /// The package's folder within the repository
    #[arg(long, value_name = "DIR")]
    pub subdir: Option<String>,
    /// Which of a package's dependents to test
    #[arg(long, value_enum, default_value = "direct")]
    pub dependents: Dependents,
    /// Compare the lines that a package's tests run, and write LCOV
    #[arg(long)]
    pub coverage: bool,
    /// How many cores to use [default: all of the engine's]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub evaluation: Evaluation,
}

/// What `trigger` is to do.
#[derive(Subcommand)]
pub enum Trigger {
    /// Print the request in a comment, as JSON
    Parse {
        /// The comment
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
}
