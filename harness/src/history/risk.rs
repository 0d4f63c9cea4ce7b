//! How likely a package is to show a new cause. `docs/performance.md` says how the weights were found.

use super::Past;
use crate::model::Counts;

/// The logarithm of the causes that one run finds in a package for which all of the terms below are zero.
const BASE: f64 = -7.9;
/// Each weighs a logarithm: of the seconds over the usual seconds, or of one more than a count.
const SECONDS: f64 = 0.63;
const DEPENDENCIES: f64 = -0.27;
const DEPENDENTS: f64 = -0.07;
const CAUSES: f64 = 0.87;
const NEW_FAILURES: f64 = 0.29;
const RELEASES: f64 = 0.37;
const USUAL_SECONDS: f64 = 90.0;

/// What is left of the risk after one failure. It falls with the square of the failures in a row, up to so many.
const AFTER_A_FAILURE: f64 = 0.2;
const MOST_FAILURES: u32 = 5;
/// What is left at least, where a failing package has a new release.
const AFTER_A_RELEASE: f64 = 0.05;
/// By how many runs have left a package out: what its risk is multiplied by. Beyond these it is the square of one more
/// than their number. The riskier packages then come every other run, and the others every sixth.
const AFTER_MISSED_RUNS: [f64; 5] = [1.0, 4.0, 5.0, 7.0, 12.0];
/// A package that nothing is known of counts as left out this many times.
const HEAD_START: u32 = 2;
/// The further runs to expect of a package for each new failure on its record, and the most.
const RERUNS_PER_FAILURE: f64 = 0.3;
const MOST_RERUNS: f64 = 4.0;

/// A package's place in the graph. Both count indirect ones too.
#[derive(Debug, Clone, Copy, Default)]
pub struct Relations {
    pub dependencies: usize,
    /// Among the selected packages.
    pub dependents: usize,
}

/// What to expect of testing a package now.
#[derive(Debug, Clone, Copy)]
pub struct Prospect {
    /// How many causes that are new with this compiler it would show.
    pub risk: f64,
    /// The risk, raised for each run that has left it out.
    pub value: f64,
    /// How often its tests would run on a variant, with the reruns that chance failures take.
    pub runs: f64,
    pub is_failing: bool,
}

impl Past {
    /// For the package `name`, whose tests take `seconds`, in a run that is `started` then.
    pub fn prospect(
        &self,
        (name, version): (&str, Option<&str>),
        seconds: f64,
        relations: Relations,
        started: &str,
    ) -> Prospect {
        let record = self.best_known(name);
        let Counts { causes, new_failures, releases } = record.counts_at(started);
        let logarithm = BASE
            + SECONDS * (seconds.max(1.0) / USUAL_SECONDS).ln()
            + DEPENDENCIES * (relations.dependencies as f64).ln_1p()
            + DEPENDENTS * (relations.dependents as f64).ln_1p()
            + CAUSES * causes.ln_1p()
            + NEW_FAILURES * new_failures.ln_1p()
            + RELEASES * releases.ln_1p();
        let is_failing = record.failures_in_a_row > 0 && !self.has_open_regression(name);
        let left = match is_failing {
            true => AFTER_A_FAILURE / f64::from(record.failures_in_a_row.min(MOST_FAILURES).pow(2)),
            false => 1.0,
        };
        let risk = logarithm.exp() * if record.is_new_release(version) { left.max(AFTER_A_RELEASE) } else { left };
        // Causes pile up with every run that is missed, and each of them has waited longer.
        let missed = record.times_left_out + if record.last.is_some() { 0 } else { HEAD_START };
        Prospect {
            risk,
            value: risk * AFTER_MISSED_RUNS.get(missed as usize).copied().unwrap_or(f64::from(1 + missed).powi(2)),
            runs: 1.0 + (RERUNS_PER_FAILURE * new_failures).min(MOST_RERUNS),
            is_failing,
        }
    }
}
