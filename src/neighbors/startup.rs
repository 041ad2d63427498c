//! Starts the drivers on a thread of their own, since that takes longer than many a whole job.

use std::sync::{Arc, Once, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use anyhow::{Result, anyhow};
use log::debug;

use super::Shard;
use super::opencl::Recipe;
use crate::device::{self, Device, Settings};

pub(super) struct Startup {
    pub(super) settings: Settings,
    local_rank: Shard,
    begun: Once,
    devices: OnceLock<Result<Vec<Device>, String>>,
}

impl Startup {
    pub(super) fn new(settings: Settings, local_rank: Shard) -> Arc<Self> {
        Arc::new(Self { settings, local_rank, begun: Once::new(), devices: OnceLock::new() })
    }

    pub(super) fn begin(self: &Arc<Self>) {
        let startup = self.clone();
        self.begun.call_once(|| drop(thread::spawn(move || startup.devices().is_ok())));
    }

    pub(super) fn has_begun(&self) -> bool {
        self.begun.is_completed()
    }

    pub(super) fn is_over(&self) -> bool {
        self.devices.get().is_some()
    }

    /// Waits for the drivers.
    pub(super) fn devices(&self) -> Result<&[Device]> {
        let open = || {
            let start = Instant::now();
            let chosen = share_out(device::choose(&self.settings)?, self.local_rank);
            let found = start.elapsed().as_secs_f64();
            let devices = device::open_each(chosen, &self.settings.selection);
            debug!(
                "drivers: found in {found:.3} s, open after {:.3} s",
                start.elapsed().as_secs_f64()
            );
            devices
        };
        let devices = self.devices.get_or_init(|| open().map_err(|error| format!("{error:#}")));
        devices.as_deref().map_err(|message| anyhow!("{message}"))
    }

    /// A thread that ends when a launch would not have to wait. Faults are left for the workers to meet.
    pub(super) fn prepare(self: &Arc<Self>, recipe: Recipe) -> JoinHandle<()> {
        let startup = self.clone();
        thread::spawn(move || {
            startup
                .devices()
                .unwrap_or_default()
                .iter()
                .for_each(|device| drop(recipe.build(device)))
        })
    }
}

/// This process's devices, of those that the processes on one machine all see.
fn share_out<T>(devices: Vec<T>, rank: Shard) -> Vec<T> {
    let turns = rank.count.min(devices.len());
    devices
        .into_iter()
        .enumerate()
        .filter(|(place, _)| place % turns == rank.index % turns)
        .map(|(_, info)| info)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_on_one_machine_share_out_its_devices() {
        let shares = |devices: usize, count: usize| -> Vec<Vec<usize>> {
            (0..count)
                .map(|index| share_out((0..devices).collect(), Shard { index, count }))
                .collect()
        };
        assert_eq!(shares(4, 1), [[0, 1, 2, 3]]);
        assert_eq!(shares(3, 2), [&[0, 2][..], &[1]]);
        assert_eq!(shares(2, 3), [[0], [1], [0]]);
        assert_eq!(shares(0, 2), [[0; 0]; 2]);
    }
}
