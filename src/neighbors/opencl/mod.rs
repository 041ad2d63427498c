//! The back end for OpenCL devices: each pulls jobs from the pool and feeds them to the kernel.

mod budget;
mod buffers;
mod form;
mod pace;
mod program;
mod rounds;
mod shift;
mod sorting;

pub(super) use budget::ensure_room;
pub(super) use buffers::Chunk;
pub(super) use form::Form;
pub(super) use program::Recipe;
pub(super) use rounds::{Rounds, Sketch};
pub(super) use shift::Walks;
pub(super) use sorting::Sorting;
