//! For tests, and only in builds with debug assertions.
//!
//! No test driver runs out of memory or dies on request, so `CLUSTERING_FAULT=STEP:KIND:N[:DEVICE]`
//! makes the Nth call (from 0) of a step fail, on each device or on the numbered one. STEP is
//! `open`, `build`, `allocate`, `write`, `launch`, `wait`, `read` or `any`. KIND is `memory`, which
//! fails that call alone, or `lost`, which fails all later ones too, or `status`, which
//! says only that a command has failed. `fuses`, `groups:N` and `refuses:WORD` give the driver a [`Quirk`].

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use opencl3::error_codes::*;

use super::Info;
use super::fault::Quirk;

pub(super) struct Hooks {
    pub(super) is_simulator: bool,
    plan: Vec<String>,
    calls: AtomicUsize,
}

impl Hooks {
    pub(super) fn of(device: &Info) -> Self {
        let text = std::env::var("CLUSTERING_FAULT").unwrap_or_default();
        let mut plan: Vec<_> = text.split(':').map(str::to_owned).collect();
        plan.pop_if(|_| text.split(':').nth(3) == Some(&device.number.to_string()));
        Self { is_simulator: device.platform == "Oclgrind", plan, calls: AtomicUsize::new(0) }
    }

    pub(super) fn quirk(&self) -> Option<Quirk> {
        match &self.plan[..] {
            [name] if name == "fuses" => Some(Quirk::Fuses),
            [name, items] if name == "groups" => items.parse().ok().map(Quirk::LimitsKernelsTo),
            [name, word] if name == "refuses" => Some(Quirk::Refuses(word.clone())),
            _ => None,
        }
    }

    pub(super) fn before(&self, step: &str) -> Result<(), ClError> {
        let [planned, kind, call] = &self.plan[..] else { return Ok(()) };
        let counts = usize::from(planned == step || planned == "any");
        let calls = self.calls.fetch_add(counts, Relaxed) + counts;
        let due = call.parse().map_or(usize::MAX, |call: usize| call + 1);
        let code = match kind.as_str() {
            "lost" if calls >= due => CL_DEVICE_NOT_AVAILABLE,
            "memory" if counts == 1 && calls == due => CL_OUT_OF_RESOURCES,
            "status" if counts == 1 && calls == due => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            _ => return Ok(()),
        };
        log::debug!("{step}: injected fault");
        Err(ClError(code))
    }
}
