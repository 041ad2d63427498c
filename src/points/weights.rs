//! How much each row counts for.
//!
//! Sums must not depend on their order. So they are made of whole *units*, of which the largest weight
//! has up to 2^95, and rounded once.

use std::sync::Arc;

use rayon::prelude::*;

use super::{ExactSum, MAX_MAGNITUDE, format_float};
use crate::control::{Note, Result, STRETCH, note, refuse, require};

const UNIT_BITS: i32 = 95;

/// A weight for each row. No weight is negative, and at least one is positive.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Weights {
    values: Arc<Vec<f64>>,
    /// A unit is 2 to this power.
    unit: i32,
}

impl Weights {
    /// Checks the weights. `place` names a row's weight for a message.
    pub(crate) fn new(values: Vec<f64>, place: impl Fn(usize) -> String) -> Result<Self> {
        let is_invalid = |weight: &f64| !(0.0..=MAX_MAGNITUDE).contains(weight);
        if let Some(row) = values.par_iter().with_min_len(STRETCH).position_first(is_invalid) {
            let rule = ", but a weight is a number from 0 to 1e150\n  Mend it, or remove the row";
            refuse!(place(row), describe(values[row]), rule.to_owned());
        }
        let largest = greatest(&values);
        require!(
            largest > 0.0,
            place(0),
            " is zero, and so are all other weights\n  Some row must count"
        );
        Ok(Self { values: values.into(), unit: libm::frexp(largest).1 - UNIT_BITS })
    }

    /// The weights `exp(value / kt)`, scaled to a mean of 1.
    pub(crate) fn from_logs(
        mut values: Vec<f64>,
        kt: f64,
        place: impl Fn(usize) -> String,
    ) -> Result<Self> {
        if let Some(row) = values.iter().position(|log| log.is_nan() || *log == f64::INFINITY) {
            let rule =
                ", but a log-weight is a finite number or -inf\n  Mend it, or remove the row";
            refuse!(place(row), describe(values[row]), rule.to_owned());
        }
        let largest = greatest(&values);
        require!(
            largest.is_finite(),
            place(0),
            " is -inf, and so are all other log-weights\n  Some row must count"
        );
        let all = values.par_iter_mut().with_min_len(STRETCH);
        all.for_each(|value| *value = libm::exp((*value - largest) / kt));
        let factor = values.len() as f64 / ExactSum::over(values.len(), |row| values[row]);
        values.iter_mut().for_each(|value| *value *= factor);
        Self::new(values, place)
    }

    pub(crate) fn values(&self) -> &[f64] {
        &self.values
    }

    #[inline]
    pub(crate) fn units(&self, row: usize) -> u128 {
        libm::scalbn(self.values[row], -self.unit).round_ties_even() as u128
    }

    #[inline]
    pub(crate) fn total(&self, units: u128) -> f64 {
        libm::scalbn(units as f64, self.unit)
    }

    /// Kish's effective sample size: how many rows of equal weight would be as good.
    pub(crate) fn effective_size(&self) -> f64 {
        let rows = self.values.len();
        let largest = greatest(&self.values);
        let sum = ExactSum::over(rows, |row| self.values[row] / largest);
        sum * sum / ExactSum::over(rows, |row| (self.values[row] / largest).powi(2))
    }

    /// A note on the weights that round to 0 units, if there are any.
    pub(crate) fn vanishing(&self) -> Option<Note> {
        let half_unit = libm::scalbn(0.5, self.unit);
        let vanishes = |weight: &&f64| **weight > 0.0 && **weight <= half_unit;
        let count = self.values.par_iter().with_min_len(STRETCH).filter(vanishes).count();
        (count > 0).then(|| {
            note!(
                SuspectInput: "{count} of the weights are below 3e-29 of the largest, and count as 0 in populations",
                "\n  If they come from energies, check the value of kT"
            )
        })
    }
}

fn greatest(values: &[f64]) -> f64 {
    values.par_iter().with_min_len(STRETCH).copied().reduce(|| f64::NEG_INFINITY, f64::max)
}

fn describe(value: f64) -> String {
    if value.is_nan() { " is missing".into() } else { format!(" is {}", format_float(value)) }
}
