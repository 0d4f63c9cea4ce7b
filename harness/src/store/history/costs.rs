//! What steps cost when they last ran, under any compiler. Only scheduling and estimates use it.

use std::collections::BTreeMap;

use rusqlite::{Transaction, params};
use serde::{Deserialize, Serialize};

use super::HistoryError;
use crate::store::Store;

/// The time and the memory that a step took before, as an estimate for its next run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub seconds: f64,
    /// In bytes.
    pub memory: Option<u64>,
}

impl Cost {
    /// For a step that failed, and so may have stopped long before it would have ended.
    pub fn at_least(self, known: Option<&Self>) -> Self {
        let Some(known) = known else { return self };
        Self { seconds: self.seconds.max(known.seconds), memory: self.memory.max(known.memory) }
    }
}

/// By the step's title, such as `test Example`.
pub type StepCosts = BTreeMap<String, Cost>;

impl Store {
    pub fn costs(&self) -> Result<StepCosts, HistoryError> {
        self.with_history(|database| {
            let mut query = database.prepare("SELECT step, seconds, memory FROM costs")?;
            let rows = query.query_map([], |row| {
                let memory = row.get::<_, Option<i64>>(2)?.map(i64::cast_unsigned);
                Ok((row.get(0)?, Cost { seconds: row.get(1)?, memory }))
            });
            rows?.collect()
        })
    }

    pub fn add_costs(&self, costs: &StepCosts) -> Result<(), HistoryError> {
        if costs.is_empty() {
            return Ok(());
        }
        self.remote().inspect(|remote| remote.note_costs(costs));
        self.with_history(|database| write(database, costs, false))
    }

    /// For costs from another machine. They do not replace what was measured with this store.
    pub fn import_costs(&self, costs: &StepCosts) -> Result<(), HistoryError> {
        self.with_history(|database| write(database, costs, true))
    }
}

pub(super) fn write(database: &Transaction<'_>, costs: &StepCosts, are_imported: bool) -> rusqlite::Result<()> {
    let mut insert = database.prepare(
        "INSERT INTO costs VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE SET seconds = ?2, memory = ?3, imported = ?4 WHERE imported OR NOT ?4",
    )?;
    for (step, cost) in costs {
        insert.execute(params![step, cost.seconds, cost.memory.map(u64::cast_signed), are_imported])?;
    }
    Ok(())
}
