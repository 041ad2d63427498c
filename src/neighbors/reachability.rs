//! The minimum spanning tree of mutual reachability: an edge's height is the greatest of its rows'
//! distance and their two core distances.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

use super::bridges::Bridges;
use super::queries::search::{Reachability, lower};
use super::spanning::{Edge, Graph, Joins, NO_EDGE, UNKNOWN, join_ranks, span};
use super::{Index, Neighbors};
use crate::control::{Control, Result, STRETCH};
use crate::points::NONE;
use crate::tiles::{gathered, inverse};

/// All slices but `positions` are indexed by position.
struct ReachabilityGraph<'a> {
    index: &'a Index<'a>,
    /// The horizon is squared, like the cores and the heights.
    horizon: f64,
    cores: &'a [f64],
    /// The height of each row's least edge out of its component, or a lower bound while unknown.
    heights: Vec<f64>,
    ranks: &'a [u32],
    /// The position of each rank.
    positions: Vec<u32>,
    /// The search that takes over once no edge is left within the horizon.
    bridges: Option<Bridges<'a>>,
    control: &'a Control,
}

impl Index<'_> {
    /// The tree's edges in rising order: the bits of a squared height, then the lower and the
    /// higher rank of the two rows. `by_row` has the squared cores, and ranks that rise with them.
    /// `lists` may spare the first round.
    ///
    /// The cores may be freed meanwhile, to save memory. They are restored unless this fails.
    pub(crate) fn reachability_tree(
        &self,
        by_row: (&mut Vec<f64>, &[u32]),
        lists: Option<&Neighbors>,
        control: &Control,
    ) -> Result<Vec<Edge>> {
        Ok(self.reachability_joins(by_row, lists, control)?.into_edges())
    }

    fn reachability_joins(
        &self,
        (lent, ranks): (&mut Vec<f64>, &[u32]),
        lists: Option<&Neighbors>,
        control: &Control,
    ) -> Result<Joins> {
        let closed = self.compress_gaps(None, control)?;
        let index = closed.as_ref().unwrap_or(self);
        let rows = lent.len();
        let tiles = &index.space.rows;
        let horizon = index.space.normalization.horizon;
        let horizon = horizon.map_or(f64::INFINITY, |horizon| horizon * horizon);
        let mut joins = Joins::new(rows);
        // A list may reach beyond the horizon, where bridges settle ties in their own way.
        let mut components = match lists.filter(|_| closed.is_none()) {
            Some(lists) => gathered(&join_listed(lists, lent, ranks, &mut joins), &tiles.order),
            None => (0..rows as u32).into_par_iter().collect(),
        };
        let cores = &gathered(lent, &tiles.order)[..];
        let ranks = &gathered(ranks, &tiles.order);
        let graph = |bridges| {
            let heights = cores.par_iter().copied().collect();
            let positions = inverse(ranks);
            ReachabilityGraph { index, horizon, cores, heights, ranks, positions, bridges, control }
        };
        let start = (&mut components, joins.count);
        match index.span_at_once((ranks, Some(cores)), horizon, start, control)? {
            Some(later) => joins.append(later),
            None => {
                // The caller's cores are freed, since memory peaks in the host's rounds.
                *lent = Vec::new();
                span(&mut graph(None), &mut components, &mut joins, control)?;
                *lent = gathered(cores, &inverse(&tiles.order));
            }
        }
        if joins.count > 1 {
            span(
                &mut graph(Some(Bridges::new(tiles, cores))),
                &mut components,
                &mut joins,
                control,
            )?;
        }
        Ok(joins)
    }
}

/// A round with no search. A row joins by its least listed edge if that is lower than the distance
/// of its list's last row, since no row off the list can then offer less. All slices are indexed by
/// row. Returns the components.
///
/// Equal rows either all join or all wait, and other rows choose only the lowest of them, as
/// [`Index::reach`] needs.
fn join_listed(lists: &Neighbors, cores: &[f64], ranks: &[u32], joins: &mut Joins) -> Vec<u32> {
    let choose = |row: usize| {
        let distances = lists.distances_squared(row);
        let edges = lists.rows(row).iter().zip(distances).map(|(&other, distance)| {
            let height = distance.max(cores[row]).max(cores[other as usize]);
            (edge_between(height, ranks[row], ranks[other as usize]), other)
        });
        match edges.min().zip(distances.last()) {
            Some(((edge, other), farthest)) if edge[0] < farthest.to_bits() => (other, edge),
            _ => (row as u32, NO_EDGE),
        }
    };
    let (choices, edges): (Vec<_>, _) =
        (0..cores.len()).into_par_iter().with_min_len(STRETCH).map(choose).unzip();
    joins.add(&choices, edges)
}

fn edge_between(height: f64, a: u32, b: u32) -> Edge {
    [height.to_bits(), join_ranks(a.min(b), a.max(b))]
}

impl Graph for ReachabilityGraph<'_> {
    fn search(&mut self, components: &[u32], count: usize, others: &mut [u32]) -> Result<()> {
        let Some(bridges) = &self.bridges else {
            return self.search_near(components, count, others);
        };
        // Any of several equally high bridges may be found, so some could close a cycle.
        let mut sets = UnionFind::<u32>::new(count);
        others.fill(UNKNOWN);
        for (height, [own, other]) in bridges.least(components, self.control)? {
            if sets.union(components[own as usize], components[other as usize]) {
                (others[own as usize], self.heights[own as usize]) = (other, height);
            }
        }
        Ok(())
    }

    fn edge(&self, at: usize, other: u32) -> Edge {
        edge_between(self.heights[at], self.ranks[at], self.ranks[other as usize])
    }
}

impl ReachabilityGraph<'_> {
    /// For each component, the bits of a squared height that its least edge does not exceed.
    fn ceilings(&self, components: &[u32], count: usize, others: &[u32]) -> Vec<AtomicU64> {
        let ceilings: Vec<_> =
            rayon::iter::repeat_n(self.horizon.to_bits(), count).map(AtomicU64::new).collect();
        let ceiling_of = |at: usize| &ceilings[components[at] as usize];
        (0..others.len()).into_par_iter().with_min_len(STRETCH).for_each(|at| {
            if others[at] < UNKNOWN {
                lower(ceiling_of(at), self.heights[at]);
            }
            // Rows that lie side by side in the sorted order give every component some edge.
            if at > 0 && components[at - 1] != components[at] {
                let distance = self.index.space.distance_squared(at - 1, at);
                let height = distance.max(self.cores[at - 1].max(self.cores[at]));
                [at - 1, at].into_iter().for_each(|at| lower(ceiling_of(at), height));
            }
        });
        ceilings
    }

    fn search_near(&mut self, components: &[u32], count: usize, others: &mut [u32]) -> Result<()> {
        let ceilings = self.ceilings(components, count, others);
        let may_win = |at: usize| {
            others[at] == UNKNOWN
                && self.heights[at].to_bits() <= ceilings[components[at] as usize].load(Relaxed)
        };
        let asked: Vec<bool> =
            (0..others.len()).into_par_iter().with_min_len(STRETCH).map(may_win).collect();
        let reachability = Reachability { cores: self.cores, ceilings: &ceilings };
        let found = self.index.reach(
            reachability,
            self.ranks,
            components,
            &|at| asked[at],
            self.control,
        )?;
        let rows = others.par_iter_mut().zip(&mut self.heights).enumerate().with_min_len(STRETCH);
        rows.filter(|&(at, _)| asked[at]).for_each(|(at, (other, height))| {
            let (rank, bound) = found.at(at);
            *height = height.max(bound);
            *other = match rank {
                NONE if bound < self.horizon => UNKNOWN,
                NONE => NONE,
                rank => self.positions[rank as usize],
            };
        });
        Ok(())
    }
}
