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

use crate::fault::{Fault, Mistake};
use crate::host::Host;
use crate::judge::{self, Conclusion};
use crate::model::{Run, counted};
use crate::secret;
use crate::store::{self, Store, StoreError};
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
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(|| MaskedStderr)
        .with_ansi(io::stderr().is_terminal());
    // A program that embeds us may have a subscriber of its own.
    let _ = log.finish().with(is_safe).try_init();
    ExitCode::from(match Cli::try_parse() {
        Ok(cli) => dispatch(cli.command).unwrap_or_else(|fault| diagnostic::show(&fault)),
        // It quotes the argument that it refuses.
        Err(error) if error.use_stderr() => {
            say(error.to_string().trim_end());
            code::USAGE
        }
        Err(help) => help.exit(),
    })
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
    let collection = match dry_run {
        true => store::preview_collection(&store::default_root()?, max_size.as_u64()).map_err(store_fault)?,
        false => open_store()?.collect(max_size.as_u64())?,
    };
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

fn open_store() -> Result<Store, Fault> {
    Store::open(&store::default_root()?).map_err(store_fault)
}

fn store_fault(error: StoreError) -> Fault {
    match error {
        StoreError::Foreign { .. } => {
            Mistake::new(error.to_string()).help("set PKGEVAL_STORE to a new or an empty folder").into()
        }
        other => other.into(),
    }
}

/// Gives `command` this machine, and answers for an interrupt, whatever error that causes.
fn with_host(jobs: Option<usize>, command: impl FnOnce(&Host) -> Result<u8, Fault>) -> Result<u8, Fault> {
    let mut host = Host::new(open_store()?, Arc::new(progress::Progress::new()))?;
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
    let _ = writeln!(io::stderr(), "{}", secret::mask(text));
}

/// Standard error, for the log, which writes each event at once.
struct MaskedStderr;

impl Write for MaskedStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(secret::mask(&String::from_utf8_lossy(event)).as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
