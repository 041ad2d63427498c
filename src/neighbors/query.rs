//! What the scheduler and the back ends need to know of a query.
//!
//! A query is answered in pieces: one block of query rows against one node's rows at a time, in any
//! order, on any back end. A count adds the pieces up, and a search keeps the best.

use super::space::Space;
use crate::control::Work;
use crate::tiles::TreeShape;

/// What limits a kernel's speed on narrow rows, which decides how it is best run.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum KernelKind {
    /// Spends its time measuring pairs.
    #[default]
    Count,
    /// Waits for memory, each work-item on its own, so more work-items pay.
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

/// A query on both back ends. Its kernel's header gives the layout of the states and the seeds.
pub(super) trait Query: Sync {
    fn space(&self) -> &Space<'_>;

    /// Whether the block may need a row beneath the node. If not, that piece is left out.
    fn reaches(&self, block: usize, node: usize) -> bool;

    /// A function of a block and a node for one CPU thread. It owns the thread's working memory.
    fn walker(&self) -> Box<dyn FnMut(usize, usize) -> Work + '_>;

    fn source(&self) -> KernelSource;

    /// The length of a chunk's state.
    fn chunk_words(&self, chunk: TreeShape) -> usize;

    /// A chunk's state in parts, if the kernel only reads it. Otherwise it starts as zeros.
    fn chunk_state(&self, _node: usize) -> Option<Vec<&[u32]>> {
        None
    }

    /// The length of a block's state. Resident blocks are rows of the chunk itself.
    fn block_words(&self, node: usize, is_resident: bool) -> usize;

    /// The length of a block's seed, the state that it starts from. Without one it starts at zero.
    fn seed_words(&self) -> usize {
        0
    }

    /// Writes the best found so far, which prunes the search.
    fn write_seed(&self, _block: usize, _seed: &mut [u32]) {}

    /// Whether all blocks start alike on this node. The kernel then gets the seed of one.
    fn shares_seed(&self, _node: usize) -> bool {
        false
    }

    /// Whether a piece's answer spares later pieces work. If not, work-groups may share a block.
    fn prunes(&self) -> bool {
        self.seed_words() > 0
    }

    /// The length of a block's scratch space, which follows all states and is never transferred.
    fn scratch_words(&self, _node: usize) -> usize {
        0
    }

    /// The two words of a block's header that are the query's own.
    fn header_words(&self, block: usize, node: usize) -> [u32; 2];

    /// After a fault, a query that prunes may get the same block's state for the root twice.
    fn merge_block(&self, block: usize, node: usize, state: &[u32]);

    fn credits(&self) -> Option<&dyn MirroredSum> {
        None
    }
}

/// A count that credits pairs to the reference rows too, so that a chunk's state is a result.
pub(super) trait MirroredSum {
    fn merge_chunk(&self, node: usize, state: &[u32]);

    /// The words per row that the kernel `to_rows` makes of the root's state, in input order.
    fn row_words(&self) -> usize;

    fn merge_rows(&self, sums: Vec<u32>);
}
