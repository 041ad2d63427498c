//! The loop that feeds devices and handles their faults. While one task runs, the previous one is
//! read back and the next is sent.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::Duration;

use indicatif::BinaryBytes;
use log::debug;

use super::{Device, DeviceFault, DeviceResult, Event, Session, self_test};
use crate::control::{Control, note};

pub(crate) const IN_FLIGHT: usize = 2;
/// Drivers also report other faults as a lack of memory.
const MOST_RETRIES: u32 = 12;

/// A device, and what is known of it from one job to the next.
pub(crate) struct DeviceState {
    pub(crate) device: Arc<Device>,
    /// Bytes that the user allows.
    pub(crate) allowed: u64,
    /// Bytes to plan with: `allowed`, or less once memory has run out.
    pub(super) budget: u64,
    pub(crate) is_lost: bool,
}

/// One device's share of a query or an array command. Tasks are collected in launch order.
pub(crate) trait DeviceJob: Send {
    /// Starts a task, if there is one, and returns its kernels' events. It may block only if
    /// `is_idle`, which means that no task is in flight; returning `None` then ends the job.
    fn launch(&mut self, session: &Session, is_idle: bool) -> DeviceResult<Option<Vec<Event>>>;

    /// Fetches the results of the oldest task, whose kernels ran for `time`.
    fn collect(&mut self, session: &Session, time: Duration) -> DeviceResult<()>;

    /// After a fault: puts back the unfinished tasks, and frees the device's memory. Returns the
    /// bytes that the job had planned to use, if it came that far.
    fn abandon(&mut self) -> Option<u64>;
}

/// Runs each job on its own thread, until it ends or its device is lost. Meanwhile this thread runs
/// `supervise`, which can ask whether any job is left, and is unparked when one ends.
pub(crate) fn work<R>(
    workers: Vec<(&mut DeviceState, impl DeviceJob)>,
    control: &Control,
    supervise: impl FnOnce(&dyn Fn() -> bool) -> R,
) -> R {
    let running = &AtomicUsize::new(workers.len());
    let supervisor = &thread::current();
    thread::scope(|scope| {
        for (state, mut job) in workers {
            scope.spawn(move || {
                let _guard = ExitGuard(running, supervisor);
                state.serve(&mut job, control);
            });
        }
        supervise(&|| running.load(Relaxed) > 0)
    })
}

impl DeviceState {
    fn serve(&mut self, job: &mut impl DeviceJob, control: &Control) {
        let info = &self.device.info;
        let mut times = Vec::new();
        for retries in 0.. {
            let Err(fault) = self.attempt(job, control, &mut times) else { break };
            let planned = job.abandon();
            if let DeviceFault::Cancelled = fault {
                break;
            } else if let (DeviceFault::OutOfMemory(what), ..MOST_RETRIES) = (&fault, retries) {
                // Chunks are halved to fit, so one byte less halves the next plan.
                self.budget = planned.map_or(self.budget, |bytes| self.budget.min(bytes - 1));
                debug!(
                    "{info}: out of memory ({what}); trying again within {}",
                    BinaryBytes(self.budget)
                );
            } else if let (DeviceFault::GroupTooLarge, ..MOST_RETRIES) = (&fault, retries) {
                debug!("{info}: trying again with at most {} work-items", info.largest_group());
            } else {
                control.note(note!(Device: "{info} failed, and its work goes elsewhere: ", fault));
                self.is_lost = true;
                break;
            }
        }
        let seconds = times.iter().sum::<Duration>().as_secs_f64();
        debug!("{info}: {} launches, kernels {seconds:.6} s", times.len());
    }

    fn attempt(
        &self,
        job: &mut impl DeviceJob,
        control: &Control,
        times: &mut Vec<Duration>,
    ) -> DeviceResult<()> {
        let device = &*self.device;
        let (transfer, compute) = (device.queue(control)?, device.queue(control)?);
        let session = Session { device, transfer, compute, budget: self.budget };
        let mut in_flight = VecDeque::new();
        if !device.is_trusted.load(Relaxed) {
            self_test::check(&session)?;
            device.is_trusted.store(true, Relaxed);
        }
        loop {
            while in_flight.len() < IN_FLIGHT
                && !control.is_cancelled()
                && let Some(events) = job.launch(&session, in_flight.is_empty())?
            {
                in_flight.push_back(events);
            }
            let Some(events) = in_flight.pop_front() else { return Ok(()) };
            let time = events.iter().map(Event::wait).sum::<Result<_, _>>()?;
            times.push(time);
            job.collect(&session, time)?;
        }
    }
}

/// Tells the supervising thread that a worker has ended, even by a panic.
pub(crate) struct ExitGuard<'a>(pub(crate) &'a AtomicUsize, pub(crate) &'a Thread);

impl Drop for ExitGuard<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
        self.1.unpark();
    }
}
