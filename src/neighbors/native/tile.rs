//! Packs the reference rows that may be near a block, and measures their distances from its rows.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::group::{QueryGroup, STAGE, gaps_to_box, nearest_image};
use crate::control::Work;
use crate::neighbors::space::Space;
use crate::tiles::{BLOCK, Extent, FAR, LEAF, MOST_BOXED, extent_between};

/// Rows of a full tile.
pub(crate) const TILE: usize = 64;
/// Vectors of a tile that are measured at once.
pub(crate) const STRIP: usize = 4;

/// A value per row, with room for one more leaf. Aligned, so that no vector straddles cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct TileLine<T>(pub(crate) [T; TILE + LEAF]);

impl<T: Copy + Default> Default for TileLine<T> {
    fn default() -> Self {
        Self([T::default(); TILE + LEAF])
    }
}

#[derive(Default)]
pub(crate) struct Tile {
    columns: Vec<TileLine<f32>>,
    /// The squared norms of the rows, over the columns of each stage.
    norms: Vec<TileLine<f32>>,
    pub(crate) positions: TileLine<u32>,
    /// The rows held. Any beyond [`TILE`] start the next tile.
    held: usize,
    /// The work done on the current block.
    pub(crate) work: Work,
}

impl Tile {
    pub(crate) fn new(columns: usize) -> Self {
        let [columns, norms] =
            [columns, columns.div_ceil(STAGE)].map(|lines| vec![TileLine::default(); lines]);
        Self { columns, norms, ..Self::default() }
    }

    pub(crate) fn rows(&self) -> usize {
        self.held.min(TILE)
    }

    /// Whether the columns are measured in several stages.
    pub(crate) fn is_wide(&self) -> bool {
        self.norms.len() > 1
    }

    /// Adds the `wanted` rows of a leaf that lie within the squared `reach` of the block's box.
    #[inline(always)]
    pub(crate) fn add_near_rows<S: Simd>(
        &mut self,
        simd: S,
        space: &Space,
        block: usize,
        (leaf, wanted): (usize, u32),
        reach: f32,
    ) {
        let lanes = S::f32s::LEN;
        let values = space.rows.leaf(leaf);
        let gaps = gaps_to_box(simd, space, values, space.queries().block_extents(block));
        let wanted = wanted & u32::MAX >> LEAF.saturating_sub(space.rows.shape.rows - leaf * LEAF);
        for (vector, gap) in gaps[..LEAF / lanes].iter().enumerate() {
            let places = S::u32s::from_fn(simd, |lane| (vector * lanes + lane) as u32);
            let is_near = gap.simd_le(reach)
                & S::mask32s::from_bitmask(simd, u64::from(wanted >> (vector * lanes)));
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
        group: &QueryGroup,
    ) -> [Extent; MOST_BOXED] {
        let lanes = S::f32s::LEN;
        let rows = self.rows();
        let mut extents = [[0.0; 2]; MOST_BOXED];
        for (stage, lines) in self.columns.chunks_mut(STAGE).enumerate() {
            let mut norms = [S::f32s::splat(simd, 0.0); TILE / 4];
            for (column, line) in (stage * STAGE..).zip(lines) {
                let first = line.0[0];
                line.0[rows..TILE].fill(first);
                let [mut low, mut high] = [S::f32s::splat(simd, first); 2];
                let centre = group.centre[column];
                let period = space.normalization.periods[column];
                for (norm, slots) in norms.iter_mut().zip(line.0[..TILE].chunks_exact_mut(lanes)) {
                    let values = S::f32s::from_slice(simd, slots);
                    (low, high) = (low.min(values), high.max(values));
                    let mut moved = values - centre;
                    if space.normalization.may_wrap {
                        moved = nearest_image(simd, moved, period);
                    }
                    moved.store_slice(slots);
                    *norm = moved.mul_add(moved, *norm);
                }
                if let Some(extent) = extents.get_mut(column) {
                    *extent = extent_between(low.reduce_min(), high.reduce_max());
                }
            }
            let line = self.norms[stage].0[..TILE].chunks_exact_mut(lanes);
            for (norm, slots) in norms.iter().zip(line) {
                (*norm * if group.wraps { 0.0 } else { 1.0 }).store_slice(slots);
            }
        }
        self.norms[0].0[rows..TILE].fill(FAR);
        extents
    }

    /// Squared distances, less what [`QueryGroup::omitted`] says, from some query rows to a strip of the
    /// tile, which starts at `slot`. `None` once the leading columns put all beyond their squared `reaches`.
    ///
    /// `IS_WIDE` is [`Self::is_wide`]. As a constant it keeps the stages out of the loops on narrow rows.
    #[inline(always)]
    pub(crate) fn measure<S: Simd, const BATCH: usize, const IS_WIDE: bool>(
        &self,
        simd: S,
        space: &Space,
        (group, reaches): (&QueryGroup, &[f32; BLOCK]),
        batch: &[u8; BATCH],
        slot: usize,
    ) -> Option<[[S::f32s; STRIP]; BATCH]> {
        let columns = self.columns.len();
        let strip = (group, batch, slot);
        let mut sums = [load_strip(simd, &self.norms[0], slot); BATCH];
        self.add_columns(simd, space, strip, 0..if IS_WIDE { STAGE } else { columns }, &mut sums);
        if !IS_WIDE {
            return Some(sums);
        }
        for (stage, norms) in self.norms.iter().enumerate().skip(1) {
            let norms = load_strip(simd, norms, slot);
            let mut is_near = S::mask32s::splat(simd, false);
            for (sums, &row) in sums.iter_mut().zip(batch) {
                let mut least = sums[0];
                for (sum, &norm) in sums.iter_mut().zip(&norms) {
                    least = least.min(*sum);
                    *sum += norm;
                }
                is_near |= least.simd_le(group.most_before(space, stage, row.into(), reaches));
            }
            if !is_near.any_true() {
                return None;
            }
            let next = stage * STAGE..columns.min((stage + 1) * STAGE);
            self.add_columns(simd, space, strip, next, &mut sums);
        }
        Some(sums)
    }

    #[inline(always)]
    fn add_columns<S: Simd, const BATCH: usize>(
        &self,
        simd: S,
        space: &Space,
        (group, batch, slot): (&QueryGroup, &[u8; BATCH], usize),
        columns: Range<usize>,
        sums: &mut [[S::f32s; STRIP]; BATCH],
    ) {
        let lines = &self.columns[columns.clone()];
        let mut rows = [&group.doubled[..lines.len()]; BATCH];
        for (row, &number) in rows.iter_mut().zip(batch) {
            let first = usize::from(number) * self.columns.len() + columns.start;
            *row = &group.doubled[first..][..lines.len()];
        }
        if group.wraps {
            for (column, (line, &period)) in
                lines.iter().zip(&space.normalization.periods[columns]).enumerate()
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
            for column in 0..lines.len() {
                let strip = load_strip(simd, &lines[column], slot);
                for (sums, row) in sums.iter_mut().zip(&rows) {
                    for (sum, values) in sums.iter_mut().zip(&strip) {
                        *sum = values.mul_add(row[column], *sum);
                    }
                }
            }
        }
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
fn load_strip<S: Simd>(simd: S, line: &TileLine<f32>, slot: usize) -> [S::f32s; STRIP] {
    let lanes = S::f32s::LEN;
    // A strip starts at a multiple of its length; saying so spares the bounds checks.
    let strip = &line.0[slot & (TILE - STRIP * lanes)..][..STRIP * lanes];
    let mut vectors = [S::f32s::splat(simd, 0.0); STRIP];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = S::f32s::from_slice(simd, &strip[index * lanes..][..lanes]);
    }
    vectors
}

#[cfg(test)]
#[test]
fn wide_rows_are_given_up_only_where_the_leading_columns_put_all_out_of_reach() {
    use crate::points::Points;

    // Two groups, one for each block, that lie apart in every column.
    let columns = 3 * STAGE;
    let mut random = fastrand::Rng::with_seed(1);
    let value = |at: usize| (at / columns % 2) as f64 + 0.01 * random.f64();
    let values: Vec<f64> = (0..2 * BLOCK * columns).map(value).collect();
    let points = Points::checked(values.into(), vec![0.0; columns]);
    let space = Space::new(&points, None, None, fearless_simd::Level::new());
    space.lay_out();
    let reaches = [space.normalization.margins.radius(1.0).powi(2); BLOCK];
    let is_measured = |leaf: usize| {
        let mut group = QueryGroup::new(columns);
        let mut tile = Tile::new(columns);
        fearless_simd::dispatch!(space.simd, simd => {
            group.load(simd, &space, 0);
            tile.add_near_rows(simd, &space, 0, (leaf, u32::MAX), f32::INFINITY);
            tile.seal(simd, &space, &group);
            tile.measure::<_, 2, true>(simd, &space, (&group, &reaches), &[0, 1], 0).is_some()
        })
    };
    assert!(is_measured(1) && !is_measured(BLOCK / LEAF));
}
