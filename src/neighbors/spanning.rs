//! Boruvka's rounds, which find the least spanning forest of a graph whose edges are never stored.

use log::debug;
use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

use crate::control::{Control, Result};
use crate::points::NONE;

/// No other pair of rows has its `order`, or components that choose at once could close a cycle.
#[derive(Clone, Copy)]
pub(crate) struct Edge<O> {
    pub(crate) order: O,
    /// The row that found it, and the other.
    pub(crate) rows: [u32; 2],
}

/// Joins `count` components, and gives the edges that did so, in order. `components` has each row's,
/// or [`NONE`] for a row that takes no part, and ends up equal for rows that are connected. The
/// components are numbered anew in each round, from 0.
///
/// `least_edges(components, asks, known)` gives, for each row that asks, its least edge out of its
/// component, and clears `asks`. It may leave a row asking whose component has a lesser edge, among
/// those or the `known` ones.
pub(crate) fn span<O: Copy + Ord + Send + Sync>(
    components: &mut [u32],
    mut count: usize,
    control: &Control,
    mut least_edges: impl FnMut(&[u32], &mut [bool], &[Edge<O>]) -> Result<Vec<Edge<O>>>,
) -> Result<Vec<Edge<O>>> {
    // A row with no edge out of its component never gains one, and a row's least such edge stays the
    // least until its two ends are joined. Only then is the row asked again.
    let mut asks: Vec<bool> = components.par_iter().map(|&component| component != NONE).collect();
    let (mut edges, mut forest) = (Vec::new(), Vec::with_capacity(count));
    while count > 1 {
        let start = std::time::Instant::now();
        control.check()?;
        control.work().rounds += 1;
        if asks.contains(&true) {
            let found = least_edges(components, &mut asks, &edges)?;
            if edges.is_empty() { edges = found } else { edges.par_extend(found) }
        }
        debug!("{} components, {} rows border on another", count, edges.len());
        if edges.is_empty() {
            break;
        }
        let mut least: Vec<Option<&Edge<O>>> = vec![None; count];
        for edge in &edges {
            let best = least[components[edge.rows[0] as usize] as usize].get_or_insert(edge);
            *best = std::cmp::min_by_key(*best, edge, |edge| edge.order);
        }
        let mut sets = UnionFind::<u32>::new(count);
        let ends =
            |edge: &Edge<O>, components: &[u32]| edge.rows.map(|row| components[row as usize]);
        forest.extend(least.into_iter().flatten().copied().filter(|edge| {
            let [a, b] = ends(edge, components);
            sets.union(a, b)
        }));
        let (roots, mut numbers) = (sets.into_labeling(), vec![0; count]);
        count = 0;
        for (_, &root) in roots.iter().enumerate().filter(|&(set, &root)| set == root as usize) {
            numbers[root as usize] = count as u32;
            count += 1;
        }
        let members = components.par_iter_mut().filter(|component| **component != NONE);
        members.for_each(|component| *component = numbers[roots[*component as usize] as usize]);
        let is_inside: Vec<bool> = edges
            .par_iter()
            .map(|edge| matches!(ends(edge, components), [a, b] if a == b))
            .collect();
        let mut is_inside = is_inside.into_iter();
        edges.retain(|edge| {
            let is_inside = is_inside.next() == Some(true);
            asks[edge.rows[0] as usize] |= is_inside;
            !is_inside
        });
        edges.shrink_to_fit();
        debug!("a round: {:.4} s", start.elapsed().as_secs_f64());
    }
    forest.par_sort_unstable_by_key(|edge| edge.order);
    Ok(forest)
}
