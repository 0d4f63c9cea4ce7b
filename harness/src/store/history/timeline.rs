//! Each series' timeline, which is only ever read and written as a whole.

use rusqlite::types::Type;
use rusqlite::{Error, OptionalExtension, Transaction};

use super::HistoryError;
use crate::model::{Key, Timeline};
use crate::store::Store;

/// It was added to schema 1, so a database may lack it.
pub const TABLE: &str = "CREATE TABLE IF NOT EXISTS timelines (series TEXT PRIMARY KEY, json TEXT NOT NULL)";

impl Store {
    pub fn timeline(&self, series: Key) -> Result<Timeline, HistoryError> {
        self.with_history(|database| read(database, series))
    }
}

pub fn read(database: &Transaction<'_>, series: Key) -> rusqlite::Result<Timeline> {
    let found = database.query_row("SELECT json FROM timelines WHERE series = ?", [series.to_string()], |row| {
        serde_json::from_str(&row.get::<_, String>(0)?)
            .map_err(|error| Error::FromSqlConversionFailure(0, Type::Text, Box::new(error)))
    });
    Ok(found.optional()?.unwrap_or_default())
}

pub fn write(database: &Transaction<'_>, series: &str, timeline: &Timeline) -> rusqlite::Result<()> {
    let json = serde_json::to_string(timeline).expect("the model is plain data");
    database.execute("REPLACE INTO timelines VALUES (?, ?)", [series, &json]).map(drop)
}
