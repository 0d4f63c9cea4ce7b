//! What earlier runs say of packages: how they are recorded and imported, and what they make likely.

mod durations;
mod import;
mod older;
mod past;
mod risk;
mod series;
mod timeline;

pub use durations::durations;
pub use import::{Imported, ImportedRun, import, import_paths};
pub use older::{check_merged_run, mark_older_regressions};
pub use past::{Past, SavedHistory};
pub use risk::{Prospect, Relations};
pub use series::{record, record_shard};
pub use timeline::add_run;
