//! The keys of `[packages]` that only crates have.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::lock::Lock;
use crate::config::{Goal, Packages, Written, read_text};
use crate::fault::Fault;

/// The validated keys.
pub struct CrateKeys {
    /// It is empty if the configuration names none.
    pub lockfile: Lock,
    /// The features to turn on, by crate.
    pub features: Vec<(Written<String>, Vec<String>)>,
    pub no_default_features: Vec<Written<String>>,
    /// Whether a dependency may be compiled once, with the features that any selected crate asks of it.
    pub share_features: bool,
}

#[derive(Deserialize)]
struct RawFile {
    #[serde(default)]
    packages: Raw,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Raw {
    lockfile: Option<Spanned<String>>,
    features: BTreeMap<Spanned<String>, Vec<String>>,
    no_default_features: Vec<Spanned<String>>,
    share_features: Option<Spanned<bool>>,
}

impl CrateKeys {
    pub fn read(Packages { file, goal, .. }: &Packages) -> Result<Self, Fault> {
        let raw = file.parse::<RawFile>()?.packages;
        let sharing = raw.share_features.filter(|is_on| *is_on.get_ref());
        if let (Some(sharing), Goal::Test) = (&sharing, goal) {
            return Err(file.mistake(sharing, "`share_features` needs the goal `check` or `build`").into());
        }
        let read_lockfile = |written: &Spanned<String>| {
            let path = file.existing(written)?;
            let lock = parse_lockfile(&read_text(&path)?);
            let no_lock = |why| file.mistake(written, format!("{} is not a Cargo.lock: {why}", path.display()));
            Ok::<_, Fault>(lock.map_err(no_lock)?)
        };
        Ok(Self {
            lockfile: raw.lockfile.as_ref().map(read_lockfile).transpose()?.unwrap_or_default(),
            features: raw.features.into_iter().map(|(name, features)| (file.written(name), features)).collect(),
            no_default_features: raw.no_default_features.into_iter().map(|name| file.written(name)).collect(),
            share_features: sharing.is_some(),
        })
    }
}

fn parse_lockfile(text: &str) -> Result<Lock, String> {
    let lock = toml::from_str::<Lock>(text).map_err(|error| error.message().to_owned())?;
    if lock.packages.is_empty() { Err("it lists no package".to_owned()) } else { Ok(lock) }
}
