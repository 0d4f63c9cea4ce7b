//! Moves the history files of release 0.1.0 into the database: `history.json` and `series/KEY.json`.

use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;
use rusqlite::Transaction;

use super::{HistoryError, Series, StepCosts, costs, series};
use crate::model::{Key, LastTest, Moment, PackageRecord, State, Status, Track};

/// Gives the files that it has taken in. Those that cannot be read stay where they are.
pub fn from_files(database: &Transaction<'_>, root: &Path) -> Result<Vec<PathBuf>, HistoryError> {
    let mut migrated = Vec::new();
    let file = root.join("history.json");
    if let Some(Ok(old)) = read(&file)?.map(|json| serde_json::from_slice::<StepCosts>(&json)) {
        costs::write(database, &old, false)?;
        migrated.push(file);
    }
    for name in crate::store::entry::numbered::<String>(&root.join("series"))? {
        let Some(key) = name.strip_suffix(".json").and_then(|key| key.parse().ok()) else { continue };
        let Ok(Some(old)) = read_series(root, key) else { continue };
        let before = series::read(database, key)?;
        series::write(database, key, &before, &joined(before.clone(), old))?;
        migrated.push(series_file(root, key));
    }
    Ok(migrated)
}

fn series_file(root: &Path, key: Key) -> PathBuf {
    root.join(format!("series/{key}.json"))
}

pub fn read_series(root: &Path, key: Key) -> Result<Option<Series>, HistoryError> {
    let file = series_file(root, key);
    let series = read(&file)?.map(|json| serde_json::from_slice(&json)).transpose();
    series.map_err(|error| HistoryError::Damaged { file, why: error.to_string() })
}

fn read(file: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// What the database already has comes first.
fn joined(mut series: Series, old: Series) -> Series {
    let moment = Moment { started: old.last.clone().unwrap_or_default(), version: String::new(), commit: None };
    let failures = |track: &Track| track.recent.iter().rev().take_while(|status| status.is_failure()).count();
    let mut tracks = Vec::from_iter(old.tracks.values().flatten());
    // The files do not say which variant is the baseline, so the one on which a package does best speaks for it.
    tracks.sort_by_key(|(_, track)| failures(track));
    for (package, track) in tracks {
        series.packages.entry(package.clone()).or_insert_with(|| record_of(track, &moment));
    }
    for (variant, mut tracks) in old.tracks {
        let known = series.tracks.entry(variant).or_default();
        tracks.append(known);
        *known = tracks;
    }
    Series { last: series.last.max(old.last), ..series }
}

fn record_of(track: &Track, moment: &Moment) -> PackageRecord {
    let mut record = PackageRecord::default();
    for status in track.recent.iter().filter(|status| status.is_failure() || **status == Status::Pass) {
        let state = if status.is_failure() { State::Failing } else { State::Passing };
        record.add(LastTest::new(moment.clone(), None, state), false);
    }
    record.counts.new_failures = record.counts.new_failures.max(track.flaky.into());
    record
}
