//! The implicit binary tree over the leaves, and a box for each of its nodes.
//!
//! Node 1 is the root, and node `n` has the children `2n` and `2n + 1`. Leaves fill the tree from
//! the left; nodes past the last row are empty.

use std::ops::Range;

use rayon::prelude::*;

use super::{BLOCK, LEAF};

/// A box's middle and half width in one column. It holds every row beneath its node, with room for
/// the rounding of `|x - middle|`.
pub(crate) type Extent = [f32; 2];

pub(crate) const ROOT: usize = 1;

#[derive(Clone, Copy)]
pub(crate) struct TreeShape {
    pub(crate) rows: usize,
    /// The number of leaves. Being a power of two, it is also the node number of the first.
    pub(crate) leaves: usize,
}

impl TreeShape {
    pub(crate) fn of(rows: usize) -> Self {
        Self { rows, leaves: rows.max(BLOCK).next_power_of_two() / LEAF }
    }

    pub(crate) fn nodes(&self) -> usize {
        2 * self.leaves
    }

    pub(crate) fn blocks(&self) -> usize {
        self.rows.div_ceil(BLOCK)
    }

    /// Rows, with the padding that completes the last block.
    pub(crate) fn padded(&self) -> usize {
        self.blocks() * BLOCK
    }

    pub(crate) fn node_of_block(&self, block: usize) -> usize {
        self.leaves / (BLOCK / LEAF) + block
    }

    pub(crate) fn leaves_under(&self, node: usize) -> usize {
        self.leaves >> node.ilog2()
    }

    /// The positions of the rows beneath a node.
    #[inline(always)]
    pub(crate) fn span(&self, node: usize) -> Range<usize> {
        let leaves = self.leaves_under(node);
        let first = (node * leaves - self.leaves) * LEAF;
        first.min(self.rows)..(first + leaves * LEAF).min(self.rows)
    }

    /// The subtree of a node no smaller than a block, as a tree of its own.
    pub(crate) fn subtree(&self, node: usize) -> Self {
        Self { rows: self.span(node).len(), leaves: self.leaves_under(node) }
    }

    /// For each level of a node's subtree: its nodes here, and its first node in [`Self::subtree`].
    pub(crate) fn levels(&self, node: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
        (0..=self.leaves_under(node).ilog2())
            .map(move |depth| (node << depth..(node + 1) << depth, 1 << depth))
    }

    /// Copies a subtree's part of a table with `width` entries per node.
    pub(crate) fn extract<T: Copy + Default>(
        &self,
        node: usize,
        table: &[T],
        width: usize,
    ) -> Vec<T> {
        let mut part = vec![T::default(); width];
        for (nodes, _) in self.levels(node) {
            part.extend_from_slice(&table[nodes.start * width..nodes.end * width]);
        }
        part
    }

    /// Fills the inner nodes of a table with `width` entries per node from their children.
    pub(crate) fn fold_upwards<T: Copy + Send + Sync>(
        &self,
        table: &mut [T],
        width: usize,
        join: impl Fn(T, T) -> T + Sync,
    ) {
        for depth in (0..self.leaves.ilog2()).rev() {
            let (parents, children) = table[width << depth..].split_at_mut(width << depth);
            let families = parents.par_chunks_mut(width).zip(children.par_chunks(2 * width));
            families.with_min_len(2048).for_each(|(parent, children)| {
                for (entry, value) in parent.iter_mut().enumerate() {
                    *value = join(children[entry], children[width + entry]);
                }
            });
        }
    }
}

/// Completes a table whose leaves hold `[low, high]`, and turns it into [`Extent`]s.
pub(super) fn finish_boxes(shape: TreeShape, boxes: &mut [[f32; 2]], boxed: usize) {
    let first_empty = (shape.leaves + shape.rows.div_ceil(LEAF)) * boxed;
    boxes[first_empty..].par_chunks_mut(1 << 16).for_each(|empty| empty.fill([f32::MAX, f32::MIN]));
    shape.fold_upwards(boxes, boxed, |a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    boxes.par_chunks_mut(1 << 14).for_each(|bounds| {
        bounds.iter_mut().for_each(|extent| *extent = extent_between(extent[0], extent[1]));
    });
}

#[inline(always)]
pub(crate) fn extent_between(low: f32, high: f32) -> Extent {
    let middle = 0.5 * (low + high);
    [middle, (high - middle).max(middle - low).max(0.0) * (1.0 + 4.0 * f32::EPSILON)]
}

/// The least and the greatest squared distance between two boxes, over the columns that they cover.
#[inline(always)]
pub(crate) fn separation(a: &[Extent], b: &[Extent], periods: &[f32]) -> (f32, f32) {
    let (mut least, mut greatest) = (0.0, 0.0);
    for ((a, b), period) in a.iter().zip(b).zip(periods) {
        let apart = (a[0] - b[0]).abs();
        let apart = if period - apart < apart { period - apart } else { apart };
        let (gap, reach) = (apart - (a[1] + b[1]), apart + (a[1] + b[1]));
        let gap = if gap > 0.0 { gap } else { 0.0 };
        least += gap * gap;
        greatest += reach * reach;
    }
    (least, greatest)
}
