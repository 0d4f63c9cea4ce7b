//! For the commands that work on the remote itself. For them its failure is an error.

use std::io;
use std::sync::{Arc, OnceLock};

use super::connection::Unavailable;
use super::{Address, Client, Remote, RemoteOptions};
use crate::model::Key;
use crate::store::Collection;

/// Removes the entries that were used longest ago, but none that a running process has used. The history stays.
pub fn collect_remote(address: &Address, max_size: u64, dry_run: bool) -> io::Result<Collection> {
    with_remote(address, !dry_run, |remote| remote.collect(max_size, dry_run))
}

/// Makes each kind of request that a run would, and leaves nothing.
pub fn check_remote(address: &Address, is_writable: bool) -> io::Result<()> {
    let has_one_winner = with_remote(address, is_writable, |remote| {
        let (connection, path) = (&remote.connection, remote.running_path());
        connection.list("running")?;
        connection.get_bytes(&path)?;
        if !is_writable {
            return Ok(true);
        }
        let has_one_winner = connection.create_bytes(&path, b"")? && !connection.create_bytes(&path, b"")?;
        connection.delete(&path).map(|()| has_one_winner)
    })?;
    match has_one_winner {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "the remote {address} ignores If-None-Match, so machines would repeat each other's work"
        ))),
    }
}

fn with_remote<T>(
    address: &Address,
    is_writable: bool,
    work: impl FnOnce(&Remote) -> Result<T, Unavailable>,
) -> io::Result<T> {
    let (runtime, problem) = (Arc::new(tokio::runtime::Runtime::new()?), Arc::new(OnceLock::new()));
    if is_writable {
        address.make_folder();
    }
    let unusable = |error| io::Error::other(format!("cannot use the remote {address}: {error}"));
    let client = Client::new(address, runtime, Default::default()).map_err(unusable)?;
    let noted = Arc::clone(&problem);
    let warn = Box::new(move |text: &str| drop(noted.set(text.to_owned())));
    let options = RemoteOptions { name: address.to_string(), is_writable, has_threads: true, warn };
    let remote = Remote::new(Box::new(client), options, Key::random())?;
    let result = work(&remote);
    if is_writable {
        remote.withdraw_process();
    }
    result.map_err(|Unavailable| io::Error::other(problem.get().cloned().unwrap_or_default()))
}
