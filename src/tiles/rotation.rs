//! Turns the directions in which the data spreads most into its leading columns.
//!
//! The rotation is a product of reflections, so it preserves distances however poor the estimate of
//! those directions. Nothing here fuses or reorders a sum: every machine gets the same bits.

use rayon::prelude::*;

use super::LEAF;

/// Rounds of subspace iteration. The directions steer culling only, so rough ones do.
const ROUNDS: usize = 3;

/// Reflection `k` is in the plane with this normal, which starts at column `k` and has length √2.
pub(super) struct Rotation {
    normals: Vec<Vec<f64>>,
}

impl Rotation {
    /// Finds `count` directions in a sample of centred rows, each scaled to unit length.
    pub(super) fn fit(mut sample: Vec<Vec<f64>>, columns: usize, count: usize) -> Self {
        sample.iter_mut().for_each(|row| resize_to(row, 1.0));
        let mut random = fastrand::Rng::with_seed(1);
        let mut directions: Vec<Vec<f64>> =
            (0..count).map(|_| (0..columns).map(|_| random.f64() - 0.5).collect()).collect();
        for _ in 1..ROUNDS {
            let rotation = Self::onto_axes(spread_along(&sample, &directions));
            directions = (0..count).map(|axis| rotation.source_of(axis, columns)).collect();
        }
        Self::onto_axes(spread_along(&sample, &directions))
    }

    /// The reflections of a Householder QR factorisation.
    fn onto_axes(directions: Vec<Vec<f64>>) -> Self {
        let mut normals: Vec<Vec<f64>> = Vec::new();
        for (axis, mut direction) in directions.into_iter().enumerate() {
            for (first, normal) in normals.iter().enumerate() {
                reflect(&mut direction[first..], normal);
            }
            let mut normal = direction.split_off(axis);
            resize_to(&mut normal, 1.0);
            normal[0] += 1_f64.copysign(normal[0]);
            resize_to(&mut normal, std::f64::consts::SQRT_2);
            normals.push(normal);
        }
        Self { normals }
    }

    /// The unit vector that is turned into this axis.
    pub(super) fn source_of(&self, axis: usize, columns: usize) -> Vec<f64> {
        let mut vector = vec![0.0; columns];
        vector[axis] = 1.0;
        for (first, normal) in self.normals.iter().enumerate().rev() {
            reflect(&mut vector[first..], normal);
        }
        vector
    }

    #[inline(always)]
    pub(super) fn apply(&self, lanes: &mut [[f64; LEAF]]) {
        for (first, normal) in self.normals.iter().enumerate() {
            let mut along = [0.0; LEAF];
            for (column, weight) in lanes[first..].iter().zip(normal) {
                for lane in 0..LEAF {
                    along[lane] += column[lane] * weight;
                }
            }
            for (column, weight) in lanes[first..].iter_mut().zip(normal) {
                for lane in 0..LEAF {
                    column[lane] -= along[lane] * weight;
                }
            }
        }
    }
}

/// The sample's scatter matrix times each direction.
fn spread_along(sample: &[Vec<f64>], directions: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let multiply = |direction: &Vec<f64>| {
        let mut product = vec![0.0; direction.len()];
        for row in sample {
            let weight = dot(row, direction);
            product.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
        }
        product
    };
    directions.par_iter().map(multiply).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn reflect(vector: &mut [f64], normal: &[f64]) {
    let along = dot(vector, normal);
    vector.iter_mut().zip(normal).for_each(|(value, weight)| *value -= along * weight);
}

/// A vector too short to have a direction becomes zero.
fn resize_to(vector: &mut [f64], length: f64) {
    let present = dot(vector, vector).sqrt();
    let factor = if present > 1e-100 { length / present } else { 0.0 };
    vector.iter_mut().for_each(|value| *value *= factor);
}
