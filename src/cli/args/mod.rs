//! Groups of flags that mean the same in every subcommand that has them.

mod counts;
mod devices;
mod files;
pub(crate) mod outputs;
mod queries;
pub(crate) mod reading;
mod verbosity;

pub(crate) use counts::{parse_count, parse_frames, parse_group_size};
pub(crate) use devices::{DeviceArgs, parse_size, start_threads};
pub(crate) use files::{InputArgs, OutputArgs, PeriodArgs, PointArgs};
pub(crate) use queries::QueryArgs;
pub(crate) use verbosity::Verbosity;
