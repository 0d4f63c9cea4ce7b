//! The history: an SQLite database of what steps have cost and of how packages have fared. `gc` leaves it alone.

mod costs;
mod migrate;
mod series;
#[cfg(test)]
mod tests;
mod timeline;

use std::io;
use std::path::PathBuf;

use rusqlite::{Connection, ErrorCode, Transaction};

use super::Store;
pub use costs::{Cost, StepCosts};
pub use series::Series;

/// The version of `schema.sql`.
const SCHEMA: u32 = 1;

/// Why the history cannot be read or written. It stays as it is.
#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error("{} is damaged ({why}); remove it to start anew", .file.display())]
    Damaged { file: PathBuf, why: String },
    #[error("the history has schema {0}, and this pkgeval reads schema {SCHEMA}; upgrade pkgeval")]
    Newer(u32),
    #[error("cannot use the history: {0}")]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Store {
    pub fn history_file(&self) -> PathBuf {
        self.root.join("history.sqlite")
    }

    /// Does all of `work` or none of it, while no other process uses the history.
    fn with_history<T>(&self, work: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>) -> Result<T, HistoryError> {
        let _alone = self.exclusive("history")?;
        let file = self.history_file();
        let done = || {
            let mut database = Connection::open(&file)?;
            let transaction = database.transaction()?;
            match transaction.pragma_query_value(None, "user_version", |row| row.get(0))? {
                0 => {
                    transaction.execute_batch(include_str!("schema.sql"))?;
                    transaction.pragma_update(None, "user_version", SCHEMA)?;
                }
                SCHEMA => {}
                newer => return Err(HistoryError::Newer(newer)),
            }
            transaction.execute_batch(timeline::TABLE)?;
            let migrated = migrate::from_files(&transaction, &self.root)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            migrated.into_iter().try_for_each(fs_err::remove_file)?;
            Ok(result)
        };
        done().map_err(|error| match error {
            HistoryError::Database(error)
                if matches!(error.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)) =>
            {
                HistoryError::Damaged { file: file.clone(), why: error.to_string() }
            }
            other => other,
        })
    }
}
