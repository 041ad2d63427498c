//! The spanning forest that says which rows are connected at every threshold at once.
//!
//! An edge joins two rows within the linking radius, and exists from the worse of their ranks on.
//! Edges are never stored. A row with a better-ranked neighbour joins its *basin*, since no edge of
//! the row can exist before that one. Boruvka rounds then connect the basins.

use anyhow::Result;
use log::debug;
use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

use crate::neighbors::{Index, NONE, Nearest, Radius};

pub(super) struct Forest {
    /// By row; [`NONE`] for rows without a rank.
    pub(super) basins: Vec<u32>,
    pub(super) basin_count: usize,
    /// By rising rank.
    pub(super) merges: Vec<Merge>,
    /// By row: equal for rows that are connected in the end.
    pub(super) components: Vec<u32>,
}

pub(super) struct Merge {
    pub(super) rank: u32,
    pub(super) basins: [u32; 2],
}

impl Forest {
    /// `rows` lists the rows that take part, by rank; the others have the rank [`NONE`]. `better`
    /// gives rows a better-ranked row, which counts only if it is within the radius.
    pub(super) fn span(
        index: &Index,
        radius: Radius,
        rows: &[u32],
        ranks: &[u32],
        better: &Nearest,
    ) -> Result<Self> {
        let leads_to = |&row: &u32| {
            let is_near = better.distances_squared[row as usize] <= radius.squared();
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
        let mut forest = Self {
            components: basins.clone(),
            basins,
            basin_count: basin_count as usize,
            merges: Vec::new(),
        };
        forest.connect(index, radius, rows, ranks)?;
        forest.merges.sort_by_key(|merge| merge.rank);
        Ok(forest)
    }

    fn connect(
        &mut self,
        index: &Index,
        radius: Radius,
        rows: &[u32],
        ranks: &[u32],
    ) -> Result<()> {
        let mut sets = UnionFind::<u32>::new(self.basin_count);
        // A row with no neighbour in another component never gains one, and a row's best such
        // neighbour stays the best until it joins the row's component. Only then is it asked again.
        let mut asks: Vec<bool> = ranks.par_iter().map(|&rank| rank != NONE).collect();
        let mut edges: Vec<[u32; 2]> = Vec::new();
        while self.merges.len() + 1 < self.basin_count {
            if asks.contains(&true) {
                let found = index.link(radius, ranks, &self.components, |row| asks[row])?;
                let with_neighbour =
                    found.into_par_iter().enumerate().filter(|&(_, rank)| rank != NONE);
                edges.par_extend(
                    with_neighbour.map(|(row, rank)| [row as u32, rows[rank as usize]]),
                );
            }
            debug!(
                "{} components, {} rows border on another",
                self.basin_count - self.merges.len(),
                edges.len()
            );
            if edges.is_empty() {
                break;
            }
            // The order must be total, or components that choose at once could close a cycle.
            let mut least = vec![[NONE; 2]; self.basin_count];
            for &[row, other] in &edges {
                let (a, b) = (ranks[row as usize], ranks[other as usize]);
                let slot = &mut least[self.components[row as usize] as usize];
                *slot = (*slot).min([a.max(b), a.min(b)]);
            }
            for ends in least.into_iter().filter(|ends| ends[0] != NONE) {
                let basins = ends.map(|rank| self.basins[rows[rank as usize] as usize]);
                if sets.union(basins[0], basins[1]) {
                    self.merges.push(Merge { rank: ends[0], basins });
                }
            }
            let roots: Vec<u32> =
                (0..self.basin_count as u32).map(|basin| sets.find_mut(basin)).collect();
            self.components
                .par_iter_mut()
                .filter(|label| **label != NONE)
                .for_each(|label| *label = roots[*label as usize]);
            asks.fill(false);
            edges.retain(|&[row, other]| {
                asks[row as usize] =
                    self.components[row as usize] == self.components[other as usize];
                !asks[row as usize]
            });
        }
        Ok(())
    }
}
