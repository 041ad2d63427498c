//! The reference rows and the query rows, sorted under one normalization.

use std::sync::{Arc, OnceLock};

use fearless_simd::Level;

use crate::points::{Points, Radius};
use crate::tiles::{BLOCK, LEAF, Normalization, ROOT, Screen, Screening, Tiles, separation};

pub(crate) struct Space<'a> {
    pub(super) normalization: Normalization,
    pub(super) rows: Arc<Tiles<'a>>,
    pub(super) simd: Level,
    /// `None` if the rows are their own queries.
    foreign: Option<Tiles<'a>>,
    /// The greatest slack in each block, computed only for streamed data.
    slacks: Vec<OnceLock<f32>>,
    /// A small power of two that makes all values whole numbers, if there is one.
    lattice: OnceLock<Option<f64>>,
    /// This is set once the CPU has seen that it has the work to repay it.
    pub(super) screens: OnceLock<Screens>,
}

pub(crate) struct Screens {
    pub(super) screening: Screening,
    pub(super) rows: Screen,
    foreign: Option<Screen>,
}

impl Screens {
    pub(super) fn queries(&self) -> &Screen {
        self.foreign.as_ref().unwrap_or(&self.rows)
    }
}

impl<'a> Space<'a> {
    /// With a `horizon`, gaps beyond it are closed.
    pub(super) fn new(
        points: &'a Points<'a>,
        queries: Option<&'a Points<'a>>,
        horizon: Option<f64>,
        simd: Level,
    ) -> Self {
        let normalization = Normalization::fit(points, queries, horizon);
        Self::with_normalization(normalization, points, None, queries, simd)
    }

    /// Shares the sorted rows, unless the queries make a column wrap that the rows alone do not.
    pub(super) fn around(&self, queries: &'a Points<'a>) -> Self {
        let normalization = Normalization::fit(self.rows.points, Some(queries), None);
        let sorted = normalization.maps_like(&self.normalization).then(|| self.rows.clone());
        Self::with_normalization(normalization, self.rows.points, sorted, Some(queries), self.simd)
    }

    pub(super) fn with_normalization(
        normalization: Normalization,
        points: &'a Points<'a>,
        sorted: Option<Arc<Tiles<'a>>>,
        queries: Option<&'a Points<'a>>,
        simd: Level,
    ) -> Self {
        let sort = |points| Tiles::build(points, &normalization, simd);
        let rows = sorted.unwrap_or_else(|| sort(points).into());
        let foreign = queries.map(sort);
        let slacks = vec![OnceLock::new(); queries.unwrap_or(points).rows().div_ceil(BLOCK)];
        Self {
            rows,
            foreign,
            normalization,
            simd,
            slacks,
            lattice: OnceLock::new(),
            screens: OnceLock::new(),
        }
    }

    /// A squared radius that gives the same neighbours and, on a lattice, has no pair exactly on
    /// it. Between whole numbers every squared distance is whole, however it was rounded.
    pub(super) fn untied_squared(&self, radius: Radius) -> f64 {
        let is_lattice = |&factor: &f64| {
            self.rows.points.are_whole_times(factor)
                && self.foreign.as_ref().is_none_or(|other| other.points.are_whole_times(factor))
        };
        let find = || [1.0, 2.0, 4.0, 16.0].into_iter().find(is_lattice);
        let squared = self.rows.points.metric.squared(radius);
        match self.lattice.get_or_init(find).map(|factor| factor * factor) {
            Some(cells) if squared * cells < 1e12 => ((squared * cells).floor() + 0.5) / cells,
            _ => squared,
        }
    }

    /// Lays out the host's tiles. Call it before work on them, or each thread would do so.
    pub(super) fn lay_out(&self) {
        for tiles in [&*self.rows, self.queries()] {
            self.values(tiles, self.normalization.columns());
        }
    }

    /// The pairs that the filter must have before it for screens to pay. `None` if there can be none, or they are there.
    pub(super) fn pairs_for_screens(&self) -> Option<u64> {
        /// Up to so many columns, the boxes and the filter's first stages rule out as much.
        const NARROW: usize = 64;
        let rows = self.rows.shape.rows + self.foreign.as_ref().map_or(0, |own| own.shape.rows);
        let columns = self.normalization.columns();
        let is_possible =
            columns > NARROW && !self.normalization.may_wrap && self.screens.get().is_none();
        // The directions cost about as much as so many more rows.
        is_possible.then_some(3 * Screening::PAIRS_PER_ROW * (rows as u64 + (1 << 14)))
    }

    pub(super) fn screen_bytes(&self) -> u64 {
        let rows =
            self.rows.shape.padded() + self.foreign.as_ref().map_or(0, |own| own.shape.padded());
        (rows * (2 * self.normalization.columns() + 4) * 33 / 32) as u64
    }

    /// The tiles must have been laid out.
    pub(super) fn lay_out_screens(&self) {
        let screening = Screening::fit(&self.rows);
        let screen = |tiles: &Tiles| screening.apply(tiles, self.simd);
        let (rows, foreign) = (screen(&self.rows), self.foreign.as_ref().map(screen));
        self.screens.get_or_init(|| Screens { screening, rows, foreign });
    }

    pub(super) fn values<'t>(&self, tiles: &'t Tiles, columns: usize) -> &'t [f32] {
        tiles.values(columns, &self.normalization, self.simd)
    }

    /// Whether fp16 can decide most pairs of most rows, at this radius or among near rows.
    pub(super) fn suits_fp16(&self, centres: &[f64], radius_squared: f64) -> bool {
        const SAMPLE: usize = 64;
        let points = self.rows.points;
        let order = &self.rows.order;
        let margins = self.normalization.margins.for_fp16(centres.len());
        let suits = |draw: &usize| {
            let at = (2 * draw + 1) * order.len() / (2 * SAMPLE);
            let row = order[at] as usize;
            let leaf = self.rows.shape.span(self.rows.shape.leaves + at / LEAF);
            let apart = order[leaf]
                .iter()
                .map(|&other| points.distance_squared(row, points, other as usize));
            let nearest = apart.filter(|&squared| squared > 0.0).reduce(f64::min).unwrap_or(0.0);
            let offsets = centres
                .iter()
                .enumerate()
                .map(|(column, centre)| points.value(row, column) - centre);
            let norm = offsets.map(|offset| offset * offset).sum();
            margins.are_narrow(margins.radius(norm), margins.radius(nearest.max(radius_squared)))
        };
        20 * (0..SAMPLE).filter(suits).count() >= 19 * SAMPLE
    }

    pub(super) fn queries(&self) -> &Tiles<'a> {
        self.foreign.as_ref().unwrap_or(&self.rows)
    }

    pub(super) fn is_self_query(&self) -> bool {
        self.foreign.is_none()
    }

    /// The exact squared distance between two positions.
    pub(super) fn distance_squared(&self, query: usize, reference: usize) -> f64 {
        let (queries, rows) = (self.queries(), &self.rows);
        let (query, reference) = (queries.order[query] as usize, rows.order[reference] as usize);
        rows.points.distance_squared(reference, queries.points, query)
    }

    /// The leaf of reference rows that a block of queries lies in, or one near it.
    pub(super) fn home(&self, block: usize) -> usize {
        let Some(queries) = &self.foreign else { return block * BLOCK / LEAF };
        let centre: Vec<_> =
            queries.block_centre(block, self.normalization.boxed()).map(|x| [x, 0.0]).collect();
        let apart =
            |node| separation(&centre, self.rows.extents(node), &self.normalization.periods);
        let shape = self.rows.shape;
        let mut node = ROOT;
        while node < shape.leaves {
            let goes_right =
                !shape.span(2 * node + 1).is_empty() && apart(2 * node + 1) < apart(2 * node);
            node = 2 * node + usize::from(goes_right);
        }
        node - shape.leaves
    }

    /// The leaf of a node's subtree that is nearest in order to the block's home.
    pub(super) fn home_under(&self, block: usize, node: usize) -> u32 {
        let span = self.rows.shape.span(node);
        (((self.home(block) * LEAF).clamp(span.start, span.end - 1) - span.start) / LEAF) as u32
    }

    /// Whether a node may hold a row within this distance of a row of the block.
    pub(super) fn is_in_reach(&self, block: usize, node: usize, radius_squared: f64) -> bool {
        let margins = self.normalization.margins;
        let slack = *self.slacks[block]
            .get_or_init(|| margins.slack(self.queries().widest_norm(block, &self.normalization)));
        let (least, _) = separation(
            self.queries().block_extents(block),
            self.rows.extents(node),
            &self.normalization.periods,
        );
        least <= margins.outer(margins.radius(radius_squared), slack)
    }
}
