//! The shape of the track that the rows leave in their order. It tells a path from a sorted table.

use std::ops::Range;

use rayon::prelude::*;

use crate::points::{Points, sample_rows};

const FRAMES: usize = 1024;
/// Frames that are up to so many apart are close in time.
const SOON: usize = 16;
/// Ratios of squared distances: of a jump to the usual step, and of that step to a close approach.
const JUMP: f64 = 64.0;
const NEAR: f64 = 6.0;

/// The squared distances between a few frames at even times, which show where a path goes.
pub(super) struct Outline {
    squares: Vec<Vec<f64>>,
    rows: usize,
}

impl Outline {
    pub(super) fn new(points: &Points) -> Self {
        let frames = points.rows().min(FRAMES);
        let row = |frame: usize| frame * points.rows() / frames;
        let squares = |frame: usize| {
            (0..frames)
                .map(|other| points.distance_squared(row(frame), points, row(other)))
                .collect()
        };
        Self { squares: (0..frames).into_par_iter().map(squares).collect(), rows: points.rows() }
    }

    /// The nearest of the frames that are more than `lag` from this one in time.
    fn nearest(&self, frame: usize, lag: usize) -> Option<usize> {
        let others = (0..self.squares.len()).filter(|other| other.abs_diff(frame) > lag);
        others.min_by_key(|&other| self.squares[frame][other].to_bits())
    }

    fn step(&self, frame: usize) -> f64 {
        self.squares[frame - 1][frame]
    }

    /// The squared step that so many tenths of the steps are below.
    fn step_at(&self, tenths: usize) -> f64 {
        let mut steps = Vec::from_iter((1..self.squares.len()).map(|frame| self.step(frame)));
        *steps.select_nth_unstable_by((self.squares.len() - 1) * tenths / 10, f64::total_cmp).1
    }

    /// Whether the rows cross their own track, as a path in a plane does, but no drawing or sorted
    /// table. They then often come back long after, or with even steps come far nearer than a step.
    pub(super) fn returns(&self) -> bool {
        let frames = self.squares.len();
        let pairs =
            Vec::from_iter((0..frames).filter_map(|frame| Some((frame, self.nearest(frame, 0)?))));
        let late = pairs.iter().filter(|(frame, other)| frame.abs_diff(*other) > SOON).count();
        let near = self.step_at(5) / NEAR;
        let close =
            pairs.iter().filter(|&&(frame, other)| self.squares[frame][other] < near).count();
        3 * late > frames || (2 * close > frames && self.step_at(9) < JUMP * self.step_at(1))
    }

    /// The middle row of each stretch between jumps that lies apart.
    pub(super) fn stretches_apart(&self) -> impl Iterator<Item = usize> {
        let frames = self.squares.len();
        let far = JUMP * self.step_at(5);
        let jumps = (1..frames).filter(|&frame| self.step(frame) > far);
        let ends = Vec::from_iter([0].into_iter().chain(jumps).chain([frames]));
        let stretches = (1..ends.len()).map(move |next| ends[next - 1]..ends[next]);
        stretches
            .filter(|own| self.lies_apart(own))
            .map(move |own| own.start.midpoint(own.end) * self.rows / frames)
    }

    /// Whether a stretch stays nearer to itself than to the rest, as a run from a far starting point does.
    fn lies_apart(&self, stretch: &Range<usize>) -> bool {
        let lag = (stretch.len() / 4).max(SOON);
        let stays =
            |&frame: &usize| self.nearest(frame, lag).is_some_and(|other| stretch.contains(&other));
        3 * stretch.clone().filter(stays).count() > 2 * stretch.len()
    }
}

/// Whether three successive steps usually span a volume. Those along a curve that fills a sheet do not.
pub(super) fn is_solid(points: &Points) -> bool {
    let spans = |&&row: &&usize| {
        let square = |from: usize, to: usize| points.distance_squared(row + from, points, row + to);
        let cosine = |a: usize, b: usize| {
            let product = square(a, b + 1) + square(a + 1, b) - square(a, b) - square(a + 1, b + 1);
            product / 2.0 / square(a, a + 1).sqrt() / square(b, b + 1).sqrt()
        };
        let [a, b, c] = [cosine(0, 1), cosine(1, 2), cosine(0, 2)];
        1.0 + 2.0 * a * b * c - a * a - b * b - c * c > 0.05
    };
    let starts = sample_rows(points.rows() - 3, FRAMES);
    2 * starts.iter().filter(spans).count() > starts.len()
}
