//! Arguments become one call into the rest of the harness, and its result an exit code.

mod args;
mod diagnostic;
mod doctor;
mod events;
mod explain;
mod finished;
mod gc;
mod history;
mod init;
mod narrow;
mod output;
mod package_list;
mod progress;
mod pull;
mod run;
mod setup;
mod shards;
mod shell;
mod sides;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser};
use tracing::Level;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

use crate::fault::Fault;
use crate::sandbox::Sandbox;
use crate::{ecosystem, report};
use args::{Cli, Command};
use output::{MaskedStderr, code, print, say};

/// Runs the `pkgeval` command line with this process's arguments.
pub fn main() -> ExitCode {
    main_with(None)
}

/// The same, but `run` has its packages' steps run by `sandbox`, if there is one.
pub fn main_with(sandbox: Option<Arc<dyn Sandbox>>) -> ExitCode {
    let filter = EnvFilter::try_from_env("PKGEVAL_LOG").unwrap_or_else(|_| EnvFilter::new("pkgeval=warn"));
    // Below `info`, libraries log whole requests, with containers' variables and with credentials.
    let is_safe = filter_fn(|event| event.target().starts_with("pkgeval") || *event.level() <= Level::INFO);
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(|| MaskedStderr)
        .with_ansi(io::stderr().is_terminal());
    // A program that embeds us may have a subscriber of its own.
    let _ = log.finish().with(is_safe).try_init();
    ExitCode::from(match Cli::try_parse() {
        Ok(cli) => dispatch(cli.command, sandbox).unwrap_or_else(|fault| diagnostic::show(&fault)),
        // It quotes the argument that it refuses.
        Err(error) if error.use_stderr() => {
            say(error.to_string().trim_end());
            code::USAGE
        }
        Err(help) => help.exit(),
    })
}

fn dispatch(command: Command, sandbox: Option<Arc<dyn Sandbox>>) -> Result<u8, Fault> {
    match command {
        Command::Run(arguments) => run::run(&arguments, sandbox),
        Command::Plan(arguments) => run::plan(&arguments),
        Command::Build(arguments) => run::build(&arguments),
        Command::Bisect(arguments) => narrow::bisect(&arguments),
        Command::Reduce(arguments) => narrow::reduce(arguments),
        Command::Pr(arguments) => pull::pr(&arguments),
        Command::Post { run } => pull::post(&run),
        Command::Trigger(arguments) => pull::trigger(&arguments),
        Command::Merge(arguments) => shards::merge(&arguments),
        Command::Slurm(arguments) => shards::slurm(&arguments),
        Command::History(arguments) => history::history(&arguments),
        Command::Report(arguments) => finished::report(&arguments),
        Command::Compare(arguments) => finished::compare(&arguments),
        Command::Shell(arguments) => shell::shell(&arguments),
        Command::Explain(arguments) => explain::explain(&arguments),
        Command::Init(arguments) => init::init(&arguments),
        Command::Schema => print(&report::json(&ecosystem::config_schema())).map(|()| code::NO_REGRESSION),
        Command::Doctor(arguments) => doctor::doctor(&arguments),
        Command::Gc(arguments) => gc::gc(&arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "pkgeval", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| code::NO_REGRESSION)
        }
    }
}
