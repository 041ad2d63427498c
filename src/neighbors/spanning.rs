//! Boruvka's rounds, which find the minimum spanning forest of a graph with no stored edges.
//!
//! Rows are indexed by position, so that the ends of an edge lie near each other in memory.

use std::sync::atomic::Ordering::Relaxed;

use log::debug;
use rayon::prelude::*;

use crate::control::{Control, Result, STRETCH};
use crate::points::NONE;
use crate::tiles::{atomics, follow_to_ends, number_ends, plain, sorted_pairs};

/// Marks a row whose least edge has yet to be sought. [`NONE`] marks a row that has none.
pub(super) const UNKNOWN: u32 = NONE - 1;

/// An edge's sort key. Keys are distinct, or components that choose at once could close a cycle.
pub(crate) type Edge = [u64; 2];
/// A key above that of any edge.
pub(super) const NO_EDGE: Edge = [u64::MAX; 2];

/// Two ranks as a word of an [`Edge`].
pub(super) fn join_ranks(first: u32, second: u32) -> u64 {
    u64::from(first) << 32 | u64::from(second)
}

pub(crate) fn split_ranks(word: u64) -> [u32; 2] {
    [(word >> 32) as u32, word as u32]
}

/// The edges so far, and the `count` of the components that they leave.
pub(super) struct Joins {
    pub(super) count: usize,
    /// The edges of each round, with [`NO_EDGE`] for components that added none.
    edges: Vec<Vec<Edge>>,
}

impl Joins {
    pub(super) fn new(count: usize) -> Self {
        Self { count, edges: Vec::new() }
    }

    /// Joins each component to its choice, by its least edge. Returns their new numbers, from 0.
    pub(super) fn add(&mut self, choices: &[u32], mut edges: Vec<Edge>) -> Vec<u32> {
        // Two components that choose each other chose one edge, and the lower becomes the root.
        let parent = |own: usize| match choices[own] {
            other if choices[other as usize] as usize == own => other.min(own as u32),
            other => other,
        };
        let mut numbers = follow_to_ends(self.count, parent);
        let entries = edges.par_iter_mut().zip(&numbers).enumerate().with_min_len(STRETCH);
        entries
            .filter(|(own, (_, root))| **root as usize == *own)
            .for_each(|(_, (edge, _))| *edge = NO_EDGE);
        self.edges.push(edges);
        self.count = number_ends(&mut numbers);
        debug!("{} components become {}", choices.len(), self.count);
        numbers
    }

    /// Appends rounds that continued from these components.
    pub(super) fn append(&mut self, later: Self) {
        self.count = later.count;
        self.edges.extend(later.edges);
    }

    /// All edges, in rising order.
    pub(super) fn into_edges(self) -> Vec<Edge> {
        let mut rounds = self.edges.into_iter();
        let first = rounds.next().unwrap_or_default();
        let later = Vec::from_iter(rounds.flatten().filter(|&edge| edge != NO_EDGE));
        let edge = |at: usize| *first.get(at).unwrap_or_else(|| &later[at - first.len()]);
        let mut edges = sorted_pairs(first.len() + later.len(), edge);
        edges.truncate(edges.partition_point(|&edge| edge < NO_EDGE));
        edges
    }
}

pub(super) trait Graph: Sync {
    /// Replaces each [`UNKNOWN`] by the other end of that row's least edge out of its component. It
    /// may leave one whose component has a lesser edge.
    fn search(&mut self, components: &[u32], count: usize, others: &mut [u32]) -> Result<()>;

    /// The sort key of an edge that the search has found.
    fn edge(&self, at: usize, other: u32) -> Edge;
}

/// Runs rounds while any components can be joined. `components` has each row's component, or
/// [`NONE`] for a row that takes no part, and ends up equal for rows that are connected.
pub(super) fn span(
    graph: &mut impl Graph,
    components: &mut [u32],
    joins: &mut Joins,
    control: &Control,
) -> Result<()> {
    // A row with no edge out of its component never gains one, and a row's least such edge stays the
    // least until its two ends are joined. Only then is the row asked again.
    let mut others: Vec<u32> =
        components.par_iter().map(|&own| if own == NONE { NONE } else { UNKNOWN }).collect();
    while let count @ 2.. = joins.count {
        control.check()?;
        control.work().rounds += 1;
        if others.par_chunks(STRETCH).any(|others| others.contains(&UNKNOWN)) {
            graph.search(components, count, &mut others)?;
        }
        let least = least_edges(graph, components, count, &others);
        let choose = |(own, at): (usize, u32)| match others.get(at as usize) {
            None => (own as u32, NO_EDGE),
            Some(&other) => (components[other as usize], graph.edge(at as usize, other)),
        };
        let (choices, edges): (Vec<_>, _) =
            least.into_par_iter().enumerate().with_min_len(STRETCH).map(choose).unzip();
        let numbers = joins.add(&choices, edges);
        if joins.count == count {
            break;
        }
        let members = components.par_iter_mut().with_min_len(STRETCH).filter(|own| **own != NONE);
        members.for_each(|own| *own = numbers[*own as usize]);
        others.par_iter_mut().zip(&*components).with_min_len(STRETCH).for_each(|(other, &own)| {
            if *other < UNKNOWN && components[*other as usize] == own {
                *other = UNKNOWN;
            }
        });
    }
    Ok(())
}

/// For each component, the position that has its least edge, or [`NONE`].
fn least_edges(graph: &impl Graph, components: &[u32], count: usize, others: &[u32]) -> Vec<u32> {
    let least = atomics(count, NONE);
    let order = |at: usize| graph.edge(at, others[at]);
    let known =
        (0..others.len()).into_par_iter().with_min_len(STRETCH).filter(|&at| others[at] < UNKNOWN);
    known.for_each(|at| {
        let improve =
            |best: u32| (best == NONE || order(at) < order(best as usize)).then_some(at as u32);
        let _ = least[components[at] as usize].fetch_update(Relaxed, Relaxed, improve);
    });
    plain(least)
}
