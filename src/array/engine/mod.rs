//! Runs a task on each chunk of a stream, natively or on OpenCL devices, and keeps the order.

mod pipeline;
mod tuning;
mod worker;

use anyhow::Result;
use rayon::prelude::*;

use super::source::Piece;
use crate::device::{self, Device, Fault, Info, Selection, Settings};
pub(super) use tuning::Tuning;
pub(super) use worker::Launcher;

/// Values in a chunk. Fixed, so that rounding does not depend on the number of threads.
const NATIVE_CHUNK: usize = 1 << 19;
const DEVICE_CHUNK: usize = 1 << 21;
/// A chunk is shared among the threads in this many pieces.
const NATIVE_PIECES: usize = 16;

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

pub(crate) struct Engine {
    devices: Vec<Device>,
    settings: Settings,
    pub(super) tuning: Tuning,
}

impl Engine {
    /// `auto` is the native path: reading takes longer than the arithmetic, and its results are the
    /// same on every machine.
    pub(crate) fn new(settings: Settings) -> Result<Self> {
        let tuning = Tuning::new(&settings.tuning)?;
        let is_auto = settings.selection == Selection::Auto;
        let devices = if is_auto { Vec::new() } else { device::open(&settings)? };
        Ok(Self { devices, settings, tuning })
    }

    pub(super) fn has_devices(&self) -> bool {
        !self.devices.is_empty()
    }

    /// How many rows to read at a time, if each takes the room of `row_values` doubles.
    pub(super) fn chunk_rows(&self, row_values: usize) -> usize {
        let usual = if self.has_devices() { DEVICE_CHUNK } else { NATIVE_CHUNK };
        (self.tuning.chunk.unwrap_or(usual) / row_values.max(1)).max(1)
    }

    pub(super) fn run<T: Task>(
        &self,
        task: &T,
        mut chunks: impl FnMut() -> Result<Option<Piece>>,
        mut sink: impl FnMut(T::Output) -> Result<()>,
    ) -> Result<()> {
        let mut left_over = pipeline::run(self, task, &mut chunks, &mut sink)?;
        while let Some(chunk) = left_over.next(&mut chunks)? {
            let pieces = chunk.split(chunk.len().div_ceil(NATIVE_PIECES).max(task.least_rows()));
            let outputs: Vec<_> = pieces.par_iter().map(|piece| task.native(piece)).collect();
            outputs.into_iter().try_for_each(&mut sink)?;
        }
        Ok(())
    }
}
