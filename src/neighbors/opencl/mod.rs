//! The back end for OpenCL devices: each pulls tasks from the pool and feeds them to the kernel.

mod budget;
mod buffers;
mod job;
mod pace;
mod precision;
mod program;
mod rounds;
mod sorting;

pub(super) use budget::ensure_room;
pub(super) use buffers::DeviceChunk;
pub(super) use job::QueryJob;
pub(super) use precision::Precision;
pub(super) use program::ProgramSpec;
pub(super) use rounds::{BoruvkaJob, GraphSpec};
pub(super) use sorting::SortJob;
