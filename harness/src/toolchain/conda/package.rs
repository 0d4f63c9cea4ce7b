//! Downloads conda packages into the store's cache, where compilers that need the same one share it.

use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;
use rattler_conda_types::RepoDataRecord;
use rayon::prelude::*;

use super::channel;
use crate::fault::Fault;
use crate::host::{Host, archive, tree};
use crate::model::Key;
use crate::toolchain::tarball::TarballError;

/// Getting a package is partly waiting for its download.
const THREADS: usize = 6;

/// The unpacked folder of each of `records`, in their order, without the files to `skip`.
pub fn unpacked(host: &Host, records: &[RepoDataRecord], skip: fn(&Path) -> bool) -> Result<Vec<PathBuf>, Fault> {
    let cache = host.store.cache("conda")?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(THREADS).build()?;
    pool.install(|| records.par_iter().with_max_len(1).map(|record| get(host, &cache, record, &skip)).collect())
}

fn get(host: &Host, cache: &Path, record: &RepoDataRecord, skip: tree::Skip<'_>) -> Result<PathBuf, Fault> {
    let (name, expected) = (record.identifier.to_file_name(), record.package_record.sha256.map(hex::encode));
    let key = Key::of("conda package").with(&expected.as_deref().unwrap_or(record.url.as_str())).finish();
    let folder = cache.join(key.to_string());
    if folder.exists() {
        return Ok(folder);
    }
    let (file, draft) = (host.store.scratch_path(), host.store.scratch_path());
    channel::download(host, &record.url, file.path())?;
    let found = tree::sha256(file.path())?;
    if let Some(expected) = expected.filter(|expected| *expected != found) {
        return Err(TarballError::Checksum { url: name, found, expected }.into());
    }
    let unpacked = match name.ends_with(".conda") {
        true => unpack_zip(file.path(), draft.path(), skip),
        false => archive::open(file.path()).and_then(|tarball| archive::unpack_from(tarball, draft.path(), skip)),
    };
    unpacked.map_err(|source| TarballError::Unpack { name, source })?;
    match fs::rename(draft.path(), &folder) {
        // Another process has been quicker.
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(folder),
        renamed => Ok(renamed.map(|()| folder)?),
    }
}

/// A `.conda` file is a zip of two tarballs: the package's files, and their description.
fn unpack_zip(file: &Path, destination: &Path, skip: tree::Skip<'_>) -> io::Result<()> {
    let mut zip = zip::ZipArchive::new(fs::File::open(file)?)?;
    for place in 0..zip.len() {
        let member = zip.by_index(place)?;
        if member.name_raw().ends_with(b".tar.zst") {
            archive::unpack_from(tar::Archive::new(zstd::Decoder::new(member)?), destination, skip)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_package_is_kept_only_with_the_indexs_checksum_and_without_unused_files() {
        let folder = tempfile::tempdir().unwrap();
        let (host, file) = (Host::silent(&folder.path().join("store")), folder.path().join("julia-1-0.tar.bz2"));
        for name in ["files/bin", "files/share/doc/rust/html/std"] {
            fs::create_dir_all(folder.path().join(name)).unwrap();
        }
        archive::pack(&folder.path().join("files"), &file, &tree::nothing).unwrap();
        let record = |sha256: &str| {
            let record = json!({
                "name": "julia", "version": "1", "build": "0", "build_number": 0, "subdir": "noarch",
                "fn": "julia-1-0.tar.bz2", "url": format!("file://{}", file.display()), "sha256": sha256,
            });
            [serde_json::from_value(record).unwrap()]
        };
        let unused = |file: &Path| file.starts_with("share/doc/rust/html");
        let error = unpacked(&host, &record(&"0".repeat(64)), unused).unwrap_err().describe();
        assert!(error.starts_with("julia-1-0.tar.bz2 has the SHA-256 checksum"), "{error}");
        assert_eq!(fs::read_dir(host.store.cache("conda").unwrap()).unwrap().count(), 0);

        let right = record(&tree::sha256(&file).unwrap());
        let package = &unpacked(&host, &right, unused).unwrap()[0];
        assert!(package.join("bin").is_dir() && !package.join("share/doc/rust/html").exists());
        fs::remove_file(&file).unwrap();
        assert!(unpacked(&host, &right, unused).is_ok(), "the cache has it");
    }
}
