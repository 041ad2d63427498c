//! The `count` query: how many rows lie within each radius.
//!
//! Where the rows are their own queries it is *mirrored*: a block looks only at itself and at later
//! positions, and credits each pair to both rows. That halves the work.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::native;
use super::query::{KernelSource, Query};
use super::schedule::lock;
use super::space::Space;
use crate::tiles::{BLOCK, LEAF, Shape};

/// Further radii take another pass: each needs registers and local memory.
pub(super) const MOST_RADII: usize = 16;
/// Positions whose counts share a lock.
pub(super) const PAGE: usize = 2 * BLOCK;

pub(super) struct Count<'a> {
    pub(super) space: &'a Space<'a>,
    /// In rising order.
    pub(super) radii_squared: Vec<f64>,
    pub(super) is_mirrored: bool,
    culls: bool,
    /// `[radius][position]` for each page of query rows.
    pages: Vec<Mutex<Vec<u32>>>,
    /// `[radius][node]`: owed to all rows beneath the node, at this radius and all larger ones.
    node_credits: Vec<AtomicU32>,
}

impl<'a> Count<'a> {
    pub(super) fn new(
        space: &'a Space<'a>,
        radii_squared: &[f64],
        is_mirrored: bool,
        culls: bool,
    ) -> Self {
        let (shape, radii) = (space.queries().shape, radii_squared.len());
        let pages = (0..shape.rows.div_ceil(PAGE)).into_par_iter().with_min_len(256);
        Self {
            space,
            radii_squared: radii_squared.to_vec(),
            is_mirrored,
            culls,
            pages: pages.map(|_| Mutex::new(vec![0; radii * PAGE])).collect(),
            node_credits: (0..radii * shape.nodes()).map(|_| AtomicU32::new(0)).collect(),
        }
    }

    /// The first position that a block looks at, and the first that it credits.
    pub(super) fn range_of(&self, block: usize) -> [usize; 2] {
        if self.is_mirrored { [block * BLOCK, (block + 1) * BLOCK] } else { [0, usize::MAX] }
    }

    /// Adds a line of counts per radius, from position `first` on and within its page.
    #[inline(always)]
    pub(super) fn add<'c>(&self, first: usize, lines: impl Iterator<Item = &'c [u32]>) {
        let mut page = lock(&self.pages[first / PAGE]);
        for (totals, line) in page.chunks_exact_mut(PAGE).zip(lines) {
            totals[first % PAGE..].iter_mut().zip(line).for_each(|(total, count)| *total += count);
        }
    }

    pub(super) fn credit_node(&self, radius: usize, node: usize, count: u32) {
        self.node_credits[radius * self.space.rows.shape.nodes() + node].fetch_add(count, Relaxed);
    }

    /// `[row][radius]`, in input order.
    pub(super) fn finish(self) -> Vec<u32> {
        let queries = self.space.queries();
        let (nodes, leaves) = (queries.shape.nodes(), queries.shape.leaves);
        let mut credits: Vec<u32> =
            self.node_credits.into_iter().map(AtomicU32::into_inner).collect();
        for index in nodes..credits.len() {
            credits[index] += credits[index - nodes];
        }
        for credits in credits.chunks_mut(nodes) {
            (2..nodes).for_each(|node| credits[node] += credits[node / 2]);
        }
        let pages: Vec<_> = self.pages.iter().map(lock).collect();
        queries.to_input_order(self.radii_squared.len(), |position, radius| {
            pages[position / PAGE][radius * PAGE + position % PAGE]
                + credits[radius * nodes + leaves + position / LEAF]
        })
    }
}

impl Query for Count<'_> {
    const IS_MINIMUM: bool = false;
    type Scratch = native::CountScratch;

    fn space(&self) -> &Space<'_> {
        self.space
    }

    fn reaches(&self, block: usize, node: usize) -> bool {
        let largest = self.radii_squared[self.radii_squared.len() - 1];
        self.space.rows.shape.span(node).end > self.range_of(block)[0]
            && (!self.culls || self.space.is_in_reach(block, node, largest))
    }

    fn scratch(&self) -> Self::Scratch {
        native::CountScratch::new(self)
    }

    fn run_native(&self, block: usize, node: usize, scratch: &mut Self::Scratch) {
        native::count_block(self, block, node, scratch);
    }

    fn kernel(&self) -> KernelSource {
        KernelSource {
            name: "pops",
            source: include_str!("../../kernels/pops.cl"),
            defines: format!(
                "-DRADII={} -DMIRRORED={}",
                self.radii_squared.len(),
                u8::from(self.is_mirrored)
            ),
            radii_squared: self.radii_squared.clone(),
        }
    }

    fn chunk_words(&self, chunk: Shape) -> usize {
        if self.is_mirrored {
            self.radii_squared.len() * (chunk.padded() + chunk.nodes())
        } else {
            0
        }
    }

    fn chunk_state(&self, _node: usize) -> Option<Vec<u32>> {
        None
    }

    fn merge_chunk(&self, node: usize, state: &[u32]) {
        let shape = self.space.rows.shape;
        let (chunk, first) = (shape.subtree(node), shape.span(node).start);
        let lines = || state.chunks(chunk.padded() + chunk.nodes());
        (0..chunk.blocks()).into_par_iter().with_min_len(256).for_each(|block| {
            self.add(first + block * BLOCK, lines().map(|line| &line[block * BLOCK..][..BLOCK]));
        });
        for (radius, line) in lines().enumerate() {
            for (nodes, first_in_chunk) in shape.levels(node) {
                let credits = nodes.zip(&line[chunk.padded() + first_in_chunk..]);
                credits
                    .filter(|(_, count)| **count > 0)
                    .for_each(|(node, &count)| self.credit_node(radius, node, count));
            }
        }
    }

    fn block_words(&self, is_resident: bool) -> usize {
        if self.is_mirrored && is_resident { 0 } else { self.radii_squared.len() * BLOCK }
    }

    fn write_block_state(&self, _block: usize, _state: &mut [u32]) {}

    fn header_words(&self, block: usize, node: usize) -> [u32; 2] {
        let first = self.space.rows.shape.span(node).start;
        self.range_of(block)
            .map(|position| position.saturating_sub(first).try_into().unwrap_or(u32::MAX))
    }

    fn merge_block(&self, block: usize, state: &[u32]) {
        self.add(block * BLOCK, state.chunks(BLOCK));
    }
}
