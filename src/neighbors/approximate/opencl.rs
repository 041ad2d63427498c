//! Holds meetings on a device. The host plans the next ones while the kernel runs.

use std::collections::VecDeque;
use std::time::Duration;

use log::debug;
use rayon::prelude::*;

use super::lists::{Link, Lists};
use super::meetings::{Meeting, Meetings};
use super::quantized::Quantized;
use crate::control::Control;
use crate::device::{
    Device, DeviceBuffer, DeviceJob, DeviceResult, Event, Kernel, KernelArg, Program, Session,
};
use crate::tiles::{LEAF, joined};

/// The meetings of a launch are the share of all that so many rows are of all rows.
const LAUNCH_ROWS: usize = if cfg!(test) { 1 << 9 } else { 1 << 18 };
/// About the most that the plans of the launches in flight take, for each of those rows and each link.
const PLAN_BYTES: usize = 32;

pub(super) type DeviceRows = DeviceBuffer<i32>;
/// As `kernels/meet.cl` describes it.
type Party = [u32; 5];

pub(super) fn build(device: &Device, wraps: bool, control: &Control) -> DeviceResult<Program> {
    device.program(
        include_str!("../../../kernels/meet.cl"),
        &format!("-DWRAPS={}", u8::from(wraps)),
        control,
    )
}

pub(super) struct MeetingJob<'a> {
    meetings: &'a Meetings<'a>,
    /// The rows of the whole search, and their copy on the device.
    rows: &'a Quantized,
    held: &'a mut Option<DeviceRows>,
    /// The job is never done if the device is too small, or cannot build the program.
    is_done: &'a mut bool,
    lists: &'a mut Lists,
    control: &'a Control,
    attempt: Option<Attempt>,
}

struct Attempt {
    kernel: Kernel,
    /// The askers or the members, if they are not the rows of the whole search.
    others: DeviceRows,
    periods: DeviceBuffer<i32>,
    links: DeviceBuffer<Link>,
    next: usize,
    pairs: u64,
    in_flight: VecDeque<(DeviceBuffer<u32>, DeviceBuffer<u32>)>,
}

impl<'a> MeetingJob<'a> {
    pub(super) fn new(
        meetings: &'a Meetings<'a>,
        (rows, held): (&'a Quantized, &'a mut Option<DeviceRows>),
        lists: &'a mut Lists,
        is_done: &'a mut bool,
        control: &'a Control,
    ) -> Self {
        Self { meetings, rows, held, lists, is_done, control, attempt: None }
    }

    fn others(&self) -> &[i32] {
        let tables = [self.meetings.askers, self.meetings.members];
        tables.iter().find(|&&own| !std::ptr::eq(own, self.rows)).map_or(&[], |own| &own.values)
    }

    fn sizes(&self) -> [u64; 4] {
        let plans = PLAN_BYTES * LAUNCH_ROWS.min(self.rows.len()) * self.lists.width;
        let links = size_of_val(&self.lists.links[..]);
        [4 * self.rows.values.len(), 4 * self.others().len(), links, plans].map(|own| own as u64)
    }

    fn start(&mut self, session: &Session) -> DeviceResult<Option<Attempt>> {
        let info = &session.device.info;
        let fits = self.sizes().iter().sum::<u64>() <= session.budget
            && self.sizes().iter().all(|&size| size <= info.largest_buffer)
            && info.largest_group() >= LEAF;
        let program = match build(session.device, self.rows.wraps, self.control) {
            Ok(program) if fits => program,
            outcome => {
                let why = outcome.err().map_or("it is too small".into(), |own| format!("{own:?}"));
                debug!("{info}: leaving the neighbours to the host: {why}");
                return Ok(None);
            }
        };
        if self.held.is_none() {
            *self.held = Some(session.upload(&self.rows.values)?);
        }
        Ok(Some(Attempt {
            kernel: program.kernel("meet")?,
            others: session.upload(self.others())?,
            periods: session.upload(&self.rows.periods)?,
            links: session.upload(&self.lists.links)?,
            next: 0,
            pairs: 0,
            in_flight: VecDeque::new(),
        }))
    }
}

/// The parties of some meetings, and the row numbers that they point into.
#[derive(Default)]
struct Plan {
    parties: Vec<Party>,
    numbers: Vec<u32>,
    pairs: u64,
}

impl Plan {
    fn add(&mut self, meeting: &Meeting) {
        let Meeting { members, asking, guests } = meeting;
        let start = self.numbers.len();
        self.numbers.extend(members.iter().chain(guests));
        for (first, count) in [(start, *asking), (start + members.len(), guests.len())] {
            for before in (0..count).step_by(LEAF) {
                let askers = LEAF.min(count - before);
                let party = [start, members.len(), *asking, first + before, askers];
                self.parties.push(party.map(|word| word as u32));
            }
        }
        self.pairs += meeting.pairs();
    }
}

impl DeviceJob for MeetingJob<'_> {
    fn launch(&mut self, session: &Session, is_idle: bool) -> DeviceResult<Option<Vec<Event>>> {
        if self.attempt.is_none() {
            self.attempt = self.start(session)?;
        }
        let (Some(attempt), Some(held)) = (&mut self.attempt, &*self.held) else { return Ok(None) };
        let meetings = self.meetings;
        if attempt.next == meetings.count {
            if is_idle {
                // Whole lists come back at a time. After a fault, meeting again then changes none of them.
                let size = LAUNCH_ROWS / 2 * self.lists.width;
                for (part, links) in self.lists.links.chunks_mut(size).enumerate() {
                    let found = session.download_part(&attempt.links, part * size, links.len())?;
                    let pieces = links.par_chunks_mut(1 << 16).zip(found.par_chunks(1 << 16));
                    pieces.for_each(|(links, found)| links.copy_from_slice(found));
                }
                self.control.work().pairs += attempt.pairs;
                *self.is_done = true;
            }
            return Ok(None);
        }
        let size = meetings.count.div_ceil(self.rows.len().div_ceil(LAUNCH_ROWS));
        let some = attempt.next..meetings.count.min(attempt.next + size);
        attempt.next = some.end;
        let add = |(mut plan, mut meeting): (Plan, Meeting), at: usize| {
            if meetings.plan(at, &mut meeting) {
                plan.add(&meeting);
            }
            (plan, meeting)
        };
        let plans =
            some.into_par_iter().with_min_len(size.div_ceil(64)).fold(Default::default, add);
        let plans: Vec<Plan> = plans.map(|(plan, _)| plan).collect();
        let mut parties = Vec::new();
        let mut start = 0;
        for plan in &plans {
            let moved = |&[a, b, c, d, e]: &Party| [start + a, b, c, start + d, e];
            parties.extend(plan.parties.iter().map(moved));
            start += plan.numbers.len() as u32;
            attempt.pairs += plan.pairs;
        }
        let numbers = joined(plans.into_iter().map(|plan| plan.numbers).collect());
        let buffers = (session.upload(parties.as_flattened())?, session.upload(&numbers)?);
        let table =
            |own: &Quantized| if std::ptr::eq(own, self.rows) { held } else { &attempt.others };
        let arguments: [&dyn KernelArg; 9] = [
            table(meetings.askers),
            table(meetings.members),
            &attempt.periods,
            &(self.rows.words.div_ceil(LEAF / 2) as u32),
            &buffers.0,
            &buffers.1,
            &attempt.links,
            &(self.lists.width as u32),
            &u32::from(meetings.is_mutual),
        ];
        let launch = || session.compute.launch(&attempt.kernel, &arguments, parties.len(), LEAF);
        let event = (!parties.is_empty()).then(launch).transpose()?;
        attempt.in_flight.push_back(buffers);
        Ok(Some(Vec::from_iter(event)))
    }

    fn collect(&mut self, _: &Session, _: Duration) -> DeviceResult<()> {
        self.attempt.as_mut().map(|attempt| attempt.in_flight.pop_front());
        Ok(())
    }

    fn abandon(&mut self) -> Option<u64> {
        (self.attempt, *self.held) = (None, None);
        Some(self.sizes().iter().sum())
    }
}
