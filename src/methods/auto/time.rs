//! Frames that follow each other closely in time are no independent evidence: a path that lingers
//! by chance would look like a peak of the density.

use std::ops::Range;

use rayon::prelude::*;

use super::outline::{Outline, is_solid};
use crate::control::{Control, Result};
use crate::neighbors::{Indexer, Upcoming};
use crate::points::{Points, sample_rows};

/// Fewer rows are no path, unless their file says that they are a time series. Narrow ones may be a drawing.
const FEWEST_FRAMES: usize = 200;
const FEWEST_NARROW_FRAMES: usize = 2000;
const NARROW: usize = 4;
/// At more than so many lags, 1 to 16, sorted groups can have the [`persistence`] of diffusion.
const HIDDEN_LAGS: usize = 5;
/// Thinning leaves at least this many frames, and as many of each stretch that lies apart.
const FEWEST_KEPT: usize = 16;
/// Values of [`persistence`]: from which rows are a smooth curve, from which they are a diffusing
/// path, and up to which they are as good as independent.
const SMOOTH: f64 = 0.4;
const DIFFUSING: f64 = -0.2;
const INDEPENDENT: f64 = -0.33;
/// By how much the [`short_step`] of a noisy path grows when the lag doubles.
const DRIFTING: Range<f64> = 1.2..2.3;
/// The rows from which the steps are measured.
const STARTS: usize = 2048;
const KEPT_OF_BLOCK: usize = 4;

/// How a path is thinned.
pub(super) struct Thinning {
    /// Every how many frames to keep.
    pub(super) stride: usize,
    /// Blocks of rows that are independent already, such as those in a narrow well.
    independent: Vec<Range<usize>>,
}

/// Gives `None` unless the rows are a path whose next frame is often among a frame's `k` nearest.
/// `k` is by the number of frames that are kept.
pub(super) fn thinning(points: &Points, k: impl Fn(usize) -> usize) -> Option<Thinning> {
    let rows = points.rows();
    let is_declared = points.is_time_series;
    let is_narrow = points.columns() <= NARROW;
    let lags = std::iter::successors(Some(1), |lag| Some(2 * lag));
    let lags = Vec::from_iter(lags.take_while(|lag| lag * FEWEST_KEPT / 2 <= rows));
    let fewest = if is_narrow { FEWEST_NARROW_FRAMES } else { FEWEST_FRAMES };
    if lags.len() < 3 || (rows < fewest && !is_declared) {
        return None;
    }
    let independent = independent_blocks(points);
    let is_slow = |row: &usize| !independent.iter().any(|block| block.contains(row));
    let starts = |lag: usize| {
        Vec::from_iter(sample_rows(rows - 2 * lag, STARTS).into_iter().filter(is_slow))
    };
    let by_lag = Vec::from_iter(lags.iter().map(|&lag| persistence(points, lag, &starts(lag))));
    let forgets_from = |first: usize| (first..lags.len()).find(|&at| by_lag[at] <= INDEPENDENT);
    // The longest lags have so few independent steps that a path can seem smooth by chance.
    let measured = forgets_from(0).unwrap_or(usize::MAX).min(lags.len() - 2);
    let is_smooth = by_lag[..measured].iter().any(|&own| own >= SMOOTH);
    // Noise, smoothing or interleaved walkers hide the diffusion at short lags. Then it must last longer.
    let diffuses = |some: &[f64]| some.iter().all(|&own| DIFFUSING < own && own < SMOOTH);
    let late_onset = || {
        let short = Vec::from_iter(lags.iter().map(|&lag| short_step(points, lag, &starts(lag))));
        let grows = |two: &[f64]| DRIFTING.contains(&(two[1] / two[0]));
        let drifts = |&first: &usize| short[first..first + 4].windows(2).all(grows);
        (HIDDEN_LAGS - 1..lags.len().saturating_sub(4))
            .find(drifts)
            .filter(|_| !is_narrow)
            .map(|first| (first, first + 3))
    };
    // The places of the first lag at which the rows diffuse, and of the last at which they surely do.
    let (onset, sure) = match by_lag[0].min(by_lag[1]) > DIFFUSING && (is_declared || !is_smooth) {
        true => (0, 0),
        false if is_narrow && !is_declared => return None,
        false => by_lag
            .windows(3)
            .take(HIDDEN_LAGS)
            .position(diffuses)
            .map(|at| (at, at))
            .or_else(late_onset)?,
    };
    let outline = Outline::new(points);
    // Rows that are sorted along a space-filling curve never forget either. In two columns their steps
    // look like a path's, and in more they turn back more often.
    let may_be_sorted = is_narrow && !is_declared && forgets_from(sure).is_none();
    if may_be_sorted
        && (by_lag[onset] < DIFFUSING / 2.0 || !(outline.returns() || is_solid(points)))
    {
        return None;
    }
    let apart = outline.stretches_apart().filter(is_slow).count();
    let longest = (lags.len() - 2).saturating_sub(apart.next_power_of_two().ilog2() as usize);
    let longest = forgets_from(sure).unwrap_or(usize::MAX).min(longest.max(onset));
    let is_enough = |&at: &usize| !crowds_neighbors(points, lags[at], k(rows.div_ceil(lags[at])));
    let enough = (onset..longest).find(is_enough).unwrap_or(longest);
    // An odd stride takes from all walkers in turn.
    (enough > onset)
        .then(|| Thinning { stride: lags[enough] + usize::from(onset > 0), independent })
}

/// The blocks in which a row is hardly nearer to the next than to a much later one, unless they are
/// nearly all. The others decide the stride.
fn independent_blocks(points: &Points) -> Vec<Range<usize>> {
    let count = (points.rows() / 256).clamp(1, 32);
    let border = |block: usize| block * points.rows() / count;
    let is_independent = |block: &Range<usize>| {
        let half = block.len() / 2;
        let starts = sample_rows(half, 64);
        let is_nearer = |&&start: &&usize| {
            let square = |lag| {
                points.distance_squared(block.start + start, points, block.start + start + lag)
            };
            square(1) < square(half)
        };
        4 * starts.iter().filter(is_nearer).count() < 3 * starts.len()
    };
    let blocks = (0..count).map(|block| border(block)..border(block + 1));
    let independent = Vec::from_iter(blocks.filter(is_independent));
    if 4 * independent.len() > 3 * count { Vec::new() } else { independent }
}

/// The rows to keep: every `stride`-th, a few of each independent block, and more of those that lie
/// far from them, so that a state which is visited only briefly still has the rows for a cluster.
pub(super) fn thinned(
    (points, indexer): (&Points, &Indexer),
    Thinning { stride, independent }: &Thinning,
    k: usize,
    control: &Control,
) -> Result<Vec<u32>> {
    /// A row is far if its neighbours are five times as far from it as from theirs, and as is usual. This is the square.
    const FAR: f64 = 25.0;
    let mut frames = Vec::from_iter((0..points.rows() as u32).step_by(*stride));
    for block in independent.iter().filter(|block| block.len() < KEPT_OF_BLOCK * stride) {
        frames.extend(block.clone().step_by(block.len() / KEPT_OF_BLOCK).map(|row| row as u32));
    }
    frames.sort_unstable();
    frames.dedup();
    let kept = points.subset(&frames);
    let kept = indexer.with(&kept).index(&kept, control)?;
    kept.precompile(&[Upcoming::Nearest]);
    let lists = kept.knn(k, control)?;
    let core = |frame: u32| lists.distances_squared(frame as usize)[k - 1];
    let mut cores = Vec::from_iter((0..frames.len() as u32).map(core));
    let usual = *cores.select_nth_unstable_by(frames.len() / 2, f64::total_cmp).1;
    let nearest = kept.around(points, control)?.nearest(None, |_| 0, |_| 1, control)?;
    let is_far = |&row: &u32| {
        let frame = nearest.rows[row as usize];
        nearest.distances_squared[row as usize] > FAR * core(frame).max(usual)
            || core(frame) > FAR * core(lists.rows(frame as usize)[k - 1]).max(usual)
    };
    let far: Vec<u32> = (0..points.rows() as u32).into_par_iter().filter(is_far).collect();
    if far.len() > 2 * k {
        frames.extend(far.iter().step_by((far.len() / (3 * k)).max(1)));
        frames.sort_unstable();
        frames.dedup();
    }
    Ok(frames)
}

/// The mean cosine of the angle between two successive steps of `lag` frames: 1 on a smooth curve, 0
/// for diffusion, and -1/2 for independent rows. Steps of unlike length count little, so that jumps
/// between wells do not.
fn persistence(points: &Points, lag: usize, starts: &[usize]) -> f64 {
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
    let terms: Vec<_> = starts.par_iter().map(terms).collect();
    let [cosines, weights] = [0, 1].map(|at| terms.iter().map(|own| own[at]).sum::<f64>());
    if weights > 0.0 { cosines / weights } else { -0.5 }
}

/// The mean squared step of `lag` frames, over the quarter of the starts after which the next frame's
/// step is shortest. Among sorted groups or hops between wells, those steps stay within a group, and do not grow.
fn short_step(points: &Points, lag: usize, starts: &[usize]) -> f64 {
    let step = |row: usize| points.distance_squared(row, points, row + lag);
    let mut pairs = starts.par_iter().map(|&row| [step(row + 1), step(row)]).collect::<Vec<_>>();
    pairs.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let short = &pairs[..pairs.len() / 4];
    short.iter().map(|pair| pair[1]).sum::<f64>() / short.len() as f64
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
