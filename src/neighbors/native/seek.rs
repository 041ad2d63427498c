//! The walk that all searches share: the CPU's counterpart of `kernels/seek.cl`.

use fearless_simd::{dispatch, prelude::*};

use super::{
    NOBODY, QueryGroup, STRIP, ScreenedGroup, TILE, Tile, TileLine, Visitor, list_rows, walk,
};
use crate::neighbors::row_filter::{Criteria, RowFilter};
use crate::neighbors::space::Space;
use crate::tiles::{BLOCK, LEAF, Margins};

/// Keeps the best of the rows that the filter lets through.
pub(crate) trait ResultSet {
    fn criteria(&self) -> &Criteria;

    /// May lower the row's limit. Returns its new radius in filter units, if that has shrunk.
    fn consider(&mut self, candidates: Candidates) -> Option<f32>;
}

/// Reference rows that one query row may want.
pub(crate) struct Candidates<'a> {
    /// The query row's index in its block.
    pub(crate) row: usize,
    /// A bit for each entry of `positions` and `measured` that is a candidate.
    pub(crate) lanes: u64,
    pub(crate) positions: &'a [u32],
    pub(crate) measured: &'a [f32; TILE],
    pub(crate) error_bounds: ErrorBounds<'a>,
}

/// How far a query row's measurements may be from its true distances.
#[derive(Clone, Copy)]
pub(crate) struct ErrorBounds<'a> {
    pub(crate) margins: &'a Margins,
    pub(crate) slack: f32,
    pub(crate) cancellation: f32,
    /// A measurement plus this term is the squared distance.
    pub(crate) omitted: f32,
}

impl ErrorBounds<'_> {
    /// The greatest squared distance that may be measured within a radius in filter units.
    #[inline(always)]
    pub(crate) fn most(&self, radius: f32) -> f32 {
        self.margins.outer(radius, self.slack) + self.cancellation
    }
}

/// Searches under a node for the rows of one block.
pub(crate) fn seek(
    space: &Space,
    row_filter: &RowFilter,
    (block, node): (usize, usize),
    (group, tile): &mut (QueryGroup, Tile),
    result_set: &mut dyn ResultSet,
) {
    dispatch!(space.simd, simd => {
        group.load(simd, space, block);
        let mut searcher = Searcher {
            simd, space, row_filter, group, tile, result_set,
            reaches: [0.0; BLOCK], reach: 0.0, node_wanted_by: 0, tile_wanted_by: 0,
            screened: space.screens.get().map(|screens| ScreenedGroup::new(screens, block)), screens_serve: 0,
        };
        for row in 0..BLOCK {
            searcher.set_reach(row, space.normalization.margins.radius(searcher.result_set.criteria().bounds[row]));
        }
        searcher.set_block_reach();
        walk(space, block, node, space.home(block), &mut searcher);
        if searcher.tile.rows() > 0 {
            searcher.search_tile();
        }
    });
}

/// A node is entered only if some single row wants it, so an outlier or a density peak does not drag
/// its block over the whole data.
struct Searcher<'a, S> {
    simd: S,
    space: &'a Space<'a>,
    row_filter: &'a RowFilter,
    group: &'a mut QueryGroup,
    tile: &'a mut Tile,
    result_set: &'a mut dyn ResultSet,
    /// Each row's squared bound in filter units, margins included; `reach` is the greatest.
    reaches: [f32; BLOCK],
    reach: f32,
    /// A bit for each query row that wants the latest node, and below for the tile.
    node_wanted_by: u128,
    tile_wanted_by: u128,
    screened: Option<ScreenedGroup<'a>>,
    /// A bit for each query row for which the whole numbers are fine enough to stand in for the filter.
    screens_serve: u128,
}

impl<S: Simd> Searcher<'_, S> {
    #[inline(always)]
    fn set_reach(&mut self, row: usize, radius: f32) {
        let reach = self.space.normalization.margins.outer(radius, self.group.slacks[row]);
        self.reaches[row] = if self.result_set.criteria().limits[row] > 0 { reach } else { 0.0 };
        if let Some(screened) = &mut self.screened {
            let is_precise = screened.set_reach(row, self.reaches[row]);
            self.screens_serve =
                self.screens_serve & !(1 << row) | screened.held & u128::from(is_precise) << row;
        }
    }

    /// Measures a leaf by the screens, and returns true, if those serve all rows that want it. A tile is
    /// measured for all its rows at once, so the screens cannot take a leaf for just some.
    #[inline(always)]
    fn search_screened(&mut self, leaf: usize) -> bool {
        let Self { simd, space, node_wanted_by: asking, screens_serve, .. } = *self;
        let serves = |own: &&mut ScreenedGroup| {
            asking & !screens_serve == 0 && own.screens.rows.too_long[leaf] == 0
        };
        let Some(screened) = self.screened.as_mut().filter(serves) else { return false };
        let screening = &screened.screens.screening;
        let (unit, rounding) = (screening.scale.powi(-2), screening.slack);
        let real = (space.rows.shape.rows - leaf * LEAF).min(LEAF);
        self.tile.work.add_screened(u64::from(asking.count_ones()) * real as u64);
        let near = screened.rows_near(simd, leaf, asking);
        let mut list = [0; BLOCK];
        for &[row] in list_rows::<1>(near, &mut list) {
            let row = usize::from(row);
            let (squares, bits) =
                self.screened.as_ref().expect("it has measured").squares(leaf, row);
            let Criteria { limits, labels, .. } = self.result_set.criteria();
            let mut measured = [0.0; TILE];
            let mut lanes = 0;
            for (lane, &[key, label]) in
                self.row_filter.rows[leaf * LEAF..][..real].iter().enumerate()
            {
                measured[lane] = (f64::from(squares[lane]) * unit) as f32;
                lanes |= u64::from(key < limits[row] && label != labels[row]) << lane;
            }
            let margins = &space.normalization.margins;
            let slack = self.group.slacks[row] + rounding;
            let candidates = Candidates {
                row,
                lanes: lanes & u64::from(bits),
                positions: &std::array::from_fn::<_, LEAF, _>(|lane| (leaf * LEAF + lane) as u32),
                measured: &measured,
                error_bounds: ErrorBounds { margins, slack, cancellation: 0.0, omitted: 0.0 },
            };
            if let Some(radius) = self.result_set.consider(candidates) {
                self.set_reach(row, radius);
            }
        }
        if near != 0 {
            self.set_block_reach();
        }
        true
    }

    #[inline(always)]
    fn set_block_reach(&mut self) {
        // Floats that are not negative sort as their bits do, and that compiles to vector code.
        self.reach =
            f32::from_bits(self.reaches.iter().fold(0, |most, reach| reach.to_bits().max(most)));
    }

    #[inline(always)]
    fn search_tile(&mut self) {
        // Few rows want a narrow tile. A wide one outgrows the L1 cache, so more rows share a pass.
        match self.tile.is_wide() {
            false => self.search_tile_by::<2, false>(),
            true if S::f32s::LEN == 16 => self.search_tile_by::<4, true>(),
            true => self.search_tile_by::<2, true>(),
        }
    }

    #[inline(always)]
    fn search_tile_by<const BATCH: usize, const IS_WIDE: bool>(&mut self) {
        self.simd.vectorize(
            #[inline(always)]
            || self.search_tile_inlined::<BATCH, IS_WIDE>(),
        );
    }

    #[inline(always)]
    fn search_tile_inlined<const BATCH: usize, const IS_WIDE: bool>(&mut self) {
        let Self { simd, space, .. } = *self;
        let lanes = S::f32s::LEN;
        self.group.choose_formula(space, self.reach);
        let extents = self.tile.seal(simd, space, self.group);
        let boxed = space.normalization.boxed();
        let near = self.group.rows_near(simd, space, &extents[..boxed], &self.reaches);
        let (mut keys, mut labels) = (TileLine::default(), TileLine::default());
        for (slot, &position) in self.tile.positions.0[..self.tile.rows()].iter().enumerate() {
            [keys.0[slot], labels.0[slot]] = self.row_filter.rows[position as usize];
        }
        let mut list = [0; BLOCK];
        let mut measured = [0.0; TILE];
        // These copies may go stale, but the result set checks the current limits.
        let Criteria { limits, labels: own_labels, .. } = *self.result_set.criteria();
        for batch in list_rows::<BATCH>(near & self.tile_wanted_by, &mut list) {
            self.tile.work.pairs += (BATCH * self.tile.rows()) as u64;
            for first in (0..self.tile.rows()).step_by(STRIP * lanes) {
                let asking = (&*self.group, &self.reaches);
                let Some(sums) =
                    self.tile.measure::<S, BATCH, IS_WIDE>(simd, space, asking, batch, first)
                else {
                    continue;
                };
                for (sums, &row) in
                    sums.iter().zip(batch).filter(|&(_, &row)| usize::from(row) != NOBODY)
                {
                    let row = usize::from(row);
                    let cancellation = self.group.cancellation(space, row);
                    let omitted = self.group.omitted(row);
                    let threshold = self.reaches[row] + cancellation - omitted;
                    let mut candidates = 0;
                    for (vector, sum) in sums.iter().enumerate() {
                        let slots = first + vector * lanes..first + (vector + 1) * lanes;
                        let is_candidate = sum.simd_le(threshold)
                            & S::u32s::from_slice(simd, &keys.0[slots.clone()])
                                .simd_lt(limits[row])
                            & S::u32s::from_slice(simd, &labels.0[slots]).simd_ne(own_labels[row]);
                        candidates |= is_candidate.to_bitmask() << (vector * lanes);
                    }
                    if candidates == 0 {
                        continue;
                    }
                    for (sum, slots) in sums.iter().zip(measured.chunks_exact_mut(lanes)) {
                        sum.store_slice(slots);
                    }
                    let margins = &space.normalization.margins;
                    let slack = self.group.slacks[row];
                    let error_bounds = ErrorBounds { margins, slack, cancellation, omitted };
                    let positions = &self.tile.positions.0[first..];
                    let candidates = Candidates {
                        row,
                        lanes: candidates,
                        positions,
                        measured: &measured,
                        error_bounds,
                    };
                    if let Some(radius) = self.result_set.consider(candidates) {
                        self.set_reach(row, radius);
                    }
                }
            }
        }
        self.set_block_reach();
        self.tile.advance();
        self.tile_wanted_by = if self.tile.rows() > 0 { self.node_wanted_by } else { 0 };
    }
}

impl<S: Simd> Visitor for Searcher<'_, S> {
    #[inline(always)]
    fn enters(&mut self, node: usize, (least, _): (f32, f32)) -> bool {
        if least > self.reach {
            return false;
        }
        let Self { simd, space, .. } = *self;
        let lanes = S::u32s::LEN;
        let [key, label] = self.row_filter.nodes[node];
        let criteria = self.result_set.criteria();
        let mut eligible = 0;
        for first in (0..BLOCK).step_by(lanes) {
            let is_eligible = S::u32s::from_slice(simd, &criteria.limits[first..][..lanes])
                .simd_gt(key)
                & S::u32s::from_slice(simd, &criteria.labels[first..][..lanes]).simd_ne(label);
            eligible |= u128::from(is_eligible.to_bitmask()) << first;
        }
        if eligible != 0 {
            eligible &= self.group.rows_near(simd, space, space.rows.extents(node), &self.reaches);
        }
        self.node_wanted_by = eligible;
        eligible != 0
    }

    #[inline(always)]
    fn visit(&mut self, leaf: usize) {
        if self.search_screened(leaf) {
            return;
        }
        let rows = (leaf, u32::MAX);
        self.tile.add_near_rows(self.simd, self.space, self.group.block, rows, self.reach);
        self.tile_wanted_by |= self.node_wanted_by;
        if self.tile.rows() == TILE {
            self.search_tile();
        }
    }
}
