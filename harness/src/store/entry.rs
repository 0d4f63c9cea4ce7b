//! Finding and publishing entries.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use flate2::write::ZlibEncoder;
use flate2::{Compress, Compression};
use fs_err as fs;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};
use walkdir::WalkDir;

use super::{Access, Scratch, Store, lock, touch};
use crate::model::Key;
use crate::secret;

/// The kinds of entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum EntryKind {
    Toolchains,
    /// Registries, package sources and artifacts.
    Downloads,
    Steps,
    /// Answers that cost a container or a download to get.
    Notes,
}

impl EntryKind {
    pub(super) fn folder(self, root: &Path) -> PathBuf {
        root.join("entries").join(self.to_string())
    }
}

/// One finished piece of work in the store: its record, and the folder that holds its files.
#[derive(Debug)]
pub struct Entry<T> {
    /// Tells this entry from one that was made again under the same key.
    pub id: Key,
    pub created: SystemTime,
    pub record: T,
    folder: Box<Path>,
}

/// A record as it is stored, with what tells whether its entry is whole.
#[derive(Serialize, Deserialize)]
pub(super) struct Envelope<T> {
    pub id: Key,
    /// In seconds since 1970.
    created: u64,
    extent: Extent,
    pub record: T,
}

/// What lies beside a record. Nothing is synced to the disk, so a power cut can leave less.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Extent {
    files: usize,
    bytes: u64,
}

impl Extent {
    fn of(folder: &Path) -> Self {
        let found = WalkDir::new(folder).into_iter().filter_map(Result::ok);
        let files = found.filter(|file| file.file_type().is_file() && (file.depth() > 1 || file.file_name() != RECORD));
        let sizes = Vec::from_iter(files.filter_map(|file| Some(file.metadata().ok()?.len())));
        Self { files: sizes.len(), bytes: sizes.into_iter().fold(0, u64::saturating_add) }
    }
}

pub(super) const RECORD: &str = "record.json";
/// The name of the record once the files are gone. Whoever needs those then finds no entry, nor an older one.
pub(super) const BARE_RECORD: &str = "record-without-data.json";
pub(super) const DATA: &str = "data";
pub(super) const LOG: &str = "log";
/// An empty folder in an entry that no remote is to get.
pub(super) const LOCAL_ONLY: &str = "local-only";
const CONTAINER: &str = "container.json.gz";

impl<T> Entry<T> {
    pub(super) fn new(envelope: Envelope<T>, folder: PathBuf) -> Self {
        let created = SystemTime::UNIX_EPOCH + Duration::from_secs(envelope.created);
        Self { id: envelope.id, created, record: envelope.record, folder: folder.as_path().into() }
    }

    /// How many entries have been made under its key, this one included.
    pub fn generation(&self) -> u32 {
        self.folder.file_name().and_then(|name| name.to_str()?.parse().ok()).unwrap_or(1)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn data(&self) -> PathBuf {
        self.folder.join(DATA)
    }

    pub fn log(&self) -> PathBuf {
        self.folder.join(LOG)
    }

    /// The description of the container that made this entry.
    pub fn container<C: DeserializeOwned>(&self) -> io::Result<C> {
        let packed = flate2::read::GzDecoder::new(fs::File::open(self.folder.join(CONTAINER))?);
        Ok(serde_json::from_reader(io::BufReader::new(packed))?)
    }
}

/// An entry in the making, which nobody else can see. Its `data` folder is not made for it.
pub struct Draft {
    folder: Scratch,
    /// Whether it is for this process alone, and goes with it.
    pub is_private: bool,
}

impl Draft {
    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join(DATA)
    }

    pub fn log(&self) -> PathBuf {
        self.folder.path().join(LOG)
    }

    pub fn set_container(&self, container: &impl Serialize) -> io::Result<()> {
        // A compressor takes a third of a megabyte, so all jobs share one.
        static GZIP: LazyLock<Mutex<ZlibEncoder<Vec<u8>>>> = LazyLock::new(|| {
            Mutex::new(ZlibEncoder::new_with_compress(Vec::new(), Compress::new_gzip(Compression::fast(), 15)))
        });
        let json = serde_json::to_vec(container)?;
        let mut gzip = GZIP.lock().expect("no thread panics with the lock");
        gzip.write_all(&json)?;
        let packed = gzip.reset(Vec::new())?;
        drop(gzip);
        fs::write(self.folder.path().join(CONTAINER), packed)
    }
}

impl Store {
    pub fn draft(&self) -> io::Result<Draft> {
        Ok(Draft { folder: self.scratch()?, is_private: false })
    }

    pub fn find<T: DeserializeOwned>(&self, kind: EntryKind, key: Key) -> io::Result<Option<Entry<T>>> {
        self.find_where(kind, key, |_| true)
    }

    /// The newest entry under `key` that `accept`s. It is safe from `gc` until this process ends.
    pub fn find_where<T: DeserializeOwned>(
        &self,
        kind: EntryKind,
        key: Key,
        accept: impl Fn(&T) -> bool,
    ) -> io::Result<Option<Entry<T>>> {
        let mut folders = Vec::new();
        for slot in [self.private_slot(kind, key), self.slot(kind, key)] {
            folders.extend(generations(&slot)?.into_iter().map(|generation| slot.join(generation.to_string())));
        }
        for folder in folders {
            let _guard = lock(&self.root.join("gc.lock"), Access::Shared)?;
            // A damaged entry is as good as absent: it is made again.
            let envelope = std::fs::read(folder.join(RECORD)).ok().and_then(|json| serde_json::from_slice(&json).ok());
            if let Some(envelope) =
                envelope.filter(|envelope: &Envelope<T>| accept(&envelope.record) && self.is_whole(envelope, &folder))
            {
                touch(&folder)?;
                return Ok(Some(Entry::new(envelope, folder)));
            }
            if folder.join(BARE_RECORD).exists() {
                break;
            }
        }
        Ok(None)
    }

    fn is_whole<T>(&self, envelope: &Envelope<T>, folder: &Path) -> bool {
        let known = self.whole().contains(&envelope.id);
        let is_whole = known || envelope.extent == Extent::of(folder);
        self.whole().extend(is_whole.then_some(envelope.id));
        is_whole
    }

    fn whole(&self) -> MutexGuard<'_, HashSet<Key>> {
        self.whole.lock().expect("no thread panics with the lock")
    }

    /// Adds `draft` as the newest entry under `key`.
    pub fn publish<T: Serialize>(&self, kind: EntryKind, key: Key, draft: Draft, record: T) -> io::Result<Entry<T>> {
        let created = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        if self.keeps_entries_local.load(Ordering::Relaxed) {
            fs::create_dir(draft.folder().join(LOCAL_ONLY))?;
        }
        self.add_entry(kind, key, draft, Envelope { id: Key::random(), created, extent: Extent::default(), record }, 1)
    }

    /// It gets at least this `generation`, which counts the entries that other machines have made too.
    pub(super) fn add_entry<T: Serialize>(
        &self,
        kind: EntryKind,
        key: Key,
        draft: Draft,
        envelope: Envelope<T>,
        generation: u32,
    ) -> io::Result<Entry<T>> {
        let envelope = Envelope { extent: Extent::of(draft.folder.path()), ..envelope };
        self.whole().insert(envelope.id);
        let json = serde_json::to_string(&envelope)?;
        fs::write(draft.folder.path().join(RECORD), &json)?;
        // A step's record comes from masked output. Any other may quote an address with its credentials.
        let is_private = draft.is_private || (kind != EntryKind::Steps && secret::appears_in(&json));
        let slot = if is_private { self.private_slot(kind, key) } else { self.slot(kind, key) };
        let _guard = lock(&self.root.join("gc.lock"), Access::Shared)?;
        let mut is_new = std::fs::create_dir(&slot).is_ok();
        loop {
            let newest = match std::mem::take(&mut is_new) {
                true => 0,
                false => fs::create_dir_all(&slot).and_then(|()| generations(&slot))?.first().copied().unwrap_or(0),
            };
            let folder = slot.join(generation.max(newest + 1).to_string());
            match fs::rename(draft.folder.path(), &folder) {
                Ok(()) => return Ok(Entry::new(envelope, folder)),
                // Another process took this generation in the meantime.
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// The entry under `key`, which `make` fills if there is none.
    pub fn find_or_make<T: Serialize + DeserializeOwned, E: From<io::Error>>(
        &self,
        kind: EntryKind,
        key: Key,
        make: impl FnOnce(&Draft) -> Result<T, E>,
    ) -> Result<Entry<T>, E> {
        if let Some(entry) = self.find(kind, key)? {
            return Ok(entry);
        }
        let draft = self.draft()?;
        let record = make(&draft)?;
        match self.find(kind, key)? {
            Some(first) => Ok(first),
            None => Ok(self.publish(kind, key, draft, record)?),
        }
    }

    /// Whether `path` exists. If it lies in an entry, that is safe from `gc` from now on.
    pub fn hold(&self, path: &Path) -> io::Result<bool> {
        let _guard = lock(&self.root.join("gc.lock"), Access::Shared)?;
        let entries = self.root.join("entries");
        if let Some(entry) = path.ancestors().find(|folder| folder.ancestors().nth(3) == Some(&entries))
            && path.exists()
        {
            touch(entry)?;
        }
        Ok(path.exists())
    }

    /// Whether `path` lies in a private entry.
    pub fn is_private(&self, path: &Path) -> bool {
        // Comparing by components takes ten times as long, and every step asks this of each of its inputs.
        let [path, folder] = [path, &self.lease.private_entries].map(|path| path.as_os_str().as_encoded_bytes());
        path.strip_prefix(folder).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
    }

    pub(super) fn has_key(&self, kind: EntryKind, key: Key) -> bool {
        self.slot(kind, key).exists()
    }

    /// Every key of one kind, for a caller that would otherwise ask about thousands.
    pub fn keys(&self, kind: EntryKind) -> io::Result<HashSet<Key>> {
        Ok(numbered(&kind.folder(&self.root))?.into_iter().collect())
    }

    pub(super) fn slot(&self, kind: EntryKind, key: Key) -> PathBuf {
        kind.folder(&self.root).join(key.to_string())
    }

    fn private_slot(&self, kind: EntryKind, key: Key) -> PathBuf {
        self.lease.private_entries.join(format!("{kind}/{key}"))
    }
}

/// Newest first.
pub(super) fn generations(slot: &Path) -> io::Result<Vec<u32>> {
    let mut generations: Vec<u32> = numbered(slot)?;
    generations.sort_unstable_by(|a, b| b.cmp(a));
    Ok(generations)
}

/// The names in `folder` that parse, and none if it is absent.
pub(super) fn numbered<N: std::str::FromStr>(folder: &Path) -> io::Result<Vec<N>> {
    match std::fs::read_dir(folder) {
        Ok(children) => Ok(children.filter_map(|child| child.ok()?.file_name().to_str()?.parse().ok()).collect()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}
