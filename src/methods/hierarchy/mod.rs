//! The spanning tree of mutual reachability, and HDBSCAN, which cuts it.

mod basins;
mod condensed;
mod figures;
mod hdbscan;
#[cfg(test)]
pub(super) mod tests;

use anyhow::ensure;
use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

pub(super) use condensed::{Condensed, CondensedBranch, Pruning};
pub(super) use hdbscan::HDBSCAN;
pub use hdbscan::{ClusterSelection, Hdbscan};

use super::cores::Cores;
use super::ranking::Ranking;
use super::{NOISE, PartReader, PartWriter};
use crate::control::{Control, Result, STRETCH};
use crate::neighbors::{Index, Neighbors, split_ranks};
use crate::points::NONE;

pub(super) const LINKS: &str = "spanning_tree.npy";

/// Estimated bytes per row, besides the index, if a branch has at least `least_rows`.
pub(super) fn tree_row_bytes(least_rows: usize) -> usize {
    260 + 400 / least_rows.max(2)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Link {
    pub(super) height_squared: f64,
    pub(super) rows: [u32; 2],
}

/// All that the neighbour searches found. Cutting it into states needs no more of them.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Hierarchy {
    pub(super) cores: Cores,
    /// The edges of the spanning tree, by rising height.
    pub(super) links: Vec<Link>,
}

impl Hierarchy {
    /// Searches the index. Also gives the rows by core distance, and their neighbour lists if those were kept.
    pub(super) fn find(
        index: &Index,
        k: usize,
        control: &Control,
    ) -> Result<(Self, Ranking, Option<Neighbors>)> {
        let columns = index.points().columns();
        // One more neighbour shows whether a row off the list is as near as the k-th.
        let lists = index.lists_to_keep(k + 1, control)?;
        let mut cores = match &lists {
            Some(lists) => Cores::of_lists(lists, k, columns),
            None => {
                Cores::new(&index.ranked_distances(k.div_ceil(2), k, control)?, [0, 1], k, columns)
            }
        };
        let ranking = Ranking::of(&cores.squared);
        let start = std::time::Instant::now();
        let by_row = (&mut cores.squared, &ranking.ranks[..]);
        let edges = index.reachability_tree(by_row, lists.as_ref(), control)?;
        let link = |[height, ranks]: [u64; 2]| {
            let [a, b] = split_ranks(ranks).map(|rank| ranking.rows[rank as usize]);
            Link { height_squared: f64::from_bits(height), rows: [a.min(b), a.max(b)] }
        };
        let links = edges.into_par_iter().with_min_len(STRETCH).map(link).collect();
        log::debug!("the whole tree: {:.4} s", start.elapsed().as_secs_f64());
        Ok((Self::new(cores, links), ranking, lists))
    }

    fn new(mut cores: Cores, links: Vec<Link>) -> Self {
        let lowest = links.get(links.partition_point(|link| link.height_squared == 0.0));
        lowest.inspect(|link| cores.include(link.height_squared));
        Self { cores, links }
    }

    /// By state, with [`NOISE`] first: the highest squared link within it.
    pub(super) fn reaches(&self, states: &[u32]) -> Vec<f64> {
        let mut reaches = vec![0.0; states.iter().copied().max().unwrap_or(NOISE) as usize + 1];
        for Link { height_squared, rows } in &self.links {
            let [a, b] = rows.map(|row| states[row as usize]);
            if a == b {
                reaches[a as usize] = *height_squared;
            }
        }
        reaches
    }

    pub(super) fn save(&self, files: &mut PartWriter) -> anyhow::Result<()> {
        self.cores.save(files)?;
        let cells = |link: &Link| {
            let [a, b] = link.rows.map(|row| files.row_map.number(row as usize) as f64);
            [a, b, link.height_squared]
        };
        files.array(LINKS, &[self.links.len(), 3], self.links.iter().flat_map(cells))
    }

    /// `k` is the number of neighbours that the record gives, if it gives one.
    pub(super) fn load(files: &PartReader, k: Option<usize>) -> anyhow::Result<Self> {
        let rows = files.row_map.rows();
        let cores = Cores::load(files, k)?;
        let cells = files.array(LINKS, [rows - 1, 3])?;
        let mut sets = UnionFind::<u32>::new(rows);
        let mut last = 0.0;
        let link = |(place, &[a, b, height_squared]): (usize, &[f64; 3])| {
            let rows = [a, b].map(|row| files.row(row).unwrap_or(NONE));
            let is_below = |row: u32| {
                cores.squared.get(row as usize).is_some_and(|&core| core <= height_squared)
            };
            let rises = std::mem::replace(&mut last, height_squared) <= height_squared;
            ensure!(
                rises
                    && height_squared.is_finite()
                    && rows.into_iter().all(is_below)
                    && sets.union(rows[0], rows[1]),
                "row {place} is not a link of this tree"
            );
            Ok(Link { height_squared, rows })
        };
        let links =
            files.file(LINKS, |_| cells.as_chunks().0.iter().enumerate().map(link).collect())?;
        Ok(Self::new(cores, links))
    }
}
