//! The tiles of wide rows once more, as 16-bit whole numbers, which a CPU multiplies twice as fast.
//! They are turned further, so that the leading columns rule out most pairs.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::rotation::Rotation;
use super::whole::{LONGEST, WordLine, room, rounded, scale_for};
use super::{LEAF, Tiles};
use crate::points::sample_rows;

/// The words that are measured between two checks of whether a pair can still be near.
pub(crate) const STAGE_WORDS: usize = 32;
/// The rows from which the directions are taken, and the most directions.
const SAMPLE: usize = 2048;
const DIRECTIONS: usize = 128;

/// The map from filter coordinates to whole numbers.
pub(crate) struct Screening {
    rotation: Rotation,
    /// Whole numbers per filter unit.
    pub(crate) scale: f64,
    /// The most by which rounding changes a distance, in filter units.
    pub(crate) slack: f32,
}

/// The rows of some tiles under a [`Screening`].
pub(crate) struct Screen {
    /// For each leaf: its words, and then for each stage the squared lengths up to its end.
    lines: Vec<WordLine>,
    pub(crate) words: usize,
    /// For each leaf, a bit for each row that is too long for the whole numbers. Its values are 0.
    pub(crate) too_long: Vec<u32>,
}

impl Screening {
    /// All columns of the tiles must have been laid out.
    pub(crate) fn fit(tiles: &Tiles) -> Self {
        let columns = tiles.points.columns();
        let row_at = |position: usize| {
            Vec::from_iter(
                tiles.leaf(position / LEAF).iter().map(|line| f64::from(line[position % LEAF])),
            )
        };
        let sample: Vec<_> =
            sample_rows(tiles.shape.rows, SAMPLE).into_par_iter().map(row_at).collect();
        let length = |row: &Vec<f64>| row.iter().map(|own| own * own).sum::<f64>().sqrt();
        let scale = scale_for(sample.iter().map(length).collect(), columns).min(1e20);
        let slack = (((columns as f64).sqrt() + 1.0) / scale) as f32;
        Self { rotation: Rotation::fit(sample, columns, DIRECTIONS.min(columns / 2)), scale, slack }
    }

    /// The work of [`Self::apply`] on a row, in pairs that the filter could measure instead.
    pub(crate) const PAIRS_PER_ROW: u64 = 32 * DIRECTIONS as u64;

    pub(crate) fn apply(&self, tiles: &Tiles, level: Level) -> Screen {
        let columns = tiles.points.columns();
        let words = columns.div_ceil(2);
        let length = words + words.div_ceil(STAGE_WORDS);
        let mut lines = super::zeros(tiles.shape.padded() / LEAF * length);
        let fill = |values: &mut Vec<[f64; LEAF]>, (leaf, lines): (usize, &mut [WordLine])| dispatch!(level, _ => self.fill(tiles.leaf(leaf), values, lines));
        let leaves = lines.par_chunks_mut(length).enumerate();
        let too_long = leaves.map_init(|| vec![[0.0; LEAF]; 2 * words], fill).collect();
        Screen { lines, words, too_long }
    }

    #[inline(always)]
    fn fill(
        &self,
        leaf: &[[f32; LEAF]],
        values: &mut [[f64; LEAF]],
        lines: &mut [WordLine],
    ) -> u32 {
        let mut squares = [0.0; LEAF];
        for (values, given) in values.iter_mut().zip(leaf) {
            for lane in 0..LEAF {
                values[lane] = f64::from(given[lane]) * self.scale;
                squares[lane] += values[lane] * values[lane];
            }
        }
        self.rotation.apply(&mut values[..leaf.len()]);
        let fits = squares.map(|square| square <= room(leaf.len()).powi(2));
        let (words, norms) = lines.split_at_mut(values.len() / 2);
        let mut sums = [0; LEAF];
        for (at, (word, two)) in words.iter_mut().zip(values.as_chunks::<2>().0).enumerate() {
            for lane in 0..LEAF {
                let [low, high] =
                    two.each_ref().map(|own| if fits[lane] { rounded(own[lane]) } else { 0 });
                word.0[lane] = i32::from(high) << 16 | i32::from(low as u16);
                sums[lane] += i32::from(low).pow(2) + i32::from(high).pow(2);
            }
            norms[at / STAGE_WORDS].0 = sums;
        }
        debug_assert!(sums.iter().all(|&sum| sum <= LONGEST * LONGEST));
        (0..LEAF).fold(0, |bits, lane| bits | u32::from(!fits[lane]) << lane)
    }
}

impl Screen {
    pub(crate) fn stages(&self) -> usize {
        self.words.div_ceil(STAGE_WORDS)
    }

    /// The words of a leaf, and its squared lengths up to the end of each stage.
    #[inline(always)]
    pub(crate) fn leaf(&self, leaf: usize) -> (&[WordLine], &[WordLine]) {
        let length = self.words + self.stages();
        self.lines[leaf * length..][..length].split_at(self.words)
    }
}
