//! Checks that a reused file fits the coordinates, allowing for the old tool's precision.

use rayon::prelude::*;

use crate::points::Points;

/// Only a few frames are recounted, as each costs a pass over all frames.
const RECOUNTED_FRAMES: usize = 12;
/// The rounding error of a key, which is written with five decimals.
const KEY_ROUNDING: f64 = 5e-6;
const ENERGY_TOLERANCE: f64 = 0.01;

/// How far single precision and six digits may move this distance from a frame.
fn tolerance(points: &Points, frame: usize, distance: f64) -> f64 {
    let magnitude: f64 =
        (0..points.columns()).map(|column| points.value(frame, column).abs()).sum();
    1e-4 * distance + 1e-6 * magnitude
}

pub(super) fn is_distance(points: &Points, frame: usize, other: usize, squared: f64) -> bool {
    let distance = points.distance_squared(frame, points, other).sqrt();
    (distance - squared.sqrt()).abs() <= tolerance(points, frame, distance)
}

/// Recounts the neighbours of a few frames. If the energies belong to these points, free energy
/// plus ln(population) is the same for all.
pub(crate) fn energies_fit(energies: &[f64], points: &Points, radius: f64) -> bool {
    let frames = energies.len();
    let bounds = |sample: usize| {
        let frame = (2 * sample + 1) * frames / (2 * RECOUNTED_FRAMES);
        let tolerance = KEY_ROUNDING + tolerance(points, frame, radius);
        let radii_squared = [(radius - tolerance).max(0.0).powi(2), (radius + tolerance).powi(2)];
        let mut counts = [0_u32; 2];
        for other in 0..frames {
            let squared = points.distance_squared(frame, points, other);
            counts = [0, 1].map(|side| counts[side] + u32::from(squared <= radii_squared[side]));
        }
        counts.map(|count| energies[frame] + f64::from(count).ln())
    };
    let [least, most] = (0..RECOUNTED_FRAMES)
        .into_par_iter()
        .map(bounds)
        .reduce(|| [f64::MIN, f64::MAX], |a, b| [a[0].max(b[0]), a[1].min(b[1])]);
    least <= most + ENERGY_TOLERANCE
}
