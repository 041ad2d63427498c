//! Low guesses of the seconds that one CPU thread needs, made before the rows are sorted.
//!
//! They only start the drivers early. Where they are too low, the CPU's measured pace does it later.

use rayon::prelude::*;

use crate::device::DRIVER_SECONDS;
use crate::points::{Points, Radius};
use crate::tiles::MOST_BOXED;

/// Bytes that a thread reads and sorts in a second.
const BYTES_PER_SECOND: f64 = 1.5e8;
/// Columns of neighbouring pairs that a thread counts in a second, where culling works well.
const TERMS_PER_SECOND: f64 = 2e10;
/// The fixed cost of a pair, in units of one column's cost.
const TERMS_PER_PAIR: usize = 3;
/// Values that a thread passes through all the searches of a clustering in a second.
const SEARCHED_VALUES_PER_SECOND: f64 = 1.5e6;
/// Rows of each side whose distances are tried.
const SAMPLE: usize = 256;

pub(crate) fn reading(bytes: u64) -> f64 {
    bytes as f64 / BYTES_PER_SECOND
}

pub fn sorting(rows: &Points) -> f64 {
    /// The cost per row: of descending the tree, of each boxed column, of rotating each column.
    const NANOSECONDS: [f64; 3] = [100.0, 30.0, 15.0];
    let columns = rows.columns();
    let [row, boxed, rotated] = NANOSECONDS;
    let turning = if columns > MOST_BOXED { rotated * columns as f64 } else { 0.0 };
    1e-9 * rows.rows() as f64 * (row + boxed * columns.min(MOST_BOXED) as f64 + turning)
}

pub fn counting(rows: &Points, queries: &Points, radii: &[Radius]) -> f64 {
    let terms =
        rows.rows() as f64 * queries.rows() as f64 * (rows.columns() + TERMS_PER_PAIR) as f64;
    let all_pairs = terms / TERMS_PER_SECOND;
    // The sample would cost more than it can tell.
    if all_pairs < DRIVER_SECONDS
        || rows.columns() != queries.columns()
        || rows.rows().min(queries.rows()) < 16 * SAMPLE
    {
        return 0.0;
    }
    let largest = rows.metric.squared(Radius::largest(radii));
    let pick = |points: &Points, quarter: usize| points.rows() * quarter / (4 * SAMPLE);
    let near = |query: usize| {
        let apart = |row| {
            rows.distance_squared(pick(rows, 4 * row + 3), queries, pick(queries, 4 * query + 1))
        };
        (0..SAMPLE).filter(|&row| apart(row) <= largest).count()
    };
    // One or two near pairs may be chance.
    let pairs = (0..SAMPLE).into_par_iter().map(near).sum::<usize>().saturating_sub(2);
    let share = pairs as f64 / (SAMPLE * SAMPLE) as f64;
    // Where most pairs are near, whole boxes lie inside the radius and cost nothing.
    all_pairs * share.min(1.0 - share)
}

pub fn clustering(rows: &Points, radius: Option<Radius>) -> f64 {
    let searching = (rows.rows() * rows.columns()) as f64 / SEARCHED_VALUES_PER_SECOND;
    // At the lumping radius, counting costs about as much as the searches.
    searching + radius.map_or(searching, |radius| counting(rows, rows, &[radius]))
}

pub fn listing(queries: &Points, k: usize) -> f64 {
    /// Listing about this many neighbours takes as long as the searches of a clustering.
    const NEIGHBORS: f64 = 64.0;
    clustering(queries, None) * (k as f64 + 8.0) / (2.0 * NEIGHBORS)
}
