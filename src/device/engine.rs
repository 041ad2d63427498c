//! The devices of a process. Drivers start in the background, since their start takes longer than
//! many whole runs.

use std::sync::{Arc, Mutex, Once, OnceLock, mpsc};
use std::thread;
use std::time::Instant;

use log::debug;

use super::communicator::share_out;
use super::threads::Threads;
use super::{
    Communicator, Device, DeviceFault, DeviceState, Devices, Selection, Shard, Tuning, discover,
    self_test,
};
use crate::control::{Control, Note, Result, lock, memory, message, note, refuse, require};

/// About what starting and stopping a GPU driver costs.
pub(crate) const DRIVER_SECONDS: f64 = 0.35;

/// The started devices and their programs. Keep one for many calls; clones and threads share it.
///
/// Dropping the last clone waits for a driver that is still starting, or building a program.
#[derive(Clone)]
pub struct Engine {
    drivers: Arc<Drivers>,
    threads: Arc<Threads>,
    pub(crate) memory: Option<u64>,
    pub(crate) tuning: Tuning,
    pub(crate) communicator: Option<&'static dyn Communicator>,
    /// Whether more calls are likely, so that the first should set up what they all need.
    pub(crate) is_lasting: bool,
}

struct Drivers {
    selection: Selection,
    local_rank: Shard,
    begun: Once,
    devices: OnceLock<Result<Vec<Arc<Device>>>>,
    /// Notes from the start of the drivers, kept for the first call that uses the devices.
    notes: Mutex<Vec<Note>>,
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Engine").field("devices", &self.drivers.selection).finish_non_exhaustive()
    }
}

impl Engine {
    /// Devices start in the background; a missing one is reported by the first query.
    pub fn new(devices: Devices) -> Self {
        Self::start(Selection::Kind(devices), None)
    }

    /// Each index, and each further query that runs on it at the same time, may use this many
    /// bytes on each device. Larger data is streamed.
    #[must_use]
    pub fn with_device_memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    pub(crate) fn start(
        selection: Selection,
        communicator: Option<&'static dyn Communicator>,
    ) -> Self {
        let drivers = Drivers {
            selection,
            local_rank: communicator.map_or(Shard::WHOLE, Communicator::local_rank),
            begun: Once::new(),
            devices: OnceLock::new(),
            notes: Mutex::default(),
        };
        let engine = Self {
            drivers: Arc::new(drivers),
            threads: Arc::default(),
            memory: None,
            tuning: Tuning::default(),
            communicator,
            is_lasting: false,
        };
        if !engine.is(Devices::Auto) && !engine.is(Devices::Cpu) {
            engine.begin();
        }
        engine
    }

    pub(crate) fn is(&self, devices: Devices) -> bool {
        self.drivers.selection == Selection::Kind(devices)
    }

    pub(crate) fn rank(&self) -> Shard {
        self.communicator.map_or(Shard::WHOLE, Communicator::rank)
    }

    /// Under `auto`, starts the drivers at once if the CPU is forecast to take longer than that.
    pub(crate) fn expect(&self, thread_seconds: impl FnOnce() -> f64) {
        let threads = (rayon::current_num_threads() * self.rank().count) as f64;
        if self.is(Devices::Auto)
            && !self.has_begun()
            && thread_seconds() > DRIVER_SECONDS * threads
        {
            self.begin();
        }
    }

    pub(crate) fn begin(&self) {
        self.drivers.begun.call_once(|| {
            drop(self.prepare(|device| drop(self_test::build(device, &Control::new()))))
        });
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.drivers.begun.is_completed()
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.drivers.devices.get().is_some()
    }

    /// Opens the devices and calls `ready` on each, in the background. The channel then closes.
    pub(crate) fn prepare(&self, ready: impl Fn(&Device) + Send + 'static) -> mpsc::Receiver<()> {
        let drivers = self.drivers.clone();
        let (sender, receiver) = mpsc::channel();
        self.threads.add(thread::spawn(move || {
            drivers.devices().iter().flatten().for_each(|device| ready(device));
            drop(sender);
        }));
        receiver
    }

    /// Waits for the drivers. An empty list means that the CPU does the work.
    pub(crate) fn device_states(&self, control: &Control) -> Result<Vec<DeviceState>> {
        let devices = self.drivers.devices().clone();
        std::mem::take(&mut *lock(&self.drivers.notes))
            .into_iter()
            .for_each(|note| control.note(note));
        let state = |device: Arc<Device>| {
            // A fifth of the memory is left to the driver and the desktop.
            let allowed = self.memory.unwrap_or(u64::MAX).min(device.info.memory / 5 * 4);
            // Most of the host's memory is left to the results, and rows that do not fit are streamed.
            let is_limited = device.info.shares_host_memory && self.memory.is_none();
            let allowed = if is_limited { allowed.min(memory::spare() / 4) } else { allowed };
            DeviceState { device, allowed, budget: allowed, is_lost: false }
        };
        Ok(devices?.into_iter().map(state).collect())
    }

    /// Fails unless the CPU may take over when no device is left.
    pub(crate) fn ensure_fallback(&self) -> Result<()> {
        require!(Device: !self.is(Devices::Gpu), "no GPU is left to do the work", Selection::or_cpu());
        Ok(())
    }
}

impl Drivers {
    fn devices(&self) -> &Result<Vec<Arc<Device>>> {
        self.devices.get_or_init(|| {
            let start = Instant::now();
            let notes = &mut *lock(&self.notes);
            let mut is_native = self.selection == Selection::Kind(Devices::Cpu);
            if let Some(why) = memory::no_room_for_drivers().filter(|_| !is_native) {
                if self.selection != Selection::Kind(Devices::Auto) {
                    refuse!(Memory: "{why}", Selection::or_cpu());
                }
                notes.push(note!(Device: "using no GPU: {why}"));
                is_native = true;
            }
            let found = if is_native { Vec::new() } else { discover() };
            let chosen = share_out(self.selection.apply(found, notes)?, self.local_rank);
            let seconds = start.elapsed().as_secs_f64();
            // Devices are opened in parallel, as each takes a tenth of a second or more.
            let attempts: Vec<_> = thread::scope(|scope| {
                let threads = chosen.iter().map(|info| scope.spawn(|| Device::open(info.clone())));
                Vec::from_iter(threads).into_iter().map(|thread| thread.join()).collect()
            });
            let mut devices = Vec::new();
            for (info, attempt) in chosen.iter().zip(attempts) {
                match attempt.unwrap_or(Err(DeviceFault::Failed(message!("its thread panicked")))) {
                    Ok(device) => devices.push(Arc::new(device)),
                    Err(fault) => notes.push(note!(Device: "{info} cannot be used: ", fault)),
                }
            }
            devices.iter().for_each(|device| debug!("using {}", device.info));
            debug!(
                "drivers: found in {seconds:.3} s, open after {:.3} s",
                start.elapsed().as_secs_f64()
            );
            Ok(devices)
        })
    }
}

#[cfg(test)]
#[test]
fn dropping_the_engine_waits_for_its_threads() {
    let engine = Engine::new(Devices::OpenCl);
    engine.prepare(|_| thread::sleep(std::time::Duration::from_millis(100)));
    let drivers = Arc::downgrade(&engine.drivers);
    drop(engine);
    assert_eq!(drivers.strong_count(), 0);
}
