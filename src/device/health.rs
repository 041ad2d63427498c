//! Turns a driver's errors into faults, and remembers whether the device is lost.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opencl3::error_codes::{
    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_INVALID_BUFFER_SIZE,
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, ClError,
};

use super::Info;
use super::fault::{DeviceFault, DeviceResult, Quirk};
use crate::control::message;

/// What has gone wrong on one device.
pub(super) struct Health {
    lost: AtomicBool,
    #[cfg(debug_assertions)]
    hooks: super::hooks::Hooks,
}

impl Health {
    pub(super) fn of(_device: &Info) -> Self {
        Self {
            lost: AtomicBool::new(false),
            #[cfg(debug_assertions)]
            hooks: super::hooks::Hooks::of(_device),
        }
    }

    pub(super) fn is_lost(&self) -> bool {
        self.lost.load(Relaxed)
    }

    /// Whether this is Oclgrind, the simulator that tests use. It has bugs to work around.
    pub(super) fn is_simulator(&self) -> bool {
        #[cfg(debug_assertions)]
        return self.hooks.is_simulator;
        #[cfg(not(debug_assertions))]
        false
    }

    /// How the driver is to misbehave for a test, if at all.
    pub(super) fn quirk(&self) -> Option<Quirk> {
        #[cfg(debug_assertions)]
        return self.hooks.quirk();
        #[cfg(not(debug_assertions))]
        None
    }

    /// Makes one call to the driver.
    pub(super) fn call<T>(
        &self,
        step: &str,
        call: impl FnOnce() -> Result<T, ClError>,
    ) -> DeviceResult<T> {
        #[cfg(debug_assertions)]
        let call = || self.hooks.before(step).and_then(|()| call());
        call().map_err(|error| match error.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE
            | CL_INVALID_BUFFER_SIZE
            | CL_OUT_OF_RESOURCES
            // A blocking transfer fails with this code, and has no event to ask for the cause.
            | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
            | CL_OUT_OF_HOST_MEMORY => DeviceFault::OutOfMemory(format!("{step}: {error}")),
            _ => {
                self.lost.store(true, Relaxed);
                DeviceFault::Failed(message!("{step}: {error}"))
            }
        })
    }
}
