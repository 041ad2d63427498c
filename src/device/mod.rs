//! All that knows OpenCL: finding devices, choosing among them, and a safe way to use one.
//!
//! The library is loaded at run time, so nothing here needs it to be installed. Every call on a
//! device returns a [`Fault`], which tells a lack of memory from a lost device.

mod cache;
mod discovery;
mod fault;
#[allow(unsafe_code)]
mod opencl;
mod selection;
mod tuning;

use anyhow::{Result, bail};
use log::{debug, warn};

pub(crate) use discovery::{Info, Kind, discover, missing_gpu_advice};
pub(crate) use fault::Fault;
pub(crate) use opencl::{Argument, Buffer, Device, Event, Kernel, Program, Queue};
pub(crate) use selection::Selection;
pub(crate) use tuning::{Tuning, TuningEntry};

/// Drivers list only the cards that these name.
pub(crate) const VISIBILITY_VARIABLES: [&str; 3] =
    ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

/// What the user said about devices.
#[derive(Clone, Default, Debug)]
pub(crate) struct Settings {
    pub(crate) selection: Selection,
    /// Bytes that may be allocated on each device.
    pub(crate) memory: Option<u64>,
    pub(crate) tuning: Tuning,
}

impl Settings {
    /// Bytes to plan with on this device. The rest is left to the driver and the desktop.
    pub(crate) fn budget(&self, device: &Info) -> u64 {
        self.memory.unwrap_or(u64::MAX).min(device.memory / 5 * 4)
    }
}

/// The devices that the settings name; `auto` names the GPUs, and may find none.
pub(crate) fn choose(settings: &Settings) -> Result<Vec<Info>> {
    if settings.selection == Selection::Cpu {
        return Ok(Vec::new());
    }
    settings.selection.apply(discover())
}

/// Opens the chosen devices. An empty list means the native path.
pub(crate) fn open(settings: &Settings) -> Result<Vec<Device>> {
    open_each(choose(settings)?, &settings.selection)
}

/// Opens the devices side by side, as each takes a tenth of a second or more.
pub(crate) fn open_each(chosen: Vec<Info>, selection: &Selection) -> Result<Vec<Device>> {
    let attempts: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> =
            chosen.iter().map(|info| scope.spawn(|| Device::open(info.clone()))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or(Err(Fault::panicked()))).collect()
    });
    let mut devices = Vec::new();
    for (info, attempt) in chosen.iter().zip(attempts) {
        match attempt {
            Ok(device) => {
                debug!("using {info}");
                devices.push(device);
            }
            Err(fault) => warn!("{info} cannot be used: {fault}"),
        }
    }
    if devices.is_empty() && selection.needs_gpu() {
        bail!("no GPU could be opened\n  To compute without one, pass --device cpu");
    }
    Ok(devices)
}
