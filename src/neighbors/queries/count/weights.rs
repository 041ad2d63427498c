//! Adds up weights, as whole numbers of units.
//!
//! A weight is cut into four limbs of 24 bits, which are added side by side with no carry. A query
//! row's pairs with a tile are a mask, and each four of its bits pick a ready sum from a table.

use std::ops::Range;

use fearless_simd::{prelude::*, u32x4};
use rayon::prelude::*;

use super::native::{Accumulator, RadiusState, Scratch, walker};
use super::{CountPass, PagedSums, Summand, source};
use crate::control::{STRETCH, Work};
use crate::neighbors::native::*;
use crate::neighbors::query::{KernelSource, Query};
use crate::neighbors::space::Space;
use crate::points::Weights;
use crate::tiles::{BLOCK, LEAF, TreeShape, inverse, zeros};

/// Bytes for each weight: itself, its limbs, and its share of the running sums.
pub(super) const ROW_BYTES: usize = 25;
/// Bytes for each query row and radius: units from a device and on a page, and the result twice.
pub(super) const SUM_BYTES: usize = 52;
const LIMB_BITS: usize = 24;

type Limbs = [u32; 4];
/// A sum of limbs, with no carry between them.
type Amount = [u64; 4];

fn units_of(amount: Amount) -> u128 {
    (0..4).map(|limb| u128::from(amount[limb]) << (LIMB_BITS * limb)).sum()
}

#[inline(always)]
fn add_limbs(amount: &mut Amount, limbs: Limbs) {
    amount.iter_mut().zip(&limbs).for_each(|(sum, &limb)| *sum += u64::from(limb));
}

pub(super) struct WeighQuery<'a> {
    pass: CountPass<'a>,
    weights: &'a Weights,
    /// The weight at each position, with zeros for padding.
    limbs: Vec<Limbs>,
    /// The sum of all weights before each leaf, followed by the total.
    before_leaves: Vec<Amount>,
    pages: PagedSums<u128>,
}

impl<'a> WeighQuery<'a> {
    pub(super) fn new(pass: CountPass<'a>, weights: &'a Weights) -> Self {
        let rows = &pass.space.rows;
        let mut limbs: Vec<Limbs> = zeros(rows.shape.padded());
        limbs.par_iter_mut().zip(&rows.order).with_min_len(STRETCH).for_each(|(limbs, &row)| {
            let units = weights.units(row as usize);
            *limbs =
                [0, 1, 2, 3].map(|limb| (units >> (LIMB_BITS * limb)) as u32 % (1 << LIMB_BITS));
        });
        let mut before_leaves = vec![[0; 4]; limbs.len() / LEAF + 1];
        let leaves = before_leaves[1..].par_iter_mut().zip(limbs.par_chunks(LEAF));
        leaves.with_min_len(STRETCH / LEAF).for_each(|(sum, leaf)| {
            leaf.iter().for_each(|&limbs| add_limbs(sum, limbs));
        });
        for leaf in 1..before_leaves.len() {
            (0..4).for_each(|limb| before_leaves[leaf][limb] += before_leaves[leaf - 1][limb]);
        }
        Self { pass, weights, limbs, before_leaves, pages: PagedSums::new(&pass) }
    }

    /// `[row][radius]`, in input order.
    pub(super) fn finish(self) -> Vec<f64> {
        let radii = self.pass.radii();
        let units = self.pages.into_lookup();
        let positions = inverse(&self.pass.space.queries().order);
        let mut sums = zeros(positions.len() * radii);
        sums.par_chunks_mut(radii).zip(positions).with_min_len(STRETCH).for_each(|(sums, at)| {
            for (radius, sum) in sums.iter_mut().enumerate() {
                *sum = self.weights.total(units(at as usize, radius));
            }
        });
        sums
    }

    fn leaves_of(&self, node: usize) -> Range<usize> {
        let span = self.pass.space.rows.shape.span(node);
        span.start / LEAF..span.end.div_ceil(LEAF)
    }
}

impl Query for WeighQuery<'_> {
    fn space(&self) -> &Space<'_> {
        self.pass.space
    }

    fn reaches(&self, block: usize, node: usize) -> bool {
        self.pass.reaches(block, node)
    }

    fn source(&self) -> KernelSource {
        source(self.pass.radii_squared.into(), Summand::Weights)
    }

    fn chunk_words(&self, chunk: TreeShape) -> usize {
        4 * chunk.padded() + 8 * (chunk.padded() / LEAF + 1)
    }

    fn chunk_state(&self, node: usize) -> Option<Vec<&[u32]>> {
        let first = self.leaves_of(node).start;
        let leaves = self.pass.space.rows.shape.subtree(node).padded() / LEAF;
        Some(vec![
            self.limbs[first * LEAF..][..leaves * LEAF].as_flattened(),
            bytemuck::cast_slice(&self.before_leaves[first..][..leaves + 1]),
        ])
    }

    fn block_words(&self, _node: usize, _is_resident: bool) -> usize {
        4 * self.pass.radii() * BLOCK
    }

    fn header_words(&self, block: usize, node: usize) -> [u32; 2] {
        self.pass.header_words(block, node)
    }

    fn merge_block(&self, block: usize, _node: usize, state: &[u32]) {
        let lines = state.as_chunks::<4>().0.chunks(BLOCK);
        self.pages
            .add(block * BLOCK, lines.map(|line| line.iter().map(|&words| bytemuck::cast(words))));
    }

    fn walker(&self) -> Box<dyn FnMut(usize, usize) -> Work + '_> {
        walker(self)
    }
}

pub(super) struct WeightSums {
    /// Per query row, a bit for each slot of the tile.
    masks: [u64; BLOCK + 1],
    amounts: [Amount; BLOCK + 1],
    /// The units of boxes that lie within this radius but outside all smaller ones.
    settled: u128,
}

impl Default for WeightSums {
    fn default() -> Self {
        Self { masks: [0; BLOCK + 1], amounts: [[0; 4]; BLOCK + 1], settled: 0 }
    }
}

/// For each four slots of a tile, the sum of each subset.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Tables([[Limbs; 16]; TILE / 4]);

impl Tables {
    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, limbs: &[Limbs], tile: &Tile) {
        // Slots past the end may hold anything, as no mask has their bits.
        for (table, positions) in self.0.iter_mut().zip(tile.positions.0[..tile.rows()].chunks(4)) {
            for bit in 0..4 {
                let position = positions[bit.min(positions.len() - 1)];
                let weight = u32x4::from_slice(simd, &limbs[position as usize]);
                for lower in 0..1 << bit {
                    let sum = u32x4::from_slice(simd, &table[lower]) + weight;
                    sum.store_slice(&mut table[(1 << bit) + lower]);
                }
            }
        }
    }

    #[inline(always)]
    fn sum<S: Simd>(&self, simd: S, mask: u64) -> Limbs {
        let mut sum = u32x4::splat(simd, 0);
        let mut limbs = [0; 4];
        for (place, table) in self.0.iter().enumerate() {
            sum += u32x4::from_slice(simd, &table[(mask >> (4 * place)) as usize % 16]);
        }
        sum.store_slice(&mut limbs);
        limbs
    }
}

impl Accumulator for WeighQuery<'_> {
    type Sums = WeightSums;
    type Common = Tables;

    fn pass(&self) -> &CountPass<'_> {
        &self.pass
    }

    #[inline(always)]
    fn add_node(&self, sums: &mut WeightSums, _radius: usize, node: usize, _: &QueryGroup) {
        let Range { start, end } = self.leaves_of(node);
        sums.settled += units_of(self.before_leaves[end]) - units_of(self.before_leaves[start]);
    }

    #[inline(always)]
    fn add_strips<S: Simd, const BATCH: usize>(
        _: S,
        sums: &mut WeightSums,
        batch: &[u8; BATCH],
        slot: usize,
        mut strip_of: impl FnMut(usize, usize) -> [S::u32s; STRIP],
    ) -> bool {
        let mut any = 0;
        for (turn, &row) in batch.iter().enumerate() {
            let row = usize::from(row).min(NOBODY);
            let mut mask = 0;
            for (vector, bits) in strip_of(turn, row).iter().enumerate() {
                mask |=
                    bits.bitcast::<S::i32s>().simd_lt(0).to_bitmask() << (vector * S::u32s::LEN);
            }
            sums.masks[row] |= mask << slot;
            any |= mask;
        }
        any != 0
    }

    fn add_pair(sums: &mut WeightSums, row: usize, slot: usize) {
        sums.masks[row] |= 1 << slot;
    }

    #[inline(always)]
    fn end_tile<S: Simd>(&self, simd: S, scratch: &mut Scratch<Self>, rows: &[u8]) {
        let Scratch { tile, by_radius, common: tables, .. } = scratch;
        let mut are_filled = false;
        for RadiusState { sums, .. } in by_radius.iter_mut() {
            // Listing the non-empty masks without a branch avoids mispredictions.
            let mut busy = [0; BLOCK];
            let mut count = 0;
            for &row in rows {
                busy[count % BLOCK] = row;
                count += usize::from(sums.masks[usize::from(row).min(NOBODY)] != 0);
            }
            if count > 0 && !std::mem::replace(&mut are_filled, true) {
                tables.fill(simd, &self.limbs, tile);
            }
            for row in busy[..count].iter().map(|&row| usize::from(row).min(NOBODY)) {
                let mask = std::mem::take(&mut sums.masks[row]);
                add_limbs(&mut sums.amounts[row], tables.sum(simd, mask));
            }
        }
    }

    #[inline(always)]
    fn end_block<S: Simd>(&self, _: S, Scratch { group, by_radius, .. }: &mut Scratch<Self>) {
        let lines = by_radius.iter_mut().scan(0, |settled, RadiusState { sums, .. }| {
            *settled += std::mem::take(&mut sums.settled);
            let settled = *settled;
            let amounts = sums.amounts[..BLOCK].iter_mut().map(std::mem::take);
            Some(amounts.map(move |amount| settled + units_of(amount)))
        });
        self.pages.add(group.block * BLOCK, lines);
    }
}
