//! Pure: from outcomes to changes, confirmed verdicts and causes.

mod cause;
mod code;
mod compare;
mod failures;
mod floor;
mod interval;
mod recurrence;
mod scope;
mod sequential;
mod survived;
mod symptom;
mod test_diff;
#[cfg(test)]
mod tests;
mod timing;
mod trend;
mod trial;

pub use cause::{Case, Cause, Certainty, causes};
pub use code::{diff, sites_beyond};
pub use compare::{Index, across_runs, changes};
pub use failures::new_failures;
pub use scope::{Conclusion, Inconclusive, Scope, conclusion, inconclusive};
pub use survived::count_survived_crashes;
pub use symptom::Symptom;
pub use timing::timing;
pub use trend::{Suspect, trends, values};
pub use trial::{Terms, Trial};
