//! Arguments become one call into the rest of the harness, and its result an exit code.

mod args;
mod diagnostic;
mod doctor;
mod explain;
mod finished;
mod init;
mod narrow;
mod progress;
mod pull;
mod run;
mod shards;
mod shell;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use bytesize::ByteSize;
use clap::{CommandFactory, Parser};
use tracing::Level;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

use crate::fault::Fault;
use crate::host::Host;
use crate::judge::{self, Conclusion};
use crate::model::{Run, counted};
use crate::store::Store;
use args::{Cli, Command};

/// The exit codes, which scripts rely on.
mod code {
    pub const NO_REGRESSION: u8 = 0;
    pub const REGRESSION: u8 = 1;
    pub const USAGE: u8 = 2;
    /// The harness failed, or the run is incomplete or has compared too little.
    pub const HARNESS: u8 = 3;
    pub const INTERRUPTED: u8 = 130;
}

/// Runs the `pkgeval` command line with this process's arguments.
pub fn main() -> ExitCode {
    let filter = EnvFilter::try_from_env("PKGEVAL_LOG").unwrap_or_else(|_| EnvFilter::new("pkgeval=warn"));
    // Below `info`, libraries log whole requests, with containers' variables and with credentials.
    let is_safe = filter_fn(|event| event.target().starts_with("pkgeval") || *event.level() <= Level::INFO);
    let log =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).with_ansi(io::stderr().is_terminal());
    // A program that embeds us may have a subscriber of its own.
    let _ = log.finish().with(is_safe).try_init();
    ExitCode::from(dispatch(Cli::parse().command).unwrap_or_else(|fault| diagnostic::show(&fault)))
}

fn dispatch(command: Command) -> Result<u8, Fault> {
    match command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Plan(arguments) => run::plan(&arguments),
        Command::Build(arguments) => run::build(&arguments),
        Command::Bisect(arguments) => narrow::bisect(&arguments),
        Command::Reduce(arguments) => narrow::reduce(arguments),
        Command::Pr(arguments) => pull::pr(&arguments),
        Command::Post { run } => pull::post(&run),
        Command::Trigger(arguments) => pull::trigger(&arguments),
        Command::Merge(arguments) => shards::merge(&arguments),
        Command::Slurm(arguments) => shards::slurm(&arguments),
        Command::Report(arguments) => finished::report(&arguments),
        Command::Compare(arguments) => finished::compare(&arguments),
        Command::Shell(arguments) => shell::shell(&arguments),
        Command::Explain(arguments) => explain::explain(&arguments),
        Command::Init(arguments) => init::init(&arguments),
        Command::Doctor => doctor::doctor(),
        Command::Gc { max_size, dry_run } => gc(max_size, dry_run),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "pkgeval", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| code::NO_REGRESSION)
        }
    }
}

fn gc(max_size: ByteSize, dry_run: bool) -> Result<u8, Fault> {
    let collection = Store::open_default()?.collect(max_size.as_u64(), dry_run)?;
    let verb = if dry_run { "Would remove" } else { "Removed" };
    print(&format!(
        "{verb} {} of {}; {} left.\n",
        counted(collection.removed, "item"),
        ByteSize(collection.freed),
        ByteSize(collection.left)
    ))?;
    if collection.in_use > 0 {
        print(&format!("Kept {} that a running evaluation may be using.\n", counted(collection.in_use, "item")))?;
    }
    Ok(code::NO_REGRESSION)
}

/// Gives `command` this machine, and answers for an interrupt, whatever error that causes.
fn with_host(jobs: Option<usize>, command: impl FnOnce(&Host) -> Result<u8, Fault>) -> Result<u8, Fault> {
    let mut host = Host::new(Store::open_default()?, Arc::new(progress::Progress::new()))?;
    host.jobs = jobs;
    host.catch_interrupts(code::INTERRUPTED.into())?;
    let result = command(&host);
    if host.is_interrupted() { Ok(code::INTERRUPTED) } else { result }
}

fn exit_code(run: &Run) -> u8 {
    match judge::conclusion(run) {
        Conclusion::AllClear => code::NO_REGRESSION,
        Conclusion::Regression => code::REGRESSION,
        Conclusion::None => code::HARNESS,
    }
}

/// Writes a result. A reader that has seen enough, as `head` has, is no error.
fn print(text: &str) -> Result<(), Fault> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Writes progress or an error. If nobody listens any more, the run goes on all the same.
fn say(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
