//! Keeps the remote under a size. A bucket does not note when an object is read, so each process lists what it has used.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::connection::{Unavailable, json};
use super::{EntryName, ObjectInfo, Remote};
use crate::model::Key;
use crate::store::gc::Collection;

/// How often a process says that it is running, and lists what it has used.
const INTERVAL: Duration = Duration::from_mins(1);
/// One that has not said so for this long is dead.
const SILENCE: Duration = Duration::from_mins(10);
/// How long the claims of a run's shards are kept.
const SHARDS_KEPT: Duration = Duration::from_hours(7 * 24);

/// The entries that this process has used.
#[derive(Default)]
pub(super) struct Uses {
    ids: HashSet<Key>,
    /// How many the remote knows of, and when it was told.
    recorded: (usize, Duration),
}

/// An entry's objects.
#[derive(Default)]
struct Candidate {
    objects: Vec<ObjectInfo>,
    used: Duration,
}

impl Remote {
    pub(super) fn running_path(&self) -> String {
        format!("running/{}", self.process)
    }

    pub(super) fn announce_process(&self) {
        if self.is_writable {
            let started = self.time().ok();
            let _ = self.connection.put(&self.running_path(), &started);
            self.keep_renewing(&self.running_path(), json(&started), INTERVAL);
        }
    }

    pub(super) fn withdraw_process(&self) {
        self.record_uses();
        self.stop_renewing(&self.running_path());
        let _ = self.connection.delete(&self.running_path());
    }

    /// Keeps `gc` from taking it for unused.
    pub fn note_use_of(&self, name: EntryName) {
        self.state().uses.ids.insert(name.id());
    }

    pub(super) fn record_uses_if_due(&self) {
        let (_, last) = self.state().uses.recorded;
        if self.connection.now() >= last + INTERVAL {
            self.record_uses();
        }
    }

    fn record_uses(&self) {
        let state = self.state();
        if state.uses.ids.len() > state.uses.recorded.0 {
            let ids = Vec::from_iter(state.uses.ids.iter().copied());
            drop(state);
            if self.connection.put(&format!("uses/{}", self.process), &ids).is_ok() {
                self.state().uses.recorded = (ids.len(), self.connection.now());
            }
        }
    }

    pub(super) fn collect(&self, max_size: u64, dry_run: bool) -> Result<Collection, Unavailable> {
        let mut candidates: BTreeMap<Key, Candidate> = BTreeMap::new();
        for object in self.connection.list("entries")? {
            let Some(id) = id_in(&object.path) else { continue };
            let candidate = candidates.entry(id).or_default();
            candidate.used = candidate.used.max(object.modified);
            candidate.objects.push(object);
        }
        let running = self.connection.list("running")?;
        // A preview writes nothing, so it cannot read the remote's clock.
        let now = if dry_run { std::time::UNIX_EPOCH.elapsed().unwrap_or_default() } else { self.time()? };
        let (alive, mut litter): (Vec<_>, Vec<_>) = running.into_iter().partition(|one| one.modified + SILENCE > now);
        let mut oldest_start = Duration::MAX;
        for process in alive.iter().filter(|process| process.path != self.running_path()) {
            let started = self.connection.get::<Option<Duration>>(&process.path)?.whole().flatten();
            oldest_start = oldest_start.min(started.unwrap_or(process.modified));
        }
        litter.extend(self.add_uses(&mut candidates)?);
        litter.extend(self.connection.list("claims")?.into_iter().filter(|claim| claim.modified + SILENCE < now));
        litter.extend(self.old_shards(now)?);

        let size = |candidate: &Candidate| candidate.objects.iter().map(|object| object.size).sum::<u64>();
        let mut candidates = Vec::from_iter(candidates.into_values());
        candidates.sort_by_key(|candidate| candidate.used);
        let mut collection = Collection { left: candidates.iter().map(size).sum(), ..Collection::default() };
        for candidate in candidates {
            if collection.left <= max_size {
                break;
            } else if candidate.used >= oldest_start {
                collection.in_use += 1;
                continue;
            }
            collection.removed += 1;
            collection.freed += size(&candidate);
            collection.left -= size(&candidate);
            litter.extend(candidate.objects);
        }
        if !dry_run {
            self.each(&litter, |object| self.connection.delete(&object.path)).into_iter().collect::<Result<(), _>>()?;
        }
        Ok(collection)
    }

    /// Gives the lists that have no entry's last use.
    fn add_uses(&self, candidates: &mut BTreeMap<Key, Candidate>) -> Result<Vec<ObjectInfo>, Unavailable> {
        let (mut lists, mut outdated) = (self.connection.list("uses")?, Vec::new());
        lists.sort_by_key(|list| std::cmp::Reverse(list.modified));
        for lists in lists.chunks(super::REQUESTS_AT_ONCE) {
            for (list, ids) in lists.iter().zip(self.each(lists, |list| self.connection.get::<Vec<Key>>(&list.path))) {
                let mut is_needed = false;
                for id in ids?.whole().unwrap_or_default() {
                    if let Some(candidate) = candidates.get_mut(&id).filter(|one| one.used < list.modified) {
                        (candidate.used, is_needed) = (list.modified, true);
                    }
                }
                if !is_needed {
                    outdated.push(list.clone());
                }
            }
        }
        Ok(outdated)
    }

    fn old_shards(&self, now: Duration) -> Result<Vec<ObjectInfo>, Unavailable> {
        let mut runs: HashMap<String, Vec<ObjectInfo>> = HashMap::new();
        for object in self.connection.list("shards")? {
            runs.entry(object.path.split('/').nth(1).unwrap_or_default().to_owned()).or_default().push(object);
        }
        let is_old = |objects: &Vec<ObjectInfo>| objects.iter().all(|object| object.modified + SHARDS_KEPT < now);
        Ok(runs.into_values().filter(is_old).flatten().collect())
    }
}

fn id_in(path: &str) -> Option<Key> {
    path.rsplit('/').next()?.split('.').next()?.parse().ok()
}
