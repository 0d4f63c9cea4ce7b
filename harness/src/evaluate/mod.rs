//! Connects the other modules: it plans steps, and drives judges through the scheduler to a run's folder.

mod driver;
mod evaluator;
mod forecast;
mod planned;
mod reopen;
mod series;
mod snapshots;
mod stages;
#[cfg(test)]
mod tests;
mod totals;
mod whole_run;

pub use driver::Driver;
pub use evaluator::{Evaluator, select};
pub use forecast::forecast;
pub use planned::PlannedSubjects;
pub use reopen::{compose_again, restore_secrets};
pub use series::record;
pub use whole_run::{RunRequest, new_run, run};
