//! What the scheduler and the back ends need to know of a query.
//!
//! A query is answered in pieces: one block of query rows against one node's rows at a time, in any
//! order, on any back end. It merges the pieces itself: a count adds them, a search keeps the best.

use super::space::Space;
use crate::control::Work;
use crate::tiles::TreeShape;

/// What a kernel spends its time on among narrow rows, which decides how it is best run.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum KernelKind {
    /// Measuring pairs.
    #[default]
    Count,
    /// Adding up their weights.
    WeightedCount,
    /// Waiting for memory, each work-item for its own, so that more of them pay.
    Search,
}

/// A query's own part of an OpenCL program.
#[derive(Clone, Default)]
pub(super) struct KernelSource {
    pub(super) name: &'static str,
    pub(super) source: &'static str,
    pub(super) defines: String,
    pub(super) kind: KernelKind,
    /// In rising order.
    pub(super) radii_squared: Vec<f64>,
}

/// The kernel's header gives the layout of the states and the seeds.
pub(super) trait Query: Sync {
    fn space(&self) -> &Space<'_>;

    /// If not, the piece may be left out.
    fn reaches(&self, block: usize, node: usize) -> bool;

    /// What one thread calls with each block and node. It owns the thread's working memory.
    fn walker(&self) -> Box<dyn FnMut(usize, usize) -> Work + '_>;

    fn source(&self) -> KernelSource;

    /// The length of a chunk's state.
    fn chunk_words(&self, chunk: TreeShape) -> usize;

    /// In parts, if it is only read. Else it starts as zeros.
    fn chunk_state(&self, _node: usize) -> Option<Vec<&[u32]>> {
        None
    }

    /// The length of a block's state. Resident blocks are rows of the chunk itself.
    fn block_words(&self, node: usize, is_resident: bool) -> usize;

    /// What a block starts from, if not from zeros.
    fn seed_words(&self) -> usize {
        0
    }

    /// A block's seed holds the best so far, which prunes the search.
    fn write_seed(&self, _block: usize, _seed: &mut [u32]) {}

    /// Whether a piece's answer spares later pieces work. If not, work-groups may share a block.
    fn prunes(&self) -> bool {
        self.seed_words() > 0
    }

    /// Room for a block to work in, after the states of all. It never leaves the device.
    fn scratch_words(&self, _node: usize) -> usize {
        0
    }

    /// The two words of a block's header that are the query's own.
    fn header_words(&self, block: usize, node: usize) -> [u32; 2];

    fn merge_block(&self, block: usize, node: usize, state: &[u32]);

    fn credits(&self) -> Option<&dyn MirroredSum> {
        None
    }
}

/// Takes a chunk's state, where that is a result too.
pub(super) trait MirroredSum {
    fn merge_chunk(&self, node: usize, state: &[u32]);

    /// What its kernel `to_rows` makes of the root's state: this many words for each row, in input order.
    fn row_words(&self) -> usize;

    fn merge_rows(&self, sums: Vec<u32>);
}
