//! How a device fails.

use crate::control::{Message, message};

pub(crate) type DeviceResult<T> = Result<T, DeviceFault>;

#[derive(Clone, Debug)]
pub(crate) enum DeviceFault {
    /// A smaller request may succeed. Drivers report worse faults so too, so limit the retries.
    OutOfMemory(String),
    /// The kernel takes fewer work-items than the device said. `largest_group` has been lowered.
    GroupTooLarge,
    /// The wait for a program was given up. The device is sound.
    Cancelled,
    Failed(Message),
}

impl From<DeviceFault> for Message {
    fn from(fault: DeviceFault) -> Self {
        match fault {
            DeviceFault::OutOfMemory(what) => message!("out of memory ({what})"),
            DeviceFault::GroupTooLarge => message!("its work-groups are too small"),
            DeviceFault::Cancelled => message!("cancelled"),
            DeviceFault::Failed(what) => what,
        }
    }
}

#[cfg_attr(not(debug_assertions), allow(dead_code))]
pub(super) enum Quirk {
    Fuses,
    LimitsKernelsTo(usize),
    /// Programs whose source contains this word fail to build.
    Refuses(String),
}
