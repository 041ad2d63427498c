//! One device's share of an array command: the chunks that it is dealt, cut into pieces that fit.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use super::piece::ChunkPiece;
use super::task::{ArrayTask, Launcher};
use crate::control::{Setting, message};
use crate::device::{
    DeviceBuffer, DeviceFault, DeviceJob, DeviceResult, Event, IN_FLIGHT, Info, Kernel, Session,
};

/// Kernels index with 32 bits.
const MOST_VALUES: usize = 1 << 30;

pub(super) struct ArrayJob<'a, T: ArrayTask> {
    task: &'a T,
    allowed: u64,
    inbox: Receiver<ChunkPiece>,
    /// Gets the number of rows of each piece, and its result.
    outbox: Sender<(usize, T::Output)>,
    /// The first `in_flight` pieces have been launched.
    pieces: VecDeque<ChunkPiece>,
    in_flight: usize,
    kernels: Vec<Kernel>,
    /// Buffers and their lengths: one set is filled or emptied while a kernel works on the other.
    slots: [(Vec<DeviceBuffer<f64>>, Vec<usize>); IN_FLIGHT],
    planned: Option<u64>,
}

impl<'a, T: ArrayTask> ArrayJob<'a, T> {
    pub(super) fn new(
        task: &'a T,
        allowed: u64,
        inbox: Receiver<ChunkPiece>,
        outbox: Sender<(usize, T::Output)>,
    ) -> Self {
        Self {
            task,
            allowed,
            inbox,
            outbox,
            pieces: VecDeque::new(),
            in_flight: 0,
            kernels: Vec::new(),
            slots: Default::default(),
            planned: None,
        }
    }

    fn buffer_lengths(&self, device: &Info, piece: &ChunkPiece) -> Vec<usize> {
        [vec![self.task.input(piece).values().len()], self.task.buffers(device, piece)].concat()
    }

    /// Cuts the next piece down to what fits, and gives the lengths of its buffers.
    fn cut(&mut self, session: &Session) -> DeviceResult<Vec<usize>> {
        let device = &session.device.info;
        let whole = self.pieces[self.in_flight].clone();
        let least = self.task.least_rows().min(whole.len());
        let mut rows = whole.len();
        loop {
            let lengths = self.buffer_lengths(device, &whole.part(0..rows));
            let needed = (IN_FLIGHT * size_of::<f64>() * lengths.iter().sum::<usize>()) as u64;
            let longest = MOST_VALUES.min(device.largest_buffer as usize / size_of::<f64>());
            let room = if rows == least { self.allowed } else { session.budget };
            if needed <= room && lengths.iter().all(|&length| length <= longest) {
                self.planned = Some(needed);
                self.pieces[self.in_flight] = whole.part(0..rows);
                if rows < whole.len() {
                    self.pieces.insert(self.in_flight + 1, whole.part(rows..whole.len()));
                }
                return Ok(lengths);
            } else if rows == least {
                let what =
                    message!("the smallest chunk needs {needed} bytes, more than the device or ");
                return Err(DeviceFault::Failed(message!(what, Setting::DeviceMemory, " allows")));
            }
            rows = (rows / 2).max(least);
        }
    }
}

impl<T: ArrayTask> DeviceJob for ArrayJob<'_, T> {
    fn launch(&mut self, session: &Session, is_idle: bool) -> DeviceResult<Option<Vec<Event>>> {
        let Session { device, transfer, compute: queue, .. } = session;
        if self.pieces.len() == self.in_flight {
            let dealt = if is_idle { self.inbox.recv().ok() } else { self.inbox.try_recv().ok() };
            let Some(chunk) = dealt else { return Ok(None) };
            self.pieces.push_back(chunk);
        }
        let lengths = self.cut(session)?;
        if self.kernels.is_empty() {
            let (source, options) = self.task.program(&device.info);
            let program = device.program(&source, &options, session.control())?;
            self.kernels =
                T::KERNELS.iter().map(|name| program.kernel(name)).collect::<Result<_, _>>()?;
        }
        let piece = &self.pieces[self.in_flight];
        let (buffers, room) = &mut self.slots[self.in_flight];
        if room.len() < lengths.len() || room.iter().zip(&lengths).any(|(have, need)| have < need) {
            buffers.clear();
            *buffers = lengths.iter().map(|&n| device.buffer(n)).collect::<Result<_, _>>()?;
            *room = lengths;
        }
        transfer.write(&mut buffers[0], self.task.input(piece).values())?;
        let device = &device.info;
        let kernels = &self.kernels[..];
        let mut launcher = Launcher { device, buffers, queue, kernels, events: Vec::new() };
        self.task.launch(&mut launcher, piece)?;
        self.in_flight += 1;
        Ok(Some(launcher.events))
    }

    fn collect(&mut self, session: &Session, time: Duration) -> DeviceResult<()> {
        let info = &session.device.info;
        let piece = &self.pieces[0];
        let lengths = self.buffer_lengths(info, piece);
        let result = session.download(&self.slots[0].0[1], lengths[1])?;
        let bytes = lengths[0] * size_of::<f64>();
        log::debug!("{info}: kernels read {bytes} bytes in {} ns", time.as_nanos());
        // Sending fails once another device is lost. The chunks are then dealt anew.
        let _ = self.outbox.send((piece.len(), self.task.decode(piece, result)));
        self.pieces.pop_front();
        self.slots.rotate_left(1);
        self.in_flight -= 1;
        Ok(())
    }

    fn abandon(&mut self) -> Option<u64> {
        self.in_flight = 0;
        self.kernels.clear();
        self.slots = Default::default();
        self.planned.take()
    }
}
