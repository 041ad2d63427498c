//! Each row's links to its nearest rows.

use rayon::prelude::*;

use crate::tiles::{inverse, zeros};

/// The weight of a link to the nearest row.
const FULL_WEIGHT: f64 = 4096.0;
/// That weight for an outlier, most of whose links are so many times as long as those of the rows that they lead to.
const OUTLIER_WEIGHT: f64 = 16.0;
const OUTLIER_FROM: f64 = 3.0;
/// A link fades once it is so many times as long as the one a third of the way down its list.
const FADE_FROM: f64 = 1.5;

/// The weights of a row's links, which have these squared lengths. A link weighs `full` / rank. It fades
/// quickly if it is much longer than the first few, so that a group with fewer rows than a list stays apart.
pub(crate) fn link_weights(squares: &[f64], full: f64) -> impl Iterator<Item = f64> {
    let reach = FADE_FROM * FADE_FROM * squares[squares.len().div_ceil(3) - 1];
    (1..).zip(squares).map(move |(rank, &square)| {
        let ratio = if square > reach { reach / square } else { 1.0 };
        full * ((ratio * ratio) * (ratio * ratio)) / f64::from(rank)
    })
}

/// For each row, `width` links, from its nearest row on.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct NeighborLists {
    pub(crate) width: usize,
    pub(crate) others: Vec<u32>,
    /// The weight of each link, from 1.
    pub(crate) weights: Vec<u16>,
}

impl NeighborLists {
    /// `nearest` gives a row's nearest other rows, at least `width`, and their squared distances.
    ///
    /// An outlier's links are light, lest they join two groups.
    pub(crate) fn new<'a>(
        rows: usize,
        width: usize,
        nearest: impl Fn(usize) -> (&'a [u32], &'a [f64]) + Sync,
    ) -> Self {
        let mut others = zeros(rows * width);
        let mut weights = zeros(rows * width);
        let lists = others.par_chunks_mut(width).zip(weights.par_chunks_mut(width));
        lists.enumerate().with_min_len(256).for_each(|(row, (others, weights))| {
            let (near, squares) = nearest(row);
            others.copy_from_slice(&near[..width]);
            let is_long = |(&other, &square): (&u32, &f64)| {
                square
                    > OUTLIER_FROM * OUTLIER_FROM * nearest(other as usize).1[width.div_ceil(2) - 1]
            };
            // Its nearest may be outliers too.
            let is_outlier = others.iter().zip(squares).skip(width / 4).all(is_long);
            let full = if is_outlier { OUTLIER_WEIGHT } else { FULL_WEIGHT };
            let exact = link_weights(&squares[..width], full);
            weights
                .iter_mut()
                .zip(exact)
                .for_each(|(own, exact)| *own = exact.ceil().max(1.0) as u16);
        });
        Self { width, others, weights }
    }

    pub(crate) fn rows(&self) -> usize {
        self.others.len() / self.width
    }

    pub(crate) fn others_of(&self, row: usize) -> &[u32] {
        &self.others[row * self.width..][..self.width]
    }

    pub(super) fn weights_of(&self, row: usize) -> &[u16] {
        &self.weights[row * self.width..][..self.width]
    }

    /// Up to `width` links of each row, with row `order[i]` numbered `i`.
    pub(super) fn reordered(&self, order: &[u32], width: usize) -> Self {
        let list = |row: usize| (self.others_of(row), self.weights_of(row));
        Self::renumbered(order, &inverse(order), width.min(self.width), list)
    }

    /// The same for any `list` of each row. `numbers` is the inverse of `order`.
    pub(super) fn renumbered<'a>(
        order: &[u32],
        numbers: &[u32],
        width: usize,
        list: impl Fn(usize) -> (&'a [u32], &'a [u16]) + Sync,
    ) -> Self {
        let mut others = zeros(order.len() * width);
        let mut weights = zeros(order.len() * width);
        let lists = others.par_chunks_mut(width).zip(weights.par_chunks_mut(width));
        lists.zip(order).with_min_len(256).for_each(|((others, weights), &row)| {
            let (own_others, own_weights) = list(row as usize);
            for (slot, &other) in others.iter_mut().zip(own_others) {
                *slot = numbers[other as usize];
            }
            weights.copy_from_slice(&own_weights[..width]);
        });
        Self { width, others, weights }
    }
}
