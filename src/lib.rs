//! Exact neighbour counts and density clustering, on GPUs and CPUs.

mod array;
mod cli;
mod device;
mod kinetics;
mod table;

pub use cli::run;
