//! The minimum spanning forest of rows within a radius of each other, with edges ordered by rank.

use rayon::prelude::*;

use super::Index;
use super::spanning::{Edge, Graph, Joins, UNKNOWN, join_ranks, span, split_ranks};
use crate::control::{Control, Result, STRETCH};
use crate::points::{NONE, Radius};
use crate::tiles::{gathered, inverse, scattered};

struct LinkGraph<'a> {
    index: &'a Index<'a>,
    radius: Radius,
    /// The rank at each position; `positions` is its inverse.
    ranks: Vec<u32>,
    positions: Vec<u32>,
    control: &'a Control,
}

impl Graph for LinkGraph<'_> {
    fn search(&mut self, components: &[u32], _: usize, others: &mut [u32]) -> Result<()> {
        let asks = |at: usize| others[at] == UNKNOWN;
        let found = self.index.link(self.radius, &self.ranks, components, &asks, self.control)?;
        others.par_iter_mut().enumerate().with_min_len(STRETCH).for_each(|(at, other)| {
            if *other == UNKNOWN {
                *other = self.positions.get(found.at(at).0 as usize).copied().unwrap_or(NONE);
            }
        });
        Ok(())
    }

    fn edge(&self, at: usize, other: u32) -> Edge {
        let (a, b) = (self.ranks[at], self.ranks[other as usize]);
        [join_ranks(a.max(b), a.min(b)), 0]
    }
}

impl Index<'_> {
    /// Joins `count` components. Gives the worse and the better rank of each edge that does so, in that
    /// order, and for each row a number that connected rows share. Rows of rank [`NONE`] take no part.
    pub(crate) fn linking_forest(
        &self,
        radius: Radius,
        ranks: &[u32],
        (components, count): (&[u32], usize),
        control: &Control,
    ) -> Result<(Vec<[u32; 2]>, Vec<u32>)> {
        let closed = self.compress_gaps(Some(radius), control)?;
        let index = closed.as_ref().unwrap_or(self);
        let order = &index.space.rows.order;
        let ranks = gathered(ranks, order);
        let mut components = gathered(components, order);
        let squared = index.space.untied_squared(radius);
        let start = (&mut components, count);
        let joins = match index.span_at_once((&ranks, None), squared, start, control)? {
            Some(joins) => joins,
            None => {
                let mut joins = Joins::new(count);
                let mut links =
                    LinkGraph { index, radius, positions: inverse(&ranks), ranks, control };
                span(&mut links, &mut components, &mut joins, control)?;
                joins
            }
        };
        let edges = joins.into_edges().into_iter().map(|[ranks, _]| split_ranks(ranks)).collect();
        Ok((edges, scattered(order.len(), order, |at| components[at])))
    }
}
