//! A registry's files, in a folder or in a tarball. A tarball is read in memory, which for sixty
//! thousand small files is far quicker than unpacking it.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use fs_err as fs;
use serde::de::DeserializeOwned;

use super::{INDEX, RegistryError};
use crate::bounds;
use crate::host::{Host, archive};
use crate::model::Key;
use crate::store::EntryKind;

/// Where a registry's files are read from: a folder, or a tarball's content held in memory.
pub enum Files {
    Folder(PathBuf),
    Packed {
        tarball: PathBuf,
        /// Equal for equal content.
        id: Key,
        /// The folder inside the tarball that holds the index.
        top: PathBuf,
        texts: HashMap<PathBuf, Vec<u8>>,
    },
}

impl Files {
    pub fn packed(tarball: &Path, id: Key) -> io::Result<Self> {
        let (mut texts, mut size) = (HashMap::new(), 0_u64);
        for member in archive::open(tarball)?.entries()? {
            let mut member = member?;
            let path: PathBuf = member.path()?.components().filter(|part| *part != Component::CurDir).collect();
            if path.extension().is_some_and(|extension| extension == "toml") {
                size = size.saturating_add(member.size());
                bounds::REGISTRY.check(size)?;
                let mut bytes = Vec::with_capacity(member.size() as usize);
                member.read_to_end(&mut bytes)?;
                texts.insert(path, bytes);
            }
        }
        let index = texts
            .keys()
            .filter(|path| path.ends_with(INDEX) && is_inward(path))
            .min_by_key(|path| path.components().count());
        let top = index.and_then(|index| index.parent()).map(Path::to_owned).unwrap_or_default();
        Ok(Self::Packed { tarball: tarball.to_owned(), id, top, texts })
    }

    /// `None` if there is no such file.
    pub fn parse<T: DeserializeOwned>(&self, file: &str) -> Result<Option<T>, RegistryError> {
        let fault = |problem: String| RegistryError::File { file: file.to_owned(), problem };
        let parse =
            |bytes: &[u8]| toml::from_slice(bytes).map_err(|error| fault(format!("is not valid: {}", error.message())));
        match self {
            _ if !is_inward(Path::new(file)) => Err(fault("lies outside it".to_owned())),
            Self::Packed { top, texts, .. } => texts.get(&top.join(file)).map(|bytes| parse(bytes)).transpose(),
            Self::Folder(folder) => match bounds::TEXT.read(&folder.join(file)) {
                Ok(bytes) => parse(&bytes).map(Some),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(fault(format!("cannot be read: {error}"))),
            },
        }
    }

    pub fn save(&self, destination: &Path) -> io::Result<()> {
        match self {
            Self::Folder(folder) => archive::pack(folder, destination, &|path| is_foreign(folder, path)),
            Self::Packed { tarball, .. } => fs::copy(tarball, destination).map(drop),
        }
    }

    pub fn folder(&self, host: &Host) -> io::Result<PathBuf> {
        match self {
            Self::Folder(folder) => Ok(folder.clone()),
            Self::Packed { tarball, id, top, .. } => {
                let key = Key::of("unpacked").with(id).finish();
                let entry = host
                    .store
                    .find_or_make(EntryKind::Downloads, key, |draft| archive::unpack(tarball, &draft.data()))?;
                Ok(entry.data().join(top))
            }
        }
    }
}

/// Whether `path` is no part of the registry in `folder`. A user's folder may hold more, which must not be handed on.
pub fn is_foreign(folder: &Path, path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_listing = match path.parent() == Some(folder) {
        true => path.ends_with(INDEX),
        false => path.extension().is_some_and(|extension| extension == "toml"),
    };
    is_hidden || !(path.is_dir() || is_listing)
}

fn is_inward(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}
