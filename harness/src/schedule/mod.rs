//! Runs steps within the machine's cores and memory, and reuses what the store has.
//!
//! The scheduler owns all state. An executor only runs containers and tells the time.

mod costs;
mod execute;
mod executor;
mod lengths;
mod queue;
mod remote;
mod reuse;
mod scheduler;
mod serve;
mod speed;
mod time_left;

pub use costs::Costs;
pub use execute::Execution;
pub use executor::{Executor, Report, Threads};
pub use remote::{Question, entry_name};
pub use reuse::Reuse;
pub use scheduler::{Scheduler, StepEvent};
