//! The `nearest` and `link` queries, which are one search with two ideas of the best.
//!
//! Each query row seeks the best reference row within its bound whose key is below its limit and
//! whose label is not its own. Each node knows its least key, and its label if its rows share one.

use std::sync::Mutex;

use rayon::prelude::*;

use super::query::{KernelSource, Query};
use super::schedule::lock;
use super::space::Space;
use super::{NONE, native};
use crate::tiles::{BLOCK, LEAF, Shape};

/// The label of query rows that are not among the reference rows.
pub(super) const FOREIGN: u32 = NONE - 1;

/// Per query row; [`NONE`] and infinity where there is none.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Nearest {
    pub(crate) rows: Vec<u32>,
    pub(crate) distances_squared: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Best {
    /// The nearest, then the lowest label. The label is found.
    Nearest,
    /// The lowest key, which is found.
    LowestKey,
}

/// A key and a label.
pub(super) type Tag = [u32; 2];

/// What the rows of a block seek, and have found so far. A limit of 0 seeks nothing.
pub(super) struct Seekers {
    pub(super) limits: [u32; BLOCK],
    pub(super) labels: [u32; BLOCK],
    pub(super) found: [u32; BLOCK],
    /// Squared distances.
    pub(super) bounds: [f64; BLOCK],
}

impl Seekers {
    const WORDS: usize = 5 * BLOCK;

    /// Keeps the better of what a row has and a candidate. Gives whether that is the candidate.
    pub(super) fn offer(
        &mut self,
        best: Best,
        row: usize,
        found: u32,
        distance_squared: f64,
    ) -> bool {
        let is_better = match best {
            Best::Nearest => (distance_squared, found) < (self.bounds[row], self.found[row]),
            Best::LowestKey => distance_squared <= self.bounds[row] && found < self.limits[row],
        };
        if is_better {
            self.found[row] = found;
            match best {
                Best::Nearest => self.bounds[row] = distance_squared,
                Best::LowestKey => self.limits[row] = found,
            }
        }
        is_better
    }
}

pub(super) struct Search<'a> {
    pub(super) space: &'a Space<'a>,
    pub(super) best: Best,
    /// By position.
    pub(super) tags: Vec<Tag>,
    pub(super) node_tags: Vec<Tag>,
    /// By block; `None` where no row seeks anything.
    blocks: Vec<Option<Box<Mutex<Seekers>>>>,
}

impl<'a> Search<'a> {
    /// `tag` is asked for each reference row, and `seeker`, for a limit and a label, for each query row.
    pub(super) fn new(
        space: &'a Space<'a>,
        best: Best,
        radius_squared: f64,
        tag: &(dyn Fn(usize) -> Tag + Sync),
        seeker: &(dyn Fn(usize) -> Tag + Sync),
    ) -> Self {
        let mut tags: Vec<Tag> =
            space.rows.order.par_iter().with_min_len(4096).map(|&row| tag(row as usize)).collect();
        if best == Best::Nearest {
            hide_surplus_copies(space, &mut tags);
        }
        let shape = space.rows.shape;
        let mut node_tags = vec![[NONE; 2]; shape.nodes()];
        let leaves = node_tags[shape.leaves..].par_iter_mut().zip(tags.par_chunks(LEAF));
        leaves
            .with_min_len(256)
            .for_each(|(node, tags)| *node = tags.iter().copied().fold([NONE; 2], join));
        shape.fold_upwards(&mut node_tags, 1, join);

        let start_block = |rows: &[u32]| {
            let (mut limits, mut labels) = ([0; BLOCK], [0; BLOCK]);
            for (index, &row) in rows.iter().enumerate() {
                [limits[index], labels[index]] = seeker(row as usize);
            }
            let seekers =
                Seekers { limits, labels, found: [NONE; BLOCK], bounds: [radius_squared; BLOCK] };
            (limits != [0; BLOCK]).then(|| Box::new(Mutex::new(seekers)))
        };
        let blocks =
            space.queries().order.par_chunks(BLOCK).with_min_len(32).map(start_block).collect();
        Self { space, best, tags, node_tags, blocks }
    }

    pub(super) fn seeks_in(&self, block: usize) -> bool {
        self.blocks[block].is_some()
    }

    pub(super) fn seekers(&self, block: usize) -> std::sync::MutexGuard<'_, Seekers> {
        lock(self.blocks[block].as_ref().expect("only blocks that seek are scheduled"))
    }

    /// Per query row, in input order, the first `width` of: what was found, and the two halves of its
    /// squared distance. Zeros for blocks that are not `own`, so that the shards' words add up.
    pub(super) fn finish(self, width: usize, own: impl Fn(usize) -> bool + Sync) -> Vec<u32> {
        let is_own: Vec<_> = (0..self.blocks.len()).map(own).collect();
        let blocks: Vec<_> =
            self.blocks.iter().map(|seekers| seekers.as_deref().map(lock)).collect();
        self.space.queries().to_input_order(width, |position, word| {
            let (block, row) = (position / BLOCK, position % BLOCK);
            match (&blocks[block], word) {
                _ if !is_own[block] => 0,
                (None, _) => NONE,
                (Some(seekers), 0) => seekers.found[row],
                (Some(seekers), half) => {
                    (seekers.bounds[row].to_bits() >> (32 * (half - 1))) as u32
                }
            }
        })
    }
}

impl Nearest {
    pub(super) const WORDS: usize = 3;

    pub(super) fn from_words(words: &[u32]) -> Self {
        let unpack = |&[row, low, high]: &[u32; Self::WORDS]| match row {
            NONE => (NONE, f64::INFINITY),
            _ => (row, f64::from_bits(u64::from(high) << 32 | u64::from(low))),
        };
        let (rows, distances_squared) =
            words.as_chunks().0.par_iter().with_min_len(1 << 14).map(unpack).unzip();
        Self { rows, distances_squared }
    }
}

/// Rows that are never found have no say in a node's label.
fn join(a: Tag, b: Tag) -> Tag {
    match (a, b) {
        ([NONE, _], other) | (other, [NONE, _]) => other,
        _ => [a[0].min(b[0]), if a[1] == b[1] { a[1] } else { NONE }],
    }
}

/// Among many equal rows every distance is a tie, which only doubles can settle. But a copy cannot win
/// if two earlier ones have no higher a key, as at least one of them is not the seeker itself.
/// The sort is stable, so copies come in the order of their rows.
fn hide_surplus_copies(space: &Space, tags: &mut [Tag]) {
    let tiles = &space.rows;
    let (mut original, mut least_keys) = (&[][..], [NONE; 2]);
    for (leaf, (tags, rows)) in tags.chunks_mut(LEAF).zip(tiles.order.chunks(LEAF)).enumerate() {
        if tiles.sides(tiles.shape.leaves + leaf).iter().any(|side| side[1] > 0.0) {
            continue;
        }
        for ([key, _], &row) in tags.iter_mut().zip(rows) {
            let stored = tiles.points.stored_row(row as usize);
            if stored != original {
                (original, least_keys) = (stored, [NONE; 2]);
            }
            if *key < least_keys[1] {
                least_keys = [least_keys[0].min(*key), least_keys[0].max(*key)];
            } else {
                *key = NONE;
            }
        }
    }
}

impl Query for Search<'_> {
    const IS_MINIMUM: bool = true;
    type Scratch = native::SearchScratch;

    fn space(&self) -> &Space<'_> {
        self.space
    }

    fn reaches(&self, block: usize, node: usize) -> bool {
        let (seekers, [key, label]) = (self.seekers(block), self.node_tags[node]);
        let eligible =
            (0..BLOCK).filter(|&row| key < seekers.limits[row] && label != seekers.labels[row]);
        let bound = eligible.map(|row| seekers.bounds[row]).reduce(f64::max);
        bound.is_some_and(|bound| self.space.is_in_reach(block, node, bound))
    }

    fn scratch(&self) -> Self::Scratch {
        native::SearchScratch::new(self.space)
    }

    fn run_native(&self, block: usize, node: usize, scratch: &mut Self::Scratch) {
        native::search_block(self, block, node, scratch);
    }

    fn kernel(&self) -> KernelSource {
        KernelSource {
            name: "search",
            source: include_str!("../../kernels/search.cl"),
            defines: format!("-DBY_KEY={}", u8::from(self.best == Best::LowestKey)),
            radii_squared: Vec::new(),
        }
    }

    fn chunk_words(&self, chunk: Shape) -> usize {
        2 * (chunk.rows + chunk.nodes())
    }

    fn chunk_state(&self, node: usize) -> Option<Vec<u32>> {
        let shape = self.space.rows.shape;
        let nodes = shape.extract(node, &self.node_tags, 1);
        Some([self.tags[shape.span(node)].as_flattened(), nodes.as_flattened()].concat())
    }

    fn merge_chunk(&self, _node: usize, _state: &[u32]) {}

    fn block_words(&self, _is_resident: bool) -> usize {
        Seekers::WORDS
    }

    fn write_block_state(&self, block: usize, state: &mut [u32]) {
        let seekers = self.seekers(block);
        let (numbers, bounds) = state.split_at_mut(3 * BLOCK);
        numbers.copy_from_slice([seekers.limits, seekers.labels, seekers.found].as_flattened());
        bounds.copy_from_slice(bytemuck::cast_slice(&seekers.bounds));
    }

    fn header_words(&self, block: usize, node: usize) -> [u32; 2] {
        let span = self.space.rows.shape.span(node);
        let home = (self.space.home(block) * LEAF).clamp(span.start, span.end - 1);
        [((home - span.start) / LEAF) as u32, 0]
    }

    fn merge_block(&self, block: usize, state: &[u32]) {
        let mut seekers = self.seekers(block);
        let bounds =
            state[3 * BLOCK..].as_chunks::<2>().0.iter().map(|&halves| bytemuck::cast(halves));
        for (row, (&found, bound)) in state[2 * BLOCK..].iter().zip(bounds).enumerate() {
            seekers.offer(self.best, row, found, bound);
        }
    }
}
