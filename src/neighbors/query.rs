//! What the scheduler and the back ends need to know of a query.

use super::space::Space;
use crate::tiles::Shape;

/// A query's own part of an OpenCL program.
#[derive(Clone)]
pub(super) struct KernelSource {
    pub(super) name: &'static str,
    pub(super) source: &'static str,
    pub(super) defines: String,
    /// In rising order.
    pub(super) radii_squared: Vec<f64>,
}

/// A question that is answered in pieces: one block of query rows against one node's rows at a time,
/// in any order, on any back end. The query merges the pieces.
pub(super) trait Query: Sync {
    /// Whether pieces merge by minimum rather than by sum. Such a piece may be merged twice, prunes
    /// the pieces after it, and cannot be shared between work-groups.
    const IS_MINIMUM: bool;
    /// One thread's working memory.
    type Scratch;

    fn space(&self) -> &Space<'_>;

    /// If not, the piece may be left out.
    fn reaches(&self, block: usize, node: usize) -> bool;

    fn scratch(&self) -> Self::Scratch;

    fn run_native(&self, block: usize, node: usize, scratch: &mut Self::Scratch);

    fn kernel(&self) -> KernelSource;

    /// The length of a chunk's state on a device. The kernel's header gives its layout.
    fn chunk_words(&self, chunk: Shape) -> usize;

    /// `None` is all zeros.
    fn chunk_state(&self, node: usize) -> Option<Vec<u32>>;

    /// Only for sums.
    fn merge_chunk(&self, node: usize, state: &[u32]);

    /// The length of a block's state. Resident blocks are rows of the chunk itself.
    fn block_words(&self, is_resident: bool) -> usize;

    /// Only for minima: sums start from zeros.
    fn write_block_state(&self, block: usize, state: &mut [u32]);

    /// The two words of a block's header that are the query's own.
    fn header_words(&self, block: usize, node: usize) -> [u32; 2];

    fn merge_block(&self, block: usize, state: &[u32]);
}
