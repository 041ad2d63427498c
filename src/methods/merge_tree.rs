//! The clusters at every threshold of a grid, as one tree.
//!
//! A node is a cluster at a level where it is new, has grown or has merged. It stays that cluster
//! up to the level of its parent.

use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

use super::forest::Forest;
use super::{Descent, Grid};
use crate::control::{Control, Result, STRETCH};
use crate::neighbors::Index;
use crate::points::{NONE, Radius};
use crate::tiles::gathered;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Node {
    pub(crate) level: usize,
    /// The later node that this one becomes, or [`NONE`].
    pub(crate) parent: u32,
    pub(crate) population: u32,
    /// The cluster's best-ranked row.
    pub(crate) peak: u32,
}

#[derive(Clone)]
pub(crate) struct MergeTree {
    pub(crate) grid: Grid,
    /// The nodes by rising level, then by the rank of their peaks.
    pub(crate) nodes: Vec<Node>,
    /// By row: the first node that holds it, or [`NONE`] if it lies above the last threshold.
    pub(crate) row_nodes: Vec<u32>,
}

impl MergeTree {
    /// Joins rows within `radius`.
    pub(crate) fn build(
        index: &Index,
        (energies, descent): (&[f64], &Descent),
        radius: Radius,
        grid: Grid,
        control: &Control,
    ) -> Result<Self> {
        let forest = Forest::span(index, radius, descent, control)?;
        let ranking = &descent.ranking;
        let start = std::time::Instant::now();
        let basins = gathered(&forest.basins, &ranking.rows);
        let mut builder = MergeTreeBuilder {
            sets: UnionFind::new(forest.basin_count),
            peaks: (0..forest.basin_count as u32).collect(),
            latest: vec![NONE; forest.basin_count],
            nodes: Vec::new(),
        };
        let merge = |edge: &[u32; 2]| (edge[0], edge.map(|rank| basins[rank as usize]));
        let merges: Vec<_> = forest.edges.par_iter().with_min_len(STRETCH).map(merge).collect();
        let mut merges = merges.into_iter().peekable();
        // The nodes overwrite the basins, to save memory.
        let mut rank_nodes = basins;
        let mut done = 0;
        while let Some(&lowest) = ranking.rows.get(done) {
            let level = grid.level_of(energies[lowest as usize]);
            let is_under = |&row: &u32| energies[row as usize] <= grid.threshold(level);
            let end = ranking.rows.partition_point(is_under);
            if level >= grid.levels() || end == done {
                break;
            }
            let joined =
                std::iter::from_fn(|| merges.next_if(|(worse, _)| (*worse as usize) < end));
            let basins = &mut rank_nodes[done..end];
            let rows = &ranking.rows[done..end];
            builder.add_level(level, joined.map(|(_, basins)| basins), basins, rows);
            done = end;
        }
        rank_nodes.truncate(done);
        log::debug!("the merge tree: {:.4} s", start.elapsed().as_secs_f64());
        let node_of = |&rank: &u32| rank_nodes.get(rank as usize).copied().unwrap_or(NONE);
        Ok(Self {
            grid,
            nodes: builder.nodes,
            row_nodes: ranking.ranks.par_iter().map(node_of).collect(),
        })
    }

    /// By row: its cluster at this level, numbered from 1 in the order of the clusters' peaks, or 0.
    pub(crate) fn labels_at(&self, level: usize, Descent { ranking, .. }: &Descent) -> Vec<u32> {
        let present = self.nodes.partition_point(|node| node.level <= level);
        let mut clusters: Vec<usize> =
            (0..present).filter(|&node| self.nodes[node].parent as usize >= present).collect();
        clusters.sort_by_cached_key(|&node| ranking.ranks[self.nodes[node].peak as usize]);
        self.label_rows(clusters)
    }

    /// The nodes at which a branch first has `min_population` rows.
    pub(crate) fn leaves(&self, min_population: usize) -> Vec<usize> {
        let is_large = |node: &Node| node.population as usize >= min_population;
        let mut is_leaf: Vec<bool> = self.nodes.iter().map(is_large).collect();
        for node in self.nodes.iter().filter(|node| is_large(node) && node.parent != NONE) {
            is_leaf[node.parent as usize] = false;
        }
        (0..self.nodes.len()).filter(|&node| is_leaf[node]).collect()
    }

    /// By row: the leaf that holds it, numbered from 1, or 0.
    pub(crate) fn seeds(&self, min_population: usize) -> Vec<u32> {
        self.label_rows(self.leaves(min_population))
    }

    fn label_rows(&self, chosen: Vec<usize>) -> Vec<u32> {
        let labels = self.label_nodes(chosen);
        self.row_nodes
            .par_iter()
            .with_min_len(1 << 14)
            .map(|&node| labels.get(node as usize).copied().unwrap_or(0))
            .collect()
    }

    /// Numbers nodes that do not overlap from 1, and hands each number down to all beneath it.
    fn label_nodes(&self, chosen: Vec<usize>) -> Vec<u32> {
        let mut labels = vec![0; self.nodes.len()];
        (1..).zip(chosen).for_each(|(label, node)| labels[node] = label);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if labels[index] == 0 && node.parent != NONE {
                labels[index] = labels[node.parent as usize];
            }
        }
        labels
    }
}

/// The tree, while levels are being added. Basins are numbered by the rank of their peaks.
struct MergeTreeBuilder {
    sets: UnionFind<u32>,
    /// By root of `sets`: the set's first basin, which stands for it.
    peaks: Vec<u32>,
    /// By basin that stands or stood for a set: the set's latest node.
    latest: Vec<u32>,
    nodes: Vec<Node>,
}

impl MergeTreeBuilder {
    fn leader(&mut self, basin: u32) -> u32 {
        self.peaks[self.sets.find_mut(basin) as usize]
    }

    /// Replaces the `basins` of the new rows, which come by rank, by their nodes. Every merge is due to one of them.
    fn add_level(
        &mut self,
        level: usize,
        merges: impl Iterator<Item = [u32; 2]>,
        basins: &mut [u32],
        rows: &[u32],
    ) {
        let mut changed = Vec::new();
        for ends in merges {
            let [a, b] = ends.map(|basin| self.leader(basin));
            self.sets.union(a, b);
            self.peaks[self.sets.find_mut(a) as usize] = a.min(b);
            changed.extend([a, b]);
        }
        let arrivals: Vec<Vec<Arrival>> = (basins.par_chunks_mut(STRETCH))
            .zip(rows.par_chunks(STRETCH))
            .map(|(basins, rows)| self.arrivals(basins, rows))
            .collect();
        changed.extend(arrivals.iter().flatten().map(|arrival| arrival.leader));
        changed.par_sort_unstable();
        changed.dedup();
        // A set's leader comes before the basins that it has absorbed, and so does its peak.
        for basin in changed {
            let leader = self.leader(basin);
            let child = self.latest[basin as usize];
            if leader == basin {
                self.latest[basin as usize] = self.nodes.len() as u32;
                let peak = self.nodes.get(child as usize).map_or(NONE, |child| child.peak);
                self.nodes.push(Node { level, parent: NONE, population: 0, peak });
            }
            if child != NONE {
                let parent = self.latest[leader as usize];
                self.nodes[child as usize].parent = parent;
                self.nodes[parent as usize].population += self.nodes[child as usize].population;
            }
        }
        for &Arrival { leader, first_row, rows } in arrivals.iter().flatten() {
            let node = &mut self.nodes[self.latest[leader as usize] as usize];
            node.population += rows;
            if node.peak == NONE {
                node.peak = first_row;
            }
        }
        let leaders = basins.par_iter_mut().with_min_len(STRETCH);
        leaders.for_each(|leader| *leader = self.latest[*leader as usize]);
    }

    /// Replaces the basins by their leaders. Most rows join a few large sets, so this is a short list.
    fn arrivals(&self, basins: &mut [u32], rows: &[u32]) -> Vec<Arrival> {
        let (mut arrivals, mut recent) = (Vec::<Arrival>::new(), [0; 64]);
        for (basin, &first_row) in basins.iter_mut().zip(rows) {
            *basin = self.peaks[self.sets.find(*basin) as usize];
            let place = &mut recent[*basin as usize % 64];
            if arrivals.get(*place).is_none_or(|arrival| arrival.leader != *basin) {
                *place = arrivals.len();
                arrivals.push(Arrival { leader: *basin, first_row, rows: 0 });
            }
            arrivals[*place].rows += 1;
        }
        arrivals
    }
}

/// Some of the rows that join a set at one level.
struct Arrival {
    leader: u32,
    first_row: u32,
    rows: u32,
}
