//! Confidence intervals for a ratio, from the logarithms of paired ratios.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::model::Ratio;

/// The mean of log ratios with its standard error and degrees of freedom, which give a confidence interval.
pub struct Estimate {
    mean: f64,
    error: f64,
    freedom: f64,
}

impl Estimate {
    /// The mean without the share `trim` of the values at each end, with its error by Tukey and
    /// McLaughlin: the variance is that of the values clamped to the range of those that stay.
    /// With no trimming this is Student's. It needs two values.
    pub fn of(logarithms: impl IntoIterator<Item = f64>, trim: f64) -> Option<Self> {
        let mut values = Vec::from_iter(logarithms);
        values.sort_by(f64::total_cmp);
        let (count, cut) = (values.len() as f64, (values.len() as f64 * trim) as usize);
        let kept @ [least, .., most] = &values[cut..values.len() - cut] else { return None };
        let deviation = values.iter().map(|value| value.clamp(*least, *most)).std_dev();
        let size = kept.len() as f64;
        Some(Self { mean: kept.mean(), error: deviation * count.sqrt() / size, freedom: size - 1.0 })
    }

    /// The interval that misses the truth with the probability `risk`.
    pub fn ratio(&self, risk: f64) -> Ratio {
        let student = StudentsT::new(0.0, 1.0, self.freedom).expect("there is a degree of freedom");
        let margin = self.error * student.inverse_cdf(1.0 - risk / 2.0);
        Ratio { ratio: self.mean.exp(), low: (self.mean - margin).exp(), high: (self.mean + margin).min(100.0).exp() }
    }
}
