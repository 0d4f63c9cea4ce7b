//! The remote: a bucket or a folder behind the local store, which many machines share.
//!
//! ```text
//! v1/entries/KIND/NAME              an entry's record and log
//! v1/entries/KIND/NAME.HASH         its files
//! v1/id                             tells it from other remotes
//! v1/claims/NAME                    a process is making that entry
//! v1/running/PROCESS                a process is using the remote
//! v1/uses/PROCESS                   the entries that it has used, for `gc`
//! v1/shards/RUN/                    which shard has which package
//! v1/history/                       each series, and the steps' costs
//! ```
//!
//! Nothing here returns an error. What cannot be had, or fails its hash, is absent, and the user gets one warning.

mod claims;
mod client;
mod connection;
mod direct;
mod entries;
mod gc;
mod history;
mod objects;
mod pack;
#[cfg(test)]
mod tests;
mod tickets;
mod uploads;
mod work_list;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use rayon::prelude::*;

use crate::model::Key;
pub use claims::{Claim, ClaimState};
pub use client::{Address, Client};
use connection::{Access, Connection, Found};
pub use direct::{check_remote, collect_remote};
pub use entries::{EntryName, Sharing};
pub use objects::{ObjectInfo, Objects};
use uploads::Uploads;
pub use work_list::WorkList;

/// How many small requests are made at once.
const REQUESTS_AT_ONCE: usize = 32;
/// How often [`Remote::renew`] is to be called.
pub const RENEWAL_CHECK: Duration = Duration::from_secs(2);

/// One process's use of a remote.
pub struct Remote {
    connection: Connection,
    /// Tells it from other remotes, and from an earlier one at the same address.
    id: OnceLock<Key>,
    is_writable: bool,
    /// Names this process.
    process: Key,
    /// Without them, whoever asks does all the work, as a simulation needs.
    threads: Option<rayon::ThreadPool>,
    uploads: Uploads,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The objects that show that this process is alive, by their paths.
    renewed: HashMap<String, claims::Renewed>,
    /// The remote's clock less ours.
    clock_offset: Option<Duration>,
    uses: gc::Uses,
    /// The entries that the remote has in a form that is of no use.
    damaged: HashSet<Key>,
    /// The ids of the local entries that this process has fetched, or has tried to upload.
    offered: HashSet<Key>,
    unshared_series: Vec<Key>,
    /// It is set once the history has changed, if only by an import.
    new_costs: Option<super::StepCosts>,
}

/// How a [`Remote`] is to be used.
pub struct RemoteOptions {
    /// As the user knows it.
    pub name: String,
    pub is_writable: bool,
    /// Whether it may start threads. If not, the caller also calls [`Remote::renew`].
    pub has_threads: bool,
    pub warn: Box<dyn Fn(&str) + Send + Sync>,
}

impl super::Store {
    /// Puts `objects` behind this store, unless it has a remote already, and brings in the history.
    pub fn connect(&self, objects: Box<dyn Objects>, options: RemoteOptions) -> std::io::Result<()> {
        let remote = Arc::new(Remote::new(objects, options, self.lease_id())?);
        if self.remote.set(Arc::clone(&remote)).is_err() {
            return Ok(());
        }
        if let Some(id) = remote.read_id() {
            remote.id.get_or_init(|| id);
        }
        self.fetch_history(&remote);
        remote.announce_process();
        if remote.threads.is_some() && remote.is_writable {
            let remote = Arc::downgrade(&remote);
            std::thread::spawn(move || {
                while remote.upgrade().map(|remote| remote.renew()).is_some() {
                    std::thread::sleep(RENEWAL_CHECK);
                }
            });
        }
        Ok(())
    }

    pub fn remote(&self) -> Option<&Arc<Remote>> {
        self.remote.get()
    }

    /// Finishes all that is on its way to the remote.
    pub fn disconnect(&self) {
        let Some(remote) = self.remote().filter(|remote| remote.is_writable) else { return };
        self.share_history(remote);
        remote.wait_for_uploads(Duration::MAX);
        remote.withdraw_process();
    }
}

impl Remote {
    fn new(objects: Box<dyn Objects>, options: RemoteOptions, process: Key) -> std::io::Result<Self> {
        let RemoteOptions { name, is_writable, has_threads, warn } = options;
        let threads = has_threads.then(|| rayon::ThreadPoolBuilder::new().num_threads(REQUESTS_AT_ONCE).build());
        Ok(Self {
            id: OnceLock::new(),
            connection: Connection::new(objects, name, warn),
            is_writable,
            process,
            threads: threads.transpose().map_err(std::io::Error::other)?,
            uploads: Uploads::new(has_threads),
            state: Mutex::default(),
        })
    }

    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// Whether its last requests were answered.
    pub fn is_available(&self) -> bool {
        !self.connection.is_paused(Access::Read) && !self.connection.is_paused(Access::Write)
    }

    /// `problem` follows its name in the one warning of a fault that it gets.
    pub fn complain(&self, problem: &str) {
        self.connection.complain(problem);
    }

    pub fn name(&self) -> &str {
        self.connection.name()
    }

    pub fn uploads_left(&self) -> usize {
        self.uploads.left()
    }

    /// Says whether they have all ended within that `time`.
    pub fn wait_for_uploads(&self, time: Duration) -> bool {
        self.uploads.wait(time)
    }

    fn read_id(&self) -> Option<Key> {
        let read = || self.connection.get("id").ok();
        match read()? {
            Found::Nothing if self.is_writable => self.connection.create("id", &Key::random()).map(drop).ok()?,
            Found::Damaged if self.is_writable => self.connection.put("id", &Key::random()).ok()?,
            found => return found.whole(),
        }
        read()?.whole()
    }

    /// Makes a request for each of `items`, several at once.
    fn each<T: Sync, R: Send>(&self, items: &[T], request: impl Fn(&T) -> R + Send + Sync) -> Vec<R> {
        match &self.threads {
            Some(threads) => threads.install(|| items.par_iter().with_max_len(1).map(request).collect()),
            None => items.iter().map(request).collect(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread panics with the lock")
    }
}
