//! Connects the other modules: it plans steps, and drives judges through the scheduler to a run's folder.

mod batches;
mod budget;
mod claim_order;
mod claims;
mod driver;
mod evaluator;
mod forecast;
mod intake;
mod kept_files;
mod order;
mod planned;
mod priorities;
mod relations;
mod reopen;
mod snapshots;
mod stages;
#[cfg(test)]
mod tests;
mod totals;
mod what_fits;
mod whole_run;

pub use batches::Batches;
pub use budget::working_time;
pub use claim_order::Prospects;
pub use claims::Claims;
pub use driver::{Driver, Watch};
pub use evaluator::{Evaluator, select};
pub use forecast::forecast;
pub use planned::PlannedSubjects;
pub use relations::relations;
pub use reopen::{compose_again, restore_secrets};
pub use stages::{Evaluation, Workload};
pub use totals::count_steps;
pub use whole_run::{RunRequest, new_run, run, shard_of};
