//! `clustering devices`.

use std::io::Write;

use anyhow::Result;

use super::args::Verbosity;
use crate::device::{self, Info, Kind};

/// List the OpenCL devices, with the numbers that --device takes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clustering devices --json")]
pub(crate) struct DevicesCommand {
    /// Print a JSON array with one object per device
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    verbosity: Verbosity,
}

impl DevicesCommand {
    pub(crate) fn run(self) -> Result<()> {
        self.verbosity.apply();
        let found = device::discover();
        let mut out = std::io::stdout().lock();
        if self.json {
            writeln!(out, "{:#}", found.iter().map(Info::as_json).collect::<serde_json::Value>())?;
        } else {
            found.iter().try_for_each(|info| writeln!(out, "{}", as_text(info)))?;
        }
        if !found.iter().any(|info| info.kind == Kind::Gpu && info.objection().is_none()) {
            let advice = device::missing_gpu_advice();
            log::info!("No usable GPU was found. Every command still runs, on the CPU.\n{advice}");
        }
        Ok(())
    }
}

fn as_text(info: &Info) -> String {
    let Info { number, name, platform, compute_units, .. } = info;
    let kind = match info.kind {
        Kind::Gpu => "GPU",
        Kind::Cpu => "CPU",
        Kind::Accelerator => "accelerator",
    };
    let memory = indicatif::BinaryBytes(info.memory);
    let objection = info.objection().map(|reason| format!("; passed over: {reason}"));
    let objection = objection.unwrap_or_default();
    format!(
        "{number}  {name}: {kind}, {compute_units} compute units, {memory}, {platform}{objection}"
    )
}
