//! The sequential test that tells a failure which the variant brings from one which comes by chance on both sides.
//!
//! `docs/reports.md` gives the rule and its error rates, which the tests here compute.

use crate::model::Rate;

/// With the default of five pairs, no failure takes more than 60 to decide.
const MOST_PAIRS_PER_CONFIRM: u32 = 12;

/// What the pairs of runs so far say of a failure: the variant brings it, more are needed, or it is chance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Real,
    Open,
    Chance,
}

/// The parameters of the sequential test, which decides after each pair of runs whether a failure is real.
#[derive(Debug, Clone, Copy)]
pub struct Rule {
    /// How many pairs settle it if they all agree.
    pub confirm: u32,
    /// Whether every run of the baseline has come out alike.
    pub baseline_is_steady: bool,
    /// How many failures of this package are being judged. Each is another chance of a false regression.
    pub failures: usize,
}

impl Rule {
    pub fn decide(self, baseline: Rate, candidate: Rate) -> Decision {
        let (pairs, here, there) = (candidate.runs, candidate.seen, baseline.seen);
        let is_unanimous = here == pairs && there == 0;
        if is_unanimous && self.baseline_is_steady {
            return if pairs >= self.confirm { Decision::Real } else { Decision::Open };
        }
        let doublings = self.failures.max(1).ilog2();
        let only_here = there == 0 && here >= 2 * self.confirm + doublings;
        if only_here || evidence(baseline, candidate) >= 2.4 * f64::from(self.confirm) + f64::from(doublings) {
            return Decision::Real;
        }
        // Each sighting buys five more pairs, and one on the baseline costs three sightings.
        let is_promising = here > 3 * there && pairs < self.confirm + 5 + 5 * (here - 3 * there);
        let is_certain_here = here == pairs && there <= 2 + pairs / 3;
        let has_room = self.confirm > 1 && pairs < MOST_PAIRS_PER_CONFIRM * self.confirm;
        if has_room && (is_promising || is_certain_here) { Decision::Open } else { Decision::Chance }
    }
}

/// The logarithm of how much better a higher rate on the variant explains the counts than one rate for both sides.
fn evidence(baseline: Rate, candidate: Rate) -> f64 {
    let fit = |Rate { seen, runs }: Rate| {
        let term =
            |count: u32| if count == 0 { 0.0 } else { f64::from(count) * (f64::from(count) / f64::from(runs)).ln() };
        term(seen) + term(runs - seen)
    };
    if candidate.seen * baseline.runs <= baseline.seen * candidate.runs {
        return 0.0;
    }
    fit(baseline) + fit(candidate)
        - fit(Rate { seen: baseline.seen + candidate.seen, runs: baseline.runs + candidate.runs })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// The exact chance of `Real`, over every way that the reruns can go from a first pair in which the variant failed.
    /// `baseline` has the baseline's runs so far.
    fn chance_of_real(baseline: Rate, on_baseline: f64, on_variant: f64) -> f64 {
        let (mut open, mut real) = (BTreeMap::from([((baseline.seen, 1), 1.0)]), 0.0);
        for pairs in 1.. {
            let mut next = BTreeMap::new();
            for ((there, here), chance) in open {
                let rule = Rule { confirm: 5, baseline_is_steady: there == 0, failures: 1 };
                match rule
                    .decide(Rate { seen: there, runs: baseline.runs + pairs - 1 }, Rate { seen: here, runs: pairs })
                {
                    Decision::Real => real += chance,
                    Decision::Chance => {}
                    Decision::Open => {
                        for (a, b) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                            let of = |fails, rate: f64| if fails == 1 { rate } else { 1.0 - rate };
                            *next.entry((there + a, here + b)).or_insert(0.0) +=
                                chance * of(a, on_baseline) * of(b, on_variant);
                        }
                    }
                }
            }
            if next.is_empty() {
                break;
            }
            open = next;
        }
        real
    }

    const PASSED: Rate = Rate { seen: 0, runs: 1 };
    /// A baseline that fails beside the variant is run once more.
    const FAILED_THEN_PASSED: Rate = Rate { seen: 1, runs: 2 };

    #[test]
    fn a_failure_in_three_runs_of_ten_that_the_baseline_never_has_is_found_95_times_in_100() {
        let found = chance_of_real(PASSED, 0.0, 0.3);
        assert!(found >= 0.95, "{found}");
    }

    #[test]
    fn an_equal_rate_on_both_sides_is_a_regression_under_once_in_1000() {
        let false_rate = |rate: f64| {
            let first = (1.0 - rate) * rate * chance_of_real(PASSED, rate, rate);
            first + rate * rate * (1.0 - rate) * chance_of_real(FAILED_THEN_PASSED, rate, rate)
        };
        let worst = (1..100).map(|percent| false_rate(f64::from(percent) / 100.0)).fold(0.0, f64::max);
        assert!((0.0009..0.001).contains(&worst), "{worst}");
    }

    #[test]
    fn a_variant_that_always_fails_is_found_beside_a_baseline_that_sometimes_does() {
        assert!(chance_of_real(FAILED_THEN_PASSED, 0.0, 1.0) > 0.999);
        let found = chance_of_real(PASSED, 0.2, 1.0);
        assert!(found >= 0.95, "{found}");
    }
}
