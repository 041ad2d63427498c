//! The flags that say where to compute.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};

use crate::cli::ranks;
use crate::device::{Engine, Selection, Tuning, start_threads};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Devices")]
pub(crate) struct DeviceArgs {
    /// Where to compute: auto, cpu or gpu
    ///
    /// Also opencl for every OpenCL device, or numbers from `clustering devices`.
    #[arg(long, default_value = "auto", value_name = "WHICH")]
    pub(crate) device: Selection,
    /// Memory to use on each device, such as 512M or 4G; larger data is streamed
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub(crate) device_memory: Option<u64>,
    /// CPU threads [default: the cores that Slurm or the system allots]
    #[arg(long, value_name = "N")]
    pub(crate) threads: Option<NonZeroUsize>,
    /// Override a parameter that affects speed only
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',')]
    pub(crate) tune: Vec<String>,
    #[command(flatten)]
    pub(crate) verbosity: super::Verbosity,
}

impl DeviceArgs {
    /// Call this first in a subcommand, so that the threads and the drivers start meanwhile.
    ///
    /// The engine is never dropped: the system takes devices back faster than their drivers do.
    pub(crate) fn start(&self) -> Result<&'static mut Engine> {
        self.verbosity.apply();
        self.engine()
    }

    pub(crate) fn engine(&self) -> Result<&'static mut Engine> {
        start_threads(self.threads)?;
        let mut tuning = Tuning::default();
        for entry in &self.tune {
            tuning.set(entry).with_context(|| format!("--tune {entry}"))?;
        }
        let mut engine = Engine::start(self.device.clone(), ranks::communicator());
        (engine.memory, engine.tuning) = (self.device_memory, tuning);
        Ok(Box::leak(Box::new(engine)))
    }
}

/// The flags of the commands that use no device.
#[derive(clap::Args)]
#[command(next_help_heading = "Devices")]
pub(crate) struct HostArgs {
    /// CPU threads [default: the cores that Slurm or the system allots]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    verbosity: super::Verbosity,
}

impl HostArgs {
    /// Call this first in a subcommand.
    pub(crate) fn start(&self) -> Result<()> {
        self.verbosity.apply();
        Ok(start_threads(self.threads)?)
    }
}

pub(crate) fn parse_size(text: &str) -> Result<u64, &'static str> {
    let upper = text.trim().to_ascii_uppercase();
    let bare = upper.strip_suffix("IB").or(upper.strip_suffix('B')).unwrap_or(&upper);
    let unit = bare.chars().last().and_then(|last| "KMGT".find(last));
    let number = if unit.is_some() { &bare[..bare.len() - 1] } else { bare };
    let factor = 1024_f64.powi(unit.map_or(0, |power| power as i32 + 1));
    let bytes = number.trim().parse::<f64>().map(|number| number * factor);
    match bytes {
        Ok(bytes) if bytes.is_finite() && bytes >= 1.0 => Ok(bytes as u64),
        _ => Err("write a positive size, such as 512M or 4G"),
    }
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes_are_binary_multiples() {
        for (text, bytes) in [("64M", 64 << 20), ("1.5g", 3 << 29), ("2 KiB", 2048), ("900", 900)] {
            assert_eq!(parse_size(text), Ok(bytes));
        }
        for text in ["", "M", "-1G", "0", "inf", "12X", "é"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
