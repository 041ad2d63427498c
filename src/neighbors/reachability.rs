//! The least spanning tree of mutual reachability: an edge's height is the greatest of its rows'
//! distance and their two cores.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::bridges::Bridges;
use super::queries::search::{Reachability, lower};
use super::tags::double_at;
use super::{Edge, Index, span};
use crate::control::{Control, Result};
use crate::points::NONE;

/// The bits of a squared height, then the lower and the higher rank of the two rows.
pub(crate) type Order = (u64, [u32; 2]);

impl Index<'_> {
    /// Its edges, rising. `cores` are squared. `ranks` rise with them, and `ranked` is the row of each.
    pub(crate) fn reachability_tree(
        &self,
        cores: &[f64],
        ranks: &[u32],
        ranked: &[u32],
        control: &Control,
    ) -> Result<Vec<Edge<Order>>> {
        let closed = self.close_up(None, control)?;
        let (index, rows) = (closed.as_ref().unwrap_or(self), cores.len());
        let (space, order) = (&index.space, &index.space.rows.order);
        let horizon = space.frame.horizon.map_or(f64::INFINITY, |horizon| horizon * horizon);
        let edge = |height: f64, ends: [u32; 2]| {
            let [a, b] = ends.map(|row| ranks[row as usize]);
            Edge { order: (height.to_bits(), [a.min(b), a.max(b)]), rows: ends }
        };
        let sorted_cores: Vec<f64> = order.par_iter().map(|&row| cores[row as usize]).collect();
        // No edge of the row out of its component is lower.
        let mut floors = cores.to_vec();
        let mut components = Vec::from_iter(0..rows as u32);

        let mut tree =
            span(&mut components, rows, control, |components, asks, known: &[Edge<Order>]| {
                let count = components.par_iter().max().map_or(0, |&last| last as usize + 1);
                let ceilings: Vec<_> =
                    rayon::iter::repeat_n(horizon.to_bits(), count).map(AtomicU64::new).collect();
                let ceiling_of = |row: u32| &ceilings[components[row as usize] as usize];

                known
                    .par_iter()
                    .for_each(|edge| lower(ceiling_of(edge.rows[0]), f64::from_bits(edge.order.0)));
                // Rows that lie side by side in the sorted order give every component some edge.
                (1..rows).into_par_iter().with_min_len(1 << 12).for_each(|at| {
                    let ends = [order[at - 1], order[at]];
                    if components[ends[0] as usize] != components[ends[1] as usize] {
                        let height = space
                            .distance_squared(at - 1, at)
                            .max(sorted_cores[at - 1].max(sorted_cores[at]));
                        ends.into_iter().for_each(|row| lower(ceiling_of(row), height));
                    }
                });
                let may_win = |row: usize| {
                    asks[row] && floors[row].to_bits() <= ceiling_of(row as u32).load(Relaxed)
                };
                let asked: Vec<bool> =
                    (0..rows).into_par_iter().with_min_len(1 << 12).map(may_win).collect();
                let reachability = Reachability { cores: &sorted_cores, ceilings: &ceilings };
                let words =
                    index.reach(reachability, ranks, components, &|row| asked[row], control)?;
                let answers = words.par_chunks(3).zip(asks).zip(&mut floors).enumerate();
                let answers = answers.with_min_len(1 << 12).filter(|&(row, _)| asked[row]);
                let edges = answers.filter_map(|(row, ((words, asks), floor))| {
                    let (key, height) = (words[0], double_at(&words[1..], 0));
                    (*asks, *floor) = (key == NONE && height < horizon, floor.max(height));
                    (key != NONE).then(|| edge(height, [row as u32, ranked[key as usize]]))
                });
                Ok(edges.collect())
            })?;

        if tree.len() + 1 < rows {
            let bridges = Bridges::new(&space.rows, &sorted_cores);
            let count = rows - tree.len();
            tree.extend(span(&mut components, count, control, |components, asks, _| {
                asks.fill(false);
                let found = bridges.least(components, control)?.into_iter();
                Ok(found.map(|(height, ends)| edge(height, ends)).collect())
            })?);
        }
        Ok(tree)
    }
}
