//! Some quantized rows, laid out to be measured against many others.

use fearless_simd::{dispatch, prelude::*};

use super::lists::BEYOND;
use super::quantized::Quantized;
use crate::tiles::{LEAF, WordLine, add_products, add_wrapped_squares, transpose};

/// The rows that are measured in one pass over a panel.
const PASS: usize = 8;

#[derive(Default)]
pub(super) struct Panel {
    /// `[leaf][word]`.
    lines: Vec<WordLine>,
    /// What each row adds to its squared distances. Padding lies [`BEYOND`].
    terms: Vec<i32>,
}

impl Panel {
    /// There must be a member. The first also fills up the last leaf.
    pub(super) fn load(&mut self, rows: &Quantized, members: &[u32]) {
        let words = rows.words.next_multiple_of(16);
        let length = members.len().div_ceil(LEAF) * words;
        self.lines.resize(self.lines.len().max(length), WordLine::default());
        dispatch!(rows.simd, simd => {
            for (some, lines) in members.chunks(LEAF).zip(self.lines.chunks_exact_mut(words)) {
                let mut leaf = [rows.row(members[0]); LEAF];
                leaf.iter_mut().zip(some).for_each(|(slot, &row)| *slot = rows.row(row));
                transpose(simd, &leaf, lines);
            }
        });
        let term = |&row: &u32| if rows.wraps { 0 } else { rows.norms[row as usize] };
        self.terms.clear();
        self.terms.extend(members.iter().map(term));
        self.terms.resize(members.len().next_multiple_of(LEAF), BEYOND + term(&members[0]));
    }

    /// Gives `take` each of the `askers`, and its squared distances from the members, padded to whole leaves.
    pub(super) fn measure(
        &self,
        rows: &Quantized,
        askers: &[u32],
        squares: &mut Vec<i32>,
        mut take: impl FnMut(u32, &[i32]),
    ) {
        squares.resize(PASS * self.terms.len(), 0);
        for askers in askers.chunks(PASS) {
            self.measure_pass(rows, askers, squares);
            let lines = squares.chunks_exact(self.terms.len());
            askers.iter().zip(lines).for_each(|(&asker, squares)| take(asker, squares));
        }
    }

    fn measure_pass(&self, rows: &Quantized, askers: &[u32], squares: &mut [i32]) {
        dispatch!(rows.simd, simd => self.measure_with(simd, rows, askers, squares));
    }

    /// A batch has as many sums as the registers hold.
    #[inline(always)]
    fn measure_with<S: Simd>(&self, simd: S, rows: &Quantized, askers: &[u32], out: &mut [i32]) {
        match S::i32s::LEN {
            16 => self.measure_by::<S, 8, 2>(simd, rows, askers, out),
            8 => self.measure_by::<S, 2, 4>(simd, rows, askers, out),
            _ => self.measure_by::<S, 1, 8>(simd, rows, askers, out),
        }
    }

    #[inline(always)]
    fn measure_by<S: Simd, const BATCH: usize, const VECTORS: usize>(
        &self,
        simd: S,
        rows: &Quantized,
        askers: &[u32],
        squares: &mut [i32],
    ) {
        let lanes = S::i32s::LEN;
        let width = self.terms.len();
        let words = rows.words.next_multiple_of(16);
        for first in (0..askers.len()).step_by(BATCH) {
            let mut batch = [&[][..]; BATCH];
            let mut norms = [0; BATCH];
            for at in 0..BATCH {
                let asker = askers[(first + at).min(askers.len() - 1)];
                (batch[at], norms[at]) = (rows.row(asker), rows.norms[asker as usize]);
            }
            for leaf in 0..width / LEAF {
                let lines = &self.lines[leaf * words..][..rows.words];
                let mut sums = [[S::i32s::splat(simd, 0); VECTORS]; BATCH];
                if rows.wraps {
                    add_wrapped_squares(simd, batch, (lines, &rows.periods), &mut sums);
                } else {
                    add_products(simd, batch, lines, &mut sums);
                    for at in 0..BATCH {
                        for sum in &mut sums[at] {
                            *sum = S::i32s::splat(simd, norms[at]) - *sum - *sum;
                        }
                    }
                }
                let terms = &self.terms[leaf * LEAF..][..LEAF];
                for (at, sums) in sums.into_iter().enumerate() {
                    let squares = &mut squares[(first + at) * width + leaf * LEAF..][..LEAF];
                    for (vector, sum) in sums.into_iter().enumerate() {
                        let terms = S::i32s::from_slice(simd, &terms[vector * lanes..][..lanes]);
                        (sum + terms).store_slice(&mut squares[vector * lanes..][..lanes]);
                    }
                }
            }
        }
    }
}
