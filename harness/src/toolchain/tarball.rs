//! Compilers that come as one tarball: official releases, and what a CI has built.

use std::path::{Path, PathBuf};

use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::{Halt, Located, Provider, Unpacked};
use crate::config::Variant;
use crate::host::tree;
use crate::model::{Key, Location, without_credentials};
use crate::store::Shelf;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Download {
    pub url: String,
    /// Absent only where none is published, as for a nightly build.
    pub sha256: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum TarballError {
    #[error("{url} has the SHA-256 checksum {found}, but {expected} was expected; nothing of it was kept")]
    Checksum { url: String, found: String, expected: String },
    #[error("cannot unpack {name} as a .tar.gz")]
    Unpack { name: String, source: std::io::Error },
}

impl Provider<'_> {
    pub(super) fn locate_release(
        &self,
        variant: &Variant,
        version: &str,
        mirror: Option<&str>,
    ) -> Result<Download, Halt> {
        let look_up = || Ok(self.compiler.release(self.host, variant, version, mirror)?);
        // One version is always the same file, so it needs the network only once. `stable` moves.
        if semver::Version::parse(version).is_ok() {
            let key = Key::of("release").with(self.compiler.conda_package()).with(version).with(&mirror).finish();
            return Ok(self.once(Shelf::Notes, key, |_| look_up())?.record);
        }
        self.unless_dry()?;
        look_up()
    }

    pub(super) fn locate_tarball(
        &self,
        variant: &Variant,
        location: &Location,
        sha256: Option<&str>,
    ) -> Result<Located, Halt> {
        match location {
            Location::Url(url) => {
                Ok(Located::Download(Download { url: url.clone(), sha256: sha256.map(String::from) }))
            }
            Location::Local(file) => self.unpack_file(variant, file, sha256).map(Located::Ready),
        }
    }

    pub(super) fn unpack_file(&self, variant: &Variant, file: &Path, sha256: Option<&str>) -> Result<Unpacked, Halt> {
        let found = tree::content_id(&self.host.store, file)?;
        if let Some(expected) = sha256.filter(|expected| *expected != found) {
            return Err(variant
                .source
                .mistake(format!("this file has the SHA-256 checksum {found}, not {expected}"))
                .into());
        }
        self.unpack(&found, &file.display().to_string(), || Ok(file.to_owned()))
    }

    pub(super) fn install_download(&self, download: &Download) -> Result<Unpacked, Halt> {
        let scratch = self.host.store.scratch()?;
        let (file, name) = (scratch.path().join("tarball"), without_credentials(&download.url));
        let fetch = || {
            if !file.exists() {
                self.host.announce(&format!("Downloading {name}"));
                self.host.download(&download.url, &file)?;
            }
            Ok::<_, Halt>(tree::sha256(&file)?)
        };
        let expected = match &download.sha256 {
            Some(sha256) => sha256.clone(),
            None => match self.host.entity_tag(&download.url)? {
                Some(tag) => {
                    self.once(Shelf::Notes, Key::of("entity tag").with(&name).with(&tag).finish(), |_| fetch())?.record
                }
                None => fetch()?,
            },
        };
        self.unpack(&expected, &name, || match fetch()? {
            found if found == expected => Ok(file.clone()),
            found => Err(TarballError::Checksum { url: name.clone(), found, expected: expected.clone() }.into()),
        })
    }

    fn unpack(&self, sha256: &str, name: &str, file: impl FnOnce() -> Result<PathBuf, Halt>) -> Result<Unpacked, Halt> {
        let id = Key::of("tarball").with(sha256).finish();
        let entry = self.once(Shelf::Toolchains, id, |draft| {
            Ok(tree::unpack(&file()?, &draft.data())
                .map_err(|source| TarballError::Unpack { name: name.to_owned(), source })?)
        })?;
        Ok(Unpacked::at(id, self.installation_in(&entry.data())?))
    }

    /// A tarball holds the installation itself, or one folder around it.
    fn installation_in(&self, top: &Path) -> Result<PathBuf, Halt> {
        let inner = fs::read_dir(top)?.flatten().map(|child| child.path()).filter(|path| !path.is_symlink());
        let mut folders = std::iter::once(top.to_owned()).chain(inner);
        Ok(folders.find(|folder| self.compiler.program(folder).is_some()).unwrap_or_else(|| top.to_owned()))
    }
}
