//! The first few principal components by subspace iteration, in time that grows only as the columns do.

use rayon::prelude::*;

use crate::points::{Circles, Points};

const ROUNDS: usize = 16;
/// The axes are fitted to as many rows as have so many values, within these limits.
const SAMPLE_VALUES: usize = 1 << 20;
const SAMPLE_ROWS: [usize; 2] = [200, 10_000];

/// How many rows [`leading_components`] needs.
pub(crate) fn sample_size(points: &Points) -> usize {
    (SAMPLE_VALUES / points.columns()).clamp(SAMPLE_ROWS[0], SAMPLE_ROWS[1]).min(points.rows())
}

/// Each row's `count` components, along axes that are fitted to the rows of a `sample`. A component
/// is 0 if the sample has no further direction.
pub(crate) fn leading_components(points: &Points, sample: &[usize], count: usize) -> Vec<f64> {
    let circles = Circles(points.periods.clone());
    let width = circles.width();
    let unwrapped = |rows: &[usize]| {
        let mut values = vec![0.0; rows.len() * points.columns()];
        let lines = values.chunks_mut(points.columns());
        rows.iter().zip(lines).for_each(|(&row, line)| points.copy_row(row, line));
        circles.unwrap(&values)
    };
    let mut centred = unwrapped(sample);
    let mut mean = vec![0.0; width];
    centred.chunks(width).for_each(|row| add(&mut mean, 1.0 / sample.len() as f64, row));
    centred.chunks_mut(width).for_each(|row| add(row, -1.0, &mean));
    // With values up to 1, no square overflows.
    let largest = centred.iter().fold(f64::MIN_POSITIVE, |most, own| most.max(own.abs()));
    centred.iter_mut().for_each(|value| *value /= largest);

    let mut random = fastrand::Rng::with_seed(0);
    let mut axes = Vec::from_iter((0..count * width).map(|_| random.f64() - 0.5));
    for _ in 0..ROUNDS {
        let images = |rows: &[f64]| {
            let mut images = vec![0.0; axes.len()];
            for row in rows.chunks(width) {
                let pairs = images.chunks_mut(width).zip(axes.chunks(width));
                pairs.for_each(|(image, axis)| add(image, dot(row, axis), row));
            }
            images
        };
        let parts: Vec<_> = centred.par_chunks(64 * width).map(images).collect();
        axes.fill(0.0);
        parts.iter().for_each(|part| add(&mut axes, 1.0, part));
        make_orthonormal(&mut axes, width);
    }
    let project = |rows: Vec<usize>| {
        let mut values = unwrapped(&rows);
        values.chunks_mut(width).for_each(|row| add(row, -1.0, &mean));
        let along = |row| axes.chunks(width).map(move |axis| dot(row, axis));
        Vec::from_iter(values.chunks(width).flat_map(along))
    };
    (0..points.rows()).into_par_iter().chunks(64).flat_map_iter(project).collect()
}

fn make_orthonormal(axes: &mut [f64], width: usize) {
    for start in (0..axes.len()).step_by(width) {
        let (earlier, rest) = axes.split_at_mut(start);
        let axis = &mut rest[..width];
        let before = dot(axis, axis);
        earlier.chunks(width).for_each(|other| add(axis, -dot(axis, other), other));
        let square = dot(axis, axis);
        // What is left of an axis within the earlier ones is only rounding.
        let factor = if square > 1e-20 * before { 1.0 / square.sqrt() } else { 0.0 };
        axis.iter_mut().for_each(|value| *value *= factor);
    }
}

fn add(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// Sums in lanes, so that the loop is vectorised.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, rest_of_a), (b, rest_of_b)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    lanes.into_iter().chain(rest_of_a.iter().zip(rest_of_b).map(|(a, b)| a * b)).sum()
}
