//! Counts rows, without weights.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::native::{Accumulator, RadiusState, Scratch, walker};
use super::{CountPass, PAGE, PagedSums, Summand, source};
use crate::control::{Work, lock};
use crate::neighbors::native::*;
use crate::neighbors::query::{KernelSource, MirroredSum, Query};
use crate::neighbors::space::Space;
use crate::tiles::{BLOCK, LEAF, TreeShape, atomics, plain};

pub(super) struct CountQuery<'a> {
    pass: CountPass<'a>,
    /// `[row][radius]`, from devices that have put their sums in input order.
    by_row: Mutex<Option<Vec<u32>>>,
    pages: PagedSums<u32>,
    /// `[radius][node]`: owed to all rows beneath the node, at this radius and all larger ones.
    node_credits: Vec<AtomicU32>,
}

impl<'a> CountQuery<'a> {
    pub(super) fn new(pass: CountPass<'a>) -> Self {
        let node_credits = atomics(pass.radii() * pass.space.queries().shape.nodes(), 0);
        Self { pass, by_row: Mutex::default(), pages: PagedSums::new(&pass), node_credits }
    }

    #[inline(always)]
    fn add<'c>(&self, first: usize, lines: impl Iterator<Item = &'c [u32]>) {
        self.pages.add(first, lines.map(|line| line.iter().copied()));
    }

    fn credit_node(&self, radius: usize, node: usize, count: u32) {
        let nodes = self.pass.space.rows.shape.nodes();
        self.node_credits[radius * nodes + node].fetch_add(count, Relaxed);
    }

    /// `[row][radius]`, in input order.
    pub(super) fn finish(self) -> Vec<u32> {
        let Self { pass, by_row, pages, node_credits } = self;
        let queries = pass.space.queries();
        let (nodes, leaves) = (queries.shape.nodes(), queries.shape.leaves);
        // A credit to a node always comes with a page's, so blank pages mean no credits.
        if lock(&by_row).is_none() || !pages.is_blank() {
            let mut credits = plain(node_credits);
            let counts = pages.into_lookup();
            for index in nodes..credits.len() {
                credits[index] += credits[index - nodes];
            }
            for credits in credits.chunks_mut(nodes) {
                (2..nodes).for_each(|node| credits[node] += credits[node / 2]);
            }
            let total = |position: usize, radius: usize| {
                counts(position, radius) + credits[radius * nodes + leaves + position / LEAF]
            };
            add_rows(&by_row, queries.to_input_order(pass.radii(), total));
        }
        lock(&by_row).take().expect("something was merged")
    }

    #[inline(always)]
    fn flush_page(&self, page: Option<usize>, by_radius: &mut [RadiusState<RowSums>]) {
        if let Some(page) = page {
            self.add(page * PAGE, by_radius.iter().map(|state| &state.sums.page_credits[..]));
            by_radius.iter_mut().for_each(|state| state.sums.page_credits.fill(0));
        }
    }
}

fn add_rows(by_row: &Mutex<Option<Vec<u32>>>, mut sums: Vec<u32>) {
    let mut by_row = lock(by_row);
    if let Some(earlier) = by_row.take() {
        sums.iter_mut().zip(earlier).for_each(|(sum, earlier)| *sum += earlier);
    }
    *by_row = Some(sums);
}

impl Query for CountQuery<'_> {
    fn space(&self) -> &Space<'_> {
        self.pass.space
    }

    fn reaches(&self, block: usize, node: usize) -> bool {
        self.pass.reaches(block, node)
    }

    fn source(&self) -> KernelSource {
        let summand = if self.pass.is_mirrored { Summand::MirroredRows } else { Summand::Rows };
        source(self.pass.radii_squared.into(), summand)
    }

    fn chunk_words(&self, chunk: TreeShape) -> usize {
        if self.pass.is_mirrored { self.pass.radii() * (chunk.padded() + chunk.nodes()) } else { 0 }
    }

    fn block_words(&self, _node: usize, is_resident: bool) -> usize {
        if self.pass.is_mirrored && is_resident { 0 } else { self.pass.radii() * BLOCK }
    }

    fn header_words(&self, block: usize, node: usize) -> [u32; 2] {
        self.pass.header_words(block, node)
    }

    fn merge_block(&self, block: usize, _node: usize, state: &[u32]) {
        self.add(block * BLOCK, state.chunks(BLOCK));
    }

    fn credits(&self) -> Option<&dyn MirroredSum> {
        self.pass.is_mirrored.then_some(self)
    }

    fn walker(&self) -> Box<dyn FnMut(usize, usize) -> Work + '_> {
        walker(self)
    }
}

impl MirroredSum for CountQuery<'_> {
    fn row_words(&self) -> usize {
        self.pass.radii()
    }

    fn merge_rows(&self, sums: Vec<u32>) {
        add_rows(&self.by_row, sums);
    }

    fn merge_chunk(&self, node: usize, state: &[u32]) {
        let shape = self.pass.space.rows.shape;
        let chunk = shape.subtree(node);
        let first = shape.span(node).start;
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
}

/// One query row's partial counts, a lane each.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([u32; 16]);

pub(super) struct RowSums {
    counts: [Lanes; BLOCK + 1],
    /// Rows of boxes that lie within this radius but outside all smaller ones.
    settled: u32,
    tile_credits: TileLine<u32>,
    page_credits: [u32; PAGE],
}

impl Default for RowSums {
    fn default() -> Self {
        let counts = [Lanes::default(); BLOCK + 1];
        Self { counts, settled: 0, tile_credits: TileLine::default(), page_credits: [0; PAGE] }
    }
}

impl Accumulator for CountQuery<'_> {
    type Sums = RowSums;
    /// The page that `page_credits` belong to. Positions only rise, so one at a time will do.
    type Common = Option<usize>;

    fn pass(&self) -> &CountPass<'_> {
        &self.pass
    }

    #[inline(always)]
    fn add_node(&self, sums: &mut RowSums, radius: usize, node: usize, group: &QueryGroup) {
        sums.settled += self.pass.space.rows.shape.span(node).len() as u32;
        if self.pass.is_mirrored {
            self.credit_node(radius, node, group.rows as u32);
        }
    }

    #[inline(always)]
    fn add_strips<S: Simd, const BATCH: usize>(
        simd: S,
        sums: &mut RowSums,
        batch: &[u8; BATCH],
        slot: usize,
        mut strip_of: impl FnMut(usize, usize) -> [S::u32s; STRIP],
    ) -> bool {
        let lanes = S::u32s::LEN;
        let zero = S::u32s::splat(simd, 0);
        let mut credits = [zero; STRIP];
        for (turn, &row) in batch.iter().enumerate() {
            let row = usize::from(row).min(NOBODY);
            let mut inside = zero;
            for (&bits, credit) in strip_of(turn, row).iter().zip(&mut credits) {
                inside += bits >> 31;
                *credit += bits >> 31;
            }
            let counts = &mut sums.counts[row].0[..lanes];
            (S::u32s::from_slice(simd, counts) + inside).store_slice(counts);
        }
        let strip = &mut sums.tile_credits.0[slot & (TILE - STRIP * lanes)..][..STRIP * lanes];
        for (totals, &credit) in strip.chunks_exact_mut(lanes).zip(&credits) {
            (S::u32s::from_slice(simd, totals) + credit).store_slice(totals);
        }
        (credits[0] | credits[1] | credits[2] | credits[3]).simd_ne(0).any_true()
    }

    fn add_pair(sums: &mut RowSums, row: usize, slot: usize) {
        sums.counts[row].0[0] += 1;
        sums.tile_credits.0[slot] += 1;
    }

    /// Moves the tile's credits to its rows' pages.
    #[inline(always)]
    fn end_tile<S: Simd>(&self, _: S, scratch: &mut Scratch<Self>, _: &[u8]) {
        let Scratch { group, tile, by_radius, common: held } = scratch;
        let positions = tile.positions;
        let [_, first_credited] = self.pass.range_of(group.block);
        let positions = &positions.0[..tile.rows()];
        let mut slot = if positions[0] as usize >= first_credited {
            0
        } else {
            positions.partition_point(|&position| (position as usize) < first_credited)
        };
        while slot < positions.len() {
            let page = positions[slot] as usize / PAGE;
            if *held != Some(page) {
                self.flush_page(held.replace(page), by_radius);
            }
            let run = positions[slot..]
                .iter()
                .filter(|&&position| position as usize / PAGE == page)
                .count();
            for RadiusState { sums, .. } in by_radius.iter_mut() {
                for (&position, credit) in
                    positions[slot..slot + run].iter().zip(&sums.tile_credits.0[slot..])
                {
                    sums.page_credits[position as usize % PAGE] = *credit;
                }
            }
            slot += run;
        }
        by_radius.iter_mut().for_each(|state| state.sums.tile_credits.0[..TILE].fill(0));
    }

    #[inline(always)]
    fn end_block<S: Simd>(&self, _: S, scratch: &mut Scratch<Self>) {
        let Scratch { group, by_radius, common: held, .. } = scratch;
        self.flush_page(held.take(), by_radius);
        let mut settled = 0;
        for RadiusState { sums, .. } in by_radius.iter_mut() {
            settled += std::mem::take(&mut sums.settled);
            for (total, lanes) in sums.page_credits.iter_mut().zip(&mut sums.counts[..BLOCK]) {
                *total = settled + std::mem::take(lanes).0[..S::u32s::LEN].iter().sum::<u32>();
            }
        }
        let totals = by_radius.iter().map(|state| &state.sums.page_credits[..BLOCK]);
        self.add(group.block * BLOCK, totals);
        by_radius.iter_mut().for_each(|state| state.sums.page_credits.fill(0));
    }
}
