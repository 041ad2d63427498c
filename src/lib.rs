//! Exact neighbour counts and density clustering, on GPUs and CPUs.
//!
//! An [`Index`] of some [`Points`] answers queries on the devices of an [`Engine`]. A method, such
//! as [`DensityCluster`] or [`Dbscan`], turns it into a [`Clustering`]. A [`Control`] shows progress,
//! and cancels.
//!
//! ```no_run
#![doc = include_str!("../examples/cluster.rs")]
//! ```

mod array;
#[doc(hidden)]
pub mod bindings;
mod cli;
mod control;
mod density;
mod device;
mod kinetics;
mod moldyn;
mod neighbors;
mod points;
mod projection;
mod report;
mod store;
mod table;
mod tiles;

pub use cli::run;
// Like `bindings`, these are for this project's own programs, and may change.
#[doc(hidden)]
pub use cli::{restart_if_addresses_are_few, run_with};
pub use control::{Control, Error, ErrorKind, Note, NoteKind};
pub use density::{Clustering, Dbscan, DensityCluster};
pub use device::{Devices, Engine};
/// The version of `ndarray` whose views [`Points`] takes.
pub use ndarray;
pub use neighbors::{Index, Neighbors};
pub use points::{Float, Points};
#[cfg(fuzzing)]
pub use table::fuzzing::fuzz_reader;
