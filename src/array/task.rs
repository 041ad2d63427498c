//! What an array command must provide to run on the CPU and on OpenCL devices.

use super::piece::Piece;
use crate::device::{Argument, Buffer, Event, Fault, Info, Kernel, Kind, Queue, Tuning};

/// The work on one piece, in its two forms.
pub(super) trait Task: Sync {
    type Output: Send;
    const KERNELS: &[&str];

    /// Smaller pieces than this would cost more for each row.
    fn least_rows(&self) -> usize {
        1
    }

    fn native(&self, piece: &Piece) -> Self::Output;

    /// The source and the options of the program.
    fn program(&self, device: &Info) -> (String, String);

    /// What to send to the first buffer.
    fn input(&self, piece: &Piece) -> Piece {
        piece.clone()
    }

    /// The lengths of the other buffers, in doubles. The first of them gets the result.
    fn buffers(&self, device: &Info, piece: &Piece) -> Vec<usize>;

    fn launch(&self, launcher: &mut Launcher, piece: &Piece) -> Result<(), Fault>;

    fn decode(&self, piece: &Piece, result: Vec<f64>) -> Self::Output;
}

/// What a task needs to launch its kernels.
pub(super) struct Launcher<'a> {
    pub(super) device: &'a Info,
    /// The input, the result, and then the task's others.
    pub(super) buffers: &'a [Buffer<f64>],
    pub(super) queue: &'a Queue,
    pub(super) kernels: &'a [Kernel],
    pub(super) events: Vec<Event>,
}

impl Launcher<'_> {
    /// `kernel` is an index into [`Task::KERNELS`].
    pub(super) fn launch(
        &mut self,
        kernel: usize,
        arguments: &[&dyn Argument],
        groups: usize,
        group_size: usize,
    ) -> Result<(), Fault> {
        let event = self.queue.launch(&self.kernels[kernel], arguments, groups, group_size);
        event.map(|event| self.events.push(event))
    }
}

/// Work-items per group.
pub(super) fn group_size(tuning: &Tuning, device: &Info) -> usize {
    let usual = if device.kind == Kind::Cpu { 16 } else { 256 };
    tuning.group_size.unwrap_or(usual).min(device.largest_group()).max(1)
}
