//! The `count` query on the CPU.

use fearless_simd::{dispatch, prelude::*};

use super::group::{Group, NOBODY, list_rows};
use super::tile::{Line, STRIP, TILE, Tile};
use super::walk::{Visitor, walk};
use crate::neighbors::count::{Count, PAGE};
use crate::tiles::BLOCK;

/// One query row's partial counts, a lane each.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([u32; 16]);

/// All that belongs to one radius.
#[derive(Clone)]
struct Ring {
    /// The block's loosest margins, for boxes.
    inner: f32,
    outer: f32,
    /// Per query row. After the shift, a distance is negative if surely inside, and from 0 to the
    /// width if too close to call. As unsigned integers, those are the least of all floats.
    shifts: [f32; BLOCK + 1],
    widths: [u32; BLOCK + 1],
    counts: [Lanes; BLOCK + 1],
    /// Rows of boxes that lie within this radius but outside all smaller ones.
    settled: u32,
    tile_credits: Line<u32>,
    page_credits: [u32; PAGE],
}

pub(in crate::neighbors) struct CountScratch {
    group: Group,
    tile: Tile,
    rings: Vec<Ring>,
}

impl CountScratch {
    pub(in crate::neighbors) fn new(count: &Count) -> Self {
        let columns = count.space.frame.columns();
        let ring = Ring {
            inner: 0.0,
            outer: 0.0,
            shifts: [0.0; BLOCK + 1],
            widths: [0; BLOCK + 1],
            counts: [Lanes::default(); BLOCK + 1],
            settled: 0,
            tile_credits: Line::default(),
            page_credits: [0; PAGE],
        };
        Self {
            group: Group::new(columns),
            tile: Tile::new(columns),
            rings: vec![ring; count.radii_squared.len()],
        }
    }
}

pub(in crate::neighbors) fn count_block(
    count: &Count,
    block: usize,
    node: usize,
    scratch: &mut CountScratch,
) {
    dispatch!(count.space.simd, simd => {
        let mut counter = Counter::start(simd, count, block, scratch);
        walk(count.space, block, node, 0, &mut counter);
        counter.finish();
    });
}

struct Counter<'a, S> {
    simd: S,
    count: &'a Count<'a>,
    group: &'a Group,
    tile: &'a mut Tile,
    rings: &'a mut [Ring],
    /// Squared, at the largest radius: the block's, and each row's.
    reach: f32,
    reaches: [f32; BLOCK],
    first_seen: usize,
    first_credited: usize,
    /// The page that the rings hold credits for. Positions only rise, so one at a time will do.
    page: Option<usize>,
}

impl<'a, S: Simd> Counter<'a, S> {
    #[inline(always)]
    fn start(simd: S, count: &'a Count<'a>, block: usize, scratch: &'a mut CountScratch) -> Self {
        let CountScratch { group, tile, rings } = scratch;
        let (space, margins) = (count.space, count.space.frame.margins);
        group.load(simd, space, block);
        let slack = group.slacks.iter().copied().fold(0.0, f32::max);
        let largest = margins.radius(count.radii_squared[rings.len() - 1]);
        let reach = margins.outer(largest, slack);
        group.choose_form(space, reach);
        for (ring, &radius_squared) in rings.iter_mut().zip(&count.radii_squared) {
            let radius = margins.radius(radius_squared);
            (ring.inner, ring.outer) = (margins.inner(radius, slack), margins.outer(radius, slack));
            for row in 0..BLOCK {
                let low = margins.inner(radius, group.slacks[row]) - group.cancellation(space, row);
                let high =
                    margins.outer(radius, group.slacks[row]) + group.cancellation(space, row);
                (ring.shifts[row], ring.widths[row]) =
                    (group.omitted(row) - low, (high - low).to_bits());
            }
            ring.shifts[NOBODY] = group.omitted(NOBODY);
        }
        let mut reaches = group.slacks;
        reaches.iter_mut().for_each(|reach| *reach = margins.outer(largest, *reach));
        let [first_seen, first_credited] = count.range_of(block);
        Self {
            simd,
            count,
            group,
            tile,
            rings,
            reach,
            reaches,
            first_seen,
            first_credited,
            page: None,
        }
    }

    #[inline(always)]
    fn count_tile(&mut self) {
        // AVX-512 has the registers for twice as many sums.
        self.simd.vectorize(
            #[inline(always)]
            || {
                if S::f32s::LEN == 16 {
                    self.count_tile_by::<4>()
                } else {
                    self.count_tile_by::<2>()
                }
            },
        );
    }

    #[inline(always)]
    fn count_tile_by<const BATCH: usize>(&mut self) {
        let (simd, space, group) = (self.simd, self.count.space, self.group);
        let sides = self.tile.seal(simd, space, group);
        let near = group.rows_near(simd, space, &sides[..space.frame.boxed()], &self.reaches);
        let mut list = [0; BLOCK];
        let batches = list_rows::<BATCH>(near, &mut list);
        let (tile, rings) = (&*self.tile, &mut *self.rings);
        for slot in (0..tile.rows()).step_by(STRIP * S::f32s::LEN) {
            for batch in batches {
                let sums = tile.measure(simd, space, group, batch, slot);
                for (radius, ring) in rings.iter_mut().enumerate().rev() {
                    let (has_pairs, has_doubts) = ring.tally(simd, &sums, batch, slot);
                    if has_doubts {
                        let doubts = ring.doubts::<S, BATCH>(&sums, batch);
                        ring.settle(self.count, radius, group.block, tile, (batch, &doubts), slot);
                    } else if radius == 0 || !has_pairs.simd_ne(0).any_true() {
                        break;
                    }
                }
            }
        }
        self.credit_tile();
        self.tile.advance();
    }

    /// Moves the tile's credits to its rows' pages.
    #[inline(always)]
    fn credit_tile(&mut self) {
        let positions = self.tile.positions;
        let positions = &positions.0[..self.tile.rows()];
        let mut slot = if positions[0] as usize >= self.first_credited {
            0
        } else {
            positions.partition_point(|&position| (position as usize) < self.first_credited)
        };
        while slot < positions.len() {
            let page = positions[slot] as usize / PAGE;
            if self.page != Some(page) {
                self.hand_in_page();
                self.page = Some(page);
            }
            let run = positions[slot..]
                .iter()
                .filter(|&&position| position as usize / PAGE == page)
                .count();
            for ring in self.rings.iter_mut() {
                for (&position, credit) in
                    positions[slot..slot + run].iter().zip(&ring.tile_credits.0[slot..])
                {
                    ring.page_credits[position as usize % PAGE] = *credit;
                }
            }
            slot += run;
        }
        self.rings.iter_mut().for_each(|ring| ring.tile_credits.0[..TILE].fill(0));
    }

    #[inline(always)]
    fn hand_in_page(&mut self) {
        if let Some(page) = self.page {
            self.count.add(page * PAGE, self.rings.iter().map(|ring| &ring.page_credits[..]));
            self.rings.iter_mut().for_each(|ring| ring.page_credits.fill(0));
        }
    }

    #[inline(always)]
    fn finish(mut self) {
        if self.tile.rows() > 0 {
            self.count_tile();
        }
        self.hand_in_page();
        let mut settled = 0;
        for ring in self.rings.iter_mut() {
            settled += std::mem::take(&mut ring.settled);
            for (total, lanes) in ring.page_credits.iter_mut().zip(&mut ring.counts[..BLOCK]) {
                *total = settled + std::mem::take(lanes).0[..S::u32s::LEN].iter().sum::<u32>();
            }
        }
        self.count.add(
            self.group.block * BLOCK,
            self.rings.iter().map(|ring| &ring.page_credits[..BLOCK]),
        );
        self.rings.iter_mut().for_each(|ring| ring.page_credits.fill(0));
    }
}

impl<S: Simd> Visitor for Counter<'_, S> {
    #[inline(always)]
    fn enters(&mut self, node: usize, (least, greatest): (f32, f32)) -> bool {
        let space = self.count.space;
        let span = space.rows.shape.span(node);
        if least > self.reach || span.end <= self.first_seen {
            return false;
        }
        let radius = self.rings.iter().take_while(|ring| least > ring.outer).count();
        let is_inside = greatest <= self.rings[radius].inner
            && space.frame.boxed() == space.frame.columns()
            && !(self.count.is_mirrored && span.start < self.first_credited);
        if is_inside {
            self.rings[radius].settled += span.len() as u32;
            if self.count.is_mirrored {
                self.count.credit_node(radius, node, self.group.rows as u32);
            }
        }
        !is_inside
    }

    #[inline(always)]
    fn visit(&mut self, leaf: usize) {
        self.tile.sieve(self.simd, self.count.space, self.group.block, leaf, self.reach);
        if self.tile.rows() == TILE {
            self.count_tile();
        }
    }
}

impl Ring {
    /// Counts the pairs that are surely inside. Gives a vector that is 0 only if there are none, and
    /// whether any pair is too close to call.
    #[inline(always)]
    fn tally<S: Simd, const BATCH: usize>(
        &mut self,
        simd: S,
        sums: &[[S::f32s; STRIP]; BATCH],
        batch: &[u8; BATCH],
        slot: usize,
    ) -> (S::u32s, bool) {
        let (lanes, zero) = (S::u32s::LEN, S::u32s::splat(simd, 0));
        let (mut credits, mut in_doubt) = ([zero; STRIP], S::mask32s::splat(simd, false));
        for (sums, &row) in sums.iter().zip(batch) {
            let row = usize::from(row).min(NOBODY);
            let (mut inside, mut least) = (zero, S::u32s::splat(simd, u32::MAX));
            for (&sum, credit) in sums.iter().zip(&mut credits) {
                let bits = (sum + self.shifts[row]).to_bits();
                least = least.min(bits);
                inside += bits >> 31;
                *credit += bits >> 31;
            }
            in_doubt |= least.simd_le(self.widths[row]);
            let counts = &mut self.counts[row].0[..lanes];
            (S::u32s::from_slice(simd, counts) + inside).store_slice(counts);
        }
        let strip = &mut self.tile_credits.0[slot & (TILE - STRIP * lanes)..][..STRIP * lanes];
        for (totals, &credit) in strip.chunks_exact_mut(lanes).zip(&credits) {
            (S::u32s::from_slice(simd, totals) + credit).store_slice(totals);
        }
        (credits[0] | credits[1] | credits[2] | credits[3], in_doubt.any_true())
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

    /// Lets doubles decide the pairs in doubt.
    #[cold]
    fn settle(
        &mut self,
        count: &Count,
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
                if count.space.distance_squared(query, reference) <= count.radii_squared[radius] {
                    self.counts[usize::from(row)].0[0] += 1;
                    self.tile_credits.0[slot] += 1;
                }
                doubts &= doubts - 1;
            }
        }
    }
}
