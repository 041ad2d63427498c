//! The precision in which a device holds the rows for its filter.

use std::ops::RangeInclusive;

use crate::tiles::{BLOCK, LEAF, Normalization};

/// With fewer columns, products are the lesser cost. With more, int8 sums could overflow.
const INT8_COLUMNS: RangeInclusive<usize> = 97..=1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::neighbors) enum Precision {
    Fp32,
    /// For tensor cores. The device packs the originals itself, and tiles have only boxed columns.
    Fp16,
}

impl Precision {
    pub(super) fn tile_columns(self, normalization: &Normalization) -> usize {
        if self == Self::Fp16 { normalization.boxed() } else { normalization.columns() }
    }

    /// Whether an int8 copy of the rows serves as a prefilter.
    pub(super) fn has_int8(self, columns: usize) -> bool {
        self == Self::Fp16 && INT8_COLUMNS.contains(&columns)
    }

    /// The words of one block's packed rows, as `kernels/filter/layout.cl` lays them out.
    pub(super) fn record_words(self, normalization: &Normalization) -> usize {
        let columns = normalization.columns();
        let bytes = if self.has_int8(columns) { columns.next_multiple_of(64) } else { 0 };
        let row_words = columns.next_multiple_of(32) / 2 + bytes / 4 + 4;
        if self == Self::Fp16 { BLOCK * row_words } else { 0 }
    }

    /// The rows in a leaf of the kernel's walk.
    pub(super) fn stride(self) -> usize {
        if self == Self::Fp16 { BLOCK } else { LEAF }
    }
}
