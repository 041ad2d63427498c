//! The CPU's threads, and those that call a driver.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::thread::JoinHandle;

use crate::control::{Result, launch, lock, memory, refuse};

/// More threads than this are a typing error, and would exhaust the process table.
const MOST_THREADS: usize = 4096;

/// Sizes the thread pool. Call it before any parallel work.
pub(crate) fn start_threads(requested: Option<NonZeroUsize>) -> Result<()> {
    let threads = thread_count(requested)?;
    log::debug!("CPU threads: {threads}");
    match rayon::ThreadPoolBuilder::new().num_threads(threads).build_global() {
        // An error without a source only means that the host program has a pool already.
        Err(why) if std::error::Error::source(&why).is_some() => {
            refuse!(Device: "cannot start {threads} threads: {why}\n  Ask for fewer, or raise ulimit -u")
        }
        _ => Ok(()),
    }
}

pub(crate) fn thread_count(requested: Option<NonZeroUsize>) -> Result<usize> {
    let threads = requested.map_or_else(allotted_cores, NonZeroUsize::get);
    Ok(threads.min(MOST_THREADS).min(memory::most_threads()?))
}

/// The standard library sees affinity and cgroup quotas, but some Slurm setups set neither.
fn allotted_cores() -> usize {
    let visible = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let variable = |name| std::env::var(name).ok()?.parse::<NonZeroUsize>().ok().map(usize::from);
    let slurm = variable("SLURM_CPUS_PER_TASK")
        .or_else(|| Some(variable("SLURM_CPUS_ON_NODE")? / launch::local_ranks()));
    slurm.map_or(visible, |cores| cores.clamp(1, visible))
}

/// Threads that call a driver in the background.
#[derive(Default)]
pub(super) struct Threads(Mutex<Vec<JoinHandle<()>>>);

impl Threads {
    pub(super) fn add(&self, thread: JoinHandle<()>) {
        let mut threads = lock(&self.0);
        threads.retain(|thread| !thread.is_finished());
        threads.push(thread);
    }
}

impl Drop for Threads {
    /// A process that exits while a driver is at work may crash in the driver's exit handlers.
    fn drop(&mut self) {
        lock(&self.0).drain(..).for_each(|thread| drop(thread.join()));
    }
}
