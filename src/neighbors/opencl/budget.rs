//! Divides a device's memory between one chunk of reference rows and two tasks of query rows.

use indicatif::BinaryBytes;

use super::Precision;
use super::buffers::{DeviceChunk, TaskBuffers, capacity, needs_no_stream};
use crate::control::{Result, Setting, require};
use crate::device::{DeviceState, Session};
use crate::neighbors::query::Query;
use crate::tiles::{BLOCK, LEAF};

/// A larger task would only delay the first launch.
const LARGEST_TASK_BYTES: u64 = 128 << 20;
/// The limit for a task including its scratch space, which is never transferred.
const LARGEST_TASK_ROOM: u64 = 512 << 20;

pub(super) struct Budget<'a> {
    query: &'a dyn Query,
    precision: Precision,
    bytes: u64,
    largest_buffer: u64,
}

pub(in crate::neighbors) fn ensure_room(
    query: &dyn Query,
    precision: Precision,
    state: &DeviceState,
) -> Result<()> {
    let least = Budget { query, precision, bytes: 0, largest_buffer: 0 }.least();
    let info = &state.device.info;
    let allowed = BinaryBytes(state.allowed);
    let needed = BinaryBytes(least);
    require!(
        Device: state.allowed >= least,
        "{info} may use {allowed}, but rows this long need {needed}\n  Pass ",
        Setting::DeviceMemory.to(format!("{}K", least.div_ceil(1024))), " or more, or ", Setting::Device.to("cpu")
    );
    Ok(())
}

impl<'a> Budget<'a> {
    pub(super) fn new(query: &'a dyn Query, precision: Precision, session: &Session) -> Self {
        let given = Self {
            query,
            precision,
            bytes: session.budget,
            largest_buffer: session.device.info.largest_buffer,
        };
        Self { bytes: given.bytes.max(given.least()), ..given }
    }

    /// The sizes of a chunk's buffers.
    fn chunk_buffers(&self, node: usize) -> [u64; 6] {
        let space = self.query.space();
        let [tiles, originals, row_numbers, boxes, fp16_rows] =
            DeviceChunk::lengths(space, self.precision, node);
        let state = self.query.chunk_words(capacity(space, node));
        [4 * tiles, originals, 4 * row_numbers, 8 * boxes, 4 * fp16_rows, 4 * state]
            .map(|bytes| bytes as u64)
    }

    pub(super) fn chunk_bytes(&self, node: usize) -> u64 {
        self.chunk_buffers(node).iter().sum()
    }

    fn block_bytes(&self, node: usize) -> u64 {
        let [headers, seeds, states, tiles, originals, fp16_rows] =
            TaskBuffers::lengths(self.query, self.precision, node);
        (4 * (headers + seeds + states + tiles + fp16_rows) + originals) as u64
    }

    /// The least memory with which the query can run at all.
    fn least(&self) -> u64 {
        let node = self.query.space().rows.shape.node_of_block(0);
        self.chunk_bytes(node) + 2 * self.block_bytes(node)
    }

    pub(super) fn fits(&self, node: usize) -> bool {
        let space = self.query.space();
        // Streamed query rows need room of their own, or launches would be too small to fill a GPU.
        let share_for_tasks = self.bytes / if needs_no_stream(space, node) { 16 } else { 4 };
        let room_for_tasks =
            share_for_tasks.min(2 * LARGEST_TASK_BYTES).max(2 * self.block_bytes(node));
        space.rows.shape.leaves_under(node) * LEAF <= BLOCK
            || (self.chunk_bytes(node) + room_for_tasks <= self.bytes
                && self.chunk_buffers(node).iter().all(|&bytes| bytes <= self.largest_buffer))
    }

    /// Whether a buffer of `bytes` fits beside this chunk and that many `tasks`.
    pub(super) fn has_to_spare(&self, node: usize, tasks: u64, bytes: u64) -> bool {
        let tasks = tasks * self.task_blocks(node) as u64 * self.block_bytes(node);
        self.chunk_bytes(node) + tasks + bytes <= self.bytes && bytes <= self.largest_buffer
    }

    /// The most blocks that a task on this chunk may have.
    pub(super) fn task_blocks(&self, node: usize) -> usize {
        let room = self.bytes.saturating_sub(self.chunk_bytes(node)) / 2;
        let whole = self.block_bytes(node);
        let scratch = 4 * self.query.scratch_words(node) as u64;
        let blocks = (room.min(LARGEST_TASK_ROOM).min(self.largest_buffer) / whole)
            .min(LARGEST_TASK_BYTES / (whole - scratch));
        (blocks as usize).clamp(1, self.query.space().queries().shape.blocks())
    }
}
