//! The mean under a bell curve. The end rows repeat outwards.

use anyhow::Result;
use rayon::prelude::*;

use super::ChunkStream;
use crate::array::missing::is_missing;
use crate::array::{Sink, as_rows};

/// This many sums stay in the L1 cache.
const PIECE: usize = 1024;

/// The rows on either side that have a weight.
pub(super) fn reach(sigma: f64) -> usize {
    (4.0 * sigma + 0.5) as usize
}

pub(super) fn run(sigma: f64, chunks: ChunkStream, sink: Sink) -> Result<()> {
    let ChunkStream { width, next, .. } = chunks;
    let reach = reach(sigma);
    let weight = |at: usize| libm::exp(-0.5 * (at.abs_diff(reach) as f64 / sigma).powi(2));
    let weights = Vec::from_iter((0..=2 * reach).map(weight));
    let Some(first) = next()? else { return Ok(()) };
    let mut held = [first[..width].repeat(reach), first].concat();
    loop {
        let coming = next()?;
        let last = held.len() - width;
        if coming.is_none() {
            held.extend(held[last..].repeat(reach));
        }
        let means = means(&held, width, &weights);
        sink(as_rows(&means, width))?;
        let Some(coming) = coming else { return Ok(()) };
        held.drain(..means.len());
        held.extend(coming);
    }
}

/// The means of the rows that have all their neighbours among `values`.
fn means(values: &[f64], width: usize, weights: &[f64]) -> Vec<f64> {
    let margin = (weights.len() - 1) * width;
    let mut means = vec![0.0; values.len().saturating_sub(margin)];
    let total = weights.iter().sum();
    let has_holes = values.iter().any(|&value| is_missing(value));
    means.par_chunks_mut(PIECE).enumerate().for_each(|(piece, sums)| {
        let mut totals = [if has_holes { 0.0 } else { total }; PIECE];
        for (step, weight) in weights.iter().enumerate() {
            let terms = sums.iter_mut().zip(&values[piece * PIECE + step * width..]);
            if has_holes {
                for ((sum, value), total) in
                    terms.zip(&mut totals).filter(|own| !is_missing(*own.0.1))
                {
                    (*sum, *total) = (*sum + weight * value, *total + weight);
                }
            } else {
                terms.for_each(|(sum, value)| *sum += weight * value);
            }
        }
        for (sum, total) in sums.iter_mut().zip(totals) {
            *sum = Some(*sum / total).filter(|mean| !mean.is_nan()).unwrap_or(f64::NAN);
        }
    });
    means
}
