//! Rust's official binaries, as rustup finds them.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::io;
use std::path::Path;

use fs_err as fs;
use rayon::prelude::*;
use semver::Version;
use serde::Deserialize;

use crate::config::Variant;
use crate::fault::Fault;
use crate::host::{FetchError, Host, tree};
use crate::model::without_credentials;
use crate::store::remove_tree;
use crate::toolchain::Download;

const SERVER: &str = "https://static.rust-lang.org";
const OLDEST_MINOR: u64 = 50;

#[derive(Deserialize)]
struct Manifest {
    pkg: BTreeMap<String, Component>,
    /// `clippy` is listed as `clippy-preview`.
    #[serde(default)]
    renames: BTreeMap<String, Rename>,
}

#[derive(Deserialize)]
struct Rename {
    to: String,
}

#[derive(Deserialize)]
struct Component {
    version: String,
    target: BTreeMap<String, File>,
}

/// One that was not built has neither.
#[derive(Deserialize)]
struct File {
    url: Option<String>,
    hash: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{url} is not a manifest of a Rust release")]
struct ManifestError {
    url: String,
    source: Option<toml::de::Error>,
}

/// The parts of a toolchain, as their tarballs are named.
pub fn components(needs_linter: bool) -> impl Iterator<Item = &'static str> {
    ["rustc", "rust-std", "cargo"].into_iter().chain(needs_linter.then_some("clippy"))
}

/// `version` is a number, a channel, or a channel with a date: `nightly-2025-01-31`.
pub fn find(host: &Host, variant: &Variant, version: &str, mirror: Option<&str>) -> Result<Vec<Download>, Fault> {
    let server = server(mirror);
    let unknown = || {
        let mistake = variant.source.mistake(format!("there is no Rust release `{version}`"));
        mistake.help("write a version, `stable`, `beta`, `nightly`, or a dated one such as `nightly-2025-01-31`")
    };
    let form =
        regex!(r"^(stable|beta|nightly|[0-9]+(?:\.[0-9]+){1,2}(?:-beta\.[0-9]+)?)(?:-([0-9]{4}-[0-9]{2}-[0-9]{2}))?$");
    let named = form.captures(version).ok_or_else(unknown)?;
    let date = named.get(2).map(|date| format!("{}/", date.as_str())).unwrap_or_default();
    let manifest =
        manifest(host, &format!("{server}/dist/{date}channel-rust-{}.toml", &named[1]))?.ok_or_else(unknown)?;
    let triple = format!("{ARCH}-unknown-linux-gnu");
    let download = |name: &str| {
        let listed = manifest.renames.get(name).map_or(name, |rename| &rename.to);
        let File { url, hash } = manifest.pkg.get(listed)?.target.get(&triple)?;
        Some(Download { url: url.as_ref()?.replacen(SERVER, &server, 1), sha256: Some(hash.clone()?) })
    };
    let lacking = |name| variant.source.mistake(format!("Rust {version} has no {name} for {triple}")).into();
    components(variant.needs_linter).map(|name| download(name).ok_or_else(|| lacking(name))).collect()
}

/// A mirror has no list, so each number up to that of `stable` is asked for.
pub fn versions(host: &Host, mirror: Option<&str>) -> Result<Vec<Version>, Fault> {
    let server = server(mirror);
    let url = format!("{server}/dist/channel-rust-stable.toml");
    let newest =
        manifest(host, &url)?.and_then(|stable| stable.pkg.get("rustc")?.version.split(' ').next()?.parse().ok());
    let newest: Version = newest.ok_or(ManifestError { url: without_credentials(&url), source: None })?;
    let series = |minor| {
        let mut found = Vec::new();
        for version in (0..10).map(|patch| Version::new(1, minor, patch)) {
            match text(host, &format!("{server}/dist/channel-rust-{version}.toml.sha256"))? {
                Some(_) => found.push(version),
                None => break,
            }
        }
        Ok(found)
    };
    Ok((OLDEST_MINOR..=newest.minor).into_par_iter().map(series).collect::<Result<Vec<_>, FetchError>>()?.concat())
}

pub fn server(mirror: Option<&str>) -> String {
    let rustups = std::env::var("RUSTUP_DIST_SERVER").ok().filter(|url| !url.is_empty());
    mirror.or(rustups.as_deref()).unwrap_or(SERVER).trim_end_matches('/').to_owned()
}

fn manifest(host: &Host, url: &str) -> Result<Option<Manifest>, Fault> {
    let manifest = text(host, url)?.map(|text| toml::from_str(&text)).transpose();
    Ok(manifest.map_err(|error| ManifestError { url: without_credentials(url), source: Some(error) })?)
}

fn text(host: &Host, url: &str) -> Result<Option<String>, FetchError> {
    match host.download_text(url) {
        Err(FetchError::Absent { .. }) => Ok(None),
        text => text.map(Some),
    }
}

/// Does what the `install.sh` of each unpacked tarball would: merges its components into one tree.
pub fn assemble(folder: &Path) -> io::Result<()> {
    let installers = Vec::from_iter(fs::read_dir(folder)?.flatten().map(|child| child.path()));
    for installer in installers.iter().filter(|child| child.join("components").is_file()) {
        let listed = fs::read_to_string(installer.join("components"))?;
        for component in fs::read_dir(installer)?.flatten() {
            let is_wanted = |name: &str| component.file_name() == name && !name.contains("docs");
            if listed.lines().any(is_wanted) && component.file_type()?.is_dir() {
                tree::copy(&component.path(), folder, &|path| path.ends_with("manifest.in"))?;
            }
        }
        remove_tree(installer)?;
    }
    Ok(())
}
