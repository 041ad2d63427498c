//! The two forms in which a device holds the rows for its filter.

use crate::tiles::{BLOCK, Frame, LEAF};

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

    /// The words of one block's halves, as `kernels/filter/layout.cl` has them.
    pub(super) fn record_words(self, frame: &Frame) -> usize {
        if self == Self::Halves {
            BLOCK * (frame.columns().next_multiple_of(32) / 2 + 3)
        } else {
            0
        }
    }

    /// The rows of a leaf of the walk.
    pub(super) fn stride(self) -> usize {
        if self == Self::Halves { BLOCK } else { LEAF }
    }
}
