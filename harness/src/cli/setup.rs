//! Gives a command this machine: its store, its interrupt and its container engine.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use super::events::EventFile;
use super::output::code;
use super::progress::Progress;
use crate::config::{Config, RemoteMode};
use crate::evaluate::Evaluator;
use crate::fault::{Fault, Mistake};
use crate::host::{Event, Host, Listener};
use crate::sandbox::Docker;
use crate::store::{self, Address, Store, StoreError};
use crate::{ecosystem, github, pull};

/// Refuses a key that the configuration's ecosystem does not have, before any command acts on it.
pub fn load_config(path: &Path) -> Result<Config, Fault> {
    let config = Config::load(path)?;
    ecosystem::of(&config)?;
    Ok(config)
}

pub fn open_store() -> Result<Store, Fault> {
    Store::open(&store::default_root()?).map_err(store_fault)
}

pub fn store_fault(error: StoreError) -> Fault {
    match error {
        StoreError::Foreign { .. } => {
            Mistake::new(error.to_string()).help("set PKGEVAL_STORE to a new or an empty folder").into()
        }
        other => other.into(),
    }
}

/// Gives `command` this machine, and answers for an interrupt, whatever error that causes.
pub fn with_host(jobs: Option<NonZeroUsize>, command: impl FnOnce(&Host) -> Result<u8, Fault>) -> Result<u8, Fault> {
    with_host_and_events(jobs, None, command)
}

/// The same, with progress in the file `events` too.
pub fn with_host_and_events(
    jobs: Option<NonZeroUsize>,
    events: Option<&Path>,
    command: impl FnOnce(&Host) -> Result<u8, Fault>,
) -> Result<u8, Fault> {
    let mut listeners: Vec<Arc<dyn Listener>> = vec![Arc::new(Progress::new())];
    if let Some(path) = events {
        listeners.push(Arc::new(EventFile::create(path)?));
    }
    let mut host = Host::new(open_store()?, listeners)?;
    host.jobs = jobs.map(usize::from);
    host.catch_interrupts(code::INTERRUPTED.into())?;
    let result = command(&host);
    host.finish_uploads();
    host.store.disconnect();
    if host.is_interrupted() { Ok(code::INTERRUPTED) } else { result }
}

/// Why a command uses the remote.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RemoteUse {
    Evaluate,
    PullRequest,
    /// It changes nothing there.
    Look,
}

/// Puts the remote behind the store, if the configuration or a variable names one.
pub fn use_remote(host: &Host, config: &Config, purpose: RemoteUse) -> Result<(), Fault> {
    let (address, mode) = remote_in_effect(config, purpose == RemoteUse::PullRequest)?;
    let is_trusted = mode == RemoteMode::ReadWrite;
    if !is_trusted {
        host.store.keep_entries_local();
    }
    if let Some(address) = address {
        let budget = if purpose == RemoteUse::Look { None } else { config.run.budget };
        let deadline = budget.map(|budget| host.started + budget.0);
        if is_trusted {
            address.make_folder();
        }
        host.connect_remote(&address, is_trusted && purpose != RemoteUse::Look, deadline);
    }
    Ok(())
}

pub fn remote_in_effect(config: &Config, is_pull_request: bool) -> Result<(Option<Address>, RemoteMode), Fault> {
    config.store.in_effect(is_pull_request || is_for_pull_request(config), |name| std::env::var(name).ok())
}

fn is_for_pull_request(config: &Config) -> bool {
    config.has_pull_request || github::is_for_pull_request()
}

/// What a pull request's run adds to the local history, a later run that may write would bring to the remote's.
pub fn keep_out_of_shared_history(config: &mut Config) -> Result<(), Fault> {
    if is_for_pull_request(config) && matches!(remote_in_effect(config, false)?, (Some(_), RemoteMode::ReadOnly)) {
        config.series = None;
    }
    Ok(())
}

/// For a command that needs a configuration only for its `[store]`.
pub fn store_config(path: Option<&Path>) -> Result<Config, Fault> {
    let mut config = Config::load_template(path, &pull::SIDES)?;
    config.run.budget = None;
    Ok(config)
}

/// For a command that starts containers. It removes those that a killed run has left.
pub fn connect<'a>(host: &'a Host, config: &Config) -> Result<Evaluator<'a>, Fault> {
    let evaluator = connect_to_look(host, config)?;
    evaluator.docker.sweep(host)?;
    for limit in evaluator.docker.unenforced_limits() {
        host.tell(Event::Warning(&format!("this Docker engine cannot enforce the limit on {limit}")));
    }
    Ok(evaluator)
}

/// For a command that changes nothing.
pub fn connect_to_look<'a>(host: &'a Host, config: &Config) -> Result<Evaluator<'a>, Fault> {
    let (ecosystem, docker) = (ecosystem::of(config)?, Arc::new(Docker::connect(host)?));
    Ok(Evaluator { host, ecosystem, sandbox: docker.clone(), docker, fresh: false })
}
