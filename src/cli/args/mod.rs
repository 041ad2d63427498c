//! Groups of flags that mean the same in every subcommand that has them.

mod devices;
mod files;
pub(crate) mod outputs;
pub(crate) mod reading;
mod verbosity;

pub(crate) use devices::{DeviceArgs, parse_size, start_threads};
pub(crate) use files::{InputArgs, OutputArgs, PeriodArgs, PointArgs};
pub(crate) use verbosity::Verbosity;
