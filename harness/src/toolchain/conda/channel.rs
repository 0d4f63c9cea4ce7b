//! Reads a conda channel: its index, and its files.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::Path;

use fs_err as fs;
use rattler_conda_types::{Channel, ChannelConfig, PackageName, RepoData, RepoDataRecord, Subdir};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use crate::bounds;
use crate::fault::Fault;
use crate::host::{FetchError, Host};

#[derive(Debug, thiserror::Error)]
enum IndexError {
    #[error("cannot read conda-forge's index")]
    Fetch(#[from] FetchError),
    #[error("cannot read conda-forge's index")]
    Io(#[from] io::Error),
    #[error("conda-forge's index is not valid")]
    Json(#[from] serde_json::Error),
    #[error("conda-forge has no builds for this machine's platform")]
    Platform,
}

/// Records by their files' names. An index has a million, so only those that are needed get parsed.
type Records<'a> = BTreeMap<&'a str, &'a RawValue>;

/// One platform's `repodata.json`.
#[derive(Deserialize, Serialize)]
struct Index<'a> {
    #[serde(borrow)]
    info: Option<&'a RawValue>,
    #[serde(borrow, default)]
    packages: Records<'a>,
    #[serde(borrow, default, rename = "packages.conda")]
    conda_packages: Records<'a>,
    /// By their files' extensions, which their names lack.
    #[serde(borrow, default)]
    v3: BTreeMap<&'a str, Records<'a>>,
    #[serde(borrow, default, skip_serializing)]
    removed: HashSet<&'a str>,
}

impl<'a> Index<'a> {
    fn records_of(&self, name: &str, channel: &Channel) -> serde_json::Result<Vec<RepoDataRecord>> {
        let start = format!("{name}-");
        let pick = |all: &Records<'a>| {
            let from_start = all.range::<str, _>((std::ops::Bound::Included(&*start), std::ops::Bound::Unbounded));
            let alike = from_start.take_while(|(file, _)| file.starts_with(&start));
            // Neither a version nor a build has a hyphen.
            let own = alike.filter(|(file, _)| file.rsplitn(3, '-').nth(2) == Some(name));
            Records::from_iter(own.map(|(file, record)| (*file, *record)))
        };
        let part = Index {
            info: self.info,
            packages: pick(&self.packages),
            conda_packages: pick(&self.conda_packages),
            v3: self.v3.iter().map(|(extension, all)| (*extension, pick(all))).collect(),
            removed: HashSet::new(),
        };
        let mut records =
            serde_json::from_str::<RepoData>(&serde_json::to_string(&part)?)?.into_repo_data_records(channel);
        records.retain(|record| !self.removed.contains(&*record.identifier.to_file_name()));
        Ok(records)
    }
}

/// Every build of `package`, and of all that one of those may need.
pub fn records(host: &Host, package: &str, mirror: Option<&str>) -> Result<Vec<RepoDataRecord>, Fault> {
    let settings = ChannelConfig::default_with_root_dir(host.store.root().to_owned());
    let channel = Channel::from_str(mirror.unwrap_or("conda-forge"), &settings)?;
    let own = match index_text(host, &channel, Subdir::current().ok_or(IndexError::Platform)?) {
        // Only `noarch` is part of every channel.
        Err(IndexError::Fetch(error)) if error.is_missing() => "{}".to_owned(),
        text => text?,
    };
    let texts = [own, index_text(host, &channel, Subdir::NoArch)?];
    Ok(with_dependencies(package, &texts, &channel).map_err(IndexError::Json)?)
}

fn with_dependencies(package: &str, texts: &[String], channel: &Channel) -> serde_json::Result<Vec<RepoDataRecord>> {
    let indexes: Vec<Index<'_>> = texts.iter().map(|text| serde_json::from_str(text)).collect::<Result<_, _>>()?;
    let (mut found, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![package.to_owned()]);
    while let Some(name) = pending.pop() {
        if !seen.insert(name.clone()) {
            continue;
        }
        for index in &indexes {
            let records = index.records_of(&name, channel)?;
            let specs = BTreeSet::from_iter(records.iter().flat_map(|record| &record.package_record.depends));
            let names = specs.into_iter().map(|spec| PackageName::from_matchspec_str_unchecked(spec));
            pending.extend(names.map(|name| name.as_normalized().to_owned()));
            found.extend(records);
        }
    }
    Ok(found)
}

fn index_text(host: &Host, channel: &Channel, platform: Subdir) -> Result<String, IndexError> {
    let file = host.store.scratch_path();
    let get =
        |name: &str| download(host, &channel.platform_url(platform).join(name).map_err(io::Error::other)?, file.path());
    let bytes = match get("repodata.json.zst") {
        Ok(()) => bounds::REGISTRY.read_from(zstd::Decoder::new(fs::File::open(file.path())?)?)?,
        Err(error) if error.is_missing() => get("repodata.json").map(|()| bounds::REGISTRY.read(file.path()))??,
        Err(error) => return Err(error.into()),
    };
    Ok(String::from_utf8(bytes).map_err(io::Error::other)?)
}

/// A channel can be a folder too.
pub fn download(host: &Host, url: &Url, destination: &Path) -> Result<(), FetchError> {
    match url.to_file_path() {
        Ok(file) if url.scheme() == "file" && file.exists() => Ok(fs::copy(file, destination).map(drop)?),
        Ok(_) if url.scheme() == "file" => Err(FetchError::Absent { url: url.to_string() }),
        _ => host.download(url.as_str(), destination),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn record(name: &str, depends: &[&str]) -> Value {
        json!({"name": name, "version": "1", "build": "0", "build_number": 0, "subdir": "noarch", "depends": depends})
    }

    #[test]
    fn only_the_package_and_what_it_may_need_are_read() {
        let folder = tempfile::tempdir().unwrap();
        let index = json!({
            "packages": {
                "julia-1-0.tar.bz2": record("julia", &["libgit2 >=1,<2", "__glibc >=2.17"]),
                "julia-1-gone.tar.bz2": record("julia", &["other"]),
                "julia-extras-1-0.tar.bz2": "not a record",
            },
            "packages.conda": {"libgit2-1-0.conda": record("libgit2", &["zlib", "julia"]), "other-1-0.conda": 0},
            "v3": {"conda": {"zlib-1-0": record("zlib", &[])}},
            "removed": ["julia-1-gone.tar.bz2"],
        });
        let packed = zstd::encode_all(index.to_string().as_bytes(), 1).unwrap();
        fs::create_dir_all(folder.path().join("channel/noarch")).unwrap();
        fs::write(folder.path().join("channel/noarch/repodata.json.zst"), packed).unwrap();

        let host = Host::silent(&folder.path().join("store"));
        let mirror = format!("file://{}/channel", folder.path().display());
        let found = records(&host, "julia", Some(&mirror)).unwrap();
        let files = ["julia-1-0.tar.bz2", "libgit2-1-0.conda", "zlib-1-0.conda"];
        assert_eq!(
            Vec::from_iter(found.iter().map(|record| record.url.to_string())),
            files.map(|file| format!("{mirror}/noarch/{file}"))
        );
        let error = records(&host, "julia", Some(&format!("{mirror}-absent"))).unwrap_err().describe();
        assert!(error.ends_with("channel-absent/noarch/repodata.json does not exist"), "{error}");
    }
}
