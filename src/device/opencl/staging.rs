//! Pinned memory between the host's arrays and a card. A driver copies into its own pinned memory
//! on one thread, which takes several times as long as the transfer over the bus.

use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::Mutex;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use opencl3::Result;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::memory::{Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use rayon::prelude::*;

use super::Handle;
use crate::control::lock;

const BYTES: usize = if cfg!(test) { 1 << 17 } else { 16 << 20 };
const SLOTS: usize = 8;
pub(super) const SLOT_BYTES: usize = BYTES / SLOTS;

/// Each thread has a slot, so some copy while the slots of others are on the bus.
pub(super) struct Staging {
    /// The host address of `memory`, which stays mapped.
    address: usize,
    memory: Handle<Buffer<u8>>,
}

impl Staging {
    /// Smaller transfers gain nothing.
    pub(super) const LEAST_BYTES: usize = BYTES / 4;
    /// The smallest transfer that repays the time of pinning the memory.
    pub(super) const FIRST_BYTES: usize = BYTES;

    pub(super) fn new(context: &Handle<Context>, queue: &CommandQueue) -> Result<Self> {
        let mut address = null_mut();
        let access = CL_MAP_READ | CL_MAP_WRITE;
        // SAFETY: no host pointer is passed, and the whole buffer is mapped before the call returns.
        let memory = unsafe {
            let memory = Buffer::create(context, CL_MEM_ALLOC_HOST_PTR, BYTES, null_mut())?;
            queue.enqueue_map_buffer(&memory, CL_BLOCKING, access, 0, BYTES, &mut address, &[])?;
            memory
        };
        Ok(Self { address: address as usize, memory: Handle::new(memory, &context.health) })
    }

    /// Calls `pass` with each piece, its byte offset, and a slot that is reused once it returns.
    fn relay<P>(
        &mut self,
        pieces: impl Iterator<Item = P> + Send,
        piece_bytes: usize,
        pass: impl Fn(P, usize, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        // SAFETY: the mapping has this length and lives as long as `self`, and no transfer uses it.
        let slots = unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, BYTES) };
        let pieces = Mutex::new(pieces.zip((0..).step_by(piece_bytes)));
        slots.par_chunks_mut(SLOT_BYTES).with_max_len(1).try_for_each(|slot| {
            let next = || lock(&pieces).next();
            std::iter::from_fn(next).try_for_each(|(piece, offset)| pass(piece, offset, slot))
        })
    }

    /// Copies `values` to an offset in bytes, and waits.
    pub(super) fn write<T: Pod + Send + Sync>(
        &mut self,
        queue: &CommandQueue,
        to: &mut Buffer<T>,
        start: usize,
        values: &[T],
    ) -> Result<()> {
        let to = Mutex::new(to);
        let health = self.memory.health.clone();
        self.relay(
            cast_slice::<T, u8>(values).chunks(SLOT_BYTES),
            SLOT_BYTES,
            |piece, offset, slot| {
                let slot = &mut slot[..piece.len()];
                slot.copy_from_slice(piece);
                // SAFETY: the slot is not touched until the event has ended; the driver checks the range.
                let event = unsafe {
                    let to = &mut lock(&to);
                    let slot = cast_slice(slot);
                    queue.enqueue_write_buffer(to, CL_NON_BLOCKING, start + offset, slot, &[])
                }?;
                Handle::new(event, &health).wait()
            },
        )
    }

    /// Reads so many `bytes` from the byte `start` on, and hands each piece to `take` with its own part of `parts`.
    pub(super) fn read_pieces<T: Pod + Sync, P>(
        &mut self,
        (queue, from): (&CommandQueue, &Buffer<T>),
        [start, bytes, piece_bytes]: [usize; 3],
        parts: impl Iterator<Item = P> + Send,
        take: impl Fn(P, &[u8]) + Sync,
    ) -> Result<()> {
        let health = self.memory.health.clone();
        self.relay(parts, piece_bytes, |part, offset, slot| {
            let slot = &mut slot[..piece_bytes.min(bytes - offset)];
            // SAFETY: as for writing.
            let event = unsafe {
                let slot = cast_slice_mut(slot);
                queue.enqueue_read_buffer(from, CL_NON_BLOCKING, start + offset, slot, &[])
            }?;
            Handle::new(event, &health).wait()?;
            take(part, slot);
            Ok(())
        })
    }

    /// Reads into uninitialised memory, since clearing it would take as long as the transfer.
    pub(super) fn read<T: Pod + Send + Sync>(
        &mut self,
        queue: &CommandQueue,
        from: &Buffer<T>,
        start: usize,
        length: usize,
    ) -> Result<Vec<T>> {
        let mut values = Vec::<T>::with_capacity(length);
        let bytes = length * size_of::<T>();
        // SAFETY: the vector has room for that many, and nothing else uses it meanwhile.
        let room: &mut [MaybeUninit<u8>] =
            unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), bytes) };
        let parts = room.chunks_mut(SLOT_BYTES);
        self.read_pieces((queue, from), [start, bytes, SLOT_BYTES], parts, |part, piece| {
            part.write_copy_of_slice(piece);
        })?;
        // SAFETY: all pieces were written, and any bytes are a `Pod`.
        unsafe { values.set_len(length) };
        Ok(values)
    }
}
