//! The two forms in which a device holds the rows for its filter.

use std::ops::RangeInclusive;

use crate::tiles::{BLOCK, Frame, LEAF};

/// With fewer, products are the lesser part of a block's cost. With more, those of bytes could overflow.
const SCREENED_COLUMNS: RangeInclusive<usize> = 97..=1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::neighbors) enum Form {
    Singles,
    /// For tensor cores. The device makes them from the originals, and only boxed columns have tiles.
    Halves,
}

impl Form {
    pub(super) fn tile_columns(self, frame: &Frame) -> usize {
        if self == Self::Halves { frame.boxed() } else { frame.columns() }
    }

    /// Whether rows of bytes come with the halves.
    pub(super) fn is_screened(self, columns: usize) -> bool {
        self == Self::Halves && SCREENED_COLUMNS.contains(&columns)
    }

    /// The words of one block's halves, as `kernels/filter/layout.cl` has them.
    pub(super) fn record_words(self, frame: &Frame) -> usize {
        let columns = frame.columns();
        let bytes = if self.is_screened(columns) { columns.next_multiple_of(64) } else { 0 };
        let row_words = columns.next_multiple_of(32) / 2 + bytes / 4 + 4;
        if self == Self::Halves { BLOCK * row_words } else { 0 }
    }

    /// The rows of a leaf of the walk.
    pub(super) fn stride(self) -> usize {
        if self == Self::Halves { BLOCK } else { LEAF }
    }
}
