//! Density clustering: from populations to free energies, the merge tree and states.

mod grid;

pub(crate) use grid::{Decimal, Grid};
