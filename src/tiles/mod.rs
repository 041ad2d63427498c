//! Sorts rows into leaves of 32, under an implicit tree of bounding boxes.
//!
//! Leaves and boxes are in the single-precision coordinates of a [`Frame`]. They only filter:
//! its margins say when they are too close to call, and then the [`Points`] decide. A *position* is
//! a row's place in the sorted order; a *row* is its number in the input.

mod copies;
mod frame;
mod gaps;
mod margins;
mod median;
mod order;
mod rotation;
mod tree;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

pub(crate) use frame::Frame;
pub(crate) use gaps::horizon;
pub(crate) use margins::{FAR, Margins};
pub(crate) use tree::{ROOT, Shape, Side, separation, side_between};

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
    pub(crate) shape: Shape,
    /// The row at each position.
    pub(crate) order: Vec<u32>,
    /// `[leaf][column][lane]`, for whole blocks. Padding is finite.
    pub(crate) values: Vec<f32>,
    /// `[node][column]`.
    pub(crate) boxes: Vec<Side>,
    boxed: usize,
    /// No other tiles of this process have it.
    pub(crate) serial: u64,
    copies: OnceLock<Vec<copies::Repeat>>,
}

impl<'a> Tiles<'a> {
    /// `points` has at least one row.
    pub(crate) fn build(points: &'a Points<'a>, frame: &Frame, level: Level) -> Self {
        let shape = Shape::of(points.rows());
        let (columns, boxed) = (frame.columns(), frame.boxed());
        let length = shape.rows.next_multiple_of(LEAF);
        let mut keys = zeros(boxed * length);
        let mut order = zeros(length);
        fill_keys(points, frame, level, &mut keys, &mut order);

        // The tiles are filled last, so until then they serve as the sort's scratch space.
        let mut values = zeros(shape.padded() * columns);
        let mut spare = zeros(length);
        let sorted = keys.chunks_mut(length).chain([bytemuck::cast_slice_mut(&mut order)]);
        let scratch = values.chunks_exact_mut(length).take(boxed).chain([&mut spare[..]]);
        order::sort(level, sorted.collect(), shape.rows, scratch.collect());
        order.truncate(shape.rows);

        let boxes = zeros(shape.nodes() * boxed);
        static BUILT: AtomicU64 = AtomicU64::new(0);
        let (serial, copies) = (BUILT.fetch_add(1, Relaxed), OnceLock::new());
        let mut tiles = Self { points, shape, order, values, boxes, boxed, serial, copies };
        tiles.fill_leaves(frame, level, &keys);
        tree::finish_boxes(shape, &mut tiles.boxes, boxed);
        tiles
    }

    /// Lays the sorted rows out as leaves, and gives each leaf its `[low, high]`.
    fn fill_leaves(&mut self, frame: &Frame, level: Level, keys: &[f32]) {
        let (columns, boxed, points) = (frame.columns(), self.boxed, self.points);
        let length = keys.len() / boxed;
        let (values, padding) = self.values.split_at_mut(length * columns);
        padding.fill(0.0);
        let leaves = values.as_chunks_mut::<LEAF>().0.par_chunks_mut(columns);
        let bounds = self.boxes[self.shape.leaves * boxed..].par_chunks_mut(boxed);
        let all = leaves.zip(bounds).zip(self.order.par_chunks(LEAF)).enumerate();
        all.with_min_len(BATCH).for_each_init(
            || frame.workspace(),
            |workspace, (leaf, ((values, bounds), rows))| dispatch!(level, _ => {
                if columns == boxed {
                    for (column, lanes) in values.iter_mut().enumerate() {
                        lanes.copy_from_slice(&keys[column * length + leaf * LEAF..][..LEAF]);
                    }
                } else {
                    for (lanes, projected) in values.iter_mut().zip(frame.project(points, rows, workspace)) {
                        narrow(projected, lanes);
                    }
                }
                if rows.len() < LEAF {
                    values.iter_mut().for_each(|lanes| {
                        let first = lanes[0];
                        lanes[rows.len()..].fill(first);
                    });
                }
                for (bounds, lanes) in bounds.iter_mut().zip(values) {
                    *bounds = range_of(lanes);
                }
            }),
        );
    }

    #[inline(always)]
    pub(crate) fn leaf(&self, leaf: usize) -> &[[f32; LEAF]] {
        let columns = self.points.columns();
        &self.values.as_chunks().0[leaf * columns..][..columns]
    }

    #[inline(always)]
    pub(crate) fn sides(&self, node: usize) -> &[Side] {
        &self.boxes[node * self.boxed..][..self.boxed]
    }

    pub(crate) fn block_sides(&self, block: usize) -> &[Side] {
        self.sides(self.shape.node_of_block(block))
    }

    pub(crate) fn block_span(&self, block: usize) -> std::ops::Range<usize> {
        block * BLOCK..self.shape.rows.min((block + 1) * BLOCK)
    }

    /// A point amid a block's rows that no single outlier can drag away, as a mean would be.
    pub(crate) fn block_centre(&self, block: usize) -> impl Iterator<Item = f32> {
        let span = self.block_span(block);
        let [a, b, c] = [1, 3, 5].map(|sixths| span.start + span.len() * sixths / 6);
        let value =
            |position: usize, column: usize| self.leaf(position / LEAF)[column][position % LEAF];
        (0..self.points.columns()).map(move |column| {
            let (a, b, c) = (value(a, column), value(b, column), value(c, column));
            a.min(b).max(a.max(b).min(c))
        })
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
        let result: Vec<AtomicU32> =
            rayon::iter::repeat_n(0, self.shape.rows * width).map(AtomicU32::new).collect();
        self.order.par_iter().enumerate().with_min_len(1 << 13).for_each(|(position, &row)| {
            for (index, slot) in result[row as usize * width..][..width].iter().enumerate() {
                slot.store(value(position, index), Relaxed);
            }
        });
        result.into_iter().map(AtomicU32::into_inner).collect()
    }
}

/// On all cores: with `vec!`, one thread would clear the memory, or take all its page faults.
pub(crate) fn zeros<T: bytemuck::Pod + Send>(length: usize) -> Vec<T> {
    rayon::iter::repeat_n(T::zeroed(), length).with_min_len(1 << 18).collect()
}

/// Writes the boxed columns one after another, padded with infinity, and numbers the rows.
fn fill_keys(points: &Points, frame: &Frame, level: Level, keys: &mut [f32], order: &mut [u32]) {
    let mut columns: Vec<_> =
        keys.chunks_mut(order.len()).map(|column| column.chunks_mut(BATCH * LEAF)).collect();
    let batches: Vec<(_, Vec<_>)> = order
        .chunks_mut(BATCH * LEAF)
        .map(|rows| (rows, columns.iter_mut().flat_map(Iterator::next).collect()))
        .collect();
    batches.into_par_iter().enumerate().for_each_init(
        || frame.workspace(),
        |workspace, (batch, (rows, mut keys))| dispatch!(level, _ => {
            for (leaf, rows) in rows.chunks_mut(LEAF).enumerate() {
                let first = (batch * BATCH + leaf) * LEAF;
                rows.iter_mut().zip(first..).for_each(|(row, number)| *row = number as u32);
                let real = LEAF.min(points.rows() - first);
                for (keys, projected) in keys.iter_mut().zip(frame.project(points, &rows[..real], workspace)) {
                    let lanes = &mut keys.as_chunks_mut().0[leaf];
                    narrow(projected, lanes);
                    lanes[real..].fill(f32::INFINITY);
                }
            }
        }),
    );
}

#[inline(always)]
fn narrow(doubles: &[f64; LEAF], singles: &mut [f32; LEAF]) {
    for lane in 0..LEAF {
        singles[lane] = doubles[lane] as f32;
    }
}

/// `[low, high]`, by halving, which compiles to vector code.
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
