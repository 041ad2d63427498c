//! All code that knows OpenCL: finding devices, choosing among them, and keeping them busy.
//!
//! The library is loaded at run time, so nothing here needs it to be installed. A call that fails
//! returns a [`DeviceFault`], which tells a lack of memory from a lost device.

mod cache;
mod communicator;
mod discovery;
mod engine;
mod fault;
mod health;
#[cfg(debug_assertions)]
mod hooks;
#[allow(unsafe_code)]
mod opencl;
mod selection;
mod self_test;
mod threads;
mod tuning;
mod worker;

pub(crate) use cache::short_hex;
pub(crate) use communicator::{Communicator, Shard};
pub(crate) use discovery::{Info, Kind, discover, missing_gpu_advice};
pub(crate) use engine::DRIVER_SECONDS;
pub use engine::Engine;
pub(crate) use fault::{DeviceFault, DeviceResult};
pub(crate) use opencl::{Device, DeviceBuffer, Event, Kernel, KernelArg, Program, Queue, Session};
pub use selection::Devices;
pub(crate) use selection::Selection;
pub(crate) use self_test::{CONTRACT, check_directions, check_products};
pub(crate) use threads::{start_threads, thread_count};
pub(crate) use tuning::Tuning;
#[cfg(test)]
pub(crate) use tuning::simd_levels;
pub(crate) use worker::{DeviceJob, DeviceState, ExitGuard, IN_FLIGHT, work};

/// Environment variables that restrict which cards the drivers list.
pub(crate) const VISIBILITY_VARIABLES: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"];
