//! The two forms in which a device holds the rows for its filter.

use std::ops::RangeInclusive;

use crate::tiles::{BLOCK, LEAF, Normalization};

/// With fewer, products are the lesser part of a block's cost. With more, those of bytes could overflow.
const INT8_COLUMNS: RangeInclusive<usize> = 97..=1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::neighbors) enum Precision {
    Fp32,
    /// For tensor cores. The device makes them from the originals, and only boxed columns have tiles.
    Fp16,
}

impl Precision {
    pub(super) fn tile_columns(self, normalization: &Normalization) -> usize {
        if self == Self::Fp16 { normalization.boxed() } else { normalization.columns() }
    }

    /// Whether rows of bytes come with the halves.
    pub(super) fn has_int8(self, columns: usize) -> bool {
        self == Self::Fp16 && INT8_COLUMNS.contains(&columns)
    }

    /// The words of one block's halves, as `kernels/filter/layout.cl` has them.
    pub(super) fn record_words(self, normalization: &Normalization) -> usize {
        let columns = normalization.columns();
        let bytes = if self.has_int8(columns) { columns.next_multiple_of(64) } else { 0 };
        let row_words = columns.next_multiple_of(32) / 2 + bytes / 4 + 4;
        if self == Self::Fp16 { BLOCK * row_words } else { 0 }
    }

    /// The rows of a leaf of the walk.
    pub(super) fn stride(self) -> usize {
        if self == Self::Fp16 { BLOCK } else { LEAF }
    }
}
