//! Periodic columns as points on a circle, on which a mean is right.

use std::f64::consts::TAU;

use rayon::prelude::*;

use crate::control::STRETCH;

/// A period for each column; 0 is none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Circles(pub(crate) Vec<f64>);

impl Circles {
    /// How many values a row has once it is unwrapped.
    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|&period| 1 + usize::from(period > 0.0)).sum()
    }

    /// The rows with a cosine and a sine in the place of each periodic value. A NaN stays as it is, twice.
    pub(crate) fn unwrap(&self, rows: &[f64]) -> Vec<f64> {
        let (columns, width) = (self.0.len(), self.width());
        if width == columns {
            return rows.to_vec();
        }
        let mut unwrapped = vec![0.0; rows.len() / columns * width];
        let pairs = rows.par_chunks(columns).zip(unwrapped.par_chunks_mut(width));
        pairs
            .with_min_len(STRETCH.div_ceil(width))
            .for_each(|(row, out)| self.unwrap_row(row, out));
        unwrapped
    }

    fn unwrap_row(&self, row: &[f64], mut out: &mut [f64]) {
        for (&value, &period) in row.iter().zip(&self.0) {
            let own = out.split_off_mut(..1 + usize::from(period > 0.0)).expect("it has room");
            if period > 0.0 && !value.is_nan() {
                (own[1], own[0]) = libm::sincos(value / period * TAU);
            } else {
                own.fill(value);
            }
        }
    }
}
