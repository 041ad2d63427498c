//! The one definition of the distance between two rows.

use super::Gauge;

/// Euclidean, with a period for each column; 0 is none.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Metric {
    pub(crate) periods: Vec<f64>,
    /// What that distance stands for.
    pub(crate) gauge: Gauge,
}

impl Metric {
    /// The contract. `kernels/contract.cl` is its twin.
    #[inline(always)]
    pub(crate) fn distance_squared(&self, difference: impl Fn(usize) -> f64) -> f64 {
        let mut total = 0.0;
        for (column, &period) in self.periods.iter().enumerate() {
            let mut step = difference(column).abs();
            if period > 0.0 {
                if step >= period {
                    step %= period;
                }
                step = step.min(period - step);
            }
            total += step * step;
        }
        total
    }
}
