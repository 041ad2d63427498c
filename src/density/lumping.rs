//! The lumping radius: the default scale, from the distances between nearest rows.

use anyhow::Result;
use log::warn;
use rayon::prelude::*;

use crate::array::ExactSum;
use crate::neighbors::{Index, Nearest};

/// Each row's nearest other row.
pub(crate) fn nearest_rows(index: &Index) -> Result<Nearest> {
    index.nearest(None, |_| 0, |_| 1)
}

/// Twice the root mean square distance to the nearest other row; 0 for a single row.
pub(crate) fn lumping_radius(distances_squared: &[f64]) -> f64 {
    if distances_squared.len() < 2 {
        return 0.0;
    }
    let sum_of = |terms: &[f64]| {
        let mut sum = ExactSum::default();
        terms.iter().for_each(|&term| sum.add(term));
        sum
    };
    let total =
        distances_squared.par_chunks(1 << 16).map(sum_of).reduce(ExactSum::default, |mut a, b| {
            a.merge(&b);
            a
        });
    2.0 * (total.rounded() / distances_squared.len() as f64).sqrt()
}

/// A mean is at the mercy of one far row.
pub(crate) fn warn_of_outliers(distances_squared: &[f64], radius: f64, flag: &str) {
    const LARGEST_FAIR_SHARE: f64 = 2.0 / 3.0;
    let rows = distances_squared.len();
    if rows < 10 {
        return;
    }
    let few = (rows / 100).clamp(1, 10).max(rows / 10_000);
    let mut sorted = distances_squared.to_vec();
    sorted.select_nth_unstable_by(rows - few, f64::total_cmp);
    let without = lumping_radius(&sorted[..rows - few]);
    let share = 1.0 - (without / radius).powi(2) * (rows - few) as f64 / rows as f64;
    if share > LARGEST_FAIR_SHARE {
        let farthest =
            (0..rows).rev().max_by(|&a, &b| distances_squared[a].total_cmp(&distances_squared[b]));
        let rounded: f64 = format!("{without:.3e}").parse().unwrap_or(without);
        let cure = if without > 0.0 {
            format!("Without them it would be {rounded}: consider {flag} {rounded}")
        } else {
            format!("All other rows have exact copies: choose a radius with {flag}")
        };
        warn!(
            "the {few} most isolated of {rows} rows (above all row {}) supply {:.0}% of the mean behind the \
             lumping radius\n  {cure}",
            farthest.unwrap_or(0),
            (100.0 * share).floor(),
        );
    }
}
