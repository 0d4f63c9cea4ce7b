//! Runs a graph's steps within the machine's cores and memory, and reuses what the store has.
//!
//! The dispatcher owns all state. Workers only run one container each and send back its end.

mod costs;
mod dispatch;
mod execute;
mod ledger;
mod serve;
#[cfg(test)]
mod tests;

pub use costs::Costs;
pub use dispatch::Scheduler;
pub use ledger::{Ended, Ledger};
