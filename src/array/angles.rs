//! The mean and the spread of periodic columns, from the means of their cosines and sines.

use std::f64::consts::TAU;

use super::missing::COMPUTED_NAN;
use super::reduce::Operation;

#[derive(Clone)]
pub(crate) struct Angles {
    /// For each column its period, or 0 for none, and the value within half a period of which its mean lies.
    pub(crate) ranges: Vec<[f64; 2]>,
    /// What the user asked for.
    pub(crate) operations: Vec<Operation>,
}

impl Angles {
    /// The operations that a period changes.
    pub(crate) const CIRCULAR: [Operation; 3] = [Operation::Mean, Operation::Var, Operation::Std];

    /// How many values a row has once it is widened.
    pub(super) fn width(&self) -> usize {
        self.ranges.iter().map(|&[period, _]| if period > 0.0 { 3 } else { 1 }).sum()
    }

    /// What to compute of the widened rows.
    pub(super) fn plain_operations(&self) -> Vec<Operation> {
        let lacks_mean = !self.operations.contains(&Operation::Mean);
        self.operations.iter().copied().chain(lacks_mean.then_some(Operation::Mean)).collect()
    }

    /// Puts its cosine and sine after each periodic value. An infinity gives NaNs that are not missing.
    pub(super) fn widened(&self, values: &[f64]) -> Vec<f64> {
        let mut wide = Vec::with_capacity(values.len() / self.ranges.len() * self.width());
        for (&value, &[period, _]) in values.iter().zip(self.ranges.iter().cycle()) {
            wide.push(value);
            if period > 0.0 {
                let (sine, cosine) = match value {
                    _ if value.is_nan() => (value, value),
                    _ if value.is_infinite() => (COMPUTED_NAN, COMPUTED_NAN),
                    _ => libm::sincos(value / period * TAU),
                };
                wide.extend([cosine, sine]);
            }
        }
        wide
    }

    /// From rows with a block for each of the [`Self::plain_operations`], to those that were asked for.
    pub(super) fn narrowed(&self, results: &[f64]) -> Vec<f64> {
        let width = self.width();
        let plain = self.plain_operations();
        let mean_block =
            plain.iter().position(|&own| own == Operation::Mean).expect("there is a mean");
        let mut narrow = Vec::new();
        for row in results.chunks(plain.len() * width) {
            let means = &row[mean_block * width..];
            for (&operation, block) in self.operations.iter().zip(row.chunks(width)) {
                let mut at = 0;
                for &range in &self.ranges {
                    let is_circular = range[0] > 0.0
                        && Self::CIRCULAR.contains(&operation)
                        && !block[at].is_nan();
                    narrow.push(if is_circular {
                        circular(operation, range, means[at + 1], means[at + 2])
                    } else {
                        block[at]
                    });
                    at += if range[0] > 0.0 { 3 } else { 1 };
                }
            }
        }
        narrow
    }
}

/// The deviation is `sqrt(-2 ln R)` in radians, where `R` is the length of the mean direction.
fn circular(operation: Operation, [period, centre]: [f64; 2], cosine: f64, sine: f64) -> f64 {
    if operation == Operation::Mean {
        let mean = libm::atan2(sine, cosine) / TAU * period;
        return mean + period * ((centre - mean) / period).round_ties_even();
    }
    let logarithm = libm::log(libm::hypot(cosine, sine).clamp(0.0, 1.0));
    let deviation = (2.0 * logarithm.abs()).sqrt() / TAU * period;
    if operation == Operation::Std { deviation } else { deviation * deviation }
}
