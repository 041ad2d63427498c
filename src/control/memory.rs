//! Refuses work that cannot fit in the host's memory, before the kernel kills it.

use std::sync::LazyLock;

use nix::sys::resource::{Resource, getrlimit};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Result, refuse};

/// Smaller needs are not worth the milliseconds that finding the limit takes.
const ALWAYS_FITS: u64 = 128 << 20;

/// Address space that the allocator, the stacks and the code take without using it.
const RESERVED_ADDRESSES: u64 = 1280 << 20;

static LIMIT: LazyLock<u64> = LazyLock::new(|| {
    // Some schedulers limit the address space, as `ulimit -v` does.
    let usable = |(soft, _): (u64, u64)| soft - RESERVED_ADDRESSES.min(soft / 2);
    let address_space = getrlimit(Resource::RLIMIT_AS).ok().map(usable);
    [physical_limit(), address_space].into_iter().flatten().fold(isize::MAX as u64, u64::min)
});

/// Memory and swap of the machine, or the limit of our control group (a Slurm job's) if lower.
fn physical_limit() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let total = Some(system.total_memory()).filter(|&total| total > 0)?;
    let group = sysinfo::get_current_pid().ok().and_then(|pid| {
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
        Some(system.process(pid)?.cgroup_limits()?.total_memory)
    });
    Some(group.filter(|limit| (1..total).contains(limit)).unwrap_or(total + system.total_swap()))
}

pub(crate) fn fits(bytes: u64) -> bool {
    bytes <= ALWAYS_FITS || bytes <= *LIMIT
}

/// Fails with "`what` needs 40.0 GiB of memory, but ..." if this process can never hold `bytes`.
pub(crate) fn ensure_fits(bytes: u64, what: &str) -> Result<()> {
    if !fits(bytes) {
        let (needed, limit) = (format_size(bytes), format_size(*LIMIT));
        refuse!(Memory: "{what} needs {needed} of memory, but this process may use {limit}\n  \
                 Ask for more memory, or use fewer rows or columns");
    }
    Ok(())
}

pub(crate) fn format_size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}
