//! Runs steps within the machine's cores and memory, and reuses what the store has.
//!
//! The scheduler owns all state. An executor only runs containers and tells the time.

mod costs;
mod execute;
mod executor;
mod queue;
mod reuse;
mod scheduler;
mod serve;
mod time_left;

pub use costs::Costs;
#[cfg(test)]
pub use execute::Execution;
#[cfg(test)]
pub use executor::Report;
pub use executor::{Executor, Threads};
pub use reuse::Reuse;
pub use scheduler::{Scheduler, StepEvent};
