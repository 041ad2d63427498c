//! Sorts rows into leaves of 32, under an implicit tree of bounding boxes.
//!
//! Leaves and boxes are in the single-precision coordinates of a [`Normalization`]. They only filter:
//! its margins say when they are too close to call, and then the [`Points`] decide. A *position* is
//! a row's place in the sorted order; a *row* is its number in the input.

mod copies;
mod gaps;
mod margins;
mod median;
mod normalization;
mod order;
mod parallel;
mod rotation;
mod screen;
mod tree;
mod whole;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

pub(crate) use copies::later_copies;
pub(crate) use gaps::horizon;
pub(crate) use margins::{FAR, Margins};
pub(crate) use normalization::Normalization;
pub(crate) use parallel::{
    Referrers, append, atomics, follow_to_ends, gathered, inverse, joined, number_ends, order_of,
    plain, scattered, sorted_pairs, tabulate, zeros,
};
pub(crate) use screen::{STAGE_WORDS, Screen, Screening};
pub(crate) use tree::{Extent, ROOT, TreeShape, extent_between, separation};
pub(crate) use whole::{
    LONGEST, WordLine, add_products, add_wrapped_squares, room, rounded, scale_for, transpose,
};

use crate::control::STRETCH;
use crate::points::Points;

pub(crate) const LEAF: usize = 32;
/// Query rows that walk the tree together.
pub(crate) const BLOCK: usize = 128;
/// Boxes cover no more columns than this: further ones cost more than they cull.
pub(crate) const MOST_BOXED: usize = 16;
/// Leaves that one task projects.
const BATCH: usize = 64;

pub(crate) struct Tiles<'a> {
    pub(crate) points: &'a Points<'a>,
    pub(crate) shape: TreeShape,
    /// The row at each position.
    pub(crate) order: Vec<u32>,
    /// `[leaf][column][lane]` of the boxed columns, with finite padding up to whole blocks. After a
    /// sort on a device, this stays unset until the host needs it.
    boxed_values: OnceLock<Vec<f32>>,
    /// The same layout with all columns, if there are more. Tensor cores do not need it.
    all_values: OnceLock<Vec<f32>>,
    /// `[node][column]`.
    pub(crate) boxes: Vec<Extent>,
    /// The centre of each block, as `[block][column]` of the boxed columns.
    centres: Vec<f32>,
    /// As in [`Sorted`].
    copy_masks: Vec<u32>,
    boxed: usize,
    /// An ID that is unique within the process.
    pub(crate) serial: u64,
    copies: OnceLock<Vec<copies::Repeat>>,
}

/// The result of a sort, on the host or on a device.
pub(crate) struct Sorted {
    pub(crate) order: Vec<u32>,
    pub(crate) boxes: Vec<Extent>,
    pub(crate) centres: Vec<f32>,
    /// For each leaf, a bit for each row that may equal another in it. Empty if not computed.
    pub(crate) copy_masks: Vec<u32>,
}

impl<'a> Tiles<'a> {
    pub(crate) fn new(
        points: &'a Points<'a>,
        normalization: &Normalization,
        sorted: Sorted,
    ) -> Self {
        static BUILT: AtomicU64 = AtomicU64::new(0);
        Self {
            points,
            shape: TreeShape::of(points.rows()),
            order: sorted.order,
            boxed_values: OnceLock::new(),
            all_values: OnceLock::new(),
            boxes: sorted.boxes,
            centres: sorted.centres,
            copy_masks: sorted.copy_masks,
            boxed: normalization.boxed(),
            serial: BUILT.fetch_add(1, Relaxed),
            copies: OnceLock::new(),
        }
    }

    /// Sorts on the host. `points` has at least one row.
    pub(crate) fn build(
        points: &'a Points<'a>,
        normalization: &Normalization,
        level: Level,
    ) -> Self {
        let shape = TreeShape::of(points.rows());
        let boxed = normalization.boxed();
        let length = shape.rows.next_multiple_of(LEAF);
        let mut keys = zeros(boxed * length);
        let mut order = zeros(length);
        fill_keys(points, normalization, level, &mut keys, &mut order);

        // The tiles are filled last, so until then they serve as the sort's scratch space.
        let mut boxed_values = zeros(shape.padded() * boxed);
        let mut spare = zeros(length);
        let sorted = keys.chunks_mut(length).chain([bytemuck::cast_slice_mut(&mut order)]);
        let scratch = boxed_values.chunks_exact_mut(length).take(boxed).chain([&mut spare[..]]);
        order::sort(level, sorted.collect(), shape.rows, scratch.collect());
        order.truncate(shape.rows);

        let boxes = zeros(shape.nodes() * boxed);
        let sorted = Sorted { order, boxes, centres: Vec::new(), copy_masks: Vec::new() };
        let mut tiles = Self::new(points, normalization, sorted);
        tiles.fill_leaves(level, &keys, &mut boxed_values);
        tiles.boxed_values = boxed_values.into();
        tree::finish_boxes(shape, &mut tiles.boxes, boxed);
        let centre = |at: usize| tiles.centre_in(at / boxed, at % boxed, boxed);
        let entries = (0..shape.blocks() * boxed).into_par_iter().with_min_len(STRETCH);
        tiles.centres = entries.map(centre).collect();
        tiles
    }

    /// Lays the sorted rows out as leaves, and gives each leaf its `[low, high]`.
    fn fill_leaves(&mut self, level: Level, keys: &[f32], boxed_values: &mut [f32]) {
        let boxed = self.boxed;
        let length = keys.len() / self.boxed;
        let (values, padding) = boxed_values.split_at_mut(length * boxed);
        padding.fill(0.0);
        let leaves = values.as_chunks_mut::<LEAF>().0.par_chunks_mut(boxed);
        let bounds = self.boxes[self.shape.leaves * boxed..].par_chunks_mut(boxed);
        let all = leaves.zip(bounds).zip(self.order.par_chunks(LEAF)).enumerate();
        all.with_min_len(BATCH).for_each(|(leaf, ((values, bounds), rows))| {
            dispatch!(level, _ => for (column, (lanes, bounds)) in values.iter_mut().zip(bounds).enumerate() {
                lanes.copy_from_slice(&keys[column * length + leaf * LEAF..][..LEAF]);
                repeat_first(lanes, rows.len());
                *bounds = range_of(lanes);
            })
        });
    }

    /// `[leaf][column][lane]` of the boxed columns or of all, laid out on first use.
    pub(crate) fn values(
        &self,
        columns: usize,
        normalization: &Normalization,
        level: Level,
    ) -> &[f32] {
        // `get_or_init` could deadlock: a pool thread waiting in it may steal a task that asks
        // again.
        if let Some(values) = self.laid_out(columns).get() {
            return values;
        }
        let mut values = zeros(self.shape.padded() * columns);
        let leaves = values.as_chunks_mut::<LEAF>().0.par_chunks_mut(columns);
        leaves.zip(self.order.par_chunks(LEAF)).with_min_len(BATCH).for_each_init(
            || normalization.workspace(),
            |workspace, (values, rows)| dispatch!(level, _ => {
                for (lanes, projected) in values.iter_mut().zip(normalization.project(self.points, rows, workspace)) {
                    narrow(projected, lanes);
                    repeat_first(lanes, rows.len());
                }
            }),
        );
        self.laid_out(columns).get_or_init(|| values)
    }

    #[inline(always)]
    fn laid_out(&self, columns: usize) -> &OnceLock<Vec<f32>> {
        if columns == self.boxed { &self.boxed_values } else { &self.all_values }
    }

    /// One leaf's columns. [`Self::values`] must have been called first.
    #[inline(always)]
    fn lines(&self, leaf: usize, columns: usize) -> &[[f32; LEAF]] {
        let values = self.laid_out(columns).get().expect("they were laid out");
        &values.as_chunks().0[leaf * columns..][..columns]
    }

    #[inline(always)]
    pub(crate) fn leaf(&self, leaf: usize) -> &[[f32; LEAF]] {
        self.lines(leaf, self.points.columns())
    }

    /// The greatest squared norm among a block's rows.
    pub(crate) fn widest_norm(&self, block: usize, normalization: &Normalization) -> f32 {
        let mut workspace = normalization.workspace();
        let of_leaf = |rows: &[u32]| {
            let projected = normalization.project(self.points, rows, &mut workspace);
            let norm = |lane: usize| projected.iter().map(|lanes| lanes[lane] * lanes[lane]).sum();
            (0..rows.len()).map(norm).fold(0.0, f64::max)
        };
        self.order[self.block_span(block)].chunks(LEAF).map(of_leaf).fold(0.0, f64::max) as f32
    }

    #[inline(always)]
    pub(crate) fn extents(&self, node: usize) -> &[Extent] {
        &self.boxes[node * self.boxed..][..self.boxed]
    }

    pub(crate) fn block_extents(&self, block: usize) -> &[Extent] {
        self.extents(self.shape.node_of_block(block))
    }

    pub(crate) fn block_span(&self, block: usize) -> std::ops::Range<usize> {
        block * BLOCK..self.shape.rows.min((block + 1) * BLOCK)
    }

    /// The median of three of a block's rows. Unlike a mean, one outlier cannot drag it away.
    pub(crate) fn block_centre(&self, block: usize, columns: usize) -> impl Iterator<Item = f32> {
        (0..columns).map(move |column| match column < self.boxed {
            true => self.centres[block * self.boxed + column],
            false => self.centre_in(block, column, columns),
        })
    }

    fn centre_in(&self, block: usize, column: usize, columns: usize) -> f32 {
        let span = self.block_span(block);
        let [a, b, c] = [1, 3, 5].map(|sixths| {
            let position = span.start + span.len() * sixths / 6;
            self.lines(position / LEAF, columns)[column][position % LEAF]
        });
        a.min(b).max(a.max(b).min(c))
    }

    /// The squared norms of a block's rows; 0 for padding.
    #[inline(always)]
    pub(crate) fn block_norms(&self, block: usize) -> [f32; BLOCK] {
        let mut norms = [0.0; BLOCK];
        for (part, norms) in norms.as_chunks_mut::<LEAF>().0.iter_mut().enumerate() {
            for column in self.leaf(block * BLOCK / LEAF + part) {
                for lane in 0..LEAF {
                    norms[lane] += column[lane] * column[lane];
                }
            }
        }
        norms
    }

    /// `width` values per row, in input order, from `value(position, index)`.
    pub(crate) fn to_input_order(
        &self,
        width: usize,
        value: impl Fn(usize, usize) -> u32 + Sync,
    ) -> Vec<u32> {
        let result = atomics(self.shape.rows * width, 0);
        self.order.par_iter().enumerate().with_min_len(1 << 13).for_each(|(position, &row)| {
            for (index, slot) in result[row as usize * width..][..width].iter().enumerate() {
                slot.store(value(position, index), Relaxed);
            }
        });
        plain(result)
    }
}

/// Writes the boxed columns one after another, padded with infinity, and numbers the rows.
fn fill_keys(
    points: &Points,
    normalization: &Normalization,
    level: Level,
    keys: &mut [f32],
    order: &mut [u32],
) {
    let mut columns: Vec<_> =
        keys.chunks_mut(order.len()).map(|column| column.chunks_mut(BATCH * LEAF)).collect();
    let batches: Vec<(_, Vec<_>)> = order
        .chunks_mut(BATCH * LEAF)
        .map(|rows| (rows, columns.iter_mut().flat_map(Iterator::next).collect()))
        .collect();
    batches.into_par_iter().enumerate().for_each_init(
        || normalization.workspace(),
        |workspace, (batch, (rows, mut keys))| dispatch!(level, _ => {
            for (leaf, rows) in rows.chunks_mut(LEAF).enumerate() {
                let first = (batch * BATCH + leaf) * LEAF;
                rows.iter_mut().zip(first..).for_each(|(row, number)| *row = number as u32);
                let real = LEAF.min(points.rows() - first);
                for (keys, projected) in keys.iter_mut().zip(normalization.project(points, &rows[..real], workspace)) {
                    let lanes = &mut keys.as_chunks_mut().0[leaf];
                    narrow(projected, lanes);
                    lanes[real..].fill(f32::INFINITY);
                }
            }
        }),
    );
}

#[inline(always)]
fn repeat_first(lanes: &mut [f32; LEAF], rows: usize) {
    let first = lanes[0];
    lanes[rows..].fill(first);
}

#[inline(always)]
fn narrow(doubles: &[f64; LEAF], singles: &mut [f32; LEAF]) {
    for lane in 0..LEAF {
        singles[lane] = doubles[lane] as f32;
    }
}

/// `[low, high]` of the values. Folding by halves compiles to vector code.
#[inline(always)]
fn range_of<const LANES: usize>(values: &[f32; LANES]) -> [f32; 2] {
    let (mut low, mut high) = (*values, *values);
    let mut half = LANES / 2;
    while half > 0 {
        for lane in 0..half {
            low[lane] = if low[lane + half] < low[lane] { low[lane + half] } else { low[lane] };
            high[lane] =
                if high[lane + half] > high[lane] { high[lane + half] } else { high[lane] };
        }
        half /= 2;
    }
    [low[0], high[0]]
}
