//! Tells whether processes that share some work have the same rows.

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::space::Space;
use crate::control::{Result, require};
use crate::device::{Communicator, short_hex};
use crate::points::{Metric, Radius, Weights};

/// Ranks that read a growing file, or different copies of one, would merge wrong answers.
pub(super) fn ensure_same_rows(communicator: &dyn Communicator, space: &Space) -> Result<()> {
    let own: Vec<u32> = digest(space, &[]).bytes().map(u32::from).collect();
    let mut first = if communicator.rank().index == 0 { own.clone() } else { vec![0; own.len()] };
    communicator.sum(&mut first);
    require!(
        own == first,
        "this rank has read other rows than rank 0\n  All must read the same file, which must not grow meanwhile"
    );
    Ok(())
}

/// The digest of a count, which covers its radii and weights too.
pub(super) fn of_count(space: &Space, radii: &[Radius], weights: Option<&Weights>) -> String {
    let of_rows = digest(space, radii);
    let Some(weights) = weights else { return of_rows };
    let hash =
        Sha256::new_with_prefix(of_rows).chain_update(bytemuck::cast_slice(weights.values()));
    short_hex(&hash.finalize()) + " weighted"
}

/// The digest covers the sorted order too, since that decides which rows a shard holds.
fn digest(space: &Space, radii: &[Radius]) -> String {
    let mut hash = Sha256::new();
    let radii: Vec<f64> = radii.iter().map(|radius| radius.get()).collect();
    for numbers in [&radii, &space.rows.points.periods] {
        hash.update((numbers.len() as u64).to_le_bytes());
        numbers.iter().for_each(|number| hash.update(number.to_le_bytes()));
    }
    let metric = space.rows.points.metric;
    if metric != Metric::Euclidean {
        hash.update(metric.name());
    }
    for tiles in
        [&*space.rows, space.queries()].into_iter().take(if space.is_self_query() { 1 } else { 2 })
    {
        let hash_rows = |rows: &[u32]| -> [u8; 32] {
            let mut bytes = Vec::new();
            for &row in rows {
                bytes.extend(row.to_le_bytes());
                let values = (0..tiles.points.columns())
                    .map(|column| tiles.points.value(row as usize, column));
                bytes.extend(values.flat_map(f64::to_le_bytes));
            }
            Sha256::digest(bytes).into()
        };
        let parts: Vec<_> = tiles.order.par_chunks(1024).map(hash_rows).collect();
        hash.update((tiles.order.len() as u64).to_le_bytes());
        hash.update(parts.as_flattened());
    }
    short_hex(&hash.finalize())
}
