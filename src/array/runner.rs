//! Runs a task on each chunk of a stream, natively or on OpenCL devices, and keeps the order.

use std::collections::VecDeque;
use std::sync::mpsc;

use anyhow::Result;
use rayon::prelude::*;

use super::job::ArrayJob;
use super::piece::ChunkPiece;
use super::task::ArrayTask;
use crate::control::Control;
use crate::device::{self, DeviceState, Devices, Engine, IN_FLIGHT};

/// Values in a chunk. Fixed, so that rounding does not depend on the number of threads.
const NATIVE_CHUNK: usize = 1 << 19;
const DEVICE_CHUNK: usize = 1 << 21;
/// A chunk is shared among the threads in this many pieces.
const NATIVE_PIECES: usize = 16;

pub(crate) struct Runner {
    pub(super) engine: Engine,
    pub(super) control: Control,
    device_states: Vec<DeviceState>,
}

impl Runner {
    /// `auto` uses the CPU: reading takes longer than the arithmetic, and the CPU's results are the
    /// same on every machine.
    pub(crate) fn new(engine: &Engine, control: &Control) -> Result<Self> {
        let device_states = if engine.has_begun() && !engine.is(Devices::Auto) {
            engine.device_states(control)?
        } else {
            Vec::new()
        };
        Ok(Self { engine: engine.clone(), control: control.clone(), device_states })
    }

    pub(super) fn has_devices(&self) -> bool {
        !self.device_states.is_empty() || self.engine.is(Devices::Gpu)
    }

    /// How many rows to read at a time, if each takes the room of `row_values` doubles.
    pub(super) fn chunk_rows(&self, row_values: usize) -> usize {
        let usual = if self.has_devices() { DEVICE_CHUNK } else { NATIVE_CHUNK };
        (self.engine.tuning.chunk.unwrap_or(usual) / row_values.max(1)).max(1)
    }

    pub(super) fn run<T: ArrayTask>(
        &mut self,
        task: &T,
        mut read: impl FnMut() -> Result<Option<ChunkPiece>>,
        mut sink: impl FnMut(T::Output) -> Result<()>,
    ) -> Result<()> {
        let mut chunks = std::iter::from_fn(|| read().transpose()).fuse();
        let mut unfinished = VecDeque::new();
        while self.device_states.iter().any(|state| !state.is_lost) {
            if self.on_devices(task, &mut unfinished, &mut chunks, &mut sink)? {
                return Ok(());
            }
            self.control.check()?;
        }
        self.engine.ensure_fallback()?;
        for chunk in unfinished.into_iter().map(Ok).chain(chunks) {
            let chunk = chunk?;
            self.control.check()?;
            let pieces = chunk.split(chunk.len().div_ceil(NATIVE_PIECES).max(task.least_rows()));
            let outputs: Vec<_> = pieces.par_iter().map(|piece| task.native(piece)).collect();
            outputs.into_iter().try_for_each(&mut sink)?;
        }
        Ok(())
    }

    /// Deals the chunks out in turn, so that rounding does not depend on which device is faster.
    /// Gives whether the input has ended; if not, a device is lost.
    fn on_devices<T: ArrayTask>(
        &mut self,
        task: &T,
        unfinished: &mut VecDeque<ChunkPiece>,
        chunks: &mut impl Iterator<Item = Result<ChunkPiece>>,
        sink: &mut impl FnMut(T::Output) -> Result<()>,
    ) -> Result<bool> {
        let mut workers = Vec::new();
        let mut lines = Vec::new();
        for state in self.device_states.iter_mut().filter(|state| !state.is_lost) {
            let (to_device, inbox) = mpsc::channel();
            let (outbox, from_device) = mpsc::channel();
            let job = ArrayJob::new(task, state.allowed, inbox, outbox);
            workers.push((state, job));
            lines.push((to_device, from_device));
        }
        device::work(workers, &self.control, move |_| {
            let (mut done, mut dealt) = (0, 0);
            loop {
                while dealt - done < IN_FLIGHT * lines.len() {
                    if dealt - done == unfinished.len() {
                        unfinished.extend(chunks.next().transpose()?);
                    }
                    let Some(chunk) = unfinished.get(dealt - done) else { break };
                    let _ = lines[dealt % lines.len()].0.send(chunk.clone());
                    dealt += 1;
                }
                let Some(oldest) = unfinished.front_mut() else { return Ok(true) };
                let Ok((rows, output)) = lines[done % lines.len()].1.recv() else {
                    return Ok(false);
                };
                *oldest = oldest.part(rows..oldest.len());
                done += usize::from(unfinished.pop_front_if(|rest| rest.len() == 0).is_some());
                sink(output)?;
            }
        })
    }
}
