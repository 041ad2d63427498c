//! Sorts rows into k-d order: each node is split at its middle along the column of most variance.
//!
//! Splits are stable and their medians exact, so the order is the same for every instruction set
//! and thread count. Shards rely on that.

use fearless_simd::{Level, dispatch, prelude::*};
use rayon::prelude::*;

use super::median::mark_lowest;
use super::{LEAF, MOST_BOXED};

/// Smaller nodes are sorted by one thread, within its cache.
const SHARED_ROWS: usize = 1 << 14;
/// Larger nodes are too few to fill the cores, so their columns move side by side.
const HUGE_ROWS: usize = 1 << 17;

/// Sorts `columns` in place. Each holds whole leaves, with infinity after the first `rows` values.
/// The last is carried along and never compared. `scratch` has room for all of them.
pub(super) fn sort(
    level: Level,
    mut columns: Vec<&mut [f32]>,
    rows: usize,
    mut scratch: Vec<&mut [f32]>,
) {
    let length = columns[0].len();
    if length <= SHARED_ROWS {
        let mut marks = [0; SHARED_ROWS / LEAF];
        return sort_alone(level, &mut columns, 0..length, rows, scratch[0], &mut marks);
    }
    let half = length.next_power_of_two() / 2;
    let mut marks = vec![0; length / LEAF];
    let axis = widest_column(&columns, 0..rows);
    mark_lowest(level, columns[axis], half, &mut marks, scratch[0]);
    let split = |column: &mut [f32], scratch: &mut [f32]| dispatch!(level, simd => partition(simd, column, &marks, scratch));
    if length > HUGE_ROWS {
        columns
            .par_iter_mut()
            .zip(&mut scratch)
            .for_each(|(column, scratch)| split(column, scratch));
    } else {
        columns.iter_mut().for_each(|column| split(column, scratch[0]));
    }
    let (left, right) = columns.into_iter().map(|column| column.split_at_mut(half)).unzip();
    let (left_scratch, right_scratch) =
        scratch.into_iter().map(|column| column.split_at_mut(half)).unzip();
    rayon::join(
        || sort(level, left, half, left_scratch),
        || sort(level, right, rows - half, right_scratch),
    );
}

/// Sorts a node on one thread. Positions from `rows` on are padding.
fn sort_alone(
    level: Level,
    columns: &mut [&mut [f32]],
    node: std::ops::Range<usize>,
    rows: usize,
    scratch: &mut [f32],
    marks: &mut [u32],
) {
    if node.len() <= LEAF {
        return;
    }
    let half = node.len().next_power_of_two() / 2;
    let axis = widest_column(columns, node.start..node.end.min(rows));
    mark_lowest(level, &columns[axis][node.clone()], half, marks, scratch);
    dispatch!(level, simd => for column in columns.iter_mut() {
        partition(simd, &mut column[node.clone()], marks, scratch);
    });
    sort_alone(level, columns, node.start..node.start + half, rows, scratch, marks);
    sort_alone(level, columns, node.start + half..node.end, rows, scratch, marks);
}

/// The column of most variance, estimated from evenly spaced runs. `rows` is more than a leaf.
fn widest_column(columns: &[&mut [f32]], rows: std::ops::Range<usize>) -> usize {
    const RUN: usize = 4;
    let runs = if rows.len() > 4096 { 128 } else { (rows.len() / RUN).min(16) };
    let stride = rows.len() / runs;
    let mut variances = [0.0; MOST_BOXED];
    for (variance, column) in variances.iter_mut().zip(&columns[..columns.len() - 1]) {
        let column = &column[rows.clone()];
        let (mut sums, mut squares) = ([0.0; RUN], [0.0; RUN]);
        for run in 0..runs {
            let values = &column[run * stride..][..RUN];
            for lane in 0..RUN {
                let offset = values[lane] - column[0];
                sums[lane] += offset;
                squares[lane] += offset * offset;
            }
        }
        let sum: f32 = sums.iter().sum();
        *variance = squares.iter().sum::<f32>() - sum * sum / (runs * RUN) as f32;
    }
    (1..columns.len() - 1)
        .fold(0, |best, axis| if variances[axis] > variances[best] { axis } else { best })
}

/// Moves the marked values, which are at least half, to the front. Both sides keep their order.
#[inline(always)]
fn partition<S: Simd>(simd: S, column: &mut [f32], marks: &[u32], scratch: &mut [f32]) {
    let lanes = S::f32s::LEN;
    let (mut front, mut back) = (0, 0);
    for (leaf, &mark) in marks[..column.len() / LEAF].iter().enumerate() {
        for part in 0..LEAF / lanes {
            let bits = u64::from(mark >> (part * lanes)) & ((1 << lanes) - 1);
            let is_marked = S::mask32s::from_bitmask(simd, bits);
            let values = S::f32s::from_slice(simd, &column[leaf * LEAF + part * lanes..][..lanes]);
            // The store's spare lanes land on values that have been read already.
            values.compress(is_marked).store_slice(&mut column[front..][..lanes]);
            values.compress(!is_marked).store_slice(&mut scratch[back..][..lanes]);
            front += bits.count_ones() as usize;
            back += lanes - bits.count_ones() as usize;
        }
    }
    column[front..].copy_from_slice(&scratch[..back]);
}
