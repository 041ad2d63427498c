//! A block of query rows, ready to be measured against the leaves of a [`Screen`].

use fearless_simd::prelude::*;

use super::{NOBODY, list_rows};
use crate::neighbors::space::Screens;
use crate::tiles::{BLOCK, LEAF, STAGE_WORDS, WordLine, add_products};

/// The rows of a pass, to which the list of those in reach is filled up.
const PASS: usize = 8;

pub(crate) struct ScreenedGroup<'a> {
    pub(crate) screens: &'a Screens,
    /// `[row][word]`.
    words: Vec<i32>,
    /// For each stage, each row's squared length up to its end.
    norms: Vec<[i32; BLOCK + 1]>,
    /// The greatest squared distance that each row wants, in whole numbers.
    limits: [i32; BLOCK + 1],
    /// Each row's dot products with the rows of the latest leaf.
    products: Box<[WordLine; BLOCK + 1]>,
    /// A bit for each row that the whole numbers hold.
    pub(crate) held: u128,
}

impl<'a> ScreenedGroup<'a> {
    pub(crate) fn new(screens: &'a Screens, block: usize) -> Self {
        let queries = screens.queries();
        let mut words = vec![0; (BLOCK + 1) * queries.words];
        let mut norms = vec![[0; BLOCK + 1]; queries.stages()];
        let mut held = 0;
        for (row, words) in words.chunks_mut(queries.words).enumerate().take(BLOCK) {
            let (leaf, lane) = ((block * BLOCK + row) / LEAF, row % LEAF);
            let (lines, lengths) = queries.leaf(leaf);
            words.iter_mut().zip(lines).for_each(|(word, line)| *word = line.0[lane]);
            norms.iter_mut().zip(lengths).for_each(|(norms, line)| norms[row] = line.0[lane]);
            held |= u128::from(!queries.too_long[leaf] >> lane & 1) << row;
        }
        let products = Box::new([WordLine::default(); BLOCK + 1]);
        Self { screens, words, norms, limits: [-1; BLOCK + 1], products, held }
    }

    /// `reach` is the greatest squared filter distance that a row wants. Returns whether rounding is small beside it.
    #[inline(always)]
    pub(crate) fn set_reach(&mut self, row: usize, reach: f32) -> bool {
        let screening = &self.screens.screening;
        let radius = f64::from(reach).sqrt();
        self.limits[row] =
            (((radius + f64::from(screening.slack)) * screening.scale).powi(2) + 1.0) as i32;
        radius > 64.0 * f64::from(screening.slack)
    }

    /// Those of the `asking` rows that have a row of the leaf in reach. All must be [`Self::held`], as
    /// must those of the leaf.
    #[inline(always)]
    pub(crate) fn rows_near<S: Simd>(&mut self, simd: S, leaf: usize, asking: u128) -> u128 {
        let mut list = [0; BLOCK];
        list_rows::<PASS>(asking, &mut list);
        let mut count = asking.count_ones() as usize;
        // The rows that are still in reach are batched afresh after each stage.
        for stage in 0..self.norms.len() {
            count = simd.vectorize(
                #[inline(always)]
                || {
                    // A batch has as many sums as the registers hold, unless few rows are left.
                    let (at, list) = ((leaf, stage), (&mut list, count));
                    match S::i32s::LEN {
                        16 if count > PASS / 2 => self.stage::<S, PASS, 2>(simd, at, list),
                        16 => self.stage::<S, { PASS / 2 }, 2>(simd, at, list),
                        8 => self.stage::<S, 2, 4>(simd, at, list),
                        _ => self.stage::<S, 1, 8>(simd, at, list),
                    }
                },
            );
            list[count..count.next_multiple_of(PASS)].fill(NOBODY as u8);
            if count == 0 {
                break;
            }
        }
        list[..count].iter().fold(0, |bits, &row| bits | 1 << row)
    }

    /// Adds a stage to the products of the first `count` rows on the list. Moves those that are still
    /// in reach to its start, and returns their number.
    #[inline(always)]
    fn stage<S: Simd, const BATCH: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        (leaf, stage): (usize, usize),
        (list, count): (&mut [u8; BLOCK], usize),
    ) -> usize {
        let lanes = S::i32s::LEN;
        let (lines, lengths) = self.screens.rows.leaf(leaf);
        let some = &lines[stage * STAGE_WORDS..lines.len().min((stage + 1) * STAGE_WORDS)];
        let (lengths, norms) = (&lengths[stage].0, &self.norms[stage]);
        let mut kept = 0;
        for first in (0..count).step_by(BATCH) {
            let mut batch = [NOBODY; BATCH];
            let mut rows = [&[][..]; BATCH];
            let mut sums = [[S::i32s::splat(simd, 0); VECTORS]; BATCH];
            for at in 0..BATCH {
                batch[at] = usize::from(list[first + at]).min(NOBODY);
                rows[at] = &self.words[batch[at] * lines.len() + stage * STAGE_WORDS..];
                for vector in (0..VECTORS).filter(|_| stage > 0) {
                    let before = &self.products[batch[at]].0[vector * lanes..][..lanes];
                    sums[at][vector] = S::i32s::from_slice(simd, before);
                }
            }
            add_products(simd, rows, some, &mut sums);
            let mut are_near = 0;
            for (at, &row) in batch.iter().enumerate() {
                let mut least = S::i32s::splat(simd, i32::MAX);
                for (vector, &sum) in sums[at].iter().enumerate() {
                    let span = vector * lanes..(vector + 1) * lanes;
                    sum.store_slice(&mut self.products[row].0[span.clone()]);
                    least = least.min(S::i32s::from_slice(simd, &lengths[span]) - sum - sum);
                }
                are_near |=
                    usize::from((least + norms[row]).simd_le(self.limits[row]).any_true()) << at;
            }
            for (at, row) in batch.into_iter().enumerate() {
                list[kept % BLOCK] = row as u8;
                kept += are_near >> at & 1;
            }
        }
        kept
    }

    /// For a row that [`Self::rows_near`] gave: its squared distances from the rows of that leaf in whole
    /// numbers, and a bit for each that is in reach.
    #[inline(always)]
    pub(crate) fn squares(&self, leaf: usize, row: usize) -> ([i32; LEAF], u32) {
        let last = self.norms.len() - 1;
        let lengths = &self.screens.rows.leaf(leaf).1[last].0;
        let mut squares = [0; LEAF];
        let mut bits = 0;
        for lane in 0..LEAF {
            squares[lane] = self.norms[last][row] + lengths[lane] - 2 * self.products[row].0[lane];
            bits |= u32::from(squares[lane] <= self.limits[row]) << lane;
        }
        (squares, bits)
    }
}
