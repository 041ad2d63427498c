//! The three queries (count, nearest, link), each on both back ends.
//!
//! An [`Engine`] owns the devices, and makes an [`Index`] of some rows, which answers queries. Every
//! back end, device count, chunk size and tuning gives the same answer: that of the plain
//! double-precision loop. Callers see input row numbers only.

mod count;
mod dispatch;
mod engine;
pub(crate) mod forecast;
mod knobs;
mod library;
mod native;
mod opencl;
mod query;
mod radius;
mod schedule;
mod search;
mod shard;
mod space;
mod startup;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;

pub(crate) use engine::{Engine, Index, Progress};
pub use library::{Counter, Devices};
pub(crate) use radius::Radius;
pub(crate) use search::Nearest;
pub(crate) use shard::{Shard, Team};

/// No row; as a key, a row that is never found.
pub(crate) const NONE: u32 = u32::MAX;
