//! Frames that follow each other closely in time are no independent evidence: a path that lingers
//! by chance would look like a peak of the density.

use std::ops::Range;

use rayon::prelude::*;

use crate::control::{Control, Result};
use crate::neighbors::Index;
use crate::points::{Points, sample_rows};

/// Fewer rows are no path, unless their file says that they are a time series. Narrow ones may be a drawing.
const FEWEST_FRAMES: usize = 200;
const FEWEST_NARROW_FRAMES: usize = 2000;
const NARROW: usize = 4;
/// Diffusion must show at one of so many lags, 1 to 16. At longer ones, sorted groups can look like it.
const HIDDEN_LAGS: usize = 5;
/// Thinning leaves at least this many frames, and as many of each stretch that lies apart.
const FEWEST_KEPT: usize = 16;
/// Values of [`persistence`]: from which rows are a smooth curve, from which they are a diffusing
/// path, and up to which they are as good as independent.
const SMOOTH: f64 = 0.4;
const DIFFUSING: f64 = -0.2;
const INDEPENDENT: f64 = -0.33;

/// Every how many frames to keep. It is 1 unless the rows are a path whose next frame is often
/// among a frame's `k` nearest; `k` is by the number of frames that are kept.
pub(super) fn stride(points: &Points, k: impl Fn(usize) -> usize) -> usize {
    let rows = points.rows();
    let is_declared = points.is_time_series;
    let is_narrow = points.columns() <= NARROW;
    let lags = std::iter::successors(Some(1), |lag| Some(2 * lag));
    let lags = Vec::from_iter(lags.take_while(|lag| lag * FEWEST_KEPT / 2 <= rows));
    let fewest = if is_narrow { FEWEST_NARROW_FRAMES } else { FEWEST_FRAMES };
    if lags.len() < 3 || (rows < fewest && !is_declared) {
        return 1;
    }
    let by_lag = Vec::from_iter(lags.iter().map(|&lag| persistence(points, lag)));
    let forgets_from = |first: usize| (first..lags.len()).find(|&at| by_lag[at] <= INDEPENDENT);
    // The longest lags have so few independent steps that a path can seem smooth by chance.
    let measured = forgets_from(0).unwrap_or(usize::MAX).min(lags.len() - 2);
    let is_smooth = by_lag[..measured].iter().any(|&own| own >= SMOOTH);
    // Noise, smoothing or interleaved walkers hide the diffusion at short lags. Then it must last longer.
    let diffuses = |some: &[f64]| some.iter().all(|&own| DIFFUSING < own && own < SMOOTH);
    let onset = match by_lag[0].min(by_lag[1]) > DIFFUSING && (is_declared || !is_smooth) {
        true => Some(0),
        false if is_narrow && !is_declared => None,
        false => by_lag.windows(3).take(HIDDEN_LAGS).position(diffuses),
    };
    let Some(onset) = onset else { return 1 };
    let outline = Outline::new(points);
    let apart = outline.stretches().iter().filter(|own| outline.lies_apart(own)).count();
    let halvings = apart.next_power_of_two().ilog2() as usize;
    let longest = (lags.len() - 2).saturating_sub(halvings).max(onset);
    let longest = forgets_from(onset).unwrap_or(usize::MAX).min(longest);
    // Rows that are sorted along a space-filling curve never forget either. In two columns their steps
    // look like a path's, and in more they turn back more often.
    let may_be_sorted = is_narrow && !is_declared && forgets_from(onset).is_none();
    if may_be_sorted
        && (by_lag[onset] < DIFFUSING / 2.0 || !(outline.returns() || is_solid(points)))
    {
        return 1;
    }
    let is_enough = |&at: &usize| !crowds_neighbors(points, lags[at], k(rows.div_ceil(lags[at])));
    match (onset..longest).find(is_enough).unwrap_or(longest) {
        at if at == onset => 1,
        // An odd stride takes from all walkers in turn.
        at => lags[at] + usize::from(onset > 0),
    }
}

/// The squared distances between a few frames at even times, which show where a path goes.
struct Outline(Vec<Vec<f64>>);

impl Outline {
    fn new(points: &Points) -> Self {
        let frames = points.rows().min(1024);
        let row = |frame: usize| frame * points.rows() / frames;
        let squares = |frame: usize| {
            (0..frames)
                .map(|other| points.distance_squared(row(frame), points, row(other)))
                .collect()
        };
        Self((0..frames).into_par_iter().map(squares).collect())
    }

    /// The nearest of the frames that are more than `lag` from this one in time.
    fn nearest(&self, frame: usize, lag: usize) -> Option<usize> {
        let others = (0..self.0.len()).filter(|other| other.abs_diff(frame) > lag);
        others.min_by_key(|&other| self.0[frame][other].to_bits())
    }

    fn step(&self, frame: usize) -> f64 {
        self.0[frame - 1][frame]
    }

    /// The squared step that so many tenths of the steps are below.
    fn step_at(&self, tenths: usize) -> f64 {
        let mut steps = Vec::from_iter((1..self.0.len()).map(|frame| self.step(frame)));
        *steps.select_nth_unstable_by((self.0.len() - 1) * tenths / 10, f64::total_cmp).1
    }

    /// Whether the rows cross their own track, as a path in a plane does, but no drawing or sorted
    /// table. They then often come back long after, or with even steps come far nearer than a step.
    fn returns(&self) -> bool {
        let frames = self.0.len();
        let pairs =
            Vec::from_iter((0..frames).filter_map(|frame| Some((frame, self.nearest(frame, 0)?))));
        let late = pairs.iter().filter(|(frame, other)| frame.abs_diff(*other) > 16).count();
        let near = self.step_at(5) / 6.0;
        let close = pairs.iter().filter(|&&(frame, other)| self.0[frame][other] < near).count();
        3 * late > frames || (2 * close > frames && self.step_at(9) < 64.0 * self.step_at(1))
    }

    /// The stretches between jumps, which are steps eight times as long as the usual one.
    fn stretches(&self) -> Vec<Range<usize>> {
        let frames = self.0.len();
        let far = 64.0 * self.step_at(5);
        let jumps = (1..frames).filter(|&frame| self.step(frame) > far);
        let ends = Vec::from_iter([0].into_iter().chain(jumps).chain([frames]));
        ends.windows(2).map(|two| two[0]..two[1]).collect()
    }

    /// Whether a stretch stays nearer to itself than to the rest, as a run from a far starting point does.
    fn lies_apart(&self, stretch: &Range<usize>) -> bool {
        let lag = (stretch.len() / 4).max(16);
        let stays =
            |&frame: &usize| self.nearest(frame, lag).is_some_and(|other| stretch.contains(&other));
        3 * stretch.clone().filter(stays).count() > 2 * stretch.len()
    }
}

/// Whether three successive steps usually span a volume. Those along a curve that fills a sheet do not.
fn is_solid(points: &Points) -> bool {
    let spans = |&&row: &&usize| {
        let square = |from: usize, to: usize| points.distance_squared(row + from, points, row + to);
        let cosine = |a: usize, b: usize| {
            let product = square(a, b + 1) + square(a + 1, b) - square(a, b) - square(a + 1, b + 1);
            product / 2.0 / square(a, a + 1).sqrt() / square(b, b + 1).sqrt()
        };
        let [a, b, c] = [cosine(0, 1), cosine(1, 2), cosine(0, 2)];
        1.0 + 2.0 * a * b * c - a * a - b * b - c * c > 0.05
    };
    let starts = sample_rows(points.rows() - 3, 1024);
    2 * starts.iter().filter(spans).count() > starts.len()
}

/// The rows to keep: every `stride`-th, and more of those that lie far from them, so that a state
/// which is visited only briefly still has the rows for a cluster.
pub(super) fn thinned(
    index: &Index,
    stride: usize,
    k: usize,
    control: &Control,
) -> Result<Vec<u32>> {
    /// A row is far if its neighbours are five times as far from it as from theirs, and as is usual. This is the square.
    const FAR: f64 = 25.0;
    let points = index.points();
    let mut frames = Vec::from_iter((0..points.rows() as u32).step_by(stride));
    let kept = points.subset(&frames);
    let kept = index.of_other_rows(&kept, control)?;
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
