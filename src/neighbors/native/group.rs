//! A block of query rows, ready to be measured against tiles.

use fearless_simd::prelude::*;

use crate::neighbors::space::Space;
use crate::tiles::{BLOCK, Extent, FAR, LEAF};

/// A dummy query row that is far from everything. It pads the last batch of a list.
pub(crate) const NOBODY: usize = BLOCK;
/// Columns that are measured between two checks of whether any pair can still be near.
pub(super) const STAGE: usize = 32;

pub(crate) struct QueryGroup {
    pub(crate) block: usize,
    pub(crate) rows: usize,
    pub(crate) centre: Vec<f32>,
    /// `[row][column]`: -2 (row - centre).
    pub(crate) doubled: Vec<f32>,
    pub(crate) slacks: [f32; BLOCK],
    /// Whether to measure by differences, since dot products see only one periodic image.
    pub(crate) wraps: bool,
    /// Squared distances from the centre.
    offsets: [f32; BLOCK],
    /// For each stage, the part of `offsets` that comes from earlier columns.
    offsets_before: Vec<[f32; BLOCK]>,
}

impl QueryGroup {
    pub(crate) fn new(columns: usize) -> Self {
        let doubled = vec![0.0; (BLOCK + 1) * columns];
        let [slacks, offsets] = [[0.0; BLOCK]; 2];
        let centre = Vec::new();
        let offsets_before = vec![offsets; columns.div_ceil(STAGE)];
        Self { block: 0, rows: 0, centre, doubled, slacks, wraps: false, offsets, offsets_before }
    }

    #[inline(always)]
    pub(crate) fn load<S: Simd>(&mut self, simd: S, space: &Space, block: usize) {
        let queries = space.queries();
        let normalization = &space.normalization;
        self.block = block;
        self.rows = queries.block_span(block).len();
        self.centre.clear();
        self.centre.extend(queries.block_centre(block, space.normalization.columns()));
        for (slack, norm) in self.slacks.iter_mut().zip(queries.block_norms(block)) {
            *slack = normalization.margins.slack(norm);
        }
        let lanes = S::f32s::LEN;
        let columns = self.centre.len();
        for first in (0..BLOCK).step_by(lanes) {
            let mut offset = S::f32s::splat(simd, 0.0);
            for (column, line) in queries.leaf((block * BLOCK + first) / LEAF).iter().enumerate() {
                if column % STAGE == 0 {
                    offset.store_slice(&mut self.offsets_before[column / STAGE][first..][..lanes]);
                }
                let values = S::f32s::from_slice(simd, &line[first % LEAF..][..lanes]);
                let period = normalization.periods[column];
                let moved = nearest_image(simd, values - self.centre[column], period);
                offset = moved.mul_add(moved, offset);
                for (lane, &value) in (moved * -2.0).as_slice().iter().enumerate() {
                    self.doubled[(first + lane) * columns + column] = value;
                }
            }
            offset.store_slice(&mut self.offsets[first..][..lanes]);
        }
        if normalization.may_wrap {
            let rows = self.slacks.iter_mut().zip(self.offsets).take(self.rows);
            rows.for_each(|(slack, offset)| *slack += normalization.margins.rounding(offset));
        }
    }

    /// Chooses dot products over differences if the block reaches less than half a period from its
    /// centre, and their cancellation error is small beside that reach.
    #[inline(always)]
    pub(crate) fn choose_formula(&mut self, space: &Space, reach_squared: f32) {
        let normalization = &space.normalization;
        let reach = reach_squared.sqrt();
        let extents = space.queries().block_extents(self.block);
        let columns = extents.iter().zip(&self.centre).zip(&normalization.periods);
        let radii = columns
            .map(|(([middle, half], centre), period)| ((middle - centre).abs() + half, period));
        let width = || radii.clone().map(|(radius, _)| radius * radius).sum();
        self.wraps = normalization.may_wrap
            && (!normalization.is_narrow()
                || radii.clone().any(|(radius, period)| radius + reach > 0.499 * period)
                || 64.0 * normalization.margins.cancellation(width()) > reach_squared);
    }

    /// The term that [`super::Tile::measure`] leaves out of a query row's squared distances.
    #[inline(always)]
    pub(crate) fn omitted(&self, row: usize) -> f32 {
        match row {
            NOBODY => FAR,
            _ if self.wraps => 0.0,
            _ => self.offsets[row],
        }
    }

    /// The error that dot products add, beyond the margins of a distance.
    #[inline(always)]
    pub(crate) fn cancellation(&self, space: &Space, row: usize) -> f32 {
        if self.wraps { 0.0 } else { space.normalization.margins.cancellation(self.offsets[row]) }
    }

    /// The most that the columns before a stage may measure for a pair within the row's squared reach.
    #[inline(always)]
    pub(super) fn most_before(
        &self,
        space: &Space,
        stage: usize,
        row: usize,
        reaches: &[f32; BLOCK],
    ) -> f32 {
        match row {
            NOBODY => -FAR,
            _ if self.wraps => reaches[row],
            _ => reaches[row] + self.cancellation(space, row) - self.offsets_before[stage][row],
        }
    }

    /// A bit for each row that has the box within its squared reach.
    #[inline(always)]
    pub(crate) fn rows_near<S: Simd>(
        &self,
        simd: S,
        space: &Space,
        extents: &[Extent],
        reaches: &[f32; BLOCK],
    ) -> u128 {
        let mut near = 0;
        for (part, reaches) in reaches.as_chunks::<LEAF>().0.iter().enumerate() {
            let leaf = space.queries().leaf(self.block * BLOCK / LEAF + part);
            let gaps = gaps_to_box(simd, space, leaf, extents);
            let mut bits = 0;
            for (vector, reaches) in reaches.chunks_exact(S::f32s::LEN).enumerate() {
                let is_near = gaps[vector].simd_le(S::f32s::from_slice(simd, reaches));
                bits |= is_near.to_bitmask() << (vector * S::f32s::LEN);
            }
            near |= u128::from(bits) << (part * LEAF);
        }
        near & (u128::MAX >> (BLOCK - self.rows))
    }
}

/// The squared distances of a leaf's rows from a box. Wide SIMD fills only the first vectors.
#[inline(always)]
pub(crate) fn gaps_to_box<S: Simd>(
    simd: S,
    space: &Space,
    leaf: &[[f32; LEAF]],
    extents: &[Extent],
) -> [S::f32s; LEAF / 4] {
    let mut gaps = [S::f32s::splat(simd, 0.0); LEAF / 4];
    for ((line, &[middle, half]), &period) in
        leaf.iter().zip(extents).zip(&space.normalization.periods)
    {
        for (gap, values) in gaps.iter_mut().zip(line.chunks_exact(S::f32s::LEN)) {
            let mut apart = (S::f32s::from_slice(simd, values) - middle).abs();
            if space.normalization.may_wrap {
                apart = apart.min(S::f32s::splat(simd, period) - apart);
            }
            let step = (apart - half).max(0.0);
            *gap = step.mul_add(step, *gap);
        }
    }
    gaps
}

/// The image of each difference that is nearest to zero.
#[inline(always)]
pub(crate) fn nearest_image<S: Simd>(simd: S, differences: S::f32s, period: f32) -> S::f32s {
    let wrapped = differences - S::f32s::splat(simd, period).copysign(differences);
    differences.abs().simd_gt(0.5 * period).select(wrapped, differences)
}

/// The rows whose bits are set, in batches that are filled up with [`NOBODY`].
#[inline(always)]
pub(crate) fn list_rows<const BATCH: usize>(bits: u128, list: &mut [u8; BLOCK]) -> &[[u8; BATCH]] {
    let mut count = 0;
    for (first, mut half) in [(0, bits as u64), (64, (bits >> 64) as u64)] {
        while half != 0 {
            list[count] = first + half.trailing_zeros() as u8;
            half &= half - 1;
            count += 1;
        }
    }
    let filled = count.next_multiple_of(BATCH);
    list[count..filled].fill(NOBODY as u8);
    list[..filled].as_chunks().0
}
