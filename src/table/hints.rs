//! Points out columns that are used as coordinates but look like time, or like wrapped angles.

use std::f64::consts::TAU;

use super::columns::{Column, choice_of, list};
use super::{Coordinates, ReadOptions};
use crate::control::{Setting, note};
use crate::points::Points;

/// Hints look at a sample, so that they cost nothing on a large input.
const SAMPLE_ROWS: usize = 2048;
const SAMPLE_VALUES: usize = 1 << 16;
const FEWEST_ROWS: usize = 8;

pub(super) fn give(coordinates: &Coordinates, selected: &[(usize, Column)], options: &ReadOptions) {
    let Coordinates { points, sources, .. } = coordinates;
    let file = &sources[0].name;
    let sample = (SAMPLE_VALUES / points.columns()).clamp(FEWEST_ROWS, SAMPLE_ROWS);
    let describe = |column: usize| selected[column].1.describe(selected[column].0);

    let (rising, others): (Vec<_>, Vec<_>) = (0..points.columns())
        .partition(|&column| rises_evenly(points, column, sample.min(sources[0].rows)));
    if options.columns.is_none() && !rising.is_empty() && !others.is_empty() {
        let rising = list(rising.into_iter().map(describe));
        let rest = choice_of(&others.iter().map(|&column| selected[column].0).collect::<Vec<_>>());
        options.control.note(note!(Reading: "{file}: nearly equal steps in {rising}: if that is time, leave it out with ", rest));
    }

    if options.periods.is_none() {
        let open = others.into_iter().filter(|&column| points.metric.periods[column] == 0.0);
        let angles: Vec<_> =
            open.filter_map(|column| Some((column, turn(points, column, sample)?))).collect();
        if let Some((_, turn)) = angles.first() {
            let columns = list(angles.iter().map(|&(column, _)| describe(column)));
            options.control.note(note!(
                Reading: "{file}: values in {columns} look like angles that wrap round; if so, pass ",
                Setting::Period.to(turn), " (or one period per column, 0 for none)"
            ));
        }
    }
}

/// Times written in single precision, or with few decimals, are not spaced exactly.
fn rises_evenly(points: &Points, column: usize, rows: usize) -> bool {
    if rows < FEWEST_ROWS {
        return false;
    }
    let at = |row| points.value(row, column);
    let step = (at(rows - 1) - at(0)) / (rows - 1) as f64;
    step > 0.0 && (1..rows).all(|row| (at(row) - at(row - 1) - step).abs() <= 0.1 * step)
}

/// The full turn that the column stays within while coming close to both its ends.
fn turn(points: &Points, column: usize, sample: usize) -> Option<&'static str> {
    let rows = (0..points.rows()).step_by(points.rows().div_ceil(sample));
    let values: Vec<f64> = rows.map(|row| points.value(row, column)).collect();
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
