//! The command line. Its comments are the text of `--help`.

mod evaluation;
mod history;
mod pull;
mod shards;
mod store;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};

use crate::config::Time;
use crate::shard::Part;
pub use evaluation::{Budget, Evaluation, Narrowing};
pub use history::History;
pub use pull::{Pr, Trigger};
pub use shards::{Merge, Slurm};
pub use store::{Gc, StoreConfig};

/// Tells a compiler developer what a change does to everybody else's code
#[derive(Parser)]
#[command(
    name = "pkgeval",
    version,
    after_help = "Exit codes: 0 no regression, 1 a regression, 2 bad usage or configuration, 3 the harness failed, or the run is incomplete, compared nothing or left a possible regression open, 130 interrupted.\nPKGEVAL_STORE moves the store from the user's cache folder, and PKGEVAL_REMOTE names a bucket or a folder that many machines share."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

/// A command with its arguments.
#[derive(Subcommand)]
pub enum Command {
    /// Evaluate packages and probes on every variant, and write a report
    Run(Run),
    /// Show what would run, what is stored and how long it should take
    Plan(Plan),
    /// Only get or build the compilers, and verify their assertions
    Build(Build),
    /// Find the release, the commit or the optimisation pass that changed a package or a probe
    Bisect(Bisect),
    /// Shrink a package or a probe while its difference stays, and write a bug report
    Reduce(Reduce),
    /// Compare a change to a compiler or a package with its merge base
    Pr(Box<Pr>),
    /// Post the verdict of a pull request's run again
    Post {
        /// A run's folder, or its results.json
        run: PathBuf,
    },
    /// Read requests such as "@pkgeval runtests()"
    #[command(subcommand)]
    Trigger(Trigger),
    /// Make one run of the runs of all shards
    Merge(Merge),
    /// Submit the builds, the shards and their merge to Slurm
    Slurm(Slurm),
    /// Seed the history of runs, or show it
    #[command(subcommand)]
    History(History),
    /// Print a finished run
    Report(Report),
    /// Compare a variant of one finished run with a variant of another
    Compare(Compare),
    /// Open the very environment in which a package ran
    Shell(Shell),
    /// Say why logs failed, and group them by cause
    Explain(Explain),
    /// Write a configuration to start from
    Init(Init),
    /// Print the JSON Schema of a configuration, for an editor
    Schema,
    /// Check that this machine can run evaluations
    Doctor(StoreConfig),
    /// Shrink the store and its remote by removing what was used longest ago
    Gc(Gc),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// The configuration file and the number of jobs.
#[derive(Args)]
pub struct Setup {
    /// The configuration file
    #[arg(long, short, value_name = "FILE", default_value = "pkgeval.toml")]
    pub config: PathBuf,
    /// How many cores to use [default: all of the engine's]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
}

/// The arguments of `run`.
#[derive(Args)]
pub struct Run {
    /// In the place of a configuration, the baseline and the others: 1.12, nightly, conda:VERSION, a path, a commit,
    /// git:BRANCH or pr:NUMBER
    #[arg(value_name = "COMPILER", conflicts_with_all = ["config", "plan", "shard", "probe"])]
    pub compilers: Vec<String>,
    /// Whose compilers those are: julia or cargo [default: julia]
    #[arg(long, value_name = "NAME", requires = "compilers")]
    pub ecosystem: Option<String>,
    #[command(flatten)]
    pub setup: Setup,
    /// Evaluate only the Ith of N shares of the packages, counting from 1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Part>,
    /// Use the compilers, registry and shards of this saved plan
    #[arg(long, value_name = "DIR", conflicts_with_all = ["package", "probe", "regressions_of", "package_list"])]
    pub plan: Option<PathBuf>,
    #[command(flatten)]
    pub evaluation: Evaluation,
}

/// Which difference `bisect` and `reduce` follow.
#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true))]
pub struct Difference {
    /// The package, which the configuration need not select
    #[arg(long, short, value_name = "NAME", group = "subject")]
    pub package: Option<String>,
    /// The probe, or a benchmark as SUITE/NAME
    #[arg(long, value_name = "NAME", group = "subject")]
    pub probe: Option<String>,
    /// The variant that differs from the first [default: the second]
    #[arg(long, value_name = "NAME")]
    pub variant: Option<String>,
    /// The kind of change [default: the first of these that there is]
    #[arg(long, value_enum)]
    pub kind: Option<Kind>,
    /// Of several new failures, the one with this text in its signature [default: the gravest]
    #[arg(long, value_name = "TEXT", conflicts_with = "kind")]
    pub cause: Option<String>,
}

/// The kinds of change that `--kind` can name.
#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    Status,
    Output,
    Allocation,
    Time,
}

/// The arguments of `bisect`.
#[derive(Args)]
pub struct Bisect {
    #[command(flatten)]
    pub setup: Setup,
    #[command(flatten)]
    pub difference: Difference,
    /// After the releases, go on through the commits of this repository, a URL or a checkout
    #[arg(long, value_name = "REPOSITORY")]
    pub repository: Option<String>,
    /// Search the variant's optimisation passes, and not the compiler's history
    #[arg(long, conflicts_with = "repository")]
    pub passes: bool,
    /// Ignore stored results, and try again the commits that have failed to build
    #[arg(long)]
    pub fresh: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

/// The arguments of `reduce`.
#[derive(Args)]
pub struct Reduce {
    #[command(flatten)]
    pub setup: Setup,
    #[command(flatten)]
    pub difference: Difference,
    /// Also find the pass of LLVM that is at fault, and write the IR
    #[arg(long)]
    pub ir: bool,
    /// Stop after this long, with the smallest program so far
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = Time::parse)]
    pub budget: Time,
    /// The folder for the reduced file and the bug report [default: reports/CONFIGURATION-TIME]
    #[arg(long, short, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

/// The arguments of `plan`.
#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    pub setup: Setup,
    #[command(flatten)]
    pub narrowing: Narrowing,
    #[command(flatten)]
    pub budget: Budget,
    /// Print every row, as JSON
    #[arg(long)]
    pub json: bool,
    /// Also freeze the compilers' versions, the registry and the shards in this new folder
    #[arg(long, value_name = "DIR", conflicts_with_all = ["package", "probe", "regressions_of", "package_list"])]
    pub save: Option<PathBuf>,
    /// How many shards the saved plan has
    #[arg(long, value_name = "N", requires = "save", default_value = "1", value_parser = shards::count)]
    pub shards: usize,
}

/// The arguments of `build`.
#[derive(Args)]
pub struct Build {
    #[command(flatten)]
    pub setup: Setup,
    /// Only this variant; repeatable
    #[arg(long, value_name = "NAME")]
    pub variant: Vec<String>,
    /// Build what this saved plan names, and put it there for the shards
    #[arg(long, value_name = "DIR")]
    pub plan: Option<PathBuf>,
}

/// The forms in which a run can be written.
#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    #[value(alias = "text")]
    Terminal,
    #[value(alias = "md")]
    Markdown,
    Json,
    /// The markdown that fits into a comment on GitHub
    Comment,
    Junit,
    /// One page that holds everything, logs included
    Html,
    /// An SVG for each package on each variant, in the folder --out
    Badges,
    /// The packages that are worth another run, one on each line, as Crater lists them
    RetryList,
}

/// In which form a run is written, and where to.
#[derive(Args)]
pub struct Rendering {
    #[arg(long, value_enum, default_value = "terminal")]
    pub format: Format,
    /// Write there, in the place of standard output
    #[arg(long, short, value_name = "PATH", required_if_eq("format", "badges"))]
    pub out: Option<PathBuf>,
}

/// The arguments of `report`.
#[derive(Args)]
pub struct Report {
    /// A run's folder, or its results.json
    pub run: PathBuf,
    #[command(flatten)]
    pub rendering: Rendering,
}

/// The arguments of `compare`.
#[derive(Args)]
pub struct Compare {
    /// The run that is the baseline
    pub earlier: PathBuf,
    /// The run that is judged against it
    pub later: PathBuf,
    /// The variant of the later run [default: its last]
    #[arg(long, value_name = "NAME")]
    pub variant: Option<String>,
    /// The variant of the earlier run [default: the one of the same name, or else its last]
    #[arg(long, value_name = "NAME")]
    pub baseline: Option<String>,
    #[command(flatten)]
    pub rendering: Rendering,
}

/// The arguments of `shell`.
#[derive(Args)]
pub struct Shell {
    /// A run's folder, or its results.json
    pub run: PathBuf,
    /// A package or a probe of that run, or a dependency that blocked one
    #[arg(allow_hyphen_values = true)]
    pub package: String,
    /// Gives the secrets and the git-ignored files, which the store does not keep [default: the run's]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The variant [default: the run's last]
    #[arg(long, value_name = "NAME")]
    pub variant: Option<String>,
    /// Mean the probe, where a package has the same name
    #[arg(long)]
    pub probe: bool,
    /// Run this in the place of a shell; `pkgeval-step` repeats the step
    #[arg(last = true)]
    pub command: Vec<String>,
}

/// The arguments of `explain`.
#[derive(Args)]
pub struct Explain {
    /// Log files, folders of `.log` files, or `-` for standard input
    #[arg(required = true, value_name = "LOG")]
    pub logs: Vec<PathBuf>,
    /// Print a line of JSON for each log
    #[arg(long)]
    pub json: bool,
}

/// The configurations that `init` can write.
#[derive(Clone, Copy, ValueEnum)]
pub enum Template {
    /// Two Julia releases with a real allocation regression between them
    Quickstart,
    /// Julia's nightly against its build with assertions
    Assertions,
    /// Two Rust releases between which a real crate broke
    Crates,
}

/// The arguments of `init`.
#[derive(Args)]
pub struct Init {
    #[arg(value_enum, default_value = "quickstart")]
    pub template: Template,
    /// The file to write [default: pkgeval.toml, or the name of another template with .toml]
    #[arg(long, short, value_name = "FILE")]
    pub config: Option<PathBuf>,
}
