//! Julia's official binaries.

use std::collections::BTreeMap;
use std::env::consts::ARCH;

use serde::Deserialize;

use crate::config::Variant;
use crate::fault::Fault;
use crate::host::Host;
use crate::model::without_credentials;
use crate::toolchain::Download;

pub const RELEASES: &str = "https://julialang-s3.julialang.org";

#[derive(Deserialize)]
struct Listed {
    files: Vec<File>,
    stable: bool,
}

#[derive(Deserialize)]
struct File {
    url: String,
    triplet: String,
    sha256: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{url} is not Julia's list of versions")]
struct ListError {
    url: String,
    source: serde_json::Error,
}

/// `version` is exact, or a series such as `1.10`, or `stable`. A mirror takes the
/// place of the official server's scheme and host.
pub fn find(host: &Host, variant: &Variant, version: &str, mirror: Option<&str>) -> Result<Download, Fault> {
    let (server, binaries) = (mirror.unwrap_or(RELEASES), binaries(host, mirror)?);
    let is_wanted = |number: &str, stable| {
        number == version || (stable && (version == "stable" || number.starts_with(&format!("{version}."))))
    };
    let Some((.., file)) = binaries.iter().find(|(number, stable, _)| is_wanted(number, *stable)) else {
        let valid = binaries.iter().map(|(number, ..)| number.as_str()).chain(["stable", "nightly"]);
        return Err(variant
            .source
            .mistake(format!("there is no Julia release `{version}` for {ARCH} Linux"))
            .suggest(version, valid)
            .into());
    };
    let url = file.url.strip_prefix(RELEASES).map_or_else(|| file.url.clone(), |path| format!("{server}{path}"));
    Ok(Download { url, sha256: Some(file.sha256.to_lowercase()) })
}

/// Without release candidates.
pub fn versions(host: &Host, mirror: Option<&str>) -> Result<Vec<semver::Version>, Fault> {
    let stable = binaries(host, mirror)?.into_iter().filter(|(_, stable, _)| *stable);
    Ok(stable.filter_map(|(number, ..)| number.parse().ok()).collect())
}

/// For this machine, newest first: each version, whether it is stable, and its file.
fn binaries(host: &Host, mirror: Option<&str>) -> Result<Vec<(String, bool, File)>, Fault> {
    let url = format!("{}/bin/versions.json", mirror.unwrap_or(RELEASES));
    let listed: BTreeMap<semver::Version, Listed> = serde_json::from_str(&host.download_text(&url)?)
        .map_err(|source| ListError { url: without_credentials(&url), source })?;
    let triplet = format!("{ARCH}-linux-gnu");
    let binaries = listed.into_iter().rev().filter_map(|(number, listed)| {
        let file = listed.files.into_iter().find(|file| file.triplet == triplet && file.url.ends_with(".tar.gz"))?;
        Some((number.to_string(), listed.stable, file))
    });
    Ok(binaries.collect())
}
