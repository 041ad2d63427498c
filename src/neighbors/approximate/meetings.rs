//! Every step of the search is a number of meetings, in which some rows are measured against others,
//! and the near ones are offered to their lists. A GPU with room for all rows holds them, or else the CPU.

use std::sync::mpsc::{Receiver, TryRecvError};

use super::lists::Lists;
use super::native;
use super::opencl::{self, DeviceRows, MeetingJob};
use super::quantized::Quantized;
use crate::control::{Control, Result};
use crate::device::Devices;
use crate::neighbors::Indexer;

/// The guests, and the members that ask, each meet all members.
#[derive(Default)]
pub(super) struct Meeting {
    pub(super) members: Vec<u32>,
    /// How many members, from the first on, ask.
    pub(super) asking: usize,
    pub(super) guests: Vec<u32>,
}

impl Meeting {
    pub(super) fn pairs(&self) -> u64 {
        ((self.asking + self.guests.len()) * self.members.len()) as u64
    }
}

pub(super) struct Meetings<'a> {
    /// The rows that have the lists, and those that go on them.
    pub(super) askers: &'a Quantized,
    pub(super) members: &'a Quantized,
    /// Whether those are one table. A row then passes over itself, and the members that do not ask get the askers offered.
    pub(super) is_mutual: bool,
    pub(super) count: usize,
    /// Fills a blank meeting, by its number.
    pub(super) fill: &'a (dyn Fn(usize, &mut Meeting) + Sync),
}

impl Meetings<'_> {
    /// Returns whether the meeting has any pairs.
    pub(super) fn plan(&self, at: usize, meeting: &mut Meeting) -> bool {
        meeting.members.clear();
        meeting.guests.clear();
        meeting.asking = 0;
        (self.fill)(at, meeting);
        meeting.pairs() > 0
    }
}

/// Holds the meetings of one search, and keeps its rows on the device between them.
pub(super) struct Finder<'a> {
    pub(super) rows: &'a Quantized,
    pub(super) control: &'a Control,
    indexer: &'a Indexer,
    /// This closes once the program is built. It is gone once the device has been chosen.
    build: Option<Receiver<()>>,
    /// While the device takes the meetings, the rows that it holds.
    on_device: Option<Option<DeviceRows>>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(rows: &'a Quantized, indexer: &'a Indexer, control: &'a Control) -> Self {
        let (wraps, engine) = (rows.wraps, indexer.engine());
        // A failed build is ignored here; the job will meet it again.
        let build =
            || engine.prepare(move |device| drop(opencl::build(device, wraps, &Control::new())));
        Self { rows, control, indexer, build: engine.has_begun().then(build), on_device: None }
    }

    pub(super) fn hold(&mut self, meetings: &Meetings, lists: &mut Lists) -> Result<()> {
        let (control, engine) = (self.control, self.indexer.engine());
        if meetings.count == 0 {
            return Ok(());
        }
        // Under `auto` the CPU takes the steps until the device is ready.
        let is_due = |build: &mut Receiver<()>| {
            !engine.is(Devices::Auto) || build.try_recv() == Err(TryRecvError::Disconnected)
        };
        if self.build.take_if(is_due).is_some() {
            self.on_device = Some(None);
        }
        let mut is_done = false;
        if let Some(held) = &mut self.on_device {
            let job = MeetingJob::new(meetings, (self.rows, held), lists, &mut is_done, control);
            self.indexer.dispatch(|own| own.on_first_device(job, engine, control))?;
        }
        if !is_done {
            self.on_device = None;
            native::hold(meetings, lists, control);
        }
        control.check()
    }
}

/// For each of the `askers`, its nearest among all `members`, itself included.
pub(super) fn among_all(
    askers: &Quantized,
    members: &Quantized,
    width: usize,
    hold: impl FnOnce(&Meetings, &mut Lists) -> Result<()>,
) -> Result<Lists> {
    const SOME: usize = 256;
    let parts = members.len().div_ceil(SOME);
    let some = |part: usize, rows: &Quantized| (0..rows.len() as u32).skip(part * SOME).take(SOME);
    let fill = &|at: usize, meeting: &mut Meeting| {
        meeting.members.extend(some(at % parts, members));
        meeting.guests.extend(some(at / parts, askers));
    };
    let count = parts * askers.len().div_ceil(SOME);
    let mut lists = Lists::new(askers.len(), width);
    hold(&Meetings { askers, members, is_mutual: false, count, fill }, &mut lists).map(|()| lists)
}
