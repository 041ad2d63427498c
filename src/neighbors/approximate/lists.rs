//! The nearest rows that each row has met so far.
//!
//! A list holds the least of all that was offered to it, so the order of the offers does not matter.

use rayon::prelude::*;

use crate::points::NONE;

/// No squared distance between two rows is as large.
pub(super) const BEYOND: i32 = 1 << 30;
/// A list has one link, or a whole number of vectors with so many.
pub(super) const VECTOR: usize = 8;

/// A squared distance, a row, and whether it is new on the list, as one number that sorts as they do.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(super) struct Link(pub(super) u64);

impl Link {
    const BLANK: Self = Self(Self::new(BEYOND - 1, NONE).0 - 1);

    pub(super) const fn new(square: i32, row: u32) -> Self {
        Self((square as u64) << 33 | (row as u64) << 1 | 1)
    }

    pub(super) fn square(self) -> i32 {
        (self.0 >> 33) as i32
    }

    /// [`NONE`] where the list is not yet full.
    pub(super) fn row(self) -> u32 {
        (self.0 >> 1) as u32
    }

    pub(super) fn is_new(self) -> bool {
        self.0 & 1 == 1
    }

    pub(super) fn set_new(&mut self, is_new: bool) {
        self.0 = self.0 & !1 | u64::from(is_new && self.row() != NONE);
    }
}

/// For each row, `width` links, rising.
pub(super) struct Lists {
    pub(super) width: usize,
    pub(super) links: Vec<Link>,
}

impl Lists {
    pub(super) fn new(rows: usize, least_width: usize) -> Self {
        let width = if least_width > 1 { least_width.next_multiple_of(VECTOR) } else { 1 };
        let links = rayon::iter::repeat_n(Link::BLANK, rows * width).with_min_len(1 << 16);
        Self { width, links: links.collect() }
    }

    pub(super) fn of(&self, row: usize) -> &[Link] {
        &self.links[row * self.width..][..self.width]
    }

    pub(super) fn each(&mut self) -> impl IndexedParallelIterator<Item = &mut [Link]> {
        self.links.par_chunks_mut(self.width).with_min_len(256)
    }
}
