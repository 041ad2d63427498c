//! The files of moldyn/Clustering 1.3, which the drop-in modes read and write.
//!
//! All are text, under a header of `#` lines of which only the [`keys`] are ever read back.

mod fields;
mod fit;
pub(crate) mod frames;
pub(crate) mod keys;
pub(crate) mod levels;
mod neighbors;
pub(crate) mod network;
mod outputs;
mod parameters;
mod values;

pub(crate) use fit::energies_fit;
pub(crate) use keys::Keys;
pub(crate) use neighbors::{NeighborFile, write_neighbors};
pub(crate) use outputs::{OutputHeader, format_g, with_suffix};
pub(crate) use parameters::{read_transition_matrix, read_windows};
pub(crate) use values::{FrameValues, read_free_energies, read_lengths, read_states};
