//! The subcommands on the array primitives.

mod args;
pub(super) mod reduce;
pub(super) mod sum;
pub(super) mod transform;
pub(super) mod window;
