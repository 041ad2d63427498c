//! Boruvka's rounds, which find the least spanning forest of a graph whose edges are never stored.
//!
//! Everything goes by position, so that the ends of an edge lie near each other in memory.

use std::sync::atomic::Ordering::Relaxed;

use log::debug;
use rayon::prelude::*;

use crate::control::{Control, Result};
use crate::points::NONE;
use crate::tiles::{atomics, follow_to_ends, number_ends, plain};

/// In place of the other end of a row's least edge: it has yet to be sought. [`NONE`] says there is none.
pub(super) const UNKNOWN: u32 = NONE - 1;
const STRETCH: usize = 1 << 12;

pub(super) trait Graph: Sync {
    /// No two edges have the same, or components that choose at once could close a cycle.
    type Order: Copy + Ord + Send + Sync;
    /// Beyond that of any edge.
    const LAST: Self::Order;

    /// Replaces each [`UNKNOWN`] by the other end of that row's least edge out of its component. It
    /// may leave one whose component has a lesser edge.
    fn search(&mut self, components: &[u32], count: usize, others: &mut [u32]) -> Result<()>;

    /// Of an edge that the search has found.
    fn order(&self, at: usize, other: u32) -> Self::Order;
}

/// Joins `count` components, and gives the edges that did so, in order. `components` has each row's,
/// or [`NONE`] for a row that takes no part, and ends up equal for rows that are connected. The
/// components are numbered anew in each round, from 0.
pub(super) fn span<G: Graph>(
    graph: &mut G,
    components: &mut [u32],
    mut count: usize,
    control: &Control,
) -> Result<Vec<G::Order>> {
    // A row with no edge out of its component never gains one, and a row's least such edge stays the
    // least until its two ends are joined. Only then is the row asked again.
    let mut others: Vec<u32> =
        components.par_iter().map(|&own| if own == NONE { NONE } else { UNKNOWN }).collect();
    let mut forest = Vec::with_capacity(count + count / 4);
    while count > 1 {
        let start = std::time::Instant::now();
        control.check()?;
        control.work().rounds += 1;
        if others.par_chunks(STRETCH).any(|others| others.contains(&UNKNOWN)) {
            graph.search(components, count, &mut others)?;
        }
        let least = least_edges(graph, components, count, &others);
        let choice = |own: usize| match least[own] {
            NONE => own,
            at => components[others[at as usize] as usize] as usize,
        };
        // Two that choose each other have chosen one edge, and the lower of them stays.
        let parent = |own: usize| {
            if choice(choice(own)) == own { own.min(choice(own)) } else { choice(own) }
        };
        let mut numbers = follow_to_ends(count, |own| parent(own) as u32);
        let edge = |(own, (&root, &at)): (usize, (&u32, &u32))| match root as usize == own {
            true => G::LAST,
            false => graph.order(at as usize, others[at as usize]),
        };
        forest
            .par_extend(numbers.par_iter().zip(&least).enumerate().with_min_len(STRETCH).map(edge));
        let before = std::mem::replace(&mut count, number_ends(&mut numbers));
        debug!("{before} components become {count}");
        if count == before {
            break;
        }
        let members = components.par_iter_mut().with_min_len(STRETCH).filter(|own| **own != NONE);
        members.for_each(|own| *own = numbers[*own as usize]);
        others.par_iter_mut().zip(&*components).with_min_len(STRETCH).for_each(|(other, &own)| {
            if *other < UNKNOWN && components[*other as usize] == own {
                *other = UNKNOWN;
            }
        });
        debug!("a round: {:.4} s", start.elapsed().as_secs_f64());
    }
    drop(others);
    forest.par_sort();
    forest.truncate(forest.partition_point(|&order| order < G::LAST));
    Ok(forest)
}

/// By component: the position that has its least edge, or [`NONE`].
fn least_edges(graph: &impl Graph, components: &[u32], count: usize, others: &[u32]) -> Vec<u32> {
    let (least, order) = (atomics(count, NONE), |at: usize| graph.order(at, others[at]));
    let known =
        (0..others.len()).into_par_iter().with_min_len(STRETCH).filter(|&at| others[at] < UNKNOWN);
    known.for_each(|at| {
        let improve =
            |best: u32| (best == NONE || order(at) < order(best as usize)).then_some(at as u32);
        let _ = least[components[at] as usize].fetch_update(Relaxed, Relaxed, improve);
    });
    plain(least)
}
