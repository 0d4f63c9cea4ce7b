//! How packages have fared in the runs of each series.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::error::Error;
use std::str::FromStr;

use rusqlite::types::Type;
use rusqlite::{OptionalExtension, Row, Transaction, params};
use serde::{Deserialize, Serialize};

use super::{HistoryError, migrate, timeline};
use crate::model::{Counts, Key, LastTest, Moment, PackageRecord, Timeline, Track};
use crate::store::Store;

/// All that the history has of one series.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// When its last run started.
    pub last: Option<String>,
    /// By variant, and then by package.
    pub tracks: BTreeMap<String, BTreeMap<String, Track>>,
    #[serde(default)]
    pub packages: BTreeMap<String, PackageRecord>,
    #[serde(default)]
    pub timeline: Timeline,
}

impl Series {
    /// Takes from another machine's copy all that is at least as new.
    pub(in crate::store) fn merge(&mut self, other: Self) {
        self.timeline.merge(other.timeline);
        let later = self.last.cmp(&other.last);
        self.last = self.last.take().max(other.last);
        for (variant, tracks) in other.tracks {
            let own = self.tracks.entry(variant).or_default();
            for (package, track) in tracks {
                if own.get(&package).is_none_or(|own| own.runs <= track.runs) {
                    own.insert(package, track);
                }
            }
        }
        let tested = |record: &PackageRecord| record.last.as_ref().map(|last| last.moment.started.clone());
        for (package, record) in other.packages {
            let own = self.packages.entry(package).or_default();
            *own = match tested(own).cmp(&tested(&record)) {
                Ordering::Less => record,
                // Only a later test clears a suspicion, or the fact that it has been left out.
                Ordering::Equal => PackageRecord {
                    is_suspected: own.is_suspected || record.is_suspected,
                    times_left_out: match later {
                        Ordering::Less => record.times_left_out.max(own.times_left_out.min(1)),
                        Ordering::Equal => record.times_left_out.max(own.times_left_out),
                        Ordering::Greater => own.times_left_out.max(record.times_left_out.min(1)),
                    },
                    ..record
                },
                Ordering::Greater => continue,
            };
        }
    }
}

impl Store {
    /// Lets `change` work on the series `key`, which nobody else does meanwhile. It may add and alter, but not remove.
    pub fn update_series<T>(&self, key: Key, change: impl FnOnce(&mut Series) -> T) -> Result<T, HistoryError> {
        match self.remote() {
            Some(remote) => self.update_shared_series(remote, key, change),
            None => self.update_own_series(key, change),
        }
    }

    pub(in crate::store) fn update_own_series<T>(
        &self,
        key: Key,
        change: impl FnOnce(&mut Series) -> T,
    ) -> Result<T, HistoryError> {
        migrate::read_series(&self.root, key)?;
        self.with_history(|database| {
            let before = read(database, key)?;
            let mut after = before.clone();
            let result = change(&mut after);
            write(database, key, &before, &after).map(|()| result)
        })
    }

    pub fn remove_series(&self, key: Key) -> Result<(), HistoryError> {
        self.remote().inspect(|remote| remote.remove_series(key));
        self.with_history(|database| {
            ["series", "tracks", "packages", "timelines"].into_iter().try_for_each(|table| {
                database.execute(&format!("DELETE FROM {table} WHERE series = ?"), [key.to_string()]).map(drop)
            })
        })
    }

    /// Hands `take` every package of every series.
    pub fn each_package_record(&self, mut take: impl FnMut(Key, String, PackageRecord)) -> Result<(), HistoryError> {
        self.with_history(|database| {
            let mut query = database.prepare("SELECT * FROM packages")?;
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                if let Some(series) = parsed(row, 0)? {
                    take(series, row.get(1)?, package_record(row)?);
                }
            }
            Ok(())
        })
    }
}

pub(super) fn read(database: &Transaction<'_>, key: Key) -> rusqlite::Result<Series> {
    let (timeline, key) = (timeline::read(database, key)?, [key.to_string()]);
    let last = database.query_row("SELECT last_started FROM series WHERE series = ?", key.clone(), |row| row.get(0));
    let mut series = Series { last: last.optional()?.flatten(), timeline, ..Series::default() };
    let mut query = database.prepare("SELECT * FROM tracks WHERE series = ?")?;
    let mut rows = query.query(key.clone())?;
    while let Some(row) = rows.next()? {
        let recent: String = row.get(3)?;
        let recent = recent.split_whitespace().map(|status| parse(status, 3)).collect::<Result<_, _>>()?;
        let track = Track { recent, runs: row.get(4)?, flaky: row.get(5)?, failing_since: moment(row, 6)? };
        series.tracks.entry(row.get(1)?).or_default().insert(row.get(2)?, track);
    }
    let mut query = database.prepare("SELECT * FROM packages WHERE series = ?")?;
    series.packages = query.query_map(key, |row| Ok((row.get(1)?, package_record(row)?)))?.collect::<Result<_, _>>()?;
    Ok(series)
}

fn package_record(row: &Row<'_>) -> rusqlite::Result<PackageRecord> {
    let last = match moment(row, 9)?.zip(parsed(row, 13)?) {
        None => None,
        Some((moment, state)) => Some(LastTest {
            moment,
            version: row.get(12)?,
            state,
            failure: parsed(row, 14)?,
            baseline: parsed(row, 15)?,
            variant: parsed(row, 16)?,
        }),
    };
    Ok(PackageRecord {
        last,
        failures_in_a_row: row.get(2)?,
        may_be_a_cause: row.get(3)?,
        counts: Counts { causes: row.get(4)?, new_failures: row.get(5)?, releases: row.get(6)? },
        times_left_out: row.get(7)?,
        is_suspected: row.get(8)?,
    })
}

/// From the three columns that start at `column`.
fn moment(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<Moment>> {
    let Some(started) = row.get(column)? else { return Ok(None) };
    Ok(Some(Moment { started, version: row.get(column + 1)?, commit: row.get(column + 2)? }))
}

fn columns(moment: Option<&Moment>) -> [Option<&String>; 3] {
    moment.map_or([None; 3], |moment| [Some(&moment.started), Some(&moment.version), moment.commit.as_ref()])
}

fn parsed<T: FromStr<Err: Error + Send + Sync + 'static>>(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<T>> {
    row.get::<_, Option<String>>(column)?.map(|text| parse(&text, column)).transpose()
}

fn parse<T: FromStr<Err: Error + Send + Sync + 'static>>(text: &str, column: usize) -> rusqlite::Result<T> {
    text.parse().map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, Box::new(error)))
}

/// Writes the rows in which `after` differs from `before`.
pub(super) fn write(database: &Transaction<'_>, key: Key, before: &Series, after: &Series) -> rusqlite::Result<()> {
    let key = key.to_string();
    database.execute("REPLACE INTO series VALUES (?, ?)", params![key, after.last])?;
    if after.timeline != before.timeline {
        timeline::write(database, &key, &after.timeline)?;
    }
    let mut replace = database.prepare("REPLACE INTO tracks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (variant, tracks) in &after.tracks {
        let old = |package: &str| before.tracks.get(variant)?.get(package);
        for (package, track) in tracks.iter().filter(|(package, track)| old(package) != Some(track)) {
            let recent = Vec::from_iter(track.recent.iter().map(ToString::to_string)).join(" ");
            let [since, version, commit] = columns(track.failing_since.as_ref());
            replace.execute(params![key, variant, package, recent, track.runs, track.flaky, since, version, commit])?;
        }
    }
    let mut replace =
        database.prepare("REPLACE INTO packages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (package, record) in after.packages.iter().filter(|(name, record)| before.packages.get(*name) != Some(record)) {
        let last = record.last.as_ref();
        let [tested, compiler, commit] = columns(last.map(|last| &last.moment));
        let keys = last.map_or([None; 3], |last| [last.failure, last.baseline, last.variant]);
        let [failure, baseline, variant] = keys.map(|key| key.map(String::from));
        replace.execute(params![
            key,
            package,
            record.failures_in_a_row,
            record.may_be_a_cause,
            record.counts.causes,
            record.counts.new_failures,
            record.counts.releases,
            record.times_left_out,
            record.is_suspected,
            tested,
            compiler,
            commit,
            last.and_then(|last| last.version.as_ref()),
            last.map(|last| last.state.to_string()),
            failure,
            baseline,
            variant,
        ])?;
    }
    Ok(())
}
