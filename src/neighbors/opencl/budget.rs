//! Divides a device's memory between one chunk of reference rows and two jobs of query rows.

use super::buffers::header_length;
use crate::neighbors::query::Query;
use crate::tiles::{BLOCK, LEAF, ROOT};

/// A larger job would only delay the first launch.
const LARGEST_JOB_BYTES: u64 = 32 << 20;

pub(super) struct Budget<'a, Q> {
    query: &'a Q,
    bytes: u64,
    largest_buffer: u64,
}

impl<'a, Q: Query> Budget<'a, Q> {
    pub(super) fn new(query: &'a Q, bytes: u64, largest_buffer: u64) -> Self {
        Self { query, bytes, largest_buffer }
    }

    /// The sizes of a chunk's buffers.
    fn chunk_buffers(&self, node: usize) -> [u64; 5] {
        let space = self.query.space();
        let chunk = space.rows.shape.subtree(node);
        [
            chunk.padded() * space.frame.columns() * 4,
            chunk.rows * space.rows.points.row_bytes(),
            if node == ROOT { chunk.rows * 4 } else { 0 },
            chunk.nodes() * space.frame.boxed() * 8,
            self.query.chunk_words(node) * 4,
        ]
        .map(|bytes| bytes as u64)
    }

    pub(super) fn chunk_bytes(&self, node: usize) -> u64 {
        self.chunk_buffers(node).iter().sum()
    }

    fn block_bytes(&self, is_resident: bool) -> u64 {
        let space = self.query.space();
        let rows = BLOCK * (space.frame.columns() * 4 + space.queries().points.row_bytes());
        let words = header_length(&space.frame) + self.query.block_words(is_resident);
        (words * 4 + if is_resident { 0 } else { rows }) as u64
    }

    /// What it takes to work at all.
    pub(super) fn least(&self) -> u64 {
        self.chunk_bytes(self.query.space().rows.shape.node_of_block(0))
            + 2 * self.block_bytes(false)
    }

    pub(super) fn fits(&self, node: usize) -> bool {
        let space = self.query.space();
        // Streamed query rows need room of their own, or the launches would be too small to fill a GPU.
        let needs_no_stream = node == ROOT && space.is_self_query();
        let room_for_jobs =
            (self.bytes / if needs_no_stream { 16 } else { 4 }).min(2 * LARGEST_JOB_BYTES);
        space.rows.shape.leaves_under(node) * LEAF <= BLOCK
            || (self.chunk_bytes(node) + room_for_jobs.max(2 * self.block_bytes(false))
                <= self.bytes
                && self.chunk_buffers(node).iter().all(|&bytes| bytes <= self.largest_buffer))
    }

    /// The most blocks of a job beside this chunk.
    pub(super) fn job_blocks(&self, node: usize, is_resident: bool) -> usize {
        let room = self.bytes.saturating_sub(self.chunk_bytes(node)) / 2;
        (room.min(LARGEST_JOB_BYTES).min(self.largest_buffer) / self.block_bytes(is_resident))
            .max(1) as usize
    }
}
