//! Rows as 16-bit whole numbers: centred, scaled alike, and rounded.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::points::Points;
use crate::tiles::{LONGEST, room, rounded, scale_for, zeros};

/// The rows from which the centre is taken.
const SAMPLE: usize = 1024;
/// Stands in for the period of a column that has none: no difference comes near half of it.
const NO_PERIOD: u16 = u16::MAX;

/// The map from the rows of some points to whole numbers.
pub(super) struct Quantizer<'a> {
    points: &'a Points<'a>,
    centre: Vec<f64>,
    /// Whole numbers per unit of the input.
    pub(super) scale: f64,
    simd: Level,
}

impl<'a> Quantizer<'a> {
    /// `shuffled` has the rows in a random order.
    pub(super) fn fit(points: &'a Points<'a>, shuffled: &[u32], simd: Level) -> Self {
        let sample = &shuffled[..shuffled.len().min(SAMPLE)];
        let middle = |column| {
            let mut values =
                Vec::from_iter(sample.iter().map(|&row| points.value(row as usize, column)));
            *values.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1
        };
        let centre = (0..points.columns()).into_par_iter().map(middle).collect();
        let plain = Self { points, centre, scale: 1.0, simd };
        let mut line = plain.line();
        let lengths = sample.iter().map(|&row| plain.centred(row as usize, &mut line)).collect();
        Self { scale: scale_for(lengths, points.columns()), ..plain }
    }

    /// Whether a row with this squared length may have been drawn in.
    pub(super) fn is_far(&self, norm: i32) -> bool {
        f64::from(norm).sqrt() > room(self.centre.len()) - (self.centre.len() as f64).sqrt()
    }

    /// Whether rounding changes a distance with this square by no more than a few percent.
    pub(super) fn resolves(&self, square: i32) -> bool {
        square as usize > 1600 + 2 * self.centre.len()
    }

    fn line(&self) -> Vec<f64> {
        vec![0.0; self.centre.len().next_multiple_of(16)]
    }

    /// Writes a row's offset from the centre, and gives its length.
    #[inline(always)]
    fn centred(&self, row: usize, line: &mut [f64]) -> f64 {
        self.points.copy_row(row, line);
        line.iter_mut().zip(&self.centre).for_each(|(value, centre)| *value -= centre);
        if self.points.periods.iter().fold(false, |any, &period| any | (period > 0.0)) {
            let periodic = line.iter_mut().zip(&self.points.periods).filter(|own| *own.1 > 0.0);
            for (value, &period) in periodic {
                let wrapped = *value - period * (*value / period).round_ties_even();
                *value = wrapped.max(-period / 2.0).min(period / 2.0);
            }
        }
        // The order of this sum is the same for every width of vector.
        let mut sums = [0.0; 16];
        for values in line.as_chunks::<16>().0 {
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * value);
        }
        sums.iter().sum::<f64>().sqrt()
    }

    /// A row that lies too far out is drawn in towards the centre.
    pub(super) fn quantized(&self, rows: &[u32]) -> Quantized {
        let room = room(self.centre.len());
        // A period is rounded up, and has room for the rounding of two values.
        let whole = |&period: &f64| {
            if period > 0.0 { ((period * self.scale).ceil() + 1.0) as u16 } else { NO_PERIOD }
        };
        let periods = Vec::from_iter(self.points.periods.iter().map(whole));
        let mut quantized = Quantized::blank(rows.len(), &periods, self.simd);
        quantized.fill(
            || self.line(),
            |line, at, values| {
                dispatch!(self.simd, _ => {
                    let scale = self.scale.min(room / self.centred(rows[at] as usize, line));
                    for (whole, value) in values.iter_mut().zip(&*line) {
                        *whole = rounded(value * scale);
                    }
                })
            },
        );
        quantized
    }
}

/// Rows of whole numbers, of which none is longer than [`LONGEST`].
pub(super) struct Quantized {
    /// Each row's words, padded with zeros to a multiple of 16.
    pub(super) values: Vec<i32>,
    pub(super) words: usize,
    /// The squared length of each row.
    pub(super) norms: Vec<i32>,
    /// The periods, as the words of a row, padded likewise.
    pub(super) periods: Vec<i32>,
    pub(super) wraps: bool,
    pub(super) simd: Level,
}

impl Quantized {
    fn blank(rows: usize, periods: &[u16], simd: Level) -> Self {
        let words = periods.len().div_ceil(2);
        let wraps = periods.iter().any(|&own| own != NO_PERIOD);
        let mut periods = periods.to_vec();
        periods.resize(2 * words.next_multiple_of(16), NO_PERIOD);
        let periods: Vec<i32> = bytemuck::pod_collect_to_vec(&periods);
        Self {
            values: zeros(rows * periods.len()),
            words,
            norms: zeros(rows),
            periods,
            wraps,
            simd,
        }
    }

    fn fill<T>(
        &mut self,
        workspace: impl Fn() -> T + Sync + Send,
        write: impl Fn(&mut T, usize, &mut [i16]) + Sync + Send,
    ) {
        let simd = self.simd;
        let rows = self.values.par_chunks_mut(self.words.next_multiple_of(16));
        rows.zip(&mut self.norms).enumerate().with_min_len(32).for_each_init(
            workspace,
            |workspace, (at, (words, norm))| {
                let values: &mut [i16] = bytemuck::cast_slice_mut(words);
                write(workspace, at, values);
                *norm = dispatch!(simd, _ => values.iter().map(|&own| i32::from(own).pow(2)).sum());
            },
        );
    }

    pub(super) fn len(&self) -> usize {
        self.norms.len()
    }

    #[inline(always)]
    pub(super) fn row(&self, row: u32) -> &[i32] {
        let length = self.words.next_multiple_of(16);
        &self.values[row as usize * length..][..length]
    }

    /// The mean of each group of rows. None may be empty.
    pub(super) fn means(&self, groups: &[impl AsRef<[u32]> + Sync]) -> Self {
        /// So many rows, which come in a random order, give the mean well enough.
        const ENOUGH: usize = 128;
        let values = |row: u32| bytemuck::cast_slice::<_, i16>(self.row(row));
        let periods: &[u16] = bytemuck::cast_slice(&self.periods[..self.words]);
        let mut means = Self::blank(groups.len(), periods, self.simd);
        let wrap = |value: i32, period: u16| {
            let period = i32::from(period);
            if 2 * value.abs() > period { value - period * value.signum() } else { value }
        };
        means.fill(Vec::new, |sums, group, mean| {
            let rows = groups[group].as_ref();
            let rows = &rows[..rows.len().min(ENOUGH)];
            mean.copy_from_slice(values(rows[0]));
            // Periodic values count where they are nearest to the first row, and then to the first mean.
            dispatch!(self.simd, _ => for _ in 0..=u8::from(self.wraps) {
                sums.clear();
                sums.resize(periods.len(), 0);
                for &row in rows {
                    let columns = sums.iter_mut().zip(values(row)).zip(&*mean).zip(periods);
                    for (((sum, &value), &mean), &period) in columns {
                        *sum += wrap(i32::from(value) - i32::from(mean), period);
                    }
                }
                for ((mean, &sum), &period) in mean.iter_mut().zip(&*sums).zip(periods) {
                    let step = (f64::from(sum) / rows.len() as f64) as i32;
                    *mean = wrap(i32::from(*mean) + step, period) as i16;
                }
            });
            let length = mean.iter().map(|&own| i64::from(own).pow(2)).sum::<i64>().isqrt() + 1;
            if length > LONGEST.into() {
                let shrunk = |own: i16| i64::from(own) * i64::from(LONGEST) / length;
                mean.iter_mut().for_each(|own| *own = shrunk(*own) as i16);
            }
        });
        means
    }
}
