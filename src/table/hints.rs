//! Points out columns that are used as coordinates but look like time, or like wrapped angles.

use std::f64::consts::TAU;

use super::columns::{Column, list, ranges};
use super::{Coordinates, Matrix, ReadOptions};

/// Hints look at a sample, so that they cost nothing on a large input.
const SAMPLE_ROWS: usize = 2048;
const SAMPLE_VALUES: usize = 1 << 16;
const FEWEST_ROWS: usize = 8;

pub(super) fn give(coordinates: &Coordinates, selected: &[(usize, Column)], options: &ReadOptions) {
    let Coordinates { matrix, periods, sources, .. } = coordinates;
    let file = &sources[0].name;
    let sample = (SAMPLE_VALUES / matrix.columns()).clamp(FEWEST_ROWS, SAMPLE_ROWS);
    let describe = |column: usize| selected[column].1.describe(selected[column].0);

    let (rising, others): (Vec<_>, Vec<_>) = (0..matrix.columns())
        .partition(|&column| rises_evenly(matrix, column, sample.min(sources[0].rows)));
    if options.columns.is_none() && !rising.is_empty() && !others.is_empty() {
        log::info!(
            "{file}: nearly equal steps in {}: if that is time, leave it out with --columns {}",
            list(rising.into_iter().map(describe)),
            ranges(&others.iter().map(|&column| selected[column].0).collect::<Vec<_>>()),
        );
    }

    if options.periods.is_none() {
        let open = others.into_iter().filter(|&column| periods[column] == 0.0);
        let angles: Vec<_> =
            open.filter_map(|column| Some((column, turn(matrix, column, sample)?))).collect();
        if let Some((_, turn)) = angles.first() {
            log::info!(
                "{file}: values in {} look like angles that wrap round; if so, pass --period {turn} \
                 (or one period per column, 0 for none)",
                list(angles.iter().map(|&(column, _)| describe(column))),
            );
        }
    }
}

/// Times written in single precision, or with few decimals, are not spaced exactly.
fn rises_evenly(matrix: &Matrix, column: usize, rows: usize) -> bool {
    if rows < FEWEST_ROWS {
        return false;
    }
    let at = |row| matrix.get(row, column);
    let step = (at(rows - 1) - at(0)) / (rows - 1) as f64;
    step > 0.0 && (1..rows).all(|row| (at(row) - at(row - 1) - step).abs() <= 0.1 * step)
}

/// The full turn that the column stays within while coming close to both its ends.
fn turn(matrix: &Matrix, column: usize, sample: usize) -> Option<&'static str> {
    let rows = (0..matrix.rows()).step_by(matrix.rows().div_ceil(sample));
    let values: Vec<f64> = rows.map(|row| matrix.get(row, column)).collect();
    let fills = |period: f64, start: f64| {
        let fractions = || values.iter().map(move |value| value / period - start);
        // The tails of a bell curve may reach both ends too, but thinly.
        let near_ends = fractions().filter(|fraction| !(0.05..=0.95).contains(fraction)).count();
        fractions().all(|fraction| (-0.001..=1.001).contains(&fraction))
            && fractions().any(|fraction| fraction < 0.02)
            && fractions().any(|fraction| fraction > 0.98)
            && 25 * near_ends >= values.len()
    };
    let mut turns = [(TAU, "2pi"), (360.0, "360")].into_iter();
    let (_, name) = turns.find(|&(period, _)| fills(period, -0.5) || fills(period, 0.0))?;
    (values.len() >= FEWEST_ROWS).then_some(name)
}
