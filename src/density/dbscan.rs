//! DBSCAN: the rows that are dense enough, connected within the radius, and their borders.

use anyhow::Result;
use rayon::prelude::*;

use super::forest::Forest;
use super::{Ranking, by_falling_size};
use crate::neighbors::{Index, NONE, Radius};

/// By row: its population and its cluster. A border row joins its nearest core row.
pub(crate) fn dbscan(
    index: &Index,
    radius: Radius,
    min_points: u32,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let (populations, _) = index.count(&[radius])?.into_raw_vec_and_offset();
    // Any order would do. By density, most rows find a better neighbour, which leaves few basins.
    let sparseness: Vec<f64> =
        populations.par_iter().map(|&population| -f64::from(population)).collect();
    let Ranking { mut rows, mut ranks, .. } = Ranking::new(&sparseness);
    rows.truncate(rows.partition_point(|&row| populations[row as usize] >= min_points));
    ranks.par_iter_mut().filter(|rank| **rank as usize >= rows.len()).for_each(|rank| *rank = NONE);
    // Every core row is below the limit of a row without a rank.
    let better = index.nearest(Some(radius), |row| ranks[row], |row| ranks[row])?;
    let components = Forest::span(index, radius, &rows, &ranks, &better)?.components;
    let cluster_of = |(&component, &core): (&u32, &u32)| match (component, core) {
        (NONE, NONE) => NONE,
        (NONE, core) => components[core as usize],
        _ => component,
    };
    let clusters = components.par_iter().zip(&better.rows).map(cluster_of).collect();
    Ok((populations, by_falling_size(clusters, Some(NONE))))
}
