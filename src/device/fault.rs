//! How a device fails, and how tests make it fail.
//!
//! No test driver runs out of memory or dies on request, so `CLUSTERING_FAULT=STEP:KIND:N[:DEVICE]`
//! makes the Nth call (from 0) of a step fail, on each device or on the numbered one. STEP is
//! `open`, `build`, `allocate`, `write`, `launch`, `wait`, `read` or `any`. KIND is `memory`, which
//! fails that call alone, or `lost`, which fails all later ones too.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    CL_OUT_OF_RESOURCES, ClError,
};

#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// A smaller request may succeed. Drivers also say this when they mean worse: bound the tries.
    OutOfMemory(String),
    Failed(String),
}

impl Fault {
    /// For a thread that panicked while it opened a device.
    pub(crate) fn panicked() -> Self {
        Self::Failed("its thread panicked".to_owned())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfMemory(what) => write!(out, "out of memory ({what})"),
            Self::Failed(what) => out.write_str(what),
        }
    }
}

impl std::error::Error for Fault {}

/// What has gone wrong on one device, and what is planned to.
#[derive(Default)]
pub(super) struct Health {
    plan: Option<Plan>,
    calls: AtomicUsize,
    lost: AtomicBool,
}

struct Plan {
    step: String,
    is_lasting: bool,
    call: usize,
}

impl Plan {
    fn from_environment(device: usize) -> Option<Self> {
        let text = std::env::var("CLUSTERING_FAULT").ok()?;
        let mut fields = text.split(':');
        let plan = Self {
            step: fields.next()?.to_owned(),
            is_lasting: fields.next()? == "lost",
            call: fields.next()?.parse().ok()?,
        };
        fields.next().is_none_or(|number| number.parse() == Ok(device)).then_some(plan)
    }
}

impl Health {
    pub(super) fn of(device: usize) -> Self {
        Self { plan: Plan::from_environment(device), ..Self::default() }
    }

    pub(super) fn is_lost(&self) -> bool {
        self.lost.load(Relaxed)
    }

    /// Makes one call to the driver, unless a fault is planned in its place.
    pub(super) fn call<T>(
        &self,
        step: &str,
        call: impl FnOnce() -> Result<T, ClError>,
    ) -> Result<T, Fault> {
        self.inject(step)?;
        call().map_err(|error| {
            let what = format!("{step}: {error}");
            match error.0 {
                CL_MEM_OBJECT_ALLOCATION_FAILURE
                | CL_INVALID_BUFFER_SIZE
                | CL_OUT_OF_RESOURCES
                | CL_OUT_OF_HOST_MEMORY => Fault::OutOfMemory(what),
                _ => {
                    self.lost.store(true, Relaxed);
                    Fault::Failed(what)
                }
            }
        })
    }

    pub(super) fn inject(&self, step: &str) -> Result<(), Fault> {
        let Some(plan) = &self.plan else { return Ok(()) };
        let what = format!("{step}: injected fault");
        if (plan.step == step || plan.step == "any")
            && self.calls.fetch_add(1, Relaxed) == plan.call
        {
            log::debug!("{what}");
            if !plan.is_lasting {
                return Err(Fault::OutOfMemory(what));
            }
            self.lost.store(true, Relaxed);
        }
        if self.is_lost() { Err(Fault::Failed(what)) } else { Ok(()) }
    }
}
