//! Pure: from outcomes to changes, confirmed verdicts and causes.

mod cause;
mod code;
mod compare;
mod floor;
mod interval;
mod symptom;
#[cfg(test)]
mod tests;
mod timing;
mod trend;
mod trial;

pub use cause::{Cause, causes};
pub use code::{diff, sites_beyond};
pub use compare::{Index, across_runs, changes};
pub use symptom::Symptom;
pub use timing::timing;
pub use trend::{Suspect, trends, values};
pub use trial::Trial;
