//! Frames that follow each other closely in time are no independent evidence: a path that lingers
//! by chance would look like a peak of the density.

use rayon::prelude::*;

use crate::points::{Points, sample_rows};

/// Fewer rows may be a drawing, unless their file says that they are a time series.
const FEWEST_FRAMES: usize = 2000;
/// Thinning leaves at least this many frames.
const FEWEST_KEPT: usize = 16;
/// Rows of up to so many columns may be sorted along a space-filling curve, whose steps look like a path's.
const SORTABLE_COLUMNS: usize = 4;
/// Values of [`persistence`]: from which rows are a smooth curve, from which they are a diffusing
/// path, and up to which they are as good as independent.
const SMOOTH: f64 = 0.5;
const DIFFUSING: f64 = -0.2;
const INDEPENDENT: f64 = -0.33;

/// Every how many frames to keep. It is 1 unless the rows are a path whose next frame is often
/// among a frame's `k` nearest; `k` is by the number of frames that are kept.
pub(super) fn stride(points: &Points, k: impl Fn(usize) -> usize) -> usize {
    let rows = points.rows();
    let is_declared = points.is_time_series;
    let lags = std::iter::successors(Some(1), |lag| Some(2 * lag));
    let lags = Vec::from_iter(lags.take_while(|lag| lag * FEWEST_KEPT / 2 <= rows));
    if (rows < FEWEST_FRAMES && !is_declared)
        || lags.len() < 3
        || lags[..2].iter().any(|&lag| persistence(points, lag) <= DIFFUSING)
    {
        return 1;
    }
    let by_lag = Vec::from_iter(lags.iter().map(|&lag| persistence(points, lag)));
    let forgets = by_lag.iter().position(|&own| own <= INDEPENDENT);
    let is_smooth = by_lag[..forgets.unwrap_or(lags.len())].iter().any(|&own| own >= SMOOTH);
    if !is_declared && (is_smooth || (forgets.is_none() && points.columns() <= SORTABLE_COLUMNS)) {
        return 1;
    }
    let longest = forgets.unwrap_or(usize::MAX).min(lags.len() - 2);
    let is_enough = |&lag: &usize| !crowds_neighbors(points, lag, k(rows.div_ceil(lag)));
    lags[..longest].iter().copied().find(is_enough).unwrap_or(lags[longest])
}

/// The mean cosine of the angle between two successive steps of `lag` frames: 1 on a smooth curve, 0
/// for diffusion, and -1/2 for independent rows. Steps of unlike length count little, so that jumps
/// between wells do not.
fn persistence(points: &Points, lag: usize) -> f64 {
    const STARTS: usize = 2048;
    let terms = |&row: &usize| {
        let square = |from: usize, to: usize| {
            points.distance_squared(row + from * lag, points, row + to * lag)
        };
        let [first, second, both] = [square(0, 1), square(1, 2), square(0, 2)];
        if first == 0.0 || second == 0.0 {
            return [0.0; 2];
        }
        let likeness = 2.0 * first.sqrt() * second.sqrt() / (first + second);
        [likeness * (both - first - second) / (first + second), likeness * likeness]
    };
    let terms: Vec<_> =
        sample_rows(points.rows() - 2 * lag, STARTS).par_iter().map(terms).collect();
    let [cosines, weights] = [0, 1].map(|at| terms.iter().map(|own| own[at]).sum::<f64>());
    if weights > 0.0 { cosines / weights } else { -0.5 }
}

/// Whether, among every `lag`-th frame, more than a few have the next among their `k` nearest.
fn crowds_neighbors(points: &Points, lag: usize, k: usize) -> bool {
    const TRIED: usize = 256;
    let frames = points.rows().div_ceil(lag);
    // Among very many frames, every few stretches of 8 stand for all.
    let share = (frames >> 18).min(k / 4).max(1);
    let others = || (0..frames).step_by(8 * share).flat_map(|first| first..frames.min(first + 8));
    let is_crowded = |&frame: &usize| {
        let square = |other: usize| points.distance_squared(frame * lag, points, other * lag);
        let step = square(frame + 1);
        others().filter(|&other| square(other) < step).nth(k / share).is_none()
    };
    let tried = sample_rows(frames - 1, TRIED);
    let few = tried.len() / 32;
    tried.into_par_iter().filter(is_crowded).take_any(few + 1).count() > few
}
