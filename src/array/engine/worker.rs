//! One device's queues, kernels and buffers.

use std::time::Duration;

use log::debug;

use super::tuning::MOST_VALUES;
use super::{Engine, Task};
use crate::array::source::Piece;
use crate::device::{Argument, Buffer, Device, Event, Fault, Info, Kernel, Queue};

/// Sets of buffers: one is filled or emptied while a kernel works on the other.
pub(super) const SLOTS: usize = 2;
/// Enough to halve any chunk down to one row. Drivers also report worse faults as lack of memory.
const MOST_RETRIES: usize = 32;

pub(super) struct Worker<'a> {
    pub(super) device: &'a Device,
    budget: u64,
    most_rows: usize,
    retries: usize,
    session: Option<Session>,
    pieces_done: usize,
    kernel_time: Duration,
}

/// The queues come first, so that dropping them ends the kernels before the buffers go.
struct Session {
    transfer: Queue,
    compute: Queue,
    kernels: Vec<Kernel>,
    slots: [Slot; SLOTS],
    next_slot: usize,
}

#[derive(Default)]
struct Slot {
    buffers: Vec<Buffer<f64>>,
    lengths: Vec<usize>,
}

/// A piece whose kernels have been launched.
pub(super) struct Flight {
    slot: usize,
    events: Vec<Event>,
    input_length: usize,
    result_length: usize,
}

/// What a task needs to launch its kernels.
pub(in crate::array) struct Launcher<'a> {
    pub(in crate::array) device: &'a Info,
    /// The input, the result, and then the task's others.
    pub(in crate::array) buffers: &'a [Buffer<f64>],
    queue: &'a Queue,
    kernels: &'a [Kernel],
    events: Vec<Event>,
}

impl Launcher<'_> {
    /// `kernel` is an index into [`Task::KERNELS`].
    pub(in crate::array) fn launch(
        &mut self,
        kernel: usize,
        arguments: &[&dyn Argument],
        groups: usize,
        group_size: usize,
    ) -> Result<(), Fault> {
        self.events.push(self.queue.launch(
            &self.kernels[kernel],
            arguments,
            groups,
            group_size,
        )?);
        Ok(())
    }
}

impl<'a> Worker<'a> {
    pub(super) fn new(device: &'a Device, engine: &Engine) -> Self {
        Self {
            device,
            budget: engine.settings.budget(&device.info),
            most_rows: usize::MAX,
            retries: 0,
            session: None,
            pieces_done: 0,
            kernel_time: Duration::ZERO,
        }
    }

    fn buffer_lengths(&self, task: &impl Task, piece: &Piece) -> Vec<usize> {
        [vec![task.input(piece).values().len()], task.buffers(&self.device.info, piece)].concat()
    }

    fn fits(&self, lengths: &[usize]) -> bool {
        let bytes = |length: usize| (length * size_of::<f64>()) as u64;
        let is_allowed =
            |&n: &usize| n <= MOST_VALUES && bytes(n) <= self.device.info.largest_buffer;
        bytes(SLOTS * lengths.iter().sum::<usize>()) <= self.budget
            && lengths.iter().all(is_allowed)
    }

    /// How many of the first rows of `piece` to start with.
    pub(super) fn rows_that_fit(&self, task: &impl Task, piece: &Piece) -> usize {
        let least = task.least_rows().min(piece.len());
        let mut rows = self.most_rows.clamp(least, piece.len());
        while rows > least && !self.fits(&self.buffer_lengths(task, &piece.part(0..rows))) {
            rows = (rows / 2).max(least);
        }
        rows
    }

    pub(super) fn start<T: Task>(&mut self, task: &T, piece: &Piece) -> Result<Flight, Fault> {
        let lengths = self.buffer_lengths(task, piece);
        if !self.fits(&lengths) {
            let needed = SLOTS * size_of::<f64>() * lengths.iter().sum::<usize>();
            return Err(Fault::Failed(format!(
                "the smallest chunk needs {needed} bytes, more than the device or --device-memory allows"
            )));
        }
        let session = match &mut self.session {
            Some(session) => session,
            none => none.insert(Session::new(self.device, task)?),
        };
        let (index, slot) = (session.next_slot, &mut session.slots[session.next_slot]);
        session.next_slot = (index + 1) % SLOTS;
        let is_short = |(buffer, need): (usize, &usize)| {
            slot.lengths.get(buffer).is_none_or(|have| have < need)
        };
        if lengths.iter().enumerate().any(is_short) {
            *slot = Slot::default();
            slot.buffers =
                lengths.iter().map(|&n| self.device.buffer(n)).collect::<Result<_, _>>()?;
            slot.lengths = lengths.clone();
        }
        session.transfer.write(&mut slot.buffers[0], 0, task.input(piece).values())?;
        let mut launcher = Launcher {
            device: &self.device.info,
            buffers: &slot.buffers,
            queue: &session.compute,
            kernels: &session.kernels,
            events: Vec::new(),
        };
        task.launch(&mut launcher, piece)?;
        let (input_length, result_length) = (lengths[0], lengths[1]);
        Ok(Flight { slot: index, events: launcher.events, input_length, result_length })
    }

    pub(super) fn finish(&mut self, flight: &Flight) -> Result<Vec<f64>, Fault> {
        let session = self.session.as_ref().expect("a release ends every flight");
        let time: Duration = flight.events.iter().map(Event::wait).sum::<Result<_, _>>()?;
        let mut result = vec![0.0; flight.result_length];
        session.transfer.read(&session.slots[flight.slot].buffers[1], 0, &mut result)?;
        let bytes = flight.input_length * size_of::<f64>();
        debug!("{}: kernels read {bytes} bytes in {} ns", self.device.info, time.as_nanos());
        self.pieces_done += 1;
        self.kernel_time += time;
        Ok(result)
    }

    /// Ends every flight, and frees the device's memory.
    pub(super) fn release(&mut self) {
        self.session = None;
    }

    /// Whether the device is worth another try, after `fault` on a piece of `rows` rows.
    pub(super) fn will_retry(&mut self, fault: &Fault, rows: usize) -> bool {
        if !matches!(fault, Fault::OutOfMemory(_)) || self.retries == MOST_RETRIES {
            return false;
        }
        self.retries += 1;
        self.most_rows = rows.div_ceil(2);
        debug!("{}: {fault}; trying again with {} rows", self.device.info, self.most_rows);
        true
    }

    pub(super) fn log_share(&self) {
        let seconds = self.kernel_time.as_secs_f64();
        debug!("{}: {} chunks, {seconds:.6} s in kernels", self.device.info, self.pieces_done);
    }
}

impl Session {
    fn new<T: Task>(device: &Device, task: &T) -> Result<Self, Fault> {
        let (source, options) = task.program(&device.info);
        let program = device.program(&source, &options)?;
        Ok(Self {
            transfer: device.queue()?,
            compute: device.queue()?,
            kernels: T::KERNELS
                .iter()
                .map(|name| program.kernel(name))
                .collect::<Result<_, _>>()?,
            slots: Default::default(),
            next_slot: 0,
        })
    }
}
