//! Lets the shards of one run claim its packages as they go, and take over those of a shard that has died.
//!
//! An item may go to two shards, which `merge` allows for. What matters is that none is left out.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::claims::{LIFETIME, RENEWAL};
use super::connection::{Access, Found, Unavailable, json};
use super::tickets::Tickets;
use super::{ObjectInfo, Remote};
use crate::model::Key;

/// How often a busy shard looks for dead ones.
const LOOK_FOR_DEAD: Duration = Duration::from_secs(20);
/// How many shards that have nothing to do stay, in case a busy one dies.
const STAND_BY: usize = 2;

/// What one process of a shard says of itself.
#[derive(Clone, Serialize, Deserialize)]
struct Status {
    stage: Stage,
    items: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Stage {
    Working,
    /// It has the verdicts of all its items.
    Waiting,
    /// It has written them to its folder.
    Finished,
    Stopped,
}

/// One shard's view of a run's items, which are numbered alike on all shards.
pub struct WorkList {
    remote: Arc<Remote>,
    folder: String,
    shard: usize,
    status: Status,
    /// The shard's part of the fixed split, for when the remote is away.
    share: BTreeSet<u32>,
    /// In the order that all shards have agreed on.
    all: Tickets,
    /// Whether the others have that order too.
    has_joined: bool,
    /// The items of dead shards.
    orphaned: Vec<Tickets>,
    /// Those that it is to have without a claim.
    given: Vec<u32>,
    /// The processes that have ended in one way or another, by the paths of their statuses, with the items that they have finished.
    ended: HashMap<String, (Duration, Vec<u32>)>,
    next_look: Duration,
    /// The process that it was last waiting for.
    awaited: String,
}

impl WorkList {
    /// The first shard's `order` holds for all.
    pub fn join(remote: &Arc<Remote>, run: Key, shard: usize, order: Vec<u32>, share: BTreeSet<u32>) -> Self {
        let (folder, connection) = (format!("shards/{run}"), &remote.connection);
        let path = format!("{folder}/order");
        let agreed = match connection.create(&path, &order) {
            Ok(true) => Some(order.clone()),
            Ok(false) => connection.get(&path).ok().and_then(Found::whole),
            Err(Unavailable) => None,
        };
        let mut list = Self {
            remote: Arc::clone(remote),
            shard,
            status: Status { stage: Stage::Working, items: Vec::new() },
            share,
            has_joined: agreed.is_some(),
            all: Tickets::new(format!("{folder}/tickets/all"), agreed.unwrap_or(order)),
            folder,
            orphaned: Vec::new(),
            given: Vec::new(),
            ended: HashMap::new(),
            next_look: Duration::ZERO,
            awaited: String::new(),
        };
        list.say(Stage::Working);
        list
    }

    /// Those that no shard is known to have claimed, in their order.
    pub fn unclaimed(&self) -> &[u32] {
        self.all.left()
    }

    /// Whether this shard may leave its items to the others. Half of all `shards` may, so that some are left.
    pub fn may_give_up(&self, shards: usize) -> bool {
        let mut tickets = Tickets::new(format!("{}/tickets/giving-up", self.folder), vec![0; shards / 2]);
        self.has_joined && tickets.take(&self.remote.connection).is_ok_and(|ticket| ticket.is_some())
    }

    /// The next item for this shard, if there is one now.
    pub fn claim(&mut self) -> Option<u32> {
        loop {
            let item = self.try_claiming().unwrap_or_else(|Unavailable| self.next_of_share())?;
            if !self.status.items.contains(&item) {
                self.status.items.push(item);
                self.say(Stage::Working);
                return Some(item);
            }
        }
    }

    /// For a shard that has nothing to do and can claim nothing: whether it is no longer needed to stand in for another.
    pub fn is_over(&mut self) -> bool {
        if self.status.stage != Stage::Waiting {
            self.say(Stage::Waiting);
        }
        self.have_all_ended().unwrap_or_else(|Unavailable| self.given.is_empty() && self.next_of_share().is_none())
    }

    /// Says that the shard's results are written.
    pub fn finish(mut self) {
        self.say(Stage::Finished);
    }

    fn next_of_share(&self) -> Option<u32> {
        let is_open = |item: &u32| self.share.contains(item) && !self.status.items.contains(item);
        self.all.left().iter().copied().find(is_open)
    }

    fn try_claiming(&mut self) -> Result<Option<u32>, Unavailable> {
        if !self.has_joined {
            return Err(Unavailable);
        }
        if self.given.is_empty() && self.remote.connection.now() >= self.next_look {
            self.live_processes()?;
        }
        if let Some(item) = self.given.pop() {
            return Ok(Some(item));
        }
        while let Some(tickets) = self.orphaned.last_mut() {
            match tickets.take(&self.remote.connection)? {
                None => drop(self.orphaned.pop()),
                item => return Ok(item),
            }
        }
        self.all.take(&self.remote.connection)
    }

    fn have_all_ended(&mut self) -> Result<bool, Unavailable> {
        if !self.has_joined || self.remote.connection.is_paused(Access::Write) {
            return Err(Unavailable);
        }
        let mut live = self.live_processes()?;
        if self.has_nothing_to_claim() && self.are_enough_waiting(&live)? {
            return Ok(true);
        }
        live.sort_by_key(|process| process.path != self.awaited);
        let (mut waiting, mut covered) = (Vec::new(), BTreeSet::from_iter(self.status.items.iter().copied()));
        for process in live {
            let is_late = self.is_late(&process)?;
            match self.remote.connection.get::<Status>(&process.path)?.whole() {
                Some(status @ Status { stage: Stage::Finished | Stage::Stopped, .. }) => {
                    self.note_end(&process, status)
                }
                Some(Status { stage: Stage::Waiting, items }) if !is_late => {
                    covered.extend(items);
                    waiting.push(process.path);
                }
                _ => {
                    self.awaited = process.path;
                    return Ok(false);
                }
            }
        }
        if !self.has_nothing_to_claim() {
            return Ok(false);
        }
        covered.extend(self.ended.values().flat_map(|(_, finished)| finished));
        let missing = Vec::from_iter(self.all.items().iter().copied().filter(|item| !covered.contains(item)));
        // These were claimed by a shard that died before it could say so. The first that is left takes them.
        if waiting.iter().all(|other| *other > self.own_path()) {
            self.given.clone_from(&missing);
        }
        Ok(missing.is_empty())
    }

    fn has_nothing_to_claim(&self) -> bool {
        self.orphaned.is_empty() && self.given.is_empty() && self.unclaimed().is_empty()
    }

    /// Only the shards before this one count, so the first that wait never leave.
    fn are_enough_waiting(&self, live: &[ObjectInfo]) -> Result<bool, Unavailable> {
        let mut earlier = Vec::from_iter(live.iter().filter(|process| process.path < self.own_path()));
        earlier.sort_by_key(|process| &process.path);
        let mut waiting = 0;
        for process in earlier.into_iter().take(2 * STAND_BY) {
            let status = self.remote.connection.get::<Status>(&process.path)?.whole();
            waiting +=
                usize::from(status.is_some_and(|status| status.stage == Stage::Waiting) && !self.is_late(process)?);
        }
        Ok(waiting >= STAND_BY)
    }

    /// One that is late with its status may have died a moment ago.
    fn is_late(&self, process: &ObjectInfo) -> Result<bool, Unavailable> {
        Ok(self.remote.age(process)? > 2 * RENEWAL)
    }

    /// Gives the other processes that have not ended, and takes note of those that have.
    fn live_processes(&mut self) -> Result<Vec<ObjectInfo>, Unavailable> {
        self.next_look = self.remote.connection.now() + LOOK_FOR_DEAD;
        let listed = self.remote.connection.list(&format!("{}/status", self.folder))?;
        // While the remote was away, the others could not write their statuses either.
        let now =
            if self.remote.connection.has_failed_within(LIFETIME) { Duration::ZERO } else { self.remote.time()? };
        let mut live = Vec::new();
        let own = self.own_path();
        for process in listed.into_iter().filter(|process| process.path != own) {
            if self.ended.get(&process.path).is_some_and(|(modified, _)| *modified == process.modified) {
                continue;
            }
            if !self.is_own_shard(&process) && process.modified + LIFETIME > now {
                self.ended.remove(&process.path);
                live.push(process);
                continue;
            }
            let status = self.remote.connection.get(&process.path)?.whole();
            self.note_end(&process, status.unwrap_or(Status { stage: Stage::Stopped, items: Vec::new() }));
        }
        Ok(live)
    }

    fn note_end(&mut self, process: &ObjectInfo, Status { stage, mut items }: Status) {
        if stage != Stage::Finished {
            // What it took last is what it had not done.
            items.reverse();
            let name = Key::of("orphans").with(&process.path).with(&items).finish();
            self.orphaned.push(Tickets::new(format!("{}/tickets/{name}", self.folder), std::mem::take(&mut items)));
        } else if self.is_own_shard(process) {
            // This run of the shard takes the place of that one.
            self.given.extend(std::mem::take(&mut items).into_iter().rev());
        }
        self.ended.insert(process.path.clone(), (process.modified, items));
    }

    fn is_own_shard(&self, process: &ObjectInfo) -> bool {
        process.path.starts_with(&self.shard_path())
    }

    fn shard_path(&self) -> String {
        format!("{}/status/{:05}-", self.folder, self.shard)
    }

    fn own_path(&self) -> String {
        format!("{}{}", self.shard_path(), self.remote.process)
    }

    fn say(&mut self, stage: Stage) {
        self.status.stage = stage;
        if self.has_joined {
            match stage {
                Stage::Working | Stage::Waiting => {
                    self.remote.keep_renewing(&self.own_path(), json(&self.status), RENEWAL)
                }
                Stage::Finished | Stage::Stopped => self.remote.stop_renewing(&self.own_path()),
            }
            let _ = self.remote.connection.put(&self.own_path(), &self.status);
        }
    }
}

impl Drop for WorkList {
    fn drop(&mut self) {
        if self.status.stage != Stage::Finished {
            self.say(Stage::Stopped);
        }
    }
}
