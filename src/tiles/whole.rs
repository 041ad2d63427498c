//! Measures rows of 16-bit whole numbers, two columns to a word. Their sums are exact, so every
//! instruction set gives the same.

use fearless_simd::prelude::*;

use super::LEAF;

/// No row of whole numbers is longer, so that all squared distances are below 2^30.
pub(crate) const LONGEST: i32 = 16_383;
/// A row that is longer than so many times the usual one would cost the others their precision.
const FARTHEST: f64 = 32.0;

/// The whole numbers per unit that suit rows of which a sample has these `lengths`.
pub(crate) fn scale_for(mut lengths: Vec<f64>, columns: usize) -> f64 {
    lengths.sort_by(f64::total_cmp);
    // Rows beyond the sample may be longer.
    let reach = (2.0 * lengths[lengths.len() - 1]).min(FARTHEST * lengths[lengths.len() / 2]);
    room(columns) / reach.max(1e-140)
}

/// The greatest length that rounding so many columns cannot take beyond [`LONGEST`].
#[inline(always)]
pub(crate) fn room(columns: usize) -> f64 {
    f64::from(LONGEST - 1) - 0.5 * (columns as f64).sqrt()
}

/// The nearest whole number to a value within [`LONGEST`], in a way that compiles to vector code.
#[inline(always)]
pub(crate) fn rounded(value: f64) -> i16 {
    /// Adding this leaves the whole number in the last bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    (value + ROUNDER).to_bits() as i16
}

/// Two columns of the rows of a leaf.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct WordLine(pub(crate) [i32; LEAF]);

/// For each of some rows, a sum for each row of a leaf. Those fill so many `VECTORS`.
type Sums<S, const BATCH: usize, const VECTORS: usize> = [[<S as Simd>::i32s; VECTORS]; BATCH];

/// Adds the dot products between some rows and those of a leaf.
#[inline(always)]
pub(crate) fn add_products<S: Simd, const BATCH: usize, const VECTORS: usize>(
    simd: S,
    rows: [&[i32]; BATCH],
    lines: &[WordLine],
    sums: &mut Sums<S, BATCH, VECTORS>,
) {
    add_terms(
        simd,
        rows,
        lines,
        sums,
        #[inline(always)]
        |_, own, others| own.pairwise_dot_product(others),
    );
}

/// Adds the squared distances between some rows and those of a leaf, the short way round `periods`.
/// Those are unsigned, and as large as can be for a column that has none.
#[inline(always)]
pub(crate) fn add_wrapped_squares<S: Simd, const BATCH: usize, const VECTORS: usize>(
    simd: S,
    rows: [&[i32]; BATCH],
    (lines, periods): (&[WordLine], &[i32]),
    sums: &mut Sums<S, BATCH, VECTORS>,
) {
    add_terms(
        simd,
        rows,
        lines,
        sums,
        #[inline(always)]
        |word, own, others| {
            let period: S::u16s = S::i32s::splat(simd, periods[word]).bitcast();
            let apart = (own - others).abs().cast_unsigned();
            let apart = apart.min(period - apart).cast_signed();
            apart.pairwise_dot_product(apart)
        },
    );
}

#[inline(always)]
fn add_terms<S: Simd, const BATCH: usize, const VECTORS: usize>(
    simd: S,
    mut rows: [&[i32]; BATCH],
    lines: &[WordLine],
    sums: &mut Sums<S, BATCH, VECTORS>,
    term: impl Fn(usize, S::i16s, S::i16s) -> S::i32s,
) {
    let lanes = S::i32s::LEN;
    // Equal lengths spare the bounds checks.
    for row in &mut rows {
        *row = &row[..lines.len()];
    }
    for word in 0..lines.len() {
        for at in 0..BATCH {
            let own = S::i32s::splat(simd, rows[at][word]).bitcast();
            for (vector, sum) in sums[at].iter_mut().enumerate() {
                let others = S::i32s::from_slice(simd, &lines[word].0[vector * lanes..][..lanes]);
                *sum += term(word, own, others.bitcast());
            }
        }
    }
}

/// Lays rows out side by side. Their words are padded to a multiple of 16, as are the `lines`.
#[inline(always)]
pub(crate) fn transpose<S: Simd>(simd: S, rows: &[&[i32]; LEAF], lines: &mut [WordLine]) {
    let lanes = S::i32s::LEN;
    for (part, rows) in rows.chunks_exact(lanes).enumerate() {
        for (step, lines) in lines.chunks_exact_mut(lanes).enumerate() {
            let mut square = [S::i32s::splat(simd, 0); 16];
            for (vector, row) in square.iter_mut().zip(rows) {
                *vector = S::i32s::from_slice(simd, &row[step * lanes..][..lanes]);
            }
            for _ in 0..lanes.ilog2() {
                let before = square;
                for at in 0..lanes / 2 {
                    (square[2 * at], square[2 * at + 1]) =
                        before[at].interleave(before[at + lanes / 2]);
                }
            }
            for (vector, line) in square.iter().zip(lines) {
                vector.store_slice(&mut line.0[part * lanes..][..lanes]);
            }
        }
    }
}
