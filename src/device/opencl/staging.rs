//! Pinned memory between the host's arrays and a card. A driver copies into its own on one thread,
//! which takes several times as long as the bus does.

use std::ptr::null_mut;

use bytemuck::Pod;
use opencl3::Result;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::memory::{Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use rayon::prelude::*;

use super::Handle;

const SLOT_BYTES: usize = if cfg!(test) { 1 << 11 } else { 8 << 20 };

/// Two slots: one is on the bus while all cores copy to or from the other.
pub(super) struct Staging {
    /// Of `memory`, which stays mapped.
    address: usize,
    /// The transfer that may still use each slot.
    busy: [Option<Handle<Event>>; 2],
    memory: Handle<Buffer<u8>>,
}

impl Staging {
    /// Smaller transfers gain nothing.
    pub(super) const LEAST_BYTES: usize = SLOT_BYTES / 2;
    /// Nor do smaller ones than this earn the time that pinning takes.
    pub(super) const FIRST_BYTES: usize = 2 * SLOT_BYTES;

    pub(super) fn new(context: &Handle<Context>, queue: &CommandQueue) -> Result<Self> {
        let (mut address, access) = (null_mut(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: no host pointer is passed, and the whole buffer is mapped before the call returns.
        let memory = unsafe {
            let memory =
                Buffer::create(context, CL_MEM_ALLOC_HOST_PTR, 2 * SLOT_BYTES, null_mut())?;
            queue.enqueue_map_buffer(
                &memory,
                CL_BLOCKING,
                access,
                0,
                2 * SLOT_BYTES,
                &mut address,
                &[],
            )?;
            memory
        };
        Ok(Self {
            address: address as usize,
            busy: [None, None],
            memory: Handle::new(memory, &context.health),
        })
    }

    /// The start of the slot for this turn, once its last transfer has ended.
    fn slot<T: Pod>(&mut self, turn: usize, length: usize) -> Result<&mut [T]> {
        assert!(length * size_of::<T>() <= SLOT_BYTES);
        self.busy[turn % 2].take().map_or(Ok(()), |event| event.wait())?;
        let start = (self.address + turn % 2 * SLOT_BYTES) as *mut T;
        // SAFETY: the slot lies in the mapping, which is aligned for any OpenCL type and lives as long
        // as `self`. No transfer uses it, and any bytes are a `Pod`.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, length) })
    }

    fn occupy(&mut self, turn: usize, event: Event, queue: &CommandQueue) -> Result<()> {
        self.busy[turn % 2] = Some(Handle::new(event, &self.memory.health));
        queue.flush()
    }

    /// Copies `values` to an offset in bytes, and waits.
    pub(super) fn write<T: Pod>(
        &mut self,
        queue: &CommandQueue,
        to: &mut Buffer<T>,
        offset: usize,
        values: &[T],
    ) -> Result<()> {
        for (turn, piece) in values.chunks(SLOT_BYTES / size_of::<T>()).enumerate() {
            let (slot, offset) = (self.slot(turn, piece.len())?, offset + turn * SLOT_BYTES);
            copy(piece, slot);
            // SAFETY: the slot is not touched again until this event has ended; the driver checks the range.
            let event =
                unsafe { queue.enqueue_write_buffer(to, CL_NON_BLOCKING, offset, slot, &[]) }?;
            self.occupy(turn, event, queue)?;
        }
        (0..2).try_for_each(|turn| self.slot::<u8>(turn, 0).map(drop))
    }

    /// Fills `values` from the start of the buffer.
    pub(super) fn read<T: Pod>(
        &mut self,
        queue: &CommandQueue,
        from: &Buffer<T>,
        values: &mut [T],
    ) -> Result<()> {
        let mut earlier: Option<(usize, &mut [T])> = None;
        for (turn, piece) in values.chunks_mut(SLOT_BYTES / size_of::<T>()).enumerate() {
            let slot = self.slot(turn, piece.len())?;
            // SAFETY: as for writing.
            let event = unsafe {
                queue.enqueue_read_buffer(from, CL_NON_BLOCKING, turn * SLOT_BYTES, slot, &[])
            }?;
            self.occupy(turn, event, queue)?;
            self.fetch(earlier.replace((turn, piece)))?;
        }
        self.fetch(earlier)
    }

    fn fetch<T: Pod>(&mut self, piece: Option<(usize, &mut [T])>) -> Result<()> {
        piece.map_or(Ok(()), |(turn, piece)| {
            self.slot(turn, piece.len()).map(|slot| copy(slot, piece))
        })
    }
}

fn copy<T: Pod>(from: &[T], to: &mut [T]) {
    let (from, to): (&[u8], &mut [u8]) = (bytemuck::cast_slice(from), bytemuck::cast_slice_mut(to));
    let pieces = to.par_chunks_mut(SLOT_BYTES / 16).zip(from.par_chunks(SLOT_BYTES / 16));
    pieces.for_each(|(to, from)| to.copy_from_slice(from));
}
