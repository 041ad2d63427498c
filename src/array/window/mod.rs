//! Statistics over a window around each row, down each column.

mod aggregate;
mod gaussian;
mod native;
mod opencl;
mod slider;

use anyhow::Result;
use ndarray::{ArrayView2, s};

use super::missing::{COMPUTED_NAN, is_missing};
use super::reduce::Operation;
use super::runner::Runner;
use super::{Angles, Missing, Sink, Source, as_rows};
use crate::control::{memory, note};

/// The operations that windows have; the first three also run on devices.
pub(crate) const OPERATIONS: [Operation; 7] = {
    use Operation::*;
    [Sum, Count, Mean, Var, Std, Min, Max]
};

/// The rows that belong to a row's window, itself among them.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    Sliding {
        before: usize,
        after: usize,
    },
    FromStart,
    ToEnd,
    /// For the mean alone, under a bell curve.
    Gaussian {
        sigma: f64,
    },
}

pub(crate) struct Windows {
    pub(crate) operations: Vec<Operation>,
    pub(crate) extent: Extent,
    /// A window with fewer values gives NaN.
    pub(crate) min_count: u64,
    pub(crate) ddof: u64,
    pub(crate) missing: Missing,
    /// The periods, if they change any of the operations.
    pub(crate) angles: Option<Angles>,
}

/// An extent that can be streamed. With no `before`, it reaches back to the start.
#[derive(Clone, Copy, Default)]
struct WindowReach {
    before: Option<usize>,
    after: usize,
}

impl WindowReach {
    const FROM_START: Self = Self { before: None, after: 0 };

    /// How many rows two neighbouring windows share, if they slide.
    fn overlap(self) -> usize {
        self.before.unwrap_or(0).saturating_add(self.after)
    }
}

/// A stream of chunks, each of up to `rows` rows of `width` values.
struct ChunkStream<'a> {
    width: usize,
    rows: usize,
    next: &'a mut dyn FnMut() -> Result<Option<Vec<f64>>>,
}

impl Windows {
    /// `sink` gets a row for each row of the input, with a block of columns for each operation. No
    /// window reaches into another trajectory.
    pub(crate) fn run(mut self, source: Source, runner: &mut Runner, sink: Sink) -> Result<()> {
        let Source { columns, rows: mut input, .. } = source;
        let results = columns.len() * self.operations.len();
        if let Some(angles) = &self.angles {
            self.operations = angles.plain_operations();
        }
        let width = self.angles.as_ref().map_or(columns.len(), Angles::width);
        if width == 0 {
            return Ok(());
        }
        let per_cell = self.operations.len().max(opencl::TOTAL_WORDS);
        let rows = runner.chunk_rows(input.width.max(width * per_cell));
        let sink: Sink = match &self.angles {
            Some(angles) => &mut |rows| {
                sink(as_rows(&angles.narrowed(&Vec::from_iter(rows.iter().copied())), results))
            },
            None => sink,
        };
        let mut missing = 0;
        let mut goes_on = true;
        while goes_on {
            let mut seen = 0;
            let mut next = || {
                let Some(piece) = input.next_in_trajectory(rows)? else { return Ok(None) };
                seen += piece.len();
                self.ensure_room(seen, width)?;
                let mut values = columns.values(&piece).into_owned();
                for value in values.iter_mut().filter(|value| is_missing(**value)) {
                    missing += 1;
                    if self.missing == Missing::Propagate {
                        *value = COMPUTED_NAN;
                    }
                }
                let Some(angles) = &self.angles else { return Ok(Some(values)) };
                Ok(Some(angles.widened(&values)))
            };
            let chunks = ChunkStream { width, rows, next: &mut next };
            match self.extent {
                Extent::Sliding { before, after } => {
                    self.stream(WindowReach { before: Some(before), after }, chunks, runner, sink)?;
                }
                Extent::FromStart => self.stream(WindowReach::FROM_START, chunks, runner, sink)?,
                Extent::ToEnd => self.backwards(chunks, runner, sink)?,
                Extent::Gaussian { sigma } => gaussian::run(sigma, chunks, sink)?,
            }
            goes_on = input.next_trajectory();
        }
        self.missing.report(missing, &runner.control);
        Ok(())
    }

    /// Refuses to go on if what the windows hold of `rows` rows cannot fit in memory.
    fn ensure_room(&self, rows: usize, width: usize) -> Result<()> {
        let (held, cell_bytes) = match self.extent {
            Extent::Sliding { before, after } => (rows.min(before.saturating_add(after)), 40),
            Extent::FromStart => return Ok(()),
            Extent::ToEnd => (rows, 16),
            Extent::Gaussian { sigma } => (2 * gaussian::reach(sigma), 24),
        };
        let bytes = held * width * self.operations.len() * cell_bytes;
        Ok(memory::ensure_fits(bytes as u64, "a window this long")?)
    }

    fn stream(
        &self,
        reach: WindowReach,
        chunks: ChunkStream,
        runner: &mut Runner,
        sink: Sink,
    ) -> Result<()> {
        if runner.has_devices() {
            match self.operations.iter().find(|operation| !OPERATIONS[..3].contains(operation)) {
                Some(operation) => runner
                    .control
                    .note(note!(Reading: operation.name(), " over windows runs on the CPU")),
                None => return opencl::run(self, reach, chunks, runner, sink),
            }
        }
        native::run(self, reach, chunks, sink)
    }

    /// A window that shrinks to the end is one that grows from the start of the reversed rows.
    fn backwards(&self, chunks: ChunkStream, runner: &mut Runner, sink: Sink) -> Result<()> {
        let ChunkStream { width, rows, next } = chunks;
        let reversed = |rows: ArrayView2<f64>| rows.slice(s![..;-1, ..]).iter().copied().collect();
        let mut held: Vec<_> = std::iter::from_fn(|| next().transpose()).collect::<Result<_>>()?;
        let mut next = || Ok(held.pop().map(|chunk| reversed(as_rows(&chunk, width))));
        let mut results: Vec<Vec<f64>> = Vec::new();
        let mut keep = |rows: ArrayView2<f64>| {
            results.push(reversed(rows));
            Ok(())
        };
        let chunks = ChunkStream { width, rows, next: &mut next };
        self.stream(WindowReach::FROM_START, chunks, runner, &mut keep)?;
        results.iter().rev().try_for_each(|rows| sink(as_rows(rows, width * self.operations.len())))
    }
}
