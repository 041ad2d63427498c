//! What an array command must provide to run on the CPU and on OpenCL devices.

use super::piece::ChunkPiece;
use crate::device::{
    DeviceBuffer, DeviceResult, Event, Info, Kernel, KernelArg, Kind, Queue, Tuning,
};

/// The work on one piece, on the CPU and as kernels.
pub(super) trait ArrayTask: Sync {
    type Output: Send;
    const KERNELS: &[&str];

    /// Smaller pieces than this would cost more for each row.
    fn least_rows(&self) -> usize {
        1
    }

    fn native(&self, piece: &ChunkPiece) -> Self::Output;

    /// The source and the options of the program.
    fn program(&self, device: &Info) -> (String, String);

    /// What to send to the first buffer.
    fn input(&self, piece: &ChunkPiece) -> ChunkPiece {
        piece.clone()
    }

    /// The lengths of the other buffers, in doubles. The first of them gets the result.
    fn buffers(&self, device: &Info, piece: &ChunkPiece) -> Vec<usize>;

    fn launch(&self, launcher: &mut Launcher, piece: &ChunkPiece) -> DeviceResult<()>;

    fn decode(&self, piece: &ChunkPiece, result: Vec<f64>) -> Self::Output;
}

/// What a task needs to launch its kernels.
pub(super) struct Launcher<'a> {
    pub(super) device: &'a Info,
    /// The input, the result, and then the task's others.
    pub(super) buffers: &'a [DeviceBuffer<f64>],
    pub(super) queue: &'a Queue,
    pub(super) kernels: &'a [Kernel],
    pub(super) events: Vec<Event>,
}

impl Launcher<'_> {
    /// `kernel` is an index into [`ArrayTask::KERNELS`].
    pub(super) fn launch(
        &mut self,
        kernel: usize,
        arguments: &[&dyn KernelArg],
        groups: usize,
        group_size: usize,
    ) -> DeviceResult<()> {
        let event = self.queue.launch(&self.kernels[kernel], arguments, groups, group_size);
        event.map(|event| self.events.push(event))
    }
}

/// Work-items per group.
pub(super) fn group_size(tuning: &Tuning, device: &Info) -> usize {
    let usual = if device.kind == Kind::Cpu { 16 } else { 256 };
    tuning.group_size.unwrap_or(usual).min(device.largest_group()).max(1)
}
