//! The `nearest` and `link` queries on the CPU.

use fearless_simd::{dispatch, prelude::*};

use super::group::{Group, NOBODY, list_rows};
use super::tile::{Line, STRIP, TILE, Tile};
use super::walk::{Visitor, walk};
use crate::neighbors::search::{Best, Search, Seekers};
use crate::neighbors::space::Space;
use crate::tiles::BLOCK;

const BATCH: usize = 2;

pub(in crate::neighbors) struct SearchScratch {
    group: Group,
    tile: Tile,
}

impl SearchScratch {
    pub(in crate::neighbors) fn new(space: &Space) -> Self {
        Self { group: Group::new(space.frame.columns()), tile: Tile::new(space.frame.columns()) }
    }
}

pub(in crate::neighbors) fn search_block(
    search: &Search,
    block: usize,
    node: usize,
    scratch: &mut SearchScratch,
) {
    let (SearchScratch { group, tile }, seekers) = (scratch, &mut *search.seekers(block));
    dispatch!(search.space.simd, simd => {
        group.load(simd, search.space, block);
        let (reaches, reach) = ([0.0; BLOCK], 0.0);
        let mut searcher = Searcher { simd, search, group, tile, seekers, reaches, reach, node_wanted_by: 0, tile_wanted_by: 0 };
        (0..BLOCK).for_each(|row| searcher.set_reach(row));
        searcher.set_block_reach();
        walk(search.space, block, node, search.space.home(block), &mut searcher);
        if searcher.tile.rows() > 0 {
            searcher.search_tile();
        }
    });
}

/// A node is entered only if some single row wants it, so an outlier or a density peak does not drag
/// its block over the whole data.
struct Searcher<'a, S> {
    simd: S,
    search: &'a Search<'a>,
    group: &'a mut Group,
    tile: &'a mut Tile,
    seekers: &'a mut Seekers,
    /// The squared bounds as the filter sees them, and the greatest.
    reaches: [f32; BLOCK],
    reach: f32,
    /// A bit per query row.
    node_wanted_by: u128,
    tile_wanted_by: u128,
}

impl<S: Simd> Searcher<'_, S> {
    fn set_reach(&mut self, row: usize) {
        let margins = self.search.space.frame.margins;
        let reach = margins.outer(margins.radius(self.seekers.bounds[row]), self.group.slacks[row]);
        self.reaches[row] = if self.seekers.limits[row] > 0 { reach } else { 0.0 };
    }

    #[inline(always)]
    fn set_block_reach(&mut self) {
        // Floats that are not negative sort as their bits do, and that compiles to vector code.
        self.reach =
            f32::from_bits(self.reaches.iter().fold(0, |most, reach| reach.to_bits().max(most)));
    }

    #[inline(always)]
    fn search_tile(&mut self) {
        self.simd.vectorize(
            #[inline(always)]
            || self.search_tile_inlined(),
        );
    }

    #[inline(always)]
    fn search_tile_inlined(&mut self) {
        let (simd, space, lanes) = (self.simd, self.search.space, S::f32s::LEN);
        self.group.choose_form(space, self.reach);
        let sides = self.tile.seal(simd, space, self.group);
        let near = self.group.rows_near(simd, space, &sides[..space.frame.boxed()], &self.reaches);
        let (mut keys, mut labels) = (Line::default(), Line::default());
        for (slot, &position) in self.tile.positions.0[..self.tile.rows()].iter().enumerate() {
            [keys.0[slot], labels.0[slot]] = self.search.tags[position as usize];
        }
        let mut list = [0; BLOCK];
        for batch in list_rows::<BATCH>(near & self.tile_wanted_by, &mut list) {
            for first in (0..self.tile.rows()).step_by(STRIP * lanes) {
                let sums = self.tile.measure(simd, space, self.group, batch, first);
                for (sums, &row) in
                    sums.iter().zip(batch).filter(|&(_, &row)| usize::from(row) != NOBODY)
                {
                    let row = usize::from(row);
                    let (threshold, mut candidates) = (self.threshold(row), 0);
                    for (vector, sum) in sums.iter().enumerate() {
                        let slots = first + vector * lanes..first + (vector + 1) * lanes;
                        let is_candidate = sum.simd_le(threshold)
                            & S::u32s::from_slice(simd, &keys.0[slots.clone()])
                                .simd_lt(self.seekers.limits[row])
                            & S::u32s::from_slice(simd, &labels.0[slots])
                                .simd_ne(self.seekers.labels[row]);
                        candidates |= is_candidate.to_bitmask() << (vector * lanes);
                    }
                    if candidates != 0 {
                        let mut measured = [0.0; TILE];
                        sums.iter()
                            .zip(measured.chunks_exact_mut(lanes))
                            .for_each(|(sum, slots)| sum.store_slice(slots));
                        self.consider(row, candidates, first, &measured);
                    }
                }
            }
        }
        self.set_block_reach();
        self.tile.advance();
        self.tile_wanted_by = if self.tile.rows() > 0 { self.node_wanted_by } else { 0 };
    }

    /// What a tile may measure for a row that is within the bound.
    #[inline(always)]
    fn threshold(&self, row: usize) -> f32 {
        self.reaches[row] + self.group.cancellation(self.search.space, row)
            - self.group.omitted(row)
    }

    /// Lets doubles judge the candidates of a strip, the likeliest first: it rules out most others.
    #[inline(never)]
    fn consider(
        &mut self,
        row: usize,
        mut candidates: u64,
        first_slot: usize,
        measured: &[f32; TILE],
    ) {
        let (search, query) = (self.search, self.group.block * BLOCK + row);
        loop {
            let (threshold, mut likeliest, mut unseen) = (self.threshold(row), None, candidates);
            while unseen != 0 {
                let lane = unseen.trailing_zeros() as usize;
                unseen &= unseen - 1;
                let position = self.tile.positions.0[first_slot + lane] as usize;
                let (promise, is_open) = match search.best {
                    Best::Nearest => (f64::from(measured[lane]), measured[lane] <= threshold),
                    Best::LowestKey => {
                        let key = search.tags[position][0];
                        (key.into(), key < self.seekers.limits[row])
                    }
                };
                candidates &= !(u64::from(!is_open) << lane);
                if is_open && likeliest.is_none_or(|(best, _, _)| promise < best) {
                    likeliest = Some((promise, lane, position));
                }
            }
            let Some((_, lane, position)) = likeliest else { return };
            candidates ^= 1 << lane;
            let [key, label] = search.tags[position];
            let found = if search.best == Best::Nearest { label } else { key };
            if self.seekers.offer(
                search.best,
                row,
                found,
                search.space.distance_squared(query, position),
            ) {
                self.set_reach(row);
            }
        }
    }
}

impl<S: Simd> Visitor for Searcher<'_, S> {
    #[inline(always)]
    fn enters(&mut self, node: usize, (least, _): (f32, f32)) -> bool {
        if least > self.reach {
            return false;
        }
        let (simd, space, lanes) = (self.simd, self.search.space, S::u32s::LEN);
        let [key, label] = self.search.node_tags[node];
        let mut eligible = 0;
        for first in (0..BLOCK).step_by(lanes) {
            let is_eligible = S::u32s::from_slice(simd, &self.seekers.limits[first..][..lanes])
                .simd_gt(key)
                & S::u32s::from_slice(simd, &self.seekers.labels[first..][..lanes]).simd_ne(label);
            eligible |= u128::from(is_eligible.to_bitmask()) << first;
        }
        if eligible != 0 {
            eligible &= self.group.rows_near(simd, space, space.rows.sides(node), &self.reaches);
        }
        self.node_wanted_by = eligible;
        eligible != 0
    }

    #[inline(always)]
    fn visit(&mut self, leaf: usize) {
        self.tile.sieve(self.simd, self.search.space, self.group.block, leaf, self.reach);
        self.tile_wanted_by |= self.node_wanted_by;
        if self.tile.rows() == TILE {
            self.search_tile();
        }
    }
}
