//! `[limits]`, and `[limits.package.NAME]` for one package's own.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Spanned;
use super::file::{File, Written};
use crate::fault::Fault;
use crate::model::Limits;

/// A `[limits]` table as it is written, with every key optional.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Raw {
    /// Wall time. The default is "45m".
    time: Option<Time>,
    /// Time without any activity. The default is "10m".
    idle: Option<Time>,
    /// The default is "8GiB".
    memory: Option<Spanned<Size>>,
    /// The default is "20GiB".
    disk: Option<Size>,
    /// Processes and threads together. The default is 4096.
    processes: Option<NonZeroU32>,
    /// How much of the output is saved. The default is "1MiB".
    log: Option<Size>,
    /// Cores. The default is 1.
    cpus: Option<NonZeroU32>,
    /// Whether packages get a network. By default they do not.
    network: Option<bool>,
    /// Whether they get a virtual X display.
    display: Option<bool>,
    /// The limits of single packages and probes, by their names.
    #[serde(default)]
    package: BTreeMap<Spanned<String>, Raw>,
}

/// Docker starts no container with less.
const LEAST_MEMORY: u64 = 6 << 20;

impl Raw {
    pub fn validate(self, file: &File) -> Result<(Limits, BTreeMap<String, Written<Limits>>), Fault> {
        let common = self.over(Limits::default(), file)?;
        let mut own = BTreeMap::new();
        for (name, raw) in self.package {
            if let Some(nested) = raw.package.keys().next() {
                return Err(file.mistake(nested, "a package's limits cannot name further packages").into());
            }
            let Written { value: name, place } = file.written(name);
            own.insert(name, Written { value: raw.over(common, file)?, place });
        }
        Ok((common, own))
    }

    fn over(&self, base: Limits, file: &File) -> Result<Limits, Fault> {
        if let Some(memory) = self.memory.as_ref().filter(|memory| memory.get_ref().0 < LEAST_MEMORY) {
            return Err(file.mistake(memory, "no container starts with less than 6MiB of memory").into());
        }
        Ok(Limits {
            time: self.time.map_or(base.time, |time| time.0),
            idle: self.idle.map_or(base.idle, |time| time.0),
            memory: self.memory.as_ref().map_or(base.memory, |size| size.get_ref().0),
            disk: self.disk.map_or(base.disk, |size| size.0),
            processes: self.processes.map_or(base.processes, NonZeroU32::get),
            log: self.log.map_or(base.log, |size| size.0),
            cpus: self.cpus.map_or(base.cpus, NonZeroU32::get),
            network: self.network.unwrap_or(base.network),
            display: self.display.or(base.display),
        })
    }
}

/// A duration that is parsed from the configuration's text.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "String")]
pub struct Time(pub Duration);

impl Time {
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::try_from(toml::Value::from(text))
    }
}

impl TryFrom<toml::Value> for Time {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let time = value.as_str().and_then(|text| humantime::parse_duration(text).ok());
        // The upper bound also catches `45M`, which means months.
        let sensible = time.filter(|time| !time.is_zero() && *time < Duration::from_hours(24 * 30));
        sensible
            .map(Self)
            .ok_or_else(|| format!("{value} is not a time under 30 days, such as \"90s\", \"45m\" or \"2h\""))
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "String")]
pub(super) struct Size(pub u64);

impl TryFrom<toml::Value> for Size {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let with_unit = value.as_str().filter(|text| text.ends_with(char::is_alphabetic));
        let size = with_unit.and_then(|text| text.parse::<ByteSize>().ok()).map(|size| size.as_u64());
        let sensible = size.filter(|size| (1..1 << 60).contains(size));
        sensible.map(Self).ok_or_else(|| format!("{value} is not a size such as \"512MiB\" or \"8GiB\""))
    }
}
