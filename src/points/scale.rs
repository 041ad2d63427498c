//! Gives columns of different units the same say in a distance.

use std::str::FromStr;

use rayon::prelude::*;

use super::{ExactSum, Points};
use crate::control::{Error, Result, message};

/// Values that differ by at most this share of their size are constant, but for rounding.
pub(crate) const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// How to give columns of different units the same say. It parses from its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scaler {
    /// Scales by the mean and the standard deviation of the population.
    Standard,
    /// Scales by the median and the distance between the quartiles.
    Robust,
    /// Maps the least value to 0, and the greatest to 1.
    Range,
    /// Scales as `Standard` does if the columns have names and plainly unlike units, and else not
    /// at all. It is the default of `clustering auto`.
    Auto,
}

/// A value becomes `(value - centre) / spread`. Saved directories hold the names of these fields.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Scale {
    pub(crate) kind: Scaler,
    pub(crate) centres: Vec<f64>,
    pub(crate) spreads: Vec<f64>,
}

impl FromStr for Scaler {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|scaler| scaler.name() == name);
        Ok(found
            .ok_or_else(|| message!("the scales are standard, robust, range, auto and none"))?)
    }
}

impl Scaler {
    pub(crate) const ALL: [Self; 4] = [Self::Standard, Self::Robust, Self::Range, Self::Auto];

    /// Parses a name, of which `none` is no scale.
    pub fn or_none(name: &str) -> Result<Option<Self>> {
        (name != "none").then(|| name.parse()).transpose()
    }

    /// The name that it parses from.
    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Robust => "robust",
            Self::Range => "range",
            Self::Auto => "auto",
        }
    }

    /// Fits the scale. Also returns the columns that have no spread, and so keep their units.
    pub(crate) fn fit(self, points: &Points) -> (Scale, Vec<usize>) {
        let of_column = |(column, &period): (usize, &f64)| match period {
            0.0 => self.measure((0..points.rows()).map(|row| points.value(row, column)).collect()),
            // Where a circle is cut must not matter, so its spread is that of uniform values.
            _ => (0.0, period / [12_f64.sqrt(), 2.0, 1.0, 12_f64.sqrt()][self as usize]),
        };
        let (centres, mut spreads): (Vec<_>, Vec<_>) =
            points.periods.par_iter().enumerate().map(of_column).unzip();
        let flat = Vec::from_iter((0..spreads.len()).filter(|&column| spreads[column] == 0.0));
        flat.iter().for_each(|&column| spreads[column] = 1.0);
        (Scale { kind: self, centres, spreads }, flat)
    }

    /// The centre and the spread, whatever the order of the values.
    fn measure(self, mut values: Vec<f64>) -> (f64, f64) {
        let widen = |(low, high): (f64, f64), &value: &f64| (low.min(value), high.max(value));
        let (low, high) = values.iter().fold((f64::MAX, f64::MIN), widen);
        let mean = |values: &[f64]| ExactSum::of(values).rounded() / values.len() as f64;
        match self {
            _ if high - low <= ROUNDING * high.abs() => (low, 0.0),
            Self::Range => (low, high - low),
            Self::Standard | Self::Auto => {
                // Deviations are divided by a power of two, so that their squares neither overflow
                // nor vanish.
                let centre = mean(&values);
                let size = libm::scalbn(1.0, libm::ilogb(high - low));
                let square = |deviation: f64| deviation * deviation;
                values.iter_mut().for_each(|value| *value = square((*value - centre) / size));
                (centre, mean(&values).sqrt() * size)
            }
            Self::Robust => {
                let [lower, median, upper] = [0.25, 0.5, 0.75].map(|q| quantile(&mut values, q));
                let spread = upper - lower;
                (median, if spread > ROUNDING * median.abs() { spread } else { 0.0 })
            }
        }
    }
}

/// The quantile, interpolated linearly between the two values around it, as in NumPy.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    let place = share * (values.len() - 1) as f64;
    let (_, &mut below, rest) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let above = rest.iter().copied().reduce(f64::min).unwrap_or(below);
    below + (above - below) * place.fract()
}

impl Scale {
    /// Returns the scaled values and periods. The values may be too large for coordinates.
    pub(super) fn apply(&self, points: &Points) -> (Vec<f64>, Vec<f64>) {
        let mut values = vec![0.0; points.rows() * points.columns()];
        let rows = values.par_chunks_mut(points.columns()).enumerate().with_min_len(256);
        rows.for_each(|(row, scaled)| {
            for (column, value) in scaled.iter_mut().enumerate() {
                *value = (points.value(row, column) - self.centres[column]) / self.spreads[column];
            }
        });
        let periods = points.periods.iter().zip(&self.spreads);
        (values, periods.map(|(period, spread)| period / spread).collect())
    }
}
