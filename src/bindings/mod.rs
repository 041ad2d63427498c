//! What the Python package in `python/` calls. It is public only since that is a crate of its own,
//! and may change with any release.

mod call;
mod kinetics;
mod model;
mod process;
mod queries;
mod rows;

pub use call::{Argument, Call, Failure};
pub use model::{Fit, Model};
pub use process::release_devices;
pub use queries::Sums;
pub use rows::{Matrix, Rows, Table};

pub use crate::points::Values;
