//! Exact neighbour counts and density clustering, on GPUs and CPUs.

mod array;
mod cli;
mod density;
mod device;
mod kinetics;
mod moldyn;
mod report;
mod table;

pub use cli::run;
#[cfg(fuzzing)]
pub use table::fuzzing::fuzz_reader;
