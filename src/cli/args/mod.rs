//! Groups of flags that mean the same in every subcommand that has them.

pub(crate) mod devices;
pub(crate) mod engine;
pub(crate) mod files;
pub(crate) mod verbosity;
