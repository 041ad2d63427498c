//! How a device fails.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opencl3::error_codes::{
    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_INVALID_BUFFER_SIZE,
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, ClError,
};

use super::Info;
use crate::control::{Message, message};

#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// A smaller request may succeed. Drivers also say this when they mean worse: bound the tries.
    OutOfMemory(String),
    /// The kernel takes fewer work-items than the device said. [`Info::largest_group`] now knows.
    GroupTooLarge,
    Failed(Message),
}

impl From<Fault> for Message {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::OutOfMemory(what) => message!("out of memory ({what})"),
            Fault::GroupTooLarge => message!("its work-groups are too small"),
            Fault::Failed(what) => what,
        }
    }
}

#[cfg_attr(not(debug_assertions), allow(dead_code))]
pub(super) enum Quirk {
    Fuses,
    LimitsKernelsTo(usize),
    /// Programs with this word.
    Refuses(String),
}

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

    /// The simulator on which tests check the kernels has faults of its own to steer round.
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
    ) -> Result<T, Fault> {
        #[cfg(debug_assertions)]
        let call = || self.hooks.before(step).and_then(|()| call());
        call().map_err(|error| match error.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE
            | CL_INVALID_BUFFER_SIZE
            | CL_OUT_OF_RESOURCES
            // From a blocking transfer, which has no event to ask for the cause.
            | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
            | CL_OUT_OF_HOST_MEMORY => Fault::OutOfMemory(format!("{step}: {error}")),
            _ => {
                self.lost.store(true, Relaxed);
                Fault::Failed(message!("{step}: {error}"))
            }
        })
    }
}
