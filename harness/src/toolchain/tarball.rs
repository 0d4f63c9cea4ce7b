//! Compilers that come as tarballs: official releases, and what a CI has built.

use std::path::{Path, PathBuf};

use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::{Located, NoToolchain, Provider, Unpacked};
use crate::config::Variant;
use crate::host::{archive, tree};
use crate::model::{Key, Location, without_credentials};
use crate::store::EntryKind;

/// The address of a compiler's tarball, with the checksum to verify it by.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Download {
    pub url: String,
    /// Absent only where none is published, as for a nightly build.
    pub sha256: Option<String>,
}

impl Download {
    pub fn without_checksum(url: String) -> Self {
        Self { url, sha256: None }
    }
}

/// Why a download gave no files.
#[derive(Debug, thiserror::Error)]
pub(super) enum TarballError {
    #[error("{url} has the SHA-256 checksum {found}, but {expected} was expected; nothing of it was kept")]
    Checksum { url: String, found: String, expected: String },
    #[error("cannot unpack {name}")]
    Unpack { name: String, source: std::io::Error },
}

impl Provider<'_> {
    pub(super) fn locate_release(
        &self,
        variant: &Variant,
        version: &str,
        mirror: Option<&str>,
    ) -> Result<Vec<Download>, NoToolchain> {
        let store = &self.host.store;
        // One version is always the same files, so it needs the network only until it is installed. `stable` moves.
        let is_exact = semver::Version::parse(version).is_ok();
        let kind = if variant.needs_linter { "release with its linter" } else { "release" };
        let key = Key::of(kind).with(self.compiler.info().conda_package).with(version).with(&mirror).finish();
        let is_installed = |parts: &Vec<Download>| {
            let checksums = Vec::from_iter(parts.iter().filter_map(|part| part.sha256.clone()));
            self.has_toolchain(id_of(&checksums))
        };
        if let Some(note) = self.find_where(EntryKind::Notes, key, is_installed)? {
            return Ok(note.record);
        }
        self.unless_dry()?;
        let parts = self.compiler.release(self.host, variant, version, mirror)?;
        if is_exact {
            let harmless = parts.iter().map(|part| Download { url: without_credentials(&part.url), ..part.clone() });
            store.share_note(key, Vec::from_iter(harmless))?;
        }
        Ok(parts)
    }

    pub(super) fn locate_tarball(
        &self,
        variant: &Variant,
        location: &Location,
        sha256: Option<&str>,
    ) -> Result<Located, NoToolchain> {
        match location {
            Location::Url(url) => {
                Ok(Located::Download(vec![Download { url: url.clone(), sha256: sha256.map(String::from) }]))
            }
            Location::Local(file) => self.unpack_file(variant, file, sha256).map(Located::Ready),
        }
    }

    pub(super) fn unpack_file(
        &self,
        variant: &Variant,
        file: &Path,
        sha256: Option<&str>,
    ) -> Result<Unpacked, NoToolchain> {
        let found = tree::content_id(&self.host.store, file)?;
        if let Some(expected) = sha256.filter(|expected| *expected != found) {
            return Err(variant
                .source
                .mistake(format!("this file has the SHA-256 checksum {found}, not {expected}"))
                .into());
        }
        self.unpack(&[found], false, |_| Ok((file.to_owned(), file.display().to_string())))
    }

    pub(super) fn install_downloads(&self, parts: &[Download]) -> Result<Unpacked, NoToolchain> {
        let scratch = self.host.store.scratch()?;
        let (file, name) =
            (|part: usize| scratch.path().join(part.to_string()), |part: usize| without_credentials(&parts[part].url));
        let fetch = |part: usize| {
            if !file(part).exists() {
                self.host.announce(&format!("Downloading {}", name(part)));
                self.host.download(&parts[part].url, &file(part))?;
            }
            Ok::<_, NoToolchain>(tree::sha256(&file(part))?)
        };
        let checksum = |part: usize| match &parts[part].sha256 {
            Some(sha256) => Ok(sha256.clone()),
            None => match self.host.entity_tag(&parts[part].url)? {
                Some(tag) => {
                    let key = Key::of("entity tag").with(&name(part)).with(&tag).finish();
                    Ok(self.once(EntryKind::Notes, key, true, |_| fetch(part))?.record)
                }
                None => fetch(part),
            },
        };
        let checksums = (0..parts.len()).map(checksum).collect::<Result<Vec<_>, NoToolchain>>()?;
        self.unpack(&checksums, true, |part| match fetch(part)? {
            found if found == checksums[part] => Ok((file(part), name(part))),
            found => Err(TarballError::Checksum { url: name(part), found, expected: checksums[part].clone() }.into()),
        })
    }

    /// `tarball` gives the file that has the nth checksum, and its name for messages.
    fn unpack(
        &self,
        checksums: &[String],
        is_download: bool,
        tarball: impl Fn(usize) -> Result<(PathBuf, String), NoToolchain>,
    ) -> Result<Unpacked, NoToolchain> {
        let id = id_of(checksums);
        let entry = self.once(EntryKind::Toolchains, id, is_download, |draft| {
            for part in 0..checksums.len() {
                let (file, name) = tarball(part)?;
                archive::unpack(&file, &draft.data()).map_err(|source| TarballError::Unpack { name, source })?;
            }
            Ok(self.compiler.assemble(&draft.data())?)
        })?;
        Ok(Unpacked::at(id, self.installation_in(&entry.data())?))
    }

    /// A tarball holds the installation itself, or one folder around it.
    pub(super) fn installation_in(&self, top: &Path) -> Result<PathBuf, NoToolchain> {
        let inner = fs::read_dir(top)?.flatten().map(|child| child.path()).filter(|path| !path.is_symlink());
        let mut folders = std::iter::once(top.to_owned()).chain(inner);
        Ok(folders.find(|folder| self.compiler.info().program(folder).is_some()).unwrap_or_else(|| top.to_owned()))
    }
}

fn id_of(checksums: &[String]) -> Key {
    Key::of("tarball").with(checksums).finish()
}
