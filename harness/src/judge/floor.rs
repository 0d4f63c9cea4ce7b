//! The ratio of two sides' quickest times, for a machine that disturbs too many processes to average.

use statrs::distribution::{Discrete, Hypergeometric};

use crate::model::Ratio;

/// The times of each side, quickest first.
pub struct Floors([Vec<f64>; 2]);

impl Floors {
    pub fn of(samples: &[(f64, f64)]) -> Self {
        let mut sides: [Vec<f64>; 2] = <(_, _)>::from_iter(samples.iter().copied()).into();
        sides.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        Self(sides)
    }

    /// The interval that misses the truth with at most the probability `risk`, however the times are
    /// distributed, if they are enough for one. It rests on Rosenbaum's test: where nothing has
    /// changed, the quickest few of all times are unlikely to come from one side.
    pub fn ratio(&self, risk: f64) -> Option<Ratio> {
        let [baseline, candidate] = &self.0;
        let count = baseline.len() as u64;
        let is_unlikely =
            |&few: &u64| Hypergeometric::new(2 * count, count, few).is_ok_and(|draw| draw.pmf(few) <= risk / 2.0);
        let last = (1..=count.min(MOST_DRAWS)).find(is_unlikely)? as usize - 1;
        Some(Ratio {
            ratio: candidate[0] / baseline[0],
            low: candidate[0] / baseline[last],
            high: candidate[last] / baseline[0],
        })
    }
}

/// Enough for any risk, and few enough for the binomial coefficients to be finite.
const MOST_DRAWS: u64 = 64;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_reaches_as_many_times_as_chance_would_seldom_put_first() {
        let floors = Floors::of(&[(5.0, 20.0), (4.0, 40.0), (1.0, 10.0), (2.0, 50.0), (3.0, 30.0)]);
        // The quickest four come from a given side with the chance 5/210, and all five with 1/252.
        assert_eq!(floors.ratio(0.05), Some(Ratio { ratio: 10.0, low: 2.5, high: 40.0 }));
        assert_eq!(floors.ratio(0.01), Some(Ratio { ratio: 10.0, low: 2.0, high: 50.0 }));
        assert_eq!(floors.ratio(0.005), None);
    }
}
