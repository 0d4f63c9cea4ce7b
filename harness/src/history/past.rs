//! The history as one run reads it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::series::own_series;
use crate::bounds;
use crate::config::Config;
use crate::fault::{Fault, Mistake};
use crate::host::{Event, Host};
use crate::model::{Counts, Key, PackageRecord, State};
use crate::store::StepCosts;

/// What is on record of each package, by its name.
#[derive(Default, Serialize, Deserialize)]
pub struct Past {
    /// From the run's own series. Only this can spare a baseline.
    own: BTreeMap<String, PackageRecord>,
    /// From all other series and from imports, for the order, and for what is suspect when the time ends.
    others: BTreeMap<String, PackageRecord>,
    /// Whether only the remote may have the run's own series, and could not be read.
    #[serde(default)]
    pub is_unknown: bool,
}

/// The history that a saved plan brings to its shards.
#[derive(Serialize, Deserialize)]
pub struct SavedHistory {
    past: Past,
    costs: StepCosts,
}

impl SavedHistory {
    pub fn of(host: &Host, config: &Config) -> Self {
        Self { past: Past::stored(host, own_series(config)), costs: host.store.costs().unwrap_or_default() }
    }

    fn read(file: &Path) -> Result<Self, Mistake> {
        let damaged = |why: String| Mistake::new(format!("{} cannot be read: {why}", file.display()));
        let json = bounds::RESULTS.read(file).map_err(|error| damaged(error.to_string()))?;
        serde_json::from_slice(&json).map_err(|error| damaged(error.to_string()).help("save a new plan"))
    }
}

impl Past {
    /// A saved plan's times are also added to this store.
    pub fn load(host: &Host, config: &Config) -> Result<Self, Fault> {
        let Some(file) = &config.saved_history else { return Ok(Self::stored(host, own_series(config))) };
        let SavedHistory { past, costs } = SavedHistory::read(file)?;
        if let Err(error) = host.store.import_costs(&costs) {
            host.tell(Event::Warning(&format!("the plan's times are not used: {error}")));
        }
        Ok(past)
    }

    pub(super) fn stored(host: &Host, own: Option<Key>) -> Self {
        let (mut past, is_fetched) = (Self::default(), own.is_none_or(|own| host.store.fetch_series(own)));
        let read = host.store.each_package_record(|series, name, record| {
            if Some(series) == own {
                past.own.insert(name, record);
                return;
            }
            match past.others.entry(name) {
                Entry::Vacant(entry) => drop(entry.insert(record)),
                Entry::Occupied(mut entry) => drop(entry.insert(joined(entry.get(), &record))),
            }
        });
        if let Err(error) = read {
            host.tell(Event::Warning(&format!("going on without the history: {error}")));
        }
        Self { is_unknown: !is_fetched && past.own.is_empty(), ..past }
    }

    pub fn move_baseline(&mut self, baseline: Option<Key>) {
        self.own.values_mut().for_each(|record| record.move_baseline(baseline));
    }

    pub(super) fn own(&self, name: &str) -> Option<&PackageRecord> {
        self.own.get(name)
    }

    /// The run's own series has the last word on how it fares.
    pub(super) fn best_known(&self, name: &str) -> PackageRecord {
        let none = PackageRecord::default();
        let (own, other) = (self.own.get(name).unwrap_or(&none), self.others.get(name).unwrap_or(&none));
        let tested = with_counts_of(if own.last.is_some() { own } else { other }, other);
        PackageRecord { times_left_out: own.times_left_out, is_suspected: own.is_suspected, ..tested }
    }

    pub fn has_passed_last(&self, name: &str) -> bool {
        self.best_known(name).has_passed_last()
    }

    /// Whether this series has a regression of it, or a possible one, that no run has seen go.
    pub fn has_open_regression(&self, name: &str) -> bool {
        self.own(name).is_some_and(|record| record.is_suspected || record.state() == Some(State::Regressed))
    }

    /// The key of its last failure, if the baseline did no better then.
    pub fn failure_shared_with_baseline(&self, name: &str) -> Option<Key> {
        let last = self.own(name)?.last.as_ref()?;
        if self.has_open_regression(name) { None } else { last.failure }
    }
}

/// The later of the two, with the counts of both.
fn joined(a: &PackageRecord, b: &PackageRecord) -> PackageRecord {
    let [first, second] = [a, b].map(|record| record.last.as_ref().map(|last| &last.moment.started));
    if first >= second { with_counts_of(a, b) } else { with_counts_of(b, a) }
}

/// Two series may have seen the same events, so they are not added up.
fn with_counts_of(record: &PackageRecord, other: &PackageRecord) -> PackageRecord {
    let (own, theirs) = (record.counts, other.counts_at(record.last.as_ref().map_or("", |last| &last.moment.started)));
    let counts = Counts {
        causes: own.causes.max(theirs.causes),
        new_failures: own.new_failures.max(theirs.new_failures),
        releases: own.releases.max(theirs.releases),
    };
    PackageRecord { counts, ..record.clone() }
}
