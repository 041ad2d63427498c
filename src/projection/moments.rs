//! Covariances in one pass.
//!
//! For rows `x` and `y` a lag apart, this takes the sums `s` and the differences `d`. Then `s's +
//! d'd` and `s's - d'd` give both matrices of tICA, from two symmetric products.

use fearless_simd::{Level, dispatch};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::control::{Result, Setting, memory, require};
use crate::points::{Circles, in_strides};

/// The columns are limited because the eigenproblem grows with their cube.
const MOST_COLUMNS: usize = 4096;
/// A block of the product with this many rows and columns fits in registers.
const BLOCK_ROWS: usize = 4;
const BLOCK_COLUMNS: usize = 8;

/// The mean, the covariance, and with a lag the lagged one.
type Covariances = (Vec<f64>, DMatrix<f64>, Option<DMatrix<f64>>);

#[derive(Default)]
pub(crate) struct Moments {
    pub(super) circles: Circles,
    /// The lag in rows, and in the frames of the input.
    lag: Option<usize>,
    pub(super) lag_in_frames: Option<usize>,
    /// The latest rows of the current trajectory: at least a lag of them, if it has so many.
    recent: Vec<f64>,
    longest: usize,
    frames: usize,
    /// The number of rows so far, or with a lag the number of pairs.
    count: usize,
    mean: Vec<f64>,
    scatter: GramMatrix,
    differences: GramMatrix,
}

impl Moments {
    pub(crate) fn new(circles: Circles, lag_in_frames: Option<usize>, stride: u64) -> Result<Self> {
        let lag =
            lag_in_frames.map(|frames| in_strides(frames, stride, Setting::Lag)).transpose()?;
        let width = circles.width();
        require!(
            width <= MOST_COLUMNS,
            "{width} columns, with two for each periodic one, are more than the limit of {MOST_COLUMNS}",
            "\n  Choose fewer with ",
            Setting::Columns
        );
        memory::ensure_fits(
            80 * (width * width) as u64,
            &format!("a projection of {width} columns"),
        )?;
        let (scatter, differences) = (GramMatrix::new(width), GramMatrix::new(width));
        Ok(Self {
            circles,
            lag,
            lag_in_frames,
            mean: vec![0.0; width],
            scatter,
            differences,
            ..Self::default()
        })
    }

    /// How many rows are best added at a time.
    pub(crate) fn chunk_rows(&self) -> usize {
        ((1 << 16) / self.mean.len()).max(256)
    }

    /// `is_start` says that the first of these rows starts a trajectory.
    pub(crate) fn add(&mut self, rows: &[f64], is_start: bool) -> Result<()> {
        let rows = self.circles.unwrap(rows);
        let width = self.mean.len();
        let Some(lag) = self.lag else {
            self.add_centred(rows);
            return Ok(());
        };
        if is_start {
            self.recent = Vec::new();
            self.frames = 0;
        }
        self.frames += rows.len() / width;
        self.longest = self.longest.max(self.frames);
        memory::ensure_fits(32 * (self.frames.min(lag) * width) as u64, "a lag this long")?;
        self.recent.extend_from_slice(&rows);
        let paired = rows.len().min(self.frames.saturating_sub(lag) * width);
        let end = self.recent.len();
        if paired > 0 {
            let earlier = &self.recent[end - paired - lag * width..];
            let later = &self.recent[end - paired..];
            let pairs = || later.iter().zip(earlier);
            let sums = pairs().map(|(y, x)| x + y).collect();
            self.differences.add(pairs().map(|(y, x)| x - y).collect());
            self.add_centred(sums);
            if end > 2 * lag * width {
                self.recent.drain(..end - lag * width);
            }
        }
        Ok(())
    }

    /// Each chunk is centred on its own mean, so that a large offset costs no precision. The mean
    /// of a constant column is exact.
    fn add_centred(&mut self, mut rows: Vec<f64>) {
        let width = self.mean.len();
        let first = rows[..self.mean.len()].to_vec();
        let count = rows.len() / width;
        let mut own = vec![0.0; width];
        for row in rows.chunks_exact(width) {
            own.iter_mut()
                .zip(row)
                .zip(&first)
                .for_each(|((sum, value), first)| *sum += value - first);
        }
        own.iter_mut().zip(first).for_each(|(mean, first)| *mean = first + *mean / count as f64);
        for row in rows.chunks_exact_mut(width) {
            row.iter_mut().zip(&own).for_each(|(value, mean)| *value -= mean);
        }
        let share = count as f64 / (self.count + count) as f64;
        // One more row carries the scatter between the two means.
        for (mean, own) in self.mean.iter_mut().zip(own) {
            rows.push((own - *mean) * (share * self.count as f64).sqrt());
            *mean += (own - *mean) * share;
        }
        self.count += count;
        self.scatter.add(rows);
    }

    pub(super) fn covariances(&self) -> Result<Covariances> {
        let count = self.count;
        let longest = self.longest;
        let Some(lag) = self.lag else {
            require!(count > 1, "a projection needs two rows at least, but there are {count}");
            return Ok((self.mean.clone(), self.scatter.matrix() / (count - 1) as f64, None));
        };
        require!(
            count > 0,
            "no two rows lie {lag} apart: the longest trajectory has {longest}\n  Give ",
            Setting::Lag,
            " in frames, not in units of time"
        );
        let [sums, differences] =
            [&self.scatter, &self.differences].map(|own| own.matrix() / (4 * count) as f64);
        let mean = self.mean.iter().map(|both| both / 2.0).collect();
        Ok((mean, &sums + &differences, Some(sums - differences)))
    }
}

/// The sum of each row's outer product with itself. Only the upper triangle is updated.
#[derive(Default)]
struct GramMatrix {
    width: usize,
    /// The sums as `[row][column]`, padded to whole blocks.
    sums: Vec<f64>,
}

impl GramMatrix {
    fn new(width: usize) -> Self {
        let padded = width.next_multiple_of(BLOCK_ROWS) * width.next_multiple_of(BLOCK_COLUMNS);
        Self { width, sums: vec![0.0; padded] }
    }

    fn add(&mut self, mut rows: Vec<f64>) {
        let width = self.width;
        let stride = self.width.next_multiple_of(BLOCK_COLUMNS);
        let count = rows.len() / self.width;
        // The padding columns read into the next row, and their sums are never used.
        rows.extend([0.0; BLOCK_COLUMNS]);
        let level = Level::new();
        self.sums.par_chunks_mut(BLOCK_ROWS * stride).enumerate().with_max_len(1).for_each(
            |(band, sums)| {
                dispatch!(level, _simd => add_band(&rows, [count, width], band * BLOCK_ROWS, sums));
            },
        );
    }

    fn matrix(&self) -> DMatrix<f64> {
        let stride = self.width.next_multiple_of(BLOCK_COLUMNS);
        DMatrix::from_fn(self.width, self.width, |a, b| self.sums[a.min(b) * stride + a.max(b)])
    }
}

#[inline(always)]
fn add_band(rows: &[f64], [count, width]: [usize; 2], top: usize, sums: &mut [f64]) {
    let stride = sums.len() / BLOCK_ROWS;
    for left in (top / BLOCK_COLUMNS * BLOCK_COLUMNS..stride).step_by(BLOCK_COLUMNS) {
        let mut part = [[0.0; BLOCK_COLUMNS]; BLOCK_ROWS];
        for row in 0..count {
            let down = &rows[row * width + top..][..BLOCK_ROWS];
            let across = &rows[row * width + left..][..BLOCK_COLUMNS];
            for line in 0..BLOCK_ROWS {
                for at in 0..BLOCK_COLUMNS {
                    part[line][at] += down[line] * across[at];
                }
            }
        }
        for (line, part) in sums.chunks_mut(stride).zip(part) {
            line[left..].iter_mut().zip(part).for_each(|(sum, more)| *sum += more);
        }
    }
}
