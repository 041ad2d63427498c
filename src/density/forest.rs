//! The spanning forest that says which rows are connected at every threshold at once.
//!
//! An edge joins two rows within the linking radius, and exists from the worse of their ranks on.
//! Edges are never stored. A row with a better-ranked neighbour joins its *basin*, since no edge of
//! the row can exist before that one. Boruvka rounds then connect the basins.

use rayon::prelude::*;

use super::ranking::{Descent, Ranking};
use crate::control::{Control, Result};
use crate::neighbors::{Edge, Index, span};
use crate::points::{NONE, Radius};

pub(super) struct Forest {
    /// By row; [`NONE`] for rows without a rank.
    pub(super) basins: Vec<u32>,
    pub(super) basin_count: usize,
    /// In the order of their rows' worse rank, and then of the better one.
    pub(super) edges: Vec<Edge<[u32; 2]>>,
    /// By row: equal for rows that are connected in the end.
    pub(super) components: Vec<u32>,
}

impl Forest {
    /// Rows of the rank [`NONE`] take no part. A denser row counts only if it is within the radius.
    pub(super) fn span(
        index: &Index,
        radius: Radius,
        descent: &Descent,
        control: &Control,
    ) -> Result<Self> {
        let Descent { ranking: Ranking { rows, ranks, .. }, denser: better } = descent;
        let squared = index.gauge().squared(radius);
        let leads_to = |&row: &u32| {
            let is_near = better.distances_squared[row as usize] <= squared;
            if is_near { ranks[better.rows[row as usize] as usize] } else { NONE }
        };
        let mut by_rank: Vec<u32> = rows.par_iter().map(leads_to).collect();
        let mut basin_count = 0;
        for rank in 0..by_rank.len() {
            by_rank[rank] = by_rank.get(by_rank[rank] as usize).copied().unwrap_or_else(|| {
                basin_count += 1;
                basin_count - 1
            });
        }
        let basins: Vec<u32> = ranks
            .par_iter()
            .map(|&rank| by_rank.get(rank as usize).copied().unwrap_or(NONE))
            .collect();
        let (mut components, basin_count) = (basins.clone(), basin_count as usize);
        let edge = |(row, rank): (usize, u32)| {
            let order = [rank.max(ranks[row]), rank.min(ranks[row])];
            Edge { order, rows: [row as u32, rows[rank as usize]] }
        };
        let closed = index.close_up(Some(radius), control)?;
        let index = closed.as_ref().unwrap_or(index);
        let edges = span(&mut components, basin_count, control, |components, asks, _| {
            let found = index.link(radius, ranks, components, asks, control)?.into_par_iter();
            asks.fill(false);
            Ok(found.enumerate().filter(|&(_, rank)| rank != NONE).map(edge).collect())
        })?;
        Ok(Self { basins, basin_count, edges, components })
    }
}
