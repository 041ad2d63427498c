//! Finds the pairs within each radius on the CPU, for an [`Accumulator`] to add up.

use fearless_simd::{dispatch, prelude::*};

use super::CountPass;
use crate::control::Work;
use crate::neighbors::native::*;
use crate::tiles::{BLOCK, LEAF};

/// Adds up the pairs: as rows, or as weights.
pub(super) trait Accumulator: Sync {
    /// A thread holds `Sums` for each radius, and `Common` once. Both are blank between blocks.
    type Sums: Default;
    type Common: Default;

    fn pass(&self) -> &CountPass<'_>;

    /// Adds a node that lies within this radius of the whole block, but outside all smaller ones.
    fn add_node(&self, sums: &mut Self::Sums, radius: usize, node: usize, group: &QueryGroup);

    /// Adds the pairs between a batch of query rows and a strip of the tile. `strip_of` gives a
    /// row's distances, whose sign bits mark the sure pairs. Returns whether there are any.
    fn add_strips<S: Simd, const BATCH: usize>(
        simd: S,
        sums: &mut Self::Sums,
        batch: &[u8; BATCH],
        slot: usize,
        strip_of: impl FnMut(usize, usize) -> [S::u32s; STRIP],
    ) -> bool;

    fn add_pair(sums: &mut Self::Sums, row: usize, slot: usize);

    /// Ends a tile, against which only these `rows` of the block were measured.
    fn end_tile<S: Simd>(&self, simd: S, scratch: &mut Scratch<Self>, rows: &[u8]);

    fn end_block<S: Simd>(&self, simd: S, scratch: &mut Scratch<Self>);
}

/// One thread's working memory.
pub(super) struct Scratch<T: Accumulator + ?Sized> {
    pub(super) group: QueryGroup,
    pub(super) tile: Tile,
    pub(super) by_radius: Vec<RadiusState<T::Sums>>,
    pub(super) common: T::Common,
}

/// A thread's thresholds and sums for one radius.
pub(super) struct RadiusState<Sums> {
    /// The block's loosest margins, for boxes.
    inner: f32,
    outer: f32,
    /// Per query row. A shifted distance is negative if surely inside, and from 0 to the width if
    /// too close to call. As unsigned integers, the latter are the least of all floats.
    shifts: [f32; BLOCK + 1],
    widths: [u32; BLOCK + 1],
    pub(super) sums: Sums,
}

pub(super) fn walker<T: Accumulator>(accumulator: &T) -> Box<dyn FnMut(usize, usize) -> Work + '_> {
    let space = accumulator.pass().space;
    let columns = accumulator.pass().space.normalization.columns();
    let state = |_| RadiusState {
        inner: 0.0,
        outer: 0.0,
        shifts: [0.0; BLOCK + 1],
        widths: [0; BLOCK + 1],
        sums: Default::default(),
    };
    let mut scratch = Scratch {
        group: QueryGroup::new(columns),
        tile: Tile::new(columns),
        by_radius: (0..accumulator.pass().radii()).map(state).collect(),
        common: Default::default(),
    };
    Box::new(move |block, node| {
        dispatch!(space.simd, simd => {
            let mut counter = Counter::start(simd, accumulator, block, &mut scratch);
            walk(space, block, node, 0, &mut counter);
            counter.finish();
        });
        std::mem::take(&mut scratch.tile.work)
    })
}

struct Counter<'a, S, T: Accumulator> {
    simd: S,
    accumulator: &'a T,
    pass: CountPass<'a>,
    scratch: &'a mut Scratch<T>,
    /// The block's squared reach at the largest radius; `reaches` has each row's.
    reach: f32,
    reaches: [f32; BLOCK],
    first_seen: usize,
    first_credited: usize,
    screened: Option<ScreenedGroup<'a>>,
    /// The leaves that are still to pass unscreened, since one had most of its rows in reach.
    unscreened: u32,
}

impl<'a, S: Simd, T: Accumulator> Counter<'a, S, T> {
    #[inline(always)]
    fn start(simd: S, accumulator: &'a T, block: usize, scratch: &'a mut Scratch<T>) -> Self {
        let Scratch { group, by_radius, .. } = &mut *scratch;
        let pass = *accumulator.pass();
        let space = pass.space;
        let margins = pass.space.normalization.margins;
        group.load(simd, space, block);
        let slack = group.slacks.iter().copied().fold(0.0, f32::max);
        let largest = margins.radius(pass.radii_squared[by_radius.len() - 1]);
        let reach = margins.outer(largest, slack);
        group.choose_formula(space, reach);
        for (state, &radius_squared) in by_radius.iter_mut().zip(pass.radii_squared) {
            let radius = margins.radius(radius_squared);
            (state.inner, state.outer) =
                (margins.inner(radius, slack), margins.outer(radius, slack));
            for row in 0..BLOCK {
                let low = margins.inner(radius, group.slacks[row]) - group.cancellation(space, row);
                let high =
                    margins.outer(radius, group.slacks[row]) + group.cancellation(space, row);
                (state.shifts[row], state.widths[row]) =
                    (group.omitted(row) - low, (high - low).to_bits());
            }
            state.shifts[NOBODY] = group.omitted(NOBODY);
        }
        let mut reaches = group.slacks;
        reaches.iter_mut().for_each(|reach| *reach = margins.outer(largest, *reach));
        let [first_seen, first_credited] = pass.range_of(block);
        let mut screened = space.screens.get().map(|screens| ScreenedGroup::new(screens, block));
        if let Some(screened) = &mut screened {
            (0..BLOCK).for_each(|row| _ = screened.set_reach(row, reaches[row]));
        }
        Self {
            simd,
            accumulator,
            pass,
            scratch,
            reach,
            reaches,
            first_seen,
            first_credited,
            screened,
            unscreened: 0,
        }
    }

    /// A bit for each row of a leaf that the screens, if there are any, do not rule out.
    #[inline(always)]
    fn screen(&mut self, leaf: usize) -> u32 {
        let Scratch { group, tile, .. } = self.scratch;
        let space = self.pass.space;
        let Some(screened) = &mut self.screened else { return u32::MAX };
        let asking = group.rows_near(
            self.simd,
            space,
            space.rows.extents(space.rows.shape.leaves + leaf),
            &self.reaches,
        );
        self.unscreened = self.unscreened.saturating_sub(1);
        if self.unscreened > 0
            || asking & !screened.held != 0
            || screened.screens.rows.too_long[leaf] != 0
        {
            return u32::MAX;
        }
        tile.work.add_screened(u64::from(asking.count_ones()) * LEAF as u64);
        let mut list = [0; BLOCK];
        let near = list_rows::<1>(screened.rows_near(self.simd, leaf, asking), &mut list);
        let wanted =
            near.iter().fold(0, |bits, &[row]| bits | screened.squares(leaf, row.into()).1);
        if wanted.count_ones() as usize > LEAF / 2 {
            self.unscreened = 4;
        }
        wanted
    }

    #[inline(always)]
    fn count_tile(&mut self) {
        if self.scratch.tile.is_wide() { self.count_as::<true>() } else { self.count_as::<false>() }
    }

    #[inline(always)]
    fn count_as<const IS_WIDE: bool>(&mut self) {
        // AVX-512 has the registers for twice as many sums.
        self.simd.vectorize(
            #[inline(always)]
            || {
                if S::f32s::LEN == 16 {
                    self.count_tile_by::<4, IS_WIDE>()
                } else {
                    self.count_tile_by::<2, IS_WIDE>()
                }
            },
        );
    }

    #[inline(always)]
    fn count_tile_by<const BATCH: usize, const IS_WIDE: bool>(&mut self) {
        let simd = self.simd;
        let space = self.pass.space;
        let Scratch { group, tile, by_radius, .. } = self.scratch;
        let extents = tile.seal(simd, space, group);
        let near =
            group.rows_near(simd, space, &extents[..space.normalization.boxed()], &self.reaches);
        let mut list = [0; BLOCK];
        let batches = list_rows::<BATCH>(near, &mut list);
        tile.work.pairs += (batches.len() * BATCH * tile.rows()) as u64;
        let by_radius = &mut by_radius[..];
        let mut exact_checks = 0;
        for slot in (0..tile.rows()).step_by(STRIP * S::f32s::LEN) {
            for batch in batches {
                let Some(sums) = tile.measure::<S, BATCH, IS_WIDE>(
                    simd,
                    space,
                    (group, &self.reaches),
                    batch,
                    slot,
                ) else {
                    continue;
                };
                for (radius, state) in by_radius.iter_mut().enumerate().rev() {
                    let (has_pairs, has_doubts) =
                        state.add_sure_pairs::<S, T, BATCH>(simd, &sums, batch, slot);
                    if has_doubts {
                        let doubts = state.doubts::<S, BATCH>(&sums, batch);
                        exact_checks +=
                            doubts.iter().map(|bits| u64::from(bits.count_ones())).sum::<u64>();
                        let pairs = (&batch[..], &doubts[..]);
                        settle::<T>(
                            &mut state.sums,
                            &self.pass,
                            radius,
                            group.block,
                            tile,
                            pairs,
                            slot,
                        );
                    } else if radius == 0 || !has_pairs {
                        break;
                    }
                }
            }
        }
        tile.work.exact_checks += exact_checks;
        self.accumulator.end_tile(simd, self.scratch, batches.as_flattened());
        self.scratch.tile.advance();
    }

    #[inline(always)]
    fn finish(mut self) {
        if self.scratch.tile.rows() > 0 {
            self.count_tile();
        }
        self.accumulator.end_block(self.simd, self.scratch);
    }
}

impl<S: Simd, T: Accumulator> Visitor for Counter<'_, S, T> {
    #[inline(always)]
    fn enters(&mut self, node: usize, (least, greatest): (f32, f32)) -> bool {
        let space = self.pass.space;
        let Scratch { group, by_radius, .. } = &mut *self.scratch;
        let span = space.rows.shape.span(node);
        if least > self.reach || span.end <= self.first_seen {
            return false;
        }
        let radius = by_radius.iter().take_while(|state| least > state.outer).count();
        let is_inside = greatest <= by_radius[radius].inner
            && space.normalization.is_narrow()
            && !(self.pass.is_mirrored && span.start < self.first_credited);
        if is_inside {
            self.accumulator.add_node(&mut by_radius[radius].sums, radius, node, group);
        }
        !is_inside
    }

    #[inline(always)]
    fn visit(&mut self, leaf: usize) {
        let wanted = self.screen(leaf);
        let Scratch { group, tile, .. } = self.scratch;
        if wanted != 0 {
            tile.add_near_rows(self.simd, self.pass.space, group.block, (leaf, wanted), self.reach);
        }
        if tile.rows() == TILE {
            self.count_tile();
        }
    }
}

impl<Sums> RadiusState<Sums> {
    /// Adds the pairs that are surely inside. Gives whether there are any, and whether any pair is too
    /// close to call.
    #[inline(always)]
    fn add_sure_pairs<S: Simd, T: Accumulator<Sums = Sums>, const BATCH: usize>(
        &mut self,
        simd: S,
        sums: &[[S::f32s; STRIP]; BATCH],
        batch: &[u8; BATCH],
        slot: usize,
    ) -> (bool, bool) {
        let mut in_doubt = S::mask32s::splat(simd, false);
        let has_pairs = T::add_strips::<S, BATCH>(
            simd,
            &mut self.sums,
            batch,
            slot,
            #[inline(always)]
            |turn, row| {
                let mut least = S::u32s::splat(simd, u32::MAX);
                let mut strip = [least; STRIP];
                for (bits, &sum) in strip.iter_mut().zip(&sums[turn]) {
                    *bits = (sum + self.shifts[row]).to_bits();
                    least = least.min(*bits);
                }
                in_doubt |= least.simd_le(self.widths[row]);
                strip
            },
        );
        (has_pairs, in_doubt.any_true())
    }

    /// For each query row, a bit for each row of the strip that is too close to call.
    #[inline(always)]
    fn doubts<S: Simd, const BATCH: usize>(
        &self,
        sums: &[[S::f32s; STRIP]; BATCH],
        batch: &[u8; BATCH],
    ) -> [u64; BATCH] {
        let mut doubts = [0; BATCH];
        for ((doubts, sums), &row) in doubts.iter_mut().zip(sums).zip(batch) {
            let (shift, width) = (self.shifts[usize::from(row)], self.widths[usize::from(row)]);
            for (vector, &sum) in sums.iter().enumerate() {
                *doubts |=
                    (sum + shift).to_bits().simd_le(width).to_bitmask() << (vector * S::f32s::LEN);
            }
        }
        doubts
    }
}

/// Lets doubles decide the pairs in doubt.
#[cold]
fn settle<T: Accumulator>(
    sums: &mut T::Sums,
    pass: &CountPass,
    radius: usize,
    block: usize,
    tile: &Tile,
    (batch, doubts): (&[u8], &[u64]),
    first_slot: usize,
) {
    for (&row, &(mut doubts)) in batch.iter().zip(doubts) {
        while doubts != 0 {
            let slot = first_slot + doubts.trailing_zeros() as usize;
            let (query, reference) =
                (block * BLOCK + usize::from(row), tile.positions.0[slot] as usize);
            if pass.space.distance_squared(query, reference) <= pass.radii_squared[radius] {
                T::add_pair(sums, row.into(), slot);
            }
            doubts &= doubts - 1;
        }
    }
}
