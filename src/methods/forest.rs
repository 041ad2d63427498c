//! The spanning forest that says which rows are connected at every threshold at once.
//!
//! An edge joins two rows within the linking radius, and exists from the worse of their ranks on.
//! Edges are never stored. A row with a better-ranked neighbour joins its *basin*, since no edge of
//! the row can exist before that one. Boruvka rounds then connect the basins.

use rayon::prelude::*;

use super::ranking::{Descent, Ranking};
use crate::control::{Control, Result};
use crate::neighbors::Index;
use crate::points::{NONE, Radius};
use crate::tiles::{follow_to_ends, gathered, scattered};

pub(super) struct Forest {
    /// Each row's basin, or [`NONE`] for a row without a rank.
    pub(super) basins: Vec<u32>,
    pub(super) basin_count: usize,
    /// Each edge as the worse and the better rank of its two rows, sorted.
    pub(super) edges: Vec<[u32; 2]>,
    /// Each row's connected component in the finished forest.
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
        let Descent { ranking: Ranking { ranks, .. }, denser: better } = descent;
        let squared = index.metric().squared(radius);
        let is_led = |row: usize| ranks[row] != NONE && better.distances_squared[row] <= squared;
        let peaks =
            follow_to_ends(
                ranks.len(),
                |row| if is_led(row) { better.rows[row] } else { row as u32 },
            );
        let is_peak = |&row: &u32| ranks[row as usize] != NONE && peaks[row as usize] == row;
        let ranked: Vec<u32> = descent.ranking.rows.par_iter().copied().filter(is_peak).collect();
        let basins = gathered(&scattered(ranks.len(), &ranked, |basin| basin as u32), &peaks);
        let basin_count = ranked.len();
        drop((peaks, ranked));
        let (edges, components) =
            index.linking_forest(radius, ranks, (&basins, basin_count), control)?;
        Ok(Self { basins, basin_count, edges, components })
    }
}
