//! The back end for OpenCL devices: one worker per device pulls jobs and feeds them to the kernels.

mod budget;
mod buffers;
mod program;
mod worker;

pub(super) use program::Recipe;
pub(super) use worker::{Station, work};
