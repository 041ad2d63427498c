//! The reference rows and the query rows, sorted in one frame.

use std::sync::OnceLock;

use fearless_simd::Level;

use crate::tiles::{BLOCK, Frame, LEAF, Points, ROOT, Tiles, separation};

pub(super) struct Space<'a> {
    pub(super) frame: Frame,
    pub(super) rows: Tiles<'a>,
    pub(super) simd: Level,
    /// `None` if the rows are their own queries.
    foreign: Option<Tiles<'a>>,
    /// The greatest of each block, worked out only for streamed data.
    slacks: Vec<OnceLock<f32>>,
}

impl<'a> Space<'a> {
    pub(super) fn new(
        rows: Points<'a>,
        queries: Option<Points<'a>>,
        periods: &[f64],
        simd: Level,
    ) -> Self {
        let frame = Frame::fit(rows, queries, periods);
        let slacks = vec![OnceLock::new(); queries.unwrap_or(rows).rows().div_ceil(BLOCK)];
        let sort = |points| Tiles::build(points, &frame, simd);
        Self { rows: sort(rows), foreign: queries.map(sort), frame, simd, slacks }
    }

    pub(super) fn queries(&self) -> &Tiles<'a> {
        self.foreign.as_ref().unwrap_or(&self.rows)
    }

    pub(super) fn is_self_query(&self) -> bool {
        self.foreign.is_none()
    }

    /// The contract's squared distance between two positions.
    pub(super) fn distance_squared(&self, query: usize, reference: usize) -> f64 {
        let (queries, rows) = (self.queries(), &self.rows);
        let (query, reference) = (queries.order[query] as usize, rows.order[reference] as usize);
        queries.points.distance_squared(query, &rows.points, reference, &self.frame.exact_periods)
    }

    /// The leaf of reference rows that a block of queries lies in, or one near it.
    pub(super) fn home(&self, block: usize) -> usize {
        let Some(queries) = &self.foreign else { return block * BLOCK / LEAF };
        let centre: Vec<_> =
            queries.block_centre(block).take(self.frame.boxed()).map(|x| [x, 0.0]).collect();
        let apart = |node| separation(&centre, self.rows.sides(node), &self.frame.periods);
        let (shape, mut node) = (self.rows.shape, ROOT);
        while node < shape.leaves {
            let goes_right =
                !shape.span(2 * node + 1).is_empty() && apart(2 * node + 1) < apart(2 * node);
            node = 2 * node + usize::from(goes_right);
        }
        node - shape.leaves
    }

    /// Whether a node may hold a row within this distance of a row of the block.
    pub(super) fn is_in_reach(&self, block: usize, node: usize, radius_squared: f64) -> bool {
        let margins = self.frame.margins;
        let slack = *self.slacks[block].get_or_init(|| {
            margins.slack(self.queries().block_norms(block).into_iter().fold(0.0, f32::max))
        });
        let (least, _) = separation(
            self.queries().block_sides(block),
            self.rows.sides(node),
            &self.frame.periods,
        );
        least <= margins.outer(margins.radius(radius_squared), slack)
    }
}
