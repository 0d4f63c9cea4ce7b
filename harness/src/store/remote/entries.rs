//! Copies entries between the local store and the remote.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs_err as fs;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::connection::{Access, Found, Unavailable, json};
use super::{Remote, pack};
use crate::model::Key;
use crate::store::entry::{DATA, Envelope, LOCAL_ONLY, LOG, RECORD};
use crate::store::{Draft, Entry, EntryKind, Scratch, Store};

/// Under which the remote has one entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EntryName {
    pub kind: EntryKind,
    pub key: Key,
    /// For an entry that stands only beside the very entries that it was made from.
    pub made_from: Option<Key>,
}

impl EntryName {
    pub fn new(kind: EntryKind, key: Key) -> Self {
        Self { kind, key, made_from: None }
    }

    /// Notes on compilers have keys that say nothing of the architecture.
    pub(super) fn id(self) -> Key {
        let id = Key::of("entry").with(std::env::consts::ARCH).with(&self.kind.to_string());
        id.with(&self.key).with(&self.made_from).finish()
    }

    pub(super) fn path(self) -> String {
        format!("entries/{}/{}", self.kind, self.id())
    }
}

/// What becomes of an entry that the remote has under the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    IfFirst,
    Replace,
}

/// The first line of an entry's object. The rest is its log. The container's description stays behind, since it names
/// the paths of one machine.
#[derive(Serialize, Deserialize)]
struct Header<T> {
    envelope: Envelope<T>,
    generation: u32,
    has_log: bool,
    /// Of the tarball of its files.
    hash: Option<String>,
}

fn files_path(name: EntryName, hash: &str) -> String {
    format!("{}.{hash:.16}", name.path())
}

/// An entry on its way to the remote.
struct Upload {
    name: EntryName,
    folder: PathBuf,
    generation: u32,
    tarball: Scratch,
}

/// Entries that other machines may use.
impl Store {
    /// The newest local entry that `accept`s, or else the remote's.
    pub fn find_shared_where<T: DeserializeOwned>(
        &self,
        kind: EntryKind,
        key: Key,
        accept: impl Fn(&T) -> bool,
    ) -> io::Result<Option<Entry<T>>> {
        let name = EntryName::new(kind, key);
        let mut entry = self.find_where(kind, key, &accept)?;
        if entry.is_none() && self.fetch(name) {
            entry = self.find_where(kind, key, &accept)?;
        }
        Ok(entry.inspect(|entry| self.share(name, entry, Sharing::IfFirst)))
    }

    pub fn find_shared<T: DeserializeOwned>(&self, kind: EntryKind, key: Key) -> io::Result<Option<Entry<T>>> {
        self.find_shared_where(kind, key, |_| true)
    }

    /// As [`Self::find_or_make`], for an entry that is the same wherever it is made.
    pub fn find_shared_or_make<T: Serialize + DeserializeOwned, E: From<io::Error>>(
        &self,
        kind: EntryKind,
        key: Key,
        make: impl FnOnce(&Draft) -> Result<T, E>,
    ) -> Result<Entry<T>, E> {
        if let Some(entry) = self.find_shared(kind, key)? {
            return Ok(entry);
        }
        let entry = self.find_or_make(kind, key, make)?;
        self.share(EntryName::new(kind, key), &entry, Sharing::IfFirst);
        Ok(entry)
    }

    /// Publishes a note, for this machine and for all others.
    pub fn share_note<T: Serialize>(&self, key: Key, record: T) -> io::Result<Entry<T>> {
        let entry = self.publish(EntryKind::Notes, key, self.draft()?, record)?;
        self.share(EntryName::new(EntryKind::Notes, key), &entry, Sharing::Replace);
        Ok(entry)
    }

    /// Brings the remote's entry into this store, as the newest under its key. Says whether there is one.
    pub fn fetch(&self, name: EntryName) -> bool {
        let Some(remote) = self.remote() else { return false };
        let Some((header, log)) = remote.header::<Value>(name) else { return false };
        let fetched = self.import(remote, name, header, &log).unwrap_or_else(|error| {
            remote.connection.complain(&format!("has an entry that cannot be unpacked here: {error}"));
            false
        });
        remote.note_use_of(name);
        fetched
    }

    /// Fetches those that this store has nothing under the keys of.
    pub fn fetch_missing(&self, names: &[EntryName]) {
        let Some(remote) = self.remote() else { return };
        let missing = Vec::from_iter(names.iter().filter(|name| !self.has_key(name.kind, name.key)));
        remote.each(&missing, |&&name| self.fetch(name));
    }

    /// The id and the record of each entry that the remote has. Nothing is stored.
    pub fn remote_records<T: DeserializeOwned + Send>(&self, names: &[EntryName]) -> Vec<Option<(Key, T)>> {
        let Some(remote) = self.remote() else { return names.iter().map(|_| None).collect() };
        remote
            .each(names, |&name| remote.header(name).map(|(Header { envelope, .. }, _)| (envelope.id, envelope.record)))
    }

    /// Uploads an entry in the background, unless it is private.
    pub fn share<T>(&self, name: EntryName, entry: &Entry<T>, sharing: Sharing) {
        if let Some((remote, upload)) = self.prepare_upload(name, entry) {
            let own = Arc::clone(remote);
            remote.uploads.add(move || _ = own.upload(&upload, sharing));
        }
    }

    /// Uploads an entry now. If another machine's has come first, that is fetched and given in its place.
    pub fn share_or_adopt<T: DeserializeOwned>(
        &self,
        name: EntryName,
        entry: Entry<T>,
        accept: impl Fn(&T) -> bool,
    ) -> io::Result<Entry<T>> {
        if self.share_now(name, &entry, Sharing::IfFirst) || !self.fetch(name) {
            return Ok(entry);
        }
        Ok(self.find_where(name.kind, name.key, accept)?.unwrap_or(entry))
    }

    /// Says `false` only if another machine's entry has come first.
    pub fn share_now<T>(&self, name: EntryName, entry: &Entry<T>, sharing: Sharing) -> bool {
        self.prepare_upload(name, entry).is_none_or(|(remote, upload)| remote.upload(&upload, sharing).unwrap_or(true))
    }

    fn prepare_upload<T>(&self, name: EntryName, entry: &Entry<T>) -> Option<(&Arc<Remote>, Upload)> {
        let remote = self.remote().filter(|remote| remote.is_writable)?;
        if self.is_private(entry.folder()) || entry.folder().join(LOCAL_ONLY).exists() {
            return None;
        }
        remote.note_use_of(name);
        // `gc` may have removed it since. Compilers and notes are few, and all else rests on them.
        let is_checked = matches!(name.kind, EntryKind::Toolchains | EntryKind::Notes);
        let is_there = !is_checked && remote.marker(entry.folder()).is_some_and(|marker| marker.exists());
        if is_there || !remote.state().offered.insert(entry.id) {
            return None;
        }
        let (folder, generation) = (entry.folder().to_owned(), entry.generation());
        Some((remote, Upload { name, folder, generation, tarball: self.scratch_path() }))
    }

    fn import(&self, remote: &Remote, name: EntryName, header: Header<Value>, log: &[u8]) -> io::Result<bool> {
        let newest = self.find::<serde::de::IgnoredAny>(name.kind, name.key)?;
        if newest.is_some_and(|newest| newest.id == header.envelope.id) {
            return Ok(true);
        }
        let (draft, tarball) = (self.draft()?, self.scratch_path());
        if let Some(hash) = &header.hash {
            let path = files_path(name, hash);
            let Ok(exists) =
                remote.connection.transfer(Access::Read, |objects| objects.download(&path, tarball.path()))
            else {
                return Ok(false);
            };
            if !exists || pack::hash(tarball.path())? != *hash {
                // `gc` may just have removed it.
                exists.then(|| remote.connection.damaged::<()>(&path));
                remote.state().damaged.insert(name.id());
                return Ok(false);
            }
            pack::unpack(tarball.path(), &draft.data())?;
        }
        if header.has_log {
            fs::write(draft.log(), log)?;
        }
        remote.mark(draft.folder());
        remote.state().offered.insert(header.envelope.id);
        self.add_entry(name.kind, name.key, draft, header.envelope, header.generation).map(|_| true)
    }
}

impl Remote {
    /// An empty folder in a local entry, which says that this remote has been offered it.
    fn marker(&self, entry: &Path) -> Option<PathBuf> {
        Some(entry.join(format!("remote-{}", self.id.get()?)))
    }

    fn mark(&self, entry: &Path) {
        let _ = self.marker(entry).map(std::fs::create_dir);
    }

    /// With the entry's log.
    fn header<T: DeserializeOwned>(&self, name: EntryName) -> Option<(Header<T>, Vec<u8>)> {
        let mut bytes = match self.connection.get_bytes(&name.path()).ok()? {
            Found::Whole(bytes) => bytes,
            Found::Nothing => return None,
            Found::Damaged => {
                self.state().damaged.insert(name.id());
                return None;
            }
        };
        let log = bytes.split_off(memchr::memchr(b'\n', &bytes)? + 1);
        Some((serde_json::from_slice(&bytes).ok()?, log))
    }

    /// Says whether the remote now has this very entry.
    fn upload(&self, upload: &Upload, sharing: Sharing) -> Result<bool, Unavailable> {
        let Upload { name, folder, tarball, .. } = upload;
        let replaces = self.state().damaged.remove(&name.id()) || sharing == Sharing::Replace;
        let has_files = folder.join(DATA).exists();
        if self.connection.is_paused(Access::Write) {
            return Err(Unavailable);
        }
        if has_files && !replaces && self.connection.info(&name.path())?.is_some() {
            self.mark(folder);
            return Ok(false);
        }
        let (object, hash) = upload.pack(has_files).map_err(|error| {
            self.connection.complain(&format!("does not get an entry that cannot be packed: {error}"));
            Unavailable
        })?;
        if let Some(hash) = &hash {
            self.connection
                .transfer(Access::Write, |objects| objects.upload(&files_path(*name, hash), tarball.path()))?;
        }
        let is_first = match replaces {
            true => self.connection.put_bytes(&name.path(), &object).map(|()| true)?,
            false => self.connection.create_bytes(&name.path(), &object)?,
        };
        self.mark(folder);
        Ok(is_first)
    }
}

impl Upload {
    /// Gives the entry's object, and the hash of its tarball.
    fn pack(&self, has_files: bool) -> io::Result<(Vec<u8>, Option<String>)> {
        let pack =
            || pack::pack(&self.folder.join(DATA), self.tarball.path()).and_then(|()| pack::hash(self.tarball.path()));
        let hash = has_files.then(pack).transpose()?;
        let envelope: Envelope<Value> = serde_json::from_slice(&fs::read(self.folder.join(RECORD))?)?;
        let has_log = self.folder.join(LOG).exists();
        let log = if has_log { fs::read(self.folder.join(LOG))? } else { Vec::new() };
        let header = Header { envelope, generation: self.generation, has_log, hash };
        Ok(([json(&header), b"\n".to_vec(), log].concat(), header.hash))
    }
}
