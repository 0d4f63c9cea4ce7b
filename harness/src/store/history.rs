//! What steps cost when they last ran, under any compiler. Only scheduling and estimates use it.

use std::collections::BTreeMap;
use std::io;

use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::Store;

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
pub type History = BTreeMap<String, Cost>;

impl Store {
    pub fn history(&self) -> History {
        let json = std::fs::read(self.root.join("history.json")).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    pub fn add_history(&self, news: History) -> io::Result<()> {
        if news.is_empty() {
            return Ok(());
        }
        let _guard = self.exclusive("history")?;
        let mut history = self.history();
        history.extend(news);
        let temporary = self.lease.unused_path();
        fs::write(&temporary, serde_json::to_vec(&history)?)?;
        fs::rename(temporary, self.root.join("history.json"))
    }
}
