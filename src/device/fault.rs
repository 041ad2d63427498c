//! How a device fails.

use crate::control::{Message, message};

#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// A smaller request may succeed. Drivers also say this when they mean worse: bound the tries.
    OutOfMemory(String),
    /// The kernel takes fewer work-items than the device said. `Info::largest_group` now knows.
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
