//! Gets the list of crates from a file, a folder, a URL or a repository, and keeps it in the store.

use std::io::{self, Read};
use std::path::Path;
use std::time::SystemTime;

use fs_err as fs;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::crate_list::CrateList;
use super::dump::{Dump, TABLES};
use super::index;
use crate::bounds;
use crate::config::{RegistrySource, Written};
use crate::fault::Fault;
use crate::host::git::Repository;
use crate::host::{Host, archive, tree};
use crate::model::{Key, without_credentials};
use crate::store::EntryKind;

/// `own_index` gives the repository that is the default source.
pub fn obtain(
    host: &Host,
    source: &Written<RegistrySource>,
    own_index: impl FnOnce() -> Result<String, Fault>,
) -> Result<CrateList, Fault> {
    let parse = |path: &Path| {
        host.announce("Reading the list of crates");
        let list = if path.is_dir() { read_folder(host, path) } else { read_tarball(host, path) };
        host.check_interrupt()?;
        list.map_err(|error| Fault::from(source.mistake(format!("cannot read the list of crates: {error}"))))
    };
    let download = |url: &str| {
        // Without a tag from the server there is no telling whether the file has changed, so it holds for the hour.
        let hour = || (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 3600).to_string();
        let (name, state) = (without_credentials(url), host.entity_tag(url)?.unwrap_or_else(hour));
        remembered(host, &format!("{name} {state}"), || {
            host.announce(&format!("Downloading the list of crates from {name}"));
            let file = host.store.scratch_path();
            host.download(url, file.path())?;
            parse(file.path())
        })
    };
    let fetch = |url: &str| {
        host.announce(&format!("Fetching the index {}", without_credentials(url)));
        let (mirror, tree) = Repository::shallow_mirror(host, url)?;
        remembered(host, &tree, || {
            let folder = host.store.scratch_path();
            mirror.export(&tree, folder.path())?;
            parse(folder.path())
        })
    };
    match &source.value {
        RegistrySource::Default => fetch(&own_index()?),
        RegistrySource::TarballUrl(url) => download(url),
        RegistrySource::Folder(path) | RegistrySource::Tarball(path) => {
            remembered(host, &tree::content_id(&host.store, path)?, || parse(path))
        }
        RegistrySource::Git(url) => fetch(url),
        RegistrySource::Named(name) => Err(source.mistake(format!("there is no file or folder `{name}`")).into()),
    }
}

/// Only the list is kept, which is far smaller than its source.
fn remembered(host: &Host, state: &str, read: impl FnOnce() -> Result<CrateList, Fault>) -> Result<CrateList, Fault> {
    let key = Key::of("crate list").with(env!("CARGO_PKG_VERSION")).with(state).finish();
    Ok(host.store.find_or_make(EntryKind::Notes, key, |_| read())?.record)
}

/// An unpacked dump, or an index.
fn read_folder(host: &Host, folder: &Path) -> io::Result<CrateList> {
    if folder.join(TABLES[0]).exists() {
        let mut dump = Dump::default();
        while let Some(table) = dump.next_table() {
            dump.read(Interruptible(host, fs::File::open(folder.join(table))?))?;
        }
        return not_empty(dump.finish());
    }
    let files = WalkDir::new(folder).max_depth(3).into_iter().filter_entry(|file| file.file_name() != ".git");
    let rows = files.par_bridge().map(|file| {
        let file = file?;
        let path = file.path().strip_prefix(folder).unwrap_or(file.path());
        if !file.file_type().is_file() || !index::is_crate_file(path) {
            return Ok(None);
        }
        index::read(path, file.metadata()?.len(), Interruptible(host, fs::File::open(file.path())?))
    });
    not_empty(CrateList::new(rows.filter_map(Result::transpose).collect::<io::Result<_>>()?))
}

/// A packed dump or index. A dump whose tables are out of order takes several passes.
fn read_tarball(host: &Host, tarball: &Path) -> io::Result<CrateList> {
    let (mut dump, mut rows) = (Dump::default(), Vec::new());
    while let Some(wanted) = dump.next_table() {
        let mut size = 0_u64;
        for member in archive::open(tarball)?.entries()? {
            let member = member?;
            let (path, length) = (member.path()?.into_owned(), member.size());
            size = size.saturating_add(length);
            bounds::ARCHIVE.check(size)?;
            let is_file = member.header().entry_type().is_file();
            let mut member = Interruptible(host, member).take(length);
            if dump.wants(&path) {
                dump.read(&mut member)?;
            } else if is_file && index::is_crate_file(&path) {
                rows.extend(index::read(&path, length, &mut member)?);
            } else {
                continue;
            }
            if member.limit() > 0 {
                return Err(io::Error::other(format!("it ends within {}", path.display())));
            }
            if dump.next_table().is_none() {
                break;
            }
        }
        if !dump.has_begun() {
            return not_empty(CrateList::new(rows));
        } else if dump.next_table() == Some(wanted) {
            return Err(io::Error::other(format!("it has no {wanted}")));
        }
    }
    not_empty(dump.finish())
}

fn not_empty(list: CrateList) -> io::Result<CrateList> {
    match list.all() {
        [] => Err(io::Error::other("it is neither a database dump nor an index that has a crate")),
        _ => Ok(list),
    }
}

/// Fails once the user has interrupted, since a table takes many seconds to read.
struct Interruptible<'a, R>(&'a Host, R);

impl<R: Read> Read for Interruptible<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.check_interrupt().map_err(io::Error::other)?;
        self.1.read(buffer)
    }
}
