//! The keys of `[packages]` that only crates have.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::lock::Lock;
use super::repositories::GitCrates;
use super::steps::LintCap;
use crate::config::{Goal, Packages, RegistrySource, Spanned, Written, read_text};
use crate::fault::Fault;
use crate::model::{Location, is_url};

/// The validated keys.
pub struct CrateKeys {
    /// It is empty if the configuration names none.
    pub lockfile: Lock,
    pub git: Vec<Written<GitCrates>>,
    /// The database dump or the index that rules choose from, if the configuration names one.
    pub crate_list: Option<Written<RegistrySource>>,
    /// The features to turn on, by crate.
    pub features: Vec<(Written<String>, Vec<String>)>,
    pub no_default_features: Vec<Written<String>>,
    /// Whether a dependency may be compiled once, with the features that any selected crate asks of it.
    pub share_features: bool,
    pub cap_lints: Option<LintCap>,
}

#[derive(Deserialize)]
struct RawFile {
    #[serde(default)]
    packages: Raw,
}

/// Those keys as they are written.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Raw {
    /// A Cargo.lock, whose published crates are selected at its versions.
    lockfile: Option<Spanned<String>>,
    /// Repositories of crates, each perhaps with #rev.
    git: Vec<Spanned<String>>,
    /// The registry's database dump or index, which rules choose crates from. The default is cargo's git index.
    crate_list: Option<Spanned<String>>,
    /// The features to turn on, by crate.
    features: BTreeMap<Spanned<String>, Vec<String>>,
    /// The crates whose default features are off.
    no_default_features: Vec<Spanned<String>>,
    /// Whether a dependency may be compiled once, with the features that any selected crate asks of it.
    share_features: Option<Spanned<bool>>,
    /// The highest level that a lint can have.
    cap_lints: Option<LintCap>,
}

impl CrateKeys {
    pub fn read(Packages { file, goal, .. }: &Packages) -> Result<Self, Fault> {
        let raw = file.parse::<RawFile>()?.packages;
        let sharing = raw.share_features.filter(|is_on| *is_on.get_ref());
        if let (Some(sharing), Goal::Test | Goal::Clippy | Goal::Doc) = (&sharing, goal) {
            return Err(file.mistake(sharing, "`share_features` needs the goal `check` or `build`").into());
        }
        let read_lockfile = |written: &Spanned<String>| {
            let path = file.existing(written)?;
            let lock = parse_lockfile(&read_text(&path)?);
            let no_lock = |why| file.mistake(written, format!("{} is not a Cargo.lock: {why}", path.display()));
            Ok::<_, Fault>(lock.map_err(no_lock)?)
        };
        let repository = |written: &Spanned<String>| {
            let text = written.get_ref();
            let (address, rev) = text.split_once('#').map_or((&**text, None), |(address, rev)| (address, Some(rev)));
            let location = match is_url(address) {
                true => Location::Url(address.to_owned()),
                false => Location::Local(file.existing_folder(&Spanned::new(written.span(), address.to_owned()))?),
            };
            let value = GitCrates { location, rev: rev.map(String::from) };
            Ok::<_, Fault>(Written { value, place: Some(file.place(written.span())) })
        };
        Ok(Self {
            git: raw.git.iter().map(repository).collect::<Result<_, _>>()?,
            crate_list: raw.crate_list.map(|written| RegistrySource::read(&written, file)).transpose()?,
            lockfile: raw.lockfile.as_ref().map(read_lockfile).transpose()?.unwrap_or_default(),
            features: raw.features.into_iter().map(|(name, features)| (file.written(name), features)).collect(),
            no_default_features: raw.no_default_features.into_iter().map(|name| file.written(name)).collect(),
            share_features: sharing.is_some(),
            cap_lints: raw.cap_lints,
        })
    }
}

fn parse_lockfile(text: &str) -> Result<Lock, String> {
    let lock = toml::from_str::<Lock>(text).map_err(|error| error.message().to_owned())?;
    if lock.packages.is_empty() { Err("it lists no package".to_owned()) } else { Ok(lock) }
}
