//! Takes the rows with missing values out of a matrix, and finds values that are no coordinates.

use rayon::prelude::*;

use crate::points::{Real, first_invalid};

/// The rows that miss a value, if those are to be skipped. Fails with the place of the first value
/// that is no coordinate, in any other row.
pub(super) fn skipped_rows<T: Real>(
    values: &[T],
    columns: usize,
    skips: bool,
) -> Result<Vec<u32>, usize> {
    let stretch = (1_usize << 16).div_ceil(columns);
    let of_stretch = |(index, values): (usize, &[T])| {
        let mut skipped_rows = Vec::new();
        let suspects = if first_invalid(values).is_some() { values } else { &[] };
        for (row, values) in (index * stretch..).zip(suspects.chunks(columns)) {
            match first_invalid(values) {
                Some(_) if skips && values.iter().any(is_missing) => skipped_rows.push(row as u32),
                Some(column) => return Err(row * columns + column),
                None => {}
            }
        }
        Ok(skipped_rows)
    };
    let found: Vec<_> = values.par_chunks(stretch * columns).enumerate().map(of_stretch).collect();
    found.into_iter().collect::<Result<Vec<_>, _>>().map(|skipped_rows| skipped_rows.concat())
}

fn is_missing<T: Real>(value: &T) -> bool {
    (*value).into().is_nan()
}

/// The column that misses most values in these rows, and how many.
pub(super) fn emptiest<T: Real>(
    values: &[T],
    columns: usize,
    skipped_rows: &[u32],
) -> (usize, usize) {
    let mut counts = vec![0; columns];
    for &skipped in skipped_rows {
        let row = &values[skipped as usize * columns..][..columns];
        counts.iter_mut().zip(row).for_each(|(count, x)| *count += usize::from(is_missing(x)));
    }
    counts.into_iter().enumerate().rev().max_by_key(|&(_, count)| count).unwrap_or_default()
}

pub(super) fn remove_rows<T: Real>(values: &mut Vec<T>, columns: usize, skipped_rows: &[u32]) {
    let start = |skipped: &u32| *skipped as usize * columns;
    for (earlier, skipped) in skipped_rows.iter().enumerate() {
        let end = skipped_rows.get(earlier + 1).map_or(values.len(), start);
        values.copy_within(start(skipped) + columns..end, start(skipped) - earlier * columns);
    }
    values.truncate(values.len() - skipped_rows.len() * columns);
}

/// Gives the sum of the values in some `slots` of each row, and leaves the rows with their first `kept` ones.
pub(super) fn take_sums<T: Real>(
    values: &mut Vec<T>,
    rows: usize,
    slots: &[usize],
    kept: usize,
) -> Vec<f64> {
    let width = values.len() / rows;
    let column =
        values.chunks(width).map(|row| slots.iter().map(|&slot| row[slot].into()).sum()).collect();
    (1..rows).for_each(|row| values.copy_within(row * width..row * width + kept, row * kept));
    values.truncate(rows * kept);
    column
}
