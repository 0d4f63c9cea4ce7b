//! What a saved plan fixes of crates: which are selected, and the lock of each on each variant.
//!
//! cargo reads an index a crate at a time, so there is no registry to copy. It keeps to a lock whatever
//! has been published or yanked since.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::choice::Choice;
use super::lock::{Lock, Locked};
use super::resolve::SavedLock;
use crate::bounds;
use crate::fault::{Fault, Mistake};
use crate::host::tree;

/// The selection of a saved plan.
#[derive(Serialize, Deserialize)]
pub struct SavedSelection {
    pub choices: Vec<Choice>,
    pub pins: Vec<Locked>,
    /// One for each of the configuration's repositories.
    pub commits: Vec<String>,
    pub locks: SavedLocks,
}

/// The locks of many crates. An entry that several of them have is held once.
#[derive(Serialize, Deserialize)]
pub struct SavedLocks {
    /// The oldest toolchain that the versions were chosen for.
    pub rust: Version,
    entries: Vec<Locked>,
    /// For each crate, its lock on each variant, or one for them all. It has none where it could not be resolved.
    crates: BTreeMap<String, Vec<Option<Numbered>>>,
    #[serde(skip)]
    numbers: HashMap<Locked, u32>,
}

/// A [`SavedLock`] whose entries are places in [`SavedLocks::entries`].
#[derive(PartialEq, Serialize, Deserialize)]
struct Numbered {
    subject: Option<u32>,
    entries: Vec<u32>,
    /// All of the lock but its entries.
    rest: Lock,
}

impl SavedSelection {
    pub fn read(file: &Path) -> Result<Self, Fault> {
        let damaged =
            |why: String| Mistake::new(format!("cannot read {}: {why}", file.display())).help("save a new plan");
        let json = bounds::RESULTS.read(file).map_err(|error| damaged(error.to_string()))?;
        let saved: Self = serde_json::from_slice(&json).map_err(|error| damaged(error.to_string()))?;
        let locks = saved.locks.crates.values().flatten().flatten();
        let mut numbers = locks.flat_map(|lock| lock.entries.iter().chain(&lock.subject));
        if numbers.any(|&number| number as usize >= saved.locks.entries.len()) {
            return Err(damaged("a lock refers to an entry that it lacks".to_owned()).into());
        }
        Ok(saved)
    }

    pub fn write(&self, file: &Path) -> Result<(), Fault> {
        if let Some(entry) = self.locks.entries.iter().chain(&self.pins).find(|entry| entry.has_credential()) {
            let message = format!("the address of `{}` holds a credential, which a plan must not", entry.name);
            return Err(Mistake::new(message).help("use a credential helper").into());
        }
        Ok(tree::replace(file, &serde_json::to_string(self)?)?)
    }
}

impl SavedLocks {
    pub fn new(rust: Version) -> Self {
        Self { rust, entries: Vec::new(), crates: BTreeMap::new(), numbers: HashMap::new() }
    }

    /// With one of `locks` for each variant.
    pub fn add(&mut self, name: &str, locks: Vec<Option<SavedLock>>) {
        let mut numbered = Vec::from_iter(locks.into_iter().map(|lock| {
            let SavedLock { subject, mut lock } = lock?;
            let entries = std::mem::take(&mut lock.packages).into_iter().map(|entry| self.number(entry)).collect();
            Some(Numbered { subject: subject.map(|entry| self.number(entry)), entries, rest: lock })
        }));
        if numbered.iter().all(|lock| *lock == numbered[0]) {
            numbered.truncate(1);
        }
        self.crates.insert(name.to_owned(), numbered);
    }

    /// The lock of a crate on the variant at `place`.
    pub fn get(&self, name: &str, place: usize) -> Option<SavedLock> {
        let locks = self.crates.get(name)?;
        let Numbered { subject, entries, rest } = locks.get(place).or(locks.last())?.as_ref()?;
        let entry = |number: &u32| self.entries[*number as usize].clone();
        let mut lock = rest.clone();
        lock.packages = entries.iter().map(entry).collect();
        Some(SavedLock { subject: subject.as_ref().map(entry), lock })
    }

    /// The version of a published crate on the last variant.
    pub fn version(&self, name: &str) -> Option<&Version> {
        Some(&self.entries[self.crates.get(name)?.last()?.as_ref()?.subject? as usize].version)
    }

    /// The names of the published crates in the lock of a crate, on the last variant.
    pub fn needs(&self, name: &str) -> impl Iterator<Item = &str> {
        let lock = self.crates.get(name).and_then(|locks| locks.last()?.as_ref());
        let others = lock.into_iter().flat_map(|lock| lock.entries.iter().filter(|&&one| Some(one) != lock.subject));
        others.map(|&number| &self.entries[number as usize]).filter(|one| one.source.is_some()).map(|one| &*one.name)
    }

    fn number(&mut self, entry: Locked) -> u32 {
        *self.numbers.entry(entry).or_insert_with_key(|entry| {
            self.entries.push(entry.clone());
            self.entries.len() as u32 - 1
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lock(top: &str, leaf: &str, source: &str) -> Option<SavedLock> {
        let lock: Lock = toml::from_str(&format!(
            r#"version = 3
            package = [
                {{ name = "{top}", version = "1.0.0", source = "registry+y", dependencies = ["leaf"] }},
                {{ name = "leaf", version = "{leaf}", source = "{source}", checksum = "abc" }}]"#
        ))
        .unwrap();
        Some(SavedLock { subject: Some(lock.packages[0].clone()), lock })
    }

    fn selection(locks: SavedLocks) -> SavedSelection {
        SavedSelection { choices: Vec::new(), pins: Vec::new(), commits: Vec::new(), locks }
    }

    #[test]
    fn each_crate_gets_back_its_lock_on_each_variant() {
        let (folder, mut locks) = (tempfile::tempdir().unwrap(), SavedLocks::new(Version::new(1, 80, 0)));
        let (old, new) = (|top| lock(top, "1.0.0", "registry+y"), |top| lock(top, "1.1.0", "registry+y"));
        locks.add("alike", vec![old("alike"), old("alike")]);
        locks.add("apart", vec![old("apart"), None, new("apart")]);
        let file = folder.path().join("versions.json");
        selection(locks).write(&file).unwrap();

        let locks = SavedSelection::read(&file).unwrap().locks;
        assert_eq!([0, 1].map(|place| locks.get("alike", place)), [old("alike"), old("alike")]);
        assert_eq!([0, 1, 2].map(|place| locks.get("apart", place)), [old("apart"), None, new("apart")]);
        assert_eq!((locks.entries.len(), Vec::from_iter(locks.needs("apart"))), (4, vec!["leaf"]));

        let text = std::fs::read_to_string(&file).unwrap();
        std::fs::write(&file, text.replace("\"subject\":0", "\"subject\":9")).unwrap();
        assert!(SavedSelection::read(&file).err().unwrap().describe().contains("an entry that it lacks"));
    }

    #[test]
    fn a_credential_is_never_saved() {
        let (folder, mut locks) = (tempfile::tempdir().unwrap(), SavedLocks::new(Version::new(1, 80, 0)));
        locks.add("top", vec![lock("top", "1.0.0", "git+https://me:word@127.0.0.1/leaf#abc")]);
        let file = folder.path().join("versions.json");
        let said = selection(locks).write(&file).unwrap_err().describe();
        assert!(said.contains("`leaf` holds a credential") && !file.exists(), "{said}");
    }
}
