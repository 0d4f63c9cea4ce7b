//! How the packages' measures moved as a whole, and which packages moved unlike the rest.

use std::collections::HashMap;

use statrs::statistics::{Data, Median};
use strum::IntoEnumIterator;

use super::interval::Estimate;
use crate::model::{Measure, Observation, Outcome, Run, Trend};

/// How many of the packages' ratios a trend keeps.
const SPREAD: usize = 200;
/// A package stands out if it differs from the typical one by its measure's least factor, and by this many of the
/// packages' own (robustly estimated) standard deviations.
const LEAST_DEVIATIONS: f64 = 4.0;
/// With fewer packages than this there is no typical one, and the baseline is the norm.
const FEWEST_FOR_A_NORM: usize = 8;
/// For each measure and variant. Each costs reruns.
const MOST_SUSPECTS: usize = 5;

/// A package that stands out in one pair of runs.
#[derive(Debug)]
pub struct Suspect {
    pub package: String,
    pub variant: String,
    pub measure: Measure,
    pub first: (f64, f64),
    /// The ratio of the typical package.
    norm: f64,
}

impl Suspect {
    /// Whether another pair of values stands out too, and on the same side.
    pub fn stands_out(&self, (baseline, candidate): (f64, f64)) -> bool {
        let expected = baseline * self.norm;
        (candidate > expected) == self.is_worse()
            && (candidate / expected).ln().abs() > self.measure.least_factor().ln()
            && (candidate - expected).abs() > self.measure.least_of_note()
    }

    pub fn is_worse(&self) -> bool {
        self.first.1 > self.first.0 * self.norm
    }
}

/// The two values of `measure`, if they can be compared.
pub fn values(measure: Measure, baseline: &Observation, candidate: &Observation) -> Option<(f64, f64)> {
    let value = |seen: &Observation| {
        let works = seen.outcome.failure().is_none() && !matches!(seen.outcome, Outcome::Error(_));
        seen.measures.get(&measure).copied().filter(|&value| works && value > 0.0)
    };
    let side_by_side =
        baseline.measured_by.get(&measure).is_some_and(|one| Some(one) == candidate.measured_by.get(&measure));
    if measure.is_time() && !side_by_side {
        return None;
    }
    value(baseline).zip(value(candidate))
}

pub fn trends(run: &Run) -> (Vec<Trend>, Vec<Suspect>) {
    let (mut trends, mut suspects) = (Vec::new(), Vec::new());
    let Some((first, others)) = run.variants.split_first() else { return (trends, suspects) };
    let rows = |variant: String| run.results.iter().filter(move |row| row.seen.variant == variant);
    let baselines: HashMap<_, _> = rows(first.name.clone()).map(|row| (&row.package, &row.seen)).collect();
    for (variant, measure) in
        others.iter().flat_map(|variant| Measure::iter().map(move |measure| (&variant.name, measure)))
    {
        // Another version of a package, or of a dependency, is another program.
        let alike = rows(variant.clone()).filter(|row| row.seen.version_differences.is_empty());
        let mut pairs: Vec<_> = alike
            .filter_map(|row| Some((&row.package, values(measure, baselines.get(&row.package)?, &row.seen)?)))
            .collect();
        pairs.sort_by(|a, b| logarithm(a.1).total_cmp(&logarithm(b.1)));
        let logarithms: Vec<_> = pairs.iter().map(|(_, pair)| logarithm(*pair)).collect();
        trends.extend(Estimate::of(logarithms.iter().copied(), 0.0).map(|estimate| {
            let shown = logarithms.len().min(SPREAD);
            let spread = (0..shown).map(|place| logarithms[place * (logarithms.len() - 1) / (shown - 1)].exp());
            Trend {
                variant: variant.clone(),
                measure,
                packages: pairs.len(),
                mean: estimate.ratio(0.05),
                spread: spread.collect(),
            }
        }));

        let (center, deviation) = norm(&logarithms);
        let distance = |pair| (logarithm(pair) - center).abs();
        pairs.sort_by(|a, b| distance(b.1).total_cmp(&distance(a.1)));
        let distant = pairs.iter().take_while(|(_, pair)| distance(*pair) > LEAST_DEVIATIONS * deviation);
        let distant = distant.map(|&(package, first)| Suspect {
            package: package.clone(),
            variant: variant.clone(),
            measure,
            first,
            norm: center.exp(),
        });
        suspects.extend(distant.filter(|suspect| suspect.stands_out(suspect.first)).take(MOST_SUSPECTS));
    }
    (trends, suspects)
}

fn logarithm((baseline, candidate): (f64, f64)) -> f64 {
    (candidate / baseline).ln()
}

/// The median, and the standard deviation as the median absolute deviation gives it.
fn norm(values: &[f64]) -> (f64, f64) {
    if values.len() < FEWEST_FOR_A_NORM {
        return (0.0, 0.0);
    }
    let center = Data::new(values.to_vec()).median();
    (center, 1.4826 * Data::new(Vec::from_iter(values.iter().map(|value| (value - center).abs()))).median())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Key, PackageResult, VariantSummary};

    /// Packages that take 10 s and allocate 1 GB on the baseline, and these multiples on the variant.
    fn run(ratios: &[f64], measured_by: [&str; 2]) -> Run {
        let row = |number: usize, variant: &str, ratio: f64, process: &str| {
            let mut seen = Observation::new(variant, Outcome::Pass);
            seen.measures = [(Measure::TestSeconds, 10.0 * ratio), (Measure::TestBytes, 1e9 * ratio)].into();
            seen.measured_by = [(Measure::TestSeconds, Key::of(process).finish())].into();
            PackageResult { package: format!("P{number}"), version: None, seen }
        };
        let rows = ratios.iter().enumerate().flat_map(|(number, &ratio)| {
            [row(number, "base", 1.0, measured_by[0]), row(number, "new", ratio, measured_by[1])]
        });
        let variants =
            ["base", "new"].map(|name| VariantSummary { name: name.to_owned(), ..VariantSummary::default() });
        Run { variants: variants.into(), results: rows.collect(), ..Run::default() }
    }

    #[test]
    fn the_mean_is_geometric_with_students_interval() {
        let (trends, _) = trends(&run(&[0.5, 1.0, 2.0], ["now"; 2]));
        assert_eq!(trends[0].mean.to_string(), "1.00× (0.18 to 5.59)");
    }

    #[test]
    fn what_slows_every_package_makes_none_of_them_stand_out() {
        let (trends, suspects) = trends(&run(&[1.5, 1.52, 1.48, 1.55, 1.45, 1.5, 1.51, 1.49, 4.0], ["now"; 2]));
        assert!(trends[0].mean.low > 1.25);
        assert_eq!(Vec::from_iter(suspects.iter().map(|suspect| &suspect.package)), ["P8", "P8"]);
        assert!(
            suspects[0].stands_out((9.0, 30.0))
                && !suspects[0].stands_out((9.0, 14.0))
                && !suspects[0].stands_out((9.0, 3.0))
        );
    }

    #[test]
    fn instructions_are_compared_with_a_stored_baseline_and_a_few_percent_stand_out() {
        let mut run = run(&[1.001, 1.0, 0.999, 1.002, 1.0, 1.001, 0.998, 1.0, 1.04], ["yesterday", "now"]);
        for measures in run.results.iter_mut().map(|row| &mut row.seen.measures) {
            measures.insert(Measure::CompileInstructions, measures[&Measure::TestBytes]);
        }
        let suspects = trends(&run).1.into_iter().map(|suspect| (suspect.package, suspect.measure));
        assert_eq!(Vec::from_iter(suspects), [("P8".to_owned(), Measure::CompileInstructions)]);
    }

    #[test]
    fn times_from_different_runs_are_not_compared() {
        let (trends, _) = trends(&run(&[1.0, 1.1], ["yesterday", "now"]));
        assert_eq!(Vec::from_iter(trends.iter().map(|trend| trend.measure)), [Measure::TestBytes]);
    }
}
