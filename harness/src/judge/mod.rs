//! Pure: from outcomes to changes, confirmed verdicts and causes.

mod cause;
mod compare;
#[cfg(test)]
mod tests;
mod trial;

pub use cause::{Cause, causes};
pub use compare::{Index, across_runs, changes};
pub use trial::Trial;
