//! The number of states for every least population, in one pass over the merge tree.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Landscape, MergeTree};
use crate::points::NONE;

impl Landscape {
    /// How many states a least population gives, without working them out.
    pub(crate) fn state_counts(&self) -> impl Fn(usize) -> usize + use<> {
        let steps = state_count_steps(self);
        move |wanted| {
            steps[steps.partition_point(|&(least, _)| least <= wanted.max(1) as u64) - 1].1 as usize
        }
    }
}

/// Each is a least population and its number of states, which holds up to the next. The first is 1.
pub(crate) fn state_count_steps(landscape: &Landscape) -> Vec<(u64, i64)> {
    let MergeTree { nodes, row_nodes, .. } = &landscape.tree;
    // A summit is a row with no denser one. Summits outside every seed make one more state.
    let mut summits = vec![0; nodes.len()];
    let rows = landscape.denser.par_iter().zip(row_nodes).filter(|(denser, _)| **denser == NONE);
    for &node in rows.map(|(_, node)| node).collect::<Vec<_>>() {
        summits[node as usize] += 1;
    }
    let all_summits: i64 = summits.iter().sum();

    // A node is a seed for the values above its largest child's population, up to its own.
    let mut largest_child = vec![0; nodes.len()];
    let mut changes: BTreeMap<u64, (i64, i64)> = BTreeMap::from([(1, (0, 0))]);
    for (index, node) in nodes.iter().enumerate() {
        for (population, sign) in [(largest_child[index], 1), (node.population, -1)] {
            let (seeds, reached) = changes.entry(u64::from(population) + 1).or_default();
            *seeds += sign;
            *reached += sign * summits[index];
        }
        if node.parent != NONE {
            let parent = node.parent as usize;
            largest_child[parent] = node.population.max(largest_child[parent]);
            summits[parent] += summits[index];
        }
    }
    let running = changes.into_iter().scan((0, 0), |(seeds, reached), (least, change)| {
        (*seeds, *reached) = (*seeds + change.0, *reached + change.1);
        Some((least, *seeds + i64::from(*reached < all_summits)))
    });
    let mut steps = Vec::from_iter(running);
    steps.dedup_by_key(|&mut (_, states)| states);
    steps
}
