//! Exact neighbour counts and density clustering, on GPUs and CPUs.

mod array;
mod cli;
mod density;
mod device;
mod kinetics;
mod moldyn;
mod neighbors;
mod report;
mod table;
mod tiles;

pub use cli::run;
/// The version of `ndarray` whose views [`Counter`] takes.
pub use ndarray;
pub use neighbors::{Counter, Devices};
#[cfg(fuzzing)]
pub use table::fuzzing::fuzz_reader;
