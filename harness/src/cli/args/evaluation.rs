//! The arguments that several evaluating commands share.

use std::path::PathBuf;

use clap::Args;

use crate::config::{Config, Time};
use crate::report;

/// The options that restrict a configuration to some of its packages and probes.
#[derive(Args)]
pub struct Narrowing {
    /// Evaluate only this package, in the place of the configuration's selection; repeatable
    #[arg(long, short, value_name = "NAME")]
    pub package: Vec<String>,
    /// Evaluate only this probe of the configuration; repeatable
    #[arg(long, value_name = "NAME")]
    pub probe: Vec<String>,
    /// Evaluate only what regressed in this earlier run
    #[arg(long, value_name = "RUN")]
    pub regressions_of: Option<PathBuf>,
    /// Evaluate only the packages that this file names, such as Crater's retry-regressed-list.txt
    #[arg(long, value_name = "FILE")]
    pub package_list: Option<PathBuf>,
}

impl Narrowing {
    /// As on a command line.
    pub fn options(&self) -> Vec<String> {
        let packages = self.package.iter().map(|name| ("package", name.clone()));
        let probes = self.probe.iter().map(|name| ("probe", name.clone()));
        let earlier = self.regressions_of.iter().map(|run| ("regressions-of", run.display().to_string()));
        let listed = self.package_list.iter().map(|file| ("package-list", file.display().to_string()));
        packages
            .chain(probes)
            .chain(earlier)
            .chain(listed)
            .flat_map(|(option, value)| report::option(option, &value))
            .collect()
    }
}

/// The option that bounds a run's time.
#[derive(Args)]
pub struct Budget {
    /// End each run within this wall time, and leave out the packages that do not fit
    #[arg(long = "budget", id = "budget", value_name = "TIME", value_parser = Time::parse)]
    time: Option<Time>,
}

impl Budget {
    pub fn apply(&self, config: &mut Config) {
        config.run.budget = self.time.or(config.run.budget);
    }
}

/// What `run` and `pr` have in common.
#[derive(Args)]
pub struct Evaluation {
    /// The run's folder [default: reports/CONFIGURATION-TIME]
    #[arg(long, short, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub narrowing: Narrowing,
    #[command(flatten)]
    pub budget: Budget,
    /// Ignore stored compilations and results, though not toolchains or downloads
    #[arg(long)]
    pub fresh: bool,
    /// Stop at the first confirmed regression
    #[arg(long)]
    pub fail_fast: bool,
    /// Write progress to this file, as lines of JSON
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Then reduce and bisect each confirmed cause and write its bug report, for at most this long in all
    #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "4h", value_parser = Time::parse)]
    pub narrow: Option<Time>,
    /// Then only bisect each confirmed cause, for at most this long in all
    #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "4h", value_parser = Time::parse)]
    pub bisect: Option<Time>,
}
