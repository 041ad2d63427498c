//! Keeps two pieces in flight on each device, and recovers when one fails.
//!
//! One thread drives all devices: launches return at once, and reading is slower than any transfer.

use std::collections::VecDeque;

use anyhow::{Result, bail};
use log::warn;

use super::worker::{Flight, SLOTS, Worker};
use super::{Engine, Task};
use crate::array::source::Piece;
use crate::device::Fault;

/// The pieces that were read but not started.
#[derive(Default)]
pub(super) struct Backlog {
    pieces: VecDeque<Piece>,
    input_ended: bool,
}

impl Backlog {
    pub(super) fn next(
        &mut self,
        chunks: &mut impl FnMut() -> Result<Option<Piece>>,
    ) -> Result<Option<Piece>> {
        if self.pieces.is_empty() && !self.input_ended {
            self.pieces.extend(chunks()?);
            self.input_ended = self.pieces.is_empty();
        }
        Ok(self.pieces.pop_front())
    }
}

/// Runs until the input ends or no device is left, and returns what the host must still do.
pub(super) fn run<T: Task>(
    engine: &Engine,
    task: &T,
    chunks: &mut impl FnMut() -> Result<Option<Piece>>,
    sink: &mut impl FnMut(T::Output) -> Result<()>,
) -> Result<Backlog> {
    let mut workers: Vec<_> =
        engine.devices.iter().map(|device| Worker::new(device, engine)).collect();
    let mut backlog = Backlog::default();
    let mut flights = VecDeque::<(usize, Piece, Flight)>::new();
    // Devices take turns, so the oldest flight is always in the slot that is needed next.
    let mut turn = 0;
    while !workers.is_empty() {
        let has_room = flights.len() < SLOTS * workers.len();
        let (index, piece, fault) = if has_room && let Some(piece) = backlog.next(chunks)? {
            let index = turn % workers.len();
            let rows = workers[index].rows_that_fit(task, &piece);
            if rows < piece.len() {
                backlog.pieces.push_front(piece.part(rows..piece.len()));
            }
            let piece = piece.part(0..rows);
            match workers[index].start(task, &piece) {
                Ok(flight) => {
                    flights.push_back((index, piece, flight));
                    turn += 1;
                    continue;
                }
                Err(fault) => {
                    backlog.pieces.push_front(piece.clone());
                    (index, piece, fault)
                }
            }
        } else if let Some((index, piece, flight)) = flights.front() {
            match workers[*index].finish(flight) {
                Ok(result) => {
                    sink(task.decode(piece, result))?;
                    flights.pop_front();
                    continue;
                }
                Err(fault) => (*index, piece.clone(), fault),
            }
        } else {
            break;
        };

        // Starting all flights again wastes a moment, and keeps the results in order.
        workers.iter_mut().for_each(Worker::release);
        flights.drain(..).rev().for_each(|(_, piece, _)| backlog.pieces.push_front(piece));
        if !workers[index].will_retry(&fault, piece.len()) {
            let lost = workers.remove(index);
            report_loss(engine, &lost, &fault, workers.is_empty())?;
        }
    }
    workers.iter().for_each(Worker::log_share);
    Ok(backlog)
}

fn report_loss(engine: &Engine, lost: &Worker, fault: &Fault, was_last: bool) -> Result<()> {
    let device = &lost.device.info;
    if was_last && engine.settings.selection.needs_gpu() {
        bail!(
            "{device} failed, and no GPU is left: {fault}\n  To compute without one, pass --device cpu"
        );
    }
    let heir = if was_last { "the CPU" } else { "the other devices" };
    warn!("{device} failed, so its work goes to {heir}: {fault}");
    Ok(())
}
