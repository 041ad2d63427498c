//! Which rows a search may find. Each query row considers the reference rows within its bound whose
//! key is below its limit and whose label is not its own.

use std::ops::Range;

use rayon::prelude::*;

use super::space::Space;
use crate::points::NONE;
use crate::tiles::{BLOCK, LEAF, TreeShape};

/// The label of query rows that may find any row.
pub(crate) const FOREIGN: u32 = NONE - 1;

/// A key and a label. A row whose key is [`NONE`] is never found.
pub(crate) type Tag = [u32; 2];

pub(crate) struct RowFilter {
    /// The tag at each position.
    pub(crate) rows: Vec<Tag>,
    /// For each node: the least key beneath it, and the label if its rows share one.
    pub(crate) nodes: Vec<Tag>,
}

impl RowFilter {
    /// `tag` takes a position. A row is hidden once `copies` earlier equal rows have no higher key.
    pub(crate) fn new(
        space: &Space,
        tag: &(dyn Fn(usize) -> Tag + Sync),
        copies: Option<usize>,
    ) -> Self {
        let mut rows: Vec<Tag> =
            (0..space.rows.shape.rows).into_par_iter().with_min_len(4096).map(tag).collect();
        if let Some(copies) = copies {
            hide_surplus_copies(space, &mut rows, copies);
        }
        let shape = space.rows.shape;
        let mut nodes = vec![[NONE; 2]; shape.nodes()];
        let leaves = nodes[shape.leaves..].par_iter_mut().zip(rows.par_chunks(LEAF));
        leaves
            .with_min_len(256)
            .for_each(|(node, tags)| *node = tags.iter().copied().fold([NONE; 2], join));
        shape.fold_upwards(&mut nodes, 1, join);
        Self { rows, nodes }
    }

    pub(crate) fn chunk_words(chunk: TreeShape) -> usize {
        2 * (chunk.rows + chunk.nodes())
    }

    /// The parts of a chunk's state, which ends with the query's `own` words.
    pub(crate) fn chunk_state<'s>(
        &'s self,
        shape: TreeShape,
        node: usize,
        own: &'s [u32],
    ) -> Vec<&'s [u32]> {
        // There is no node 0, but its place is kept.
        let nodes = std::iter::once(0..1).chain(shape.levels(node).map(|level| level.0));
        let tags =
            [&self.rows[shape.span(node)]].into_iter().chain(nodes.map(|nodes| &self.nodes[nodes]));
        tags.map(<[Tag]>::as_flattened).chain([own]).collect()
    }
}

/// Rows that are never found do not count towards a node's label.
fn join(a: Tag, b: Tag) -> Tag {
    match (a, b) {
        ([NONE, _], other) | (other, [NONE, _]) => other,
        _ => [a[0].min(b[0]), if a[1] == b[1] { a[1] } else { NONE }],
    }
}

fn hide_surplus_copies(space: &Space, tags: &mut [Tag], kept: usize) {
    let mut least_keys = std::collections::BinaryHeap::new();
    for copies in space.rows.copies().filter(|copies| copies.len() > kept) {
        least_keys.clear();
        for &[_, position] in copies {
            let [key, _] = &mut tags[position as usize];
            if least_keys.len() == kept && least_keys.peek().is_some_and(|highest| *highest <= *key)
            {
                *key = NONE;
                continue;
            }
            least_keys.push(*key);
            if least_keys.len() > kept {
                least_keys.pop();
            }
        }
    }
}

/// What each query row of a block searches for. A row with a limit of 0 does not search.
#[derive(Clone)]
pub(crate) struct Criteria {
    pub(crate) limits: [u32; BLOCK],
    pub(crate) labels: [u32; BLOCK],
    /// The greatest squared distance that each row accepts.
    pub(crate) bounds: [f64; BLOCK],
}

impl Criteria {
    pub(crate) const WORDS: usize = 4 * BLOCK;

    /// `criterion` gives a limit and a label for each position. `None` if no row searches.
    pub(crate) fn new(
        span: Range<usize>,
        criterion: &dyn Fn(usize) -> Tag,
        bound: f64,
    ) -> Option<Self> {
        let (mut limits, mut labels) = ([0; BLOCK], [0; BLOCK]);
        for (index, position) in span.enumerate() {
            [limits[index], labels[index]] = criterion(position);
        }
        (limits != [0; BLOCK]).then_some(Self { limits, labels, bounds: [bound; BLOCK] })
    }

    /// Whether any row of the block may want a row beneath the node.
    pub(crate) fn may_want(
        &self,
        space: &Space,
        rows: &RowFilter,
        block: usize,
        node: usize,
    ) -> bool {
        let [key, label] = rows.nodes[node];
        let eligible =
            (0..BLOCK).filter(|&row| key < self.limits[row] && label != self.labels[row]);
        let bound = eligible.map(|row| self.bounds[row]).reduce(f64::max);
        bound.is_some_and(|bound| space.is_in_reach(block, node, bound))
    }

    /// Writes the start of a seed, and gives the rest.
    pub(crate) fn write<'s>(&self, seed: &'s mut [u32]) -> &'s mut [u32] {
        let (own, rest) = seed.split_at_mut(Self::WORDS);
        own[..2 * BLOCK].copy_from_slice([self.limits, self.labels].as_flattened());
        own[2 * BLOCK..].copy_from_slice(bytemuck::cast_slice(&self.bounds));
        rest
    }
}

/// The double with index `place` in words that came from a device.
pub(crate) fn double_at(words: &[u32], place: usize) -> f64 {
    bytemuck::cast([words[2 * place], words[2 * place + 1]])
}
