//! Finds rows that are equal. Among them every distance is a tie, which only doubles can settle.

use rayon::prelude::*;

use super::{LEAF, Tiles, sorted_pairs};
use crate::points::Points;

/// An ID that equal rows share, and one row's position.
pub(crate) type Repeat = [u32; 2];

impl Tiles<'_> {
    /// Groups of equal rows, each in input order. A row with no copy in its leaf is left out.
    pub(crate) fn copies(&self) -> impl Iterator<Item = &[Repeat]> {
        self.copies.get_or_init(|| self.find_copies()).chunk_by(|a, b| a[0] == b[0])
    }

    /// A bit for each row of the leaf that may equal another in it.
    fn copy_mask(&self, leaf: usize) -> u32 {
        if !self.copy_masks.is_empty() {
            return self.copy_masks[leaf];
        }
        let mut hashes = [0_u32; LEAF];
        for column in self.lines(leaf, self.boxed) {
            for (hash, value) in hashes.iter_mut().zip(column) {
                *hash = (hash.rotate_left(13) ^ (value + 0.0).to_bits()).wrapping_mul(0x9E37_79B9);
            }
        }
        let hashes = &hashes[..self.shape.span(self.shape.leaves + leaf).len()];
        let is_repeated = |own| hashes.iter().filter(|&hash| hash == own).count() > 1;
        hashes.iter().rev().fold(0, |bits, hash| bits << 1 | u32::from(is_repeated(hash)))
    }

    fn find_copies(&self) -> Vec<Repeat> {
        let row_at = |position: u32| self.order[position as usize] as usize;
        let suspects_in = |leaf: usize| {
            let copy_masks = self.copy_mask(leaf);
            let lanes = (0..u32::BITS - copy_masks.leading_zeros())
                .filter(move |lane| copy_masks >> lane & 1 == 1);
            lanes.map(move |lane| (leaf * LEAF) as u32 + lane)
        };
        let leaves = (0..self.shape.rows.div_ceil(LEAF)).into_par_iter().with_min_len(256);
        let with_print = |position| (self.points.fingerprint(row_at(position)), position);
        let mut suspects: Vec<_> = leaves.flat_map_iter(suspects_in).map(with_print).collect();
        // The sort into leaves is stable, so equal rows lie in input order.
        suspects.par_sort_unstable();
        let groups = suspects.par_chunk_by(|a, b| a.0 == b.0).flat_map_iter(|group| {
            let first = group[0].1;
            let positions = group.iter().map(|&(_, position)| position);
            let is_equal = move |&at: &u32| self.points.are_equal(row_at(first), row_at(at));
            positions.filter(is_equal).map(move |position| [first, position])
        });
        groups.collect()
    }
}

/// Each row that equals an earlier one, with the first of those.
pub(crate) fn later_copies(points: &Points) -> Vec<[u32; 2]> {
    let row = |pair: &[u64; 2]| pair[1] as usize;
    let fingerprints = points.fingerprints();
    let sorted = sorted_pairs(points.rows(), |row| [fingerprints[row], row as u64]);
    let groups = sorted.par_chunk_by(|a, b| a[0] == b[0]).filter(|group| group.len() > 1);
    let copies_in = |group: &[[u64; 2]]| {
        let first_equal = |at: usize| {
            group[..at].iter().find(|earlier| points.are_equal(row(earlier), row(&group[at])))
        };
        Vec::from_iter(
            (1..group.len())
                .filter_map(|at| Some([group[at][1] as u32, first_equal(at)?[1] as u32])),
        )
    };
    groups.flat_map_iter(copies_in).collect()
}
