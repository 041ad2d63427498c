//! Which values of a piece belong to which series.

use super::Per;
use super::summary::{Needs, Summary};
use crate::array::source::Columns;

/// A piece seen as `[outer][length][inner]`, to be reduced along `length`.
#[derive(Clone, Copy)]
pub(super) struct SeriesShape {
    pub(super) outer: usize,
    pub(super) length: usize,
    pub(super) inner: usize,
}

impl SeriesShape {
    pub(super) fn new(per: Per, rows: usize, columns: &Columns) -> Self {
        let (outer, length, inner) = match per {
            Per::All => (1, rows * columns.len(), 1),
            Per::Column => (1, rows, columns.len()),
            Per::Row => (rows, columns.len(), 1),
            Per::Cell => (rows, columns.layers, columns.len()),
        };
        Self { outer, length, inner }
    }

    pub(super) fn series(self) -> usize {
        self.outer * self.inner
    }

    pub(super) fn summarise(self, values: &[f64], series: usize, needs: Needs) -> Summary {
        let slab = self.length * self.inner;
        let slab = &values[series / self.inner * slab..][..slab];
        Summary::of(&slab[series % self.inner..], self.inner, needs)
    }
}
