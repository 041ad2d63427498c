//! Packs the reference rows that may be near a block, and measures their distances from its rows.

use fearless_simd::prelude::*;

use super::group::{Group, gaps_to_box, nearest_image};
use crate::control::Work;
use crate::neighbors::space::Space;
use crate::tiles::{FAR, LEAF, MOST_BOXED, Side, side_between};

/// Rows of a full tile.
pub(crate) const TILE: usize = 64;
/// Vectors of a tile that are measured at once.
pub(crate) const STRIP: usize = 4;

/// A value per row, with room for one more leaf. Aligned, so that no vector straddles cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Line<T>(pub(crate) [T; TILE + LEAF]);

impl<T: Copy + Default> Default for Line<T> {
    fn default() -> Self {
        Self([T::default(); TILE + LEAF])
    }
}

#[derive(Default)]
pub(crate) struct Tile {
    columns: Vec<Line<f32>>,
    norms: Line<f32>,
    pub(crate) positions: Line<u32>,
    /// May exceed [`TILE`]: the surplus opens the next tile.
    held: usize,
    /// Since the last block.
    pub(crate) work: Work,
}

impl Tile {
    pub(crate) fn new(columns: usize) -> Self {
        Self { columns: vec![Line::default(); columns], ..Self::default() }
    }

    pub(crate) fn rows(&self) -> usize {
        self.held.min(TILE)
    }

    /// Takes in the rows of a leaf that have the block's box within this squared reach.
    #[inline(always)]
    pub(crate) fn sieve<S: Simd>(
        &mut self,
        simd: S,
        space: &Space,
        block: usize,
        leaf: usize,
        reach: f32,
    ) {
        let (lanes, values) = (S::f32s::LEN, space.rows.leaf(leaf));
        let gaps = gaps_to_box(simd, space, values, space.queries().block_sides(block));
        let real = (space.rows.shape.rows - leaf * LEAF).min(LEAF) as u32;
        for (vector, gap) in gaps[..LEAF / lanes].iter().enumerate() {
            let places = S::u32s::from_fn(simd, |lane| (vector * lanes + lane) as u32);
            let is_near = gap.simd_le(reach) & places.simd_lt(real);
            let count = is_near.to_bitmask().count_ones() as usize;
            if count == 0 {
                continue;
            }
            let slots = self.held..self.held + lanes;
            for (line, column) in self.columns.iter_mut().zip(values) {
                let column = S::f32s::from_slice(simd, &column[vector * lanes..][..lanes]);
                column.compress(is_near).store_slice(&mut line.0[slots.clone()]);
            }
            (places + (leaf * LEAF) as u32)
                .compress(is_near)
                .store_slice(&mut self.positions.0[slots]);
            self.held += count;
        }
    }

    /// Readies a tile that is not empty for [`Self::measure`], and gives its box.
    #[inline(always)]
    pub(crate) fn seal<S: Simd>(
        &mut self,
        simd: S,
        space: &Space,
        group: &Group,
    ) -> [Side; MOST_BOXED] {
        let (lanes, rows) = (S::f32s::LEN, self.rows());
        let mut sides = [[0.0; 2]; MOST_BOXED];
        let mut norms = [S::f32s::splat(simd, 0.0); TILE / 4];
        for (column, line) in self.columns.iter_mut().enumerate() {
            let first = line.0[0];
            line.0[rows..TILE].fill(first);
            let (mut low, mut high) = (S::f32s::splat(simd, first), S::f32s::splat(simd, first));
            let (centre, period) = (group.centre[column], space.frame.periods[column]);
            for (norm, slots) in norms.iter_mut().zip(line.0[..TILE].chunks_exact_mut(lanes)) {
                let values = S::f32s::from_slice(simd, slots);
                (low, high) = (low.min(values), high.max(values));
                let mut moved = values - centre;
                if space.frame.may_wrap {
                    moved = nearest_image(simd, moved, period);
                }
                moved.store_slice(slots);
                *norm = moved.mul_add(moved, *norm);
            }
            if let Some(side) = sides.get_mut(column) {
                *side = side_between(low.reduce_min(), high.reduce_max());
            }
        }
        for (norm, slots) in norms.iter().zip(self.norms.0[..TILE].chunks_exact_mut(lanes)) {
            (*norm * if group.wraps { 0.0 } else { 1.0 }).store_slice(slots);
        }
        self.norms.0[rows..TILE].fill(FAR);
        sides
    }

    /// Squared distances, less what [`Group::omitted`] says, from some query rows to a strip of the
    /// tile, which starts at `slot`.
    #[inline(always)]
    pub(crate) fn measure<S: Simd, const BATCH: usize>(
        &self,
        simd: S,
        space: &Space,
        group: &Group,
        batch: &[u8; BATCH],
        slot: usize,
    ) -> [[S::f32s; STRIP]; BATCH] {
        let columns = self.columns.len();
        let mut rows = [&group.doubled[..columns]; BATCH];
        for (row, &number) in rows.iter_mut().zip(batch) {
            *row = &group.doubled[usize::from(number) * columns..][..columns];
        }
        let mut sums = [load_strip(simd, &self.norms, slot); BATCH];
        if group.wraps {
            for (column, (line, &period)) in
                self.columns.iter().zip(&space.frame.periods).enumerate()
            {
                let strip = load_strip(simd, line, slot);
                for (sums, row) in sums.iter_mut().zip(&rows) {
                    for (sum, &values) in sums.iter_mut().zip(&strip) {
                        let apart = (values + 0.5 * row[column]).abs();
                        let apart = apart.min(S::f32s::splat(simd, period) - apart);
                        *sum = apart.mul_add(apart, *sum);
                    }
                }
            }
        } else {
            for column in 0..columns {
                let strip = load_strip(simd, &self.columns[column], slot);
                for (sums, row) in sums.iter_mut().zip(&rows) {
                    for (sum, values) in sums.iter_mut().zip(&strip) {
                        *sum = values.mul_add(row[column], *sum);
                    }
                }
            }
        }
        sums
    }

    /// Drops the sealed rows, and keeps the surplus.
    #[inline(always)]
    pub(crate) fn advance(&mut self) {
        self.held -= self.rows();
        if self.held > 0 {
            self.columns.iter_mut().for_each(|line| line.0.copy_within(TILE.., 0));
            self.positions.0.copy_within(TILE.., 0);
        }
    }
}

#[inline(always)]
fn load_strip<S: Simd>(simd: S, line: &Line<f32>, slot: usize) -> [S::f32s; STRIP] {
    let lanes = S::f32s::LEN;
    // A strip starts at a multiple of its length; saying so spares the bounds checks.
    let strip = &line.0[slot & (TILE - STRIP * lanes)..][..STRIP * lanes];
    let mut vectors = [S::f32s::splat(simd, 0.0); STRIP];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = S::f32s::from_slice(simd, &strip[index * lanes..][..lanes]);
    }
    vectors
}
