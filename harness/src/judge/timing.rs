//! Decides from pairs of timed processes whether a probe's time has changed, or asks for more.

use super::floor::Floors;
use super::interval::Estimate;
use crate::config::{PAIRS_PER_LOOK, Performance};
use crate::model::{Ratio, TimeChange, Timing};

/// The chance that a whole run reports a change in time where there is none.
const RISK: f64 = 0.05;
/// A disturbed process is slower by any amount, so the extreme fifths of the pairs are left out.
const TRIM: f64 = 0.2;
/// Less than this is where the code happened to be put.
const LEAST_SECONDS: f64 = 1e-9;

/// The assessment of the `samples` of one of a run's `comparisons`, or `None` if it takes more of them.
pub fn timing(samples: &[(f64, f64)], comparisons: usize, settings: Performance) -> Option<Timing> {
    let (count, most) = (samples.len() as u32, settings.processes.0);
    if !count.is_multiple_of(PAIRS_PER_LOOK) && count < most {
        return None;
    }
    let estimate = Estimate::of(samples.iter().map(|(baseline, candidate)| (candidate / baseline).ln()), TRIM)?;
    let floors = Floors::of(samples);
    let both = |risk| [Some(estimate.ratio(risk)), floors.ratio(risk)];
    // Bonferroni's allowance: for the two estimates, the comparisons, and each time that we look at one.
    let strict = both(RISK / 2.0 / comparisons as f64 / f64::from(most.div_ceil(PAIRS_PER_LOOK)));
    let quickest = samples.iter().map(|(baseline, _)| *baseline).fold(f64::INFINITY, f64::min);
    let bound = 1.0 + settings.threshold.0.max(LEAST_SECONDS / quickest);
    let assessment = |(ratio, strict): (Option<Ratio>, Option<Ratio>)| match (ratio?, strict) {
        (ratio, Some(strict)) if strict.low > 1.0 && ratio.ratio > bound => Some((TimeChange::Slower, ratio)),
        (ratio, Some(strict)) if strict.high < 1.0 && ratio.ratio < 1.0 / bound => Some((TimeChange::Faster, ratio)),
        (ratio, _) => (ratio.low >= 1.0 / bound && ratio.high <= bound).then_some((TimeChange::Same, ratio)),
    };
    let undecided = || (count >= most).then(|| (TimeChange::Noisy, estimate.ratio(RISK)));
    let (change, ratio) = both(RISK).into_iter().zip(strict).find_map(assessment).or_else(undecided)?;
    Some(Timing { change, ratio, samples: samples.to_vec() })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Times of 1 µs that scatter by `noise`, and of which one in ten is disturbed.
    fn changes(comparisons: usize, slowdown: f64, noise: f64) -> Vec<TimeChange> {
        changes_of(comparisons, slowdown, |chance| {
            (1.0 + noise * chance.f64()) * if chance.u8(..10) == 0 { 1.0 + chance.f64() } else { 1.0 }
        })
    }

    fn changes_of(comparisons: usize, slowdown: f64, draw: impl Fn(&mut fastrand::Rng) -> f64) -> Vec<TimeChange> {
        let mut chance = fastrand::Rng::with_seed(1);
        let mut time = || 1e-6 * draw(&mut chance);
        let mut change = || {
            let mut samples = Vec::new();
            loop {
                samples.push((time(), time() * slowdown));
                if let Some(timing) = timing(&samples, comparisons, Performance::default()) {
                    return timing.change;
                }
            }
        };
        (0..comparisons).map(|_| change()).collect()
    }

    fn count(changes: &[TimeChange], wanted: TimeChange) -> usize {
        changes.iter().filter(|&&change| change == wanted).count()
    }

    #[test]
    fn noise_is_no_change_and_much_of_it_is_called_noise() {
        let (quiet, loud) = (changes(200, 1.0, 0.02), changes(200, 1.0, 0.5));
        assert!(count(&quiet, TimeChange::Same) > 180 && count(&loud, TimeChange::Noisy) > 150);
        assert!(quiet.iter().chain(&loud).all(|change| matches!(change, TimeChange::Same | TimeChange::Noisy)));
    }

    #[test]
    fn a_change_counts_only_beyond_the_threshold() {
        assert!(count(&changes(50, 1.1, 0.02), TimeChange::Slower) >= 45);
        assert!(count(&changes(50, 0.9, 0.02), TimeChange::Faster) >= 45);
        assert_eq!(count(&changes(50, 1.02, 0.001), TimeChange::Slower), 0);
    }

    #[test]
    fn a_neighbour_that_slows_every_third_process_neither_hides_a_change_nor_makes_one() {
        let shared = |chance: &mut fastrand::Rng| (1.0 + 0.02 * chance.f64()) * [1.0, 1.0, 1.2][chance.usize(..3)];
        assert!(count(&changes_of(20, 1.1, shared), TimeChange::Slower) >= 18);
        assert!(count(&changes_of(200, 1.0, shared), TimeChange::Same) >= 198);
    }

    #[test]
    fn under_a_nanosecond_is_no_change() {
        assert_eq!(timing(&[(2e-9, 2.5e-9); 5], 1, Performance::default()).unwrap().change, TimeChange::Same);
    }
}
