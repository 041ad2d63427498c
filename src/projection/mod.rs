//! Principal and time-lagged independent components, and the map. For components, a periodic column
//! counts as a cosine and a sine.
//!
//! All sums run in a fixed order with no fused multiply-add, so every machine gets the same bits.

mod leading;
mod map;
mod moments;
#[cfg(test)]
mod tests;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

pub(crate) use leading::{leading_components, sample_size};
pub(crate) use map::{MAP_BYTES, draw_map, map_dimensions, place_on_map};
pub(crate) use moments::Moments;

use crate::control::{Control, Result, Setting, note, require};
use crate::points::{Circles, ROUNDING};

/// A direction with at most this fraction of the largest variance is left out.
const NEGLIGIBLE: f64 = 1e-10;
const DEFAULT_DIMENSIONS: usize = 5;

pub(crate) struct Projection {
    pub(crate) circles: Circles,
    /// The lag of tICA, or `None` for PCA.
    pub(crate) lag: Option<usize>,
    /// The mean of the unwrapped columns. The axes are in those columns too.
    pub(crate) mean: Vec<f64>,
    /// The eigenvalues of all directions, in descending order.
    pub(crate) eigenvalues: Vec<f64>,
    pub(crate) axes: Vec<Vec<f64>>,
}

pub(crate) fn ensure_lag_suits(is_tica: bool, lag: Option<usize>) -> Result<()> {
    require!(!is_tica || lag.is_some(), "tica needs a lag\n  Pass ", Setting::Lag, ", in frames");
    let tica = Setting::Parameter("method").to("tica");
    require!(
        is_tica || lag.is_none(),
        "only tica has a lag\n  Pass ",
        tica,
        ", or leave out ",
        Setting::Lag
    );
    Ok(())
}

impl Projection {
    /// Finds the axes. Without `dimensions`, up to five are kept.
    pub(crate) fn fit(
        moments: Moments,
        dimensions: Option<usize>,
        control: &Control,
    ) -> Result<Self> {
        let (mean, mut covariance, lagged) = moments.covariances()?;
        for (column, mean) in mean.iter().enumerate() {
            if covariance[(column, column)].sqrt() <= ROUNDING * mean.abs() {
                covariance.fill_row(column, 0.0);
                covariance.fill_column(column, 0.0);
            }
        }
        require!(
            covariance.iter().all(|value| value.is_finite()),
            "the squares of the values overflow\n  Rescale them"
        );
        require!(
            covariance.amax().is_normal(),
            "every column is constant, or varies by less than 1e-154, so there is no direction to project on"
        );
        let (eigenvalues, mut axes) = match &lagged {
            Some(lagged) => tica(&covariance, lagged)?,
            None => pca(covariance)?,
        };
        let (left, width) = (eigenvalues.len(), mean.len());
        let dimensions = dimensions.unwrap_or(left.min(DEFAULT_DIMENSIONS));
        let cause =
            if left < width { ", as some columns are constant or follow from others" } else { "" };
        require!(
            dimensions <= left,
            Setting::Dims,
            " is {dimensions}, but the rows have only {left} directions{cause}\n  Pass ",
            Setting::Dims.to(left)
        );
        if left < width {
            control.note(note!(Reading: "the rows have only {left} of {width} directions{cause}"));
        }
        let kept =
            axes.column_iter_mut().zip(&eigenvalues).take(dimensions).map(|(mut axis, value)| {
                let nearly_greatest = axis.amax() * (1.0 - 1e-6);
                let leading = axis.iter().copied().find(|entry| entry.abs() >= nearly_greatest);
                axis *= leading.unwrap_or(1.0).signum()
                    * if lagged.is_some() { value.abs() } else { 1.0 };
                Vec::from_iter(axis.iter().copied())
            });
        let axes = kept.collect();
        Ok(Self { circles: moments.circles, lag: moments.lag_in_frames, mean, eigenvalues, axes })
    }

    /// How many rows to give [`Self::apply`] at once.
    pub(crate) fn chunk_rows(&self) -> usize {
        ((1 << 17) / self.mean.len()).max(256)
    }

    /// Projects the rows, and returns their components row by row.
    pub(crate) fn apply(&self, rows: &[f64]) -> Vec<f64> {
        /// This many axes are summed side by side, so that the loop is vectorised.
        const LANES: usize = 4;
        let width = self.mean.len();
        let dimensions = self.axes.len();
        let rows = self.circles.unwrap(rows);
        let interleave = |axes: &[Vec<f64>]| {
            let entries = |column: usize| {
                std::array::from_fn(|at| axes.get(at).map_or(0.0, |axis| axis[column]))
            };
            Vec::<[f64; LANES]>::from_iter((0..width).map(entries))
        };
        let groups = Vec::from_iter(self.axes.chunks(LANES).map(interleave));
        let mut projected = vec![0.0; rows.len() / width * dimensions];
        let pairs = rows.par_chunks(width).zip(projected.par_chunks_mut(dimensions));
        pairs.with_min_len(64).for_each(|(row, out)| {
            for (group, out) in groups.iter().zip(out.chunks_mut(LANES)) {
                let mut sums = [0.0; LANES];
                for ((value, mean), entries) in row.iter().zip(&self.mean).zip(group) {
                    sums.iter_mut()
                        .zip(entries)
                        .for_each(|(sum, entry)| *sum += (value - mean) * entry);
                }
                out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum);
            }
        });
        projected
    }
}

type Eigen = (Vec<f64>, DMatrix<f64>);

/// Adds a small shift to the diagonal of a symmetric matrix, and so to its eigenvalues. Returns the
/// shift.
///
/// `nalgebra` takes an entry for zero only beside a larger diagonal one. In a matrix of low rank both would
/// shrink until their squares underflow, and the result would be NaN.
pub(crate) fn shift_diagonal(matrix: &mut DMatrix<f64>) -> f64 {
    let shift = matrix.amax() / (1_u64 << 36) as f64;
    matrix.set_diagonal(&matrix.diagonal().add_scalar(shift));
    shift
}

fn sorted_eigen(mut matrix: DMatrix<f64>) -> Result<Eigen> {
    let most_steps = 1000 * matrix.nrows();
    let shift = shift_diagonal(&mut matrix);
    let found = matrix.try_symmetric_eigen(f64::EPSILON, most_steps);
    let Some(found) = found.filter(|found| !found.eigenvalues.sum().is_nan()) else {
        crate::control::refuse!(
            "the eigenvalues do not converge\n  Choose fewer columns with ",
            Setting::Columns
        )
    };
    let mut order = Vec::from_iter(0..found.eigenvalues.len());
    order.sort_by(|&a, &b| found.eigenvalues[b].total_cmp(&found.eigenvalues[a]));
    Ok((
        order.iter().map(|&at| found.eigenvalues[at] - shift).collect(),
        found.eigenvectors.select_columns(&order),
    ))
}

/// The directions whose variance is not negligible beside the largest.
fn leading(covariance: DMatrix<f64>) -> Result<Eigen> {
    let (mut values, vectors) = sorted_eigen(covariance)?;
    values.truncate(values.partition_point(|&value| value > NEGLIGIBLE * values[0]));
    let vectors = vectors.columns(0, values.len()).into_owned();
    Ok((values, vectors))
}

/// The factors that give the columns unit variance, and the directions that they then have.
fn standardised(covariance: &DMatrix<f64>) -> Result<(DVector<f64>, Eigen)> {
    // A variance that has begun to underflow would bring only its rounding.
    let scale: DVector<f64> =
        covariance.diagonal().map(|own| if own.is_normal() { 1.0 / own.sqrt() } else { 0.0 });
    let directions =
        leading(covariance.map_with_location(|a, b, value| value * scale[a] * scale[b]))?;
    Ok((scale, directions))
}

/// A direction may have little variance only because of its unit. The rounding of the large ones
/// drowns such directions, so they are found anew among themselves.
fn pca(covariance: DMatrix<f64>) -> Result<Eigen> {
    let (mut values, mut vectors) = sorted_eigen(covariance.clone())?;
    let sure = |values: &[f64]| values.partition_point(|&value| value > NEGLIGIBLE * values[0]);
    let mut found = sure(&values);
    let count = if found < values.len() { standardised(&covariance)?.1.0.len() } else { found };
    while found < count {
        let rest = vectors.columns_range(found..).into_owned();
        let (small, turned) = sorted_eigen(rest.tr_mul(&covariance) * &rest)?;
        if !small[0].is_normal() || small[0] < 0.0 {
            break;
        }
        vectors.columns_range_mut(found..).copy_from(&(rest * turned));
        values[found..].copy_from_slice(&small);
        found = count.min(found + sure(&small));
    }
    values.truncate(found);
    Ok((values, vectors.columns(0, found).into_owned()))
}

/// Solves tICA by whitening. The columns are first scaled to unit variance, so that their units do
/// not matter.
fn tica(covariance: &DMatrix<f64>, lagged: &DMatrix<f64>) -> Result<Eigen> {
    let (scale, (variances, directions)) = standardised(covariance)?;
    let whiten = directions
        .map_with_location(|column, at, value| scale[column] * value / variances[at].sqrt());
    let (values, vectors) = sorted_eigen(whiten.tr_mul(lagged) * &whiten)?;
    Ok((values, whiten * vectors))
}
