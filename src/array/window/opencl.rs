//! Window sums, counts and means on devices. Each chunk carries the rows that its windows reach.

use anyhow::Result;

use super::aggregate::{Aggregate, Total};
use super::slider::Slider;
use super::{ChunkStream, WindowReach, Windows};
use crate::array::expression::kernel_prelude;
use crate::array::piece::ChunkPiece;
use crate::array::task::{ArrayTask, Launcher, group_size};
use crate::array::{Runner, Sink, as_rows};
use crate::device::{DeviceResult, Info, KernelArg, Tuning};
use crate::points::RowRange;

/// The doubles in a `Total` of the kernel.
pub(super) const TOTAL_WORDS: usize = 3;

pub(super) fn run(
    windows: &Windows,
    reach: WindowReach,
    chunks: ChunkStream,
    runner: &mut Runner,
    sink: Sink,
) -> Result<()> {
    let width = chunks.width;
    let task = Totals { reach, tuning: runner.engine.tuning };
    let mut overlap = Overlap { chunks, reach, held: Vec::new(), done: 0, has_ended: false };
    // A growing window starts afresh in each piece, and gets what came before it here.
    let mut carried = vec![Total::default(); width];
    let finish = |mut totals: Vec<Total>| {
        if reach.before.is_none() {
            totals.iter_mut().zip(carried.iter().cycle()).for_each(|(t, past)| *t = past.then(*t));
            carried.copy_from_slice(&totals[totals.len() - width..]);
        }
        let mut answers = Vec::with_capacity(totals.len() * windows.operations.len());
        for row in totals.chunks_exact(width) {
            for &operation in &windows.operations {
                answers.extend(row.iter().map(|total| total.answer(operation, windows)));
            }
        }
        sink(as_rows(&answers, width * windows.operations.len()))
    };
    runner.run(&task, || overlap.next(), finish)
}

/// Cuts a stream into pieces whose chunks also hold the rows within reach on either side.
struct Overlap<'a> {
    chunks: ChunkStream<'a>,
    reach: WindowReach,
    held: Vec<f64>,
    /// How many of the held rows have had their windows already.
    done: usize,
    has_ended: bool,
}

impl Overlap<'_> {
    fn next(&mut self) -> Result<Option<ChunkPiece>> {
        let width = self.chunks.width;
        let after = self.reach.after;
        // With more new rows than old ones, the overlap at most doubles the work.
        let wanted = (self.done + self.reach.overlap().max(1)).saturating_add(after);
        while !self.has_ended && self.held.len() / width < wanted {
            match (self.chunks.next)()? {
                Some(rows) => self.held.extend(rows),
                None => self.has_ended = true,
            }
        }
        let ready = self.held.len() / width - if self.has_ended { 0 } else { after };
        let own = self.done..ready;
        self.done = ready.min(self.reach.before.unwrap_or(0));
        let kept = self.held[(ready - self.done) * width..].to_vec();
        let chunk =
            ChunkPiece::new(std::mem::replace(&mut self.held, kept), width, 0, RowRange::default());
        Ok((!own.is_empty()).then(|| chunk.part(own)))
    }
}

struct Totals {
    reach: WindowReach,
    tuning: Tuning,
}

/// The blocks and runs of the kernel, and the windows that are wanted of it.
struct WindowGrid {
    rows: usize,
    size: usize,
    first_end: usize,
    block_rows: usize,
    run_rows: usize,
    block_runs: usize,
    runs: usize,
}

impl Totals {
    fn widened(&self, piece: &ChunkPiece) -> (ChunkPiece, usize) {
        piece.widened(self.reach.before.unwrap_or(0), self.reach.after)
    }

    fn grid(&self, piece: &ChunkPiece) -> WindowGrid {
        let (input, skipped) = self.widened(piece);
        let rows = input.len();
        let after = self.reach.after.min(rows);
        let size = self.reach.before.unwrap_or(rows).min(rows) + 1 + after;
        let block_rows = size.min(rows);
        let run_rows = (4 * block_rows.isqrt()).min(block_rows);
        let block_runs = block_rows.div_ceil(run_rows);
        let runs = rows.div_ceil(block_rows) * block_runs;
        let first_end = skipped + after;
        WindowGrid { rows, size, first_end, block_rows, run_rows, block_runs, runs }
    }
}

impl ArrayTask for Totals {
    type Output = Vec<Total>;
    const KERNELS: &'static [&'static str] = &["total_runs", "scan_runs", "join"];

    fn least_rows(&self) -> usize {
        self.reach.overlap().max(1)
    }

    fn native(&self, piece: &ChunkPiece) -> Vec<Total> {
        let (input, skipped) = self.widened(piece);
        let width = piece.width();
        let mut totals = vec![Total::default(); piece.values().len()];
        for column in 0..width {
            let mut slider = Slider::new(self.reach);
            let values = input.values()[column..].iter().step_by(width);
            let mut windows: Vec<Total> = values.filter_map(|&value| slider.push(value)).collect();
            windows.extend(std::iter::from_fn(|| slider.drain()));
            let cells = totals[column..].iter_mut().step_by(width);
            cells.zip(&windows[skipped..]).for_each(|(cell, window)| *cell = *window);
        }
        totals
    }

    fn program(&self, _: &Info) -> (String, String) {
        (kernel_prelude(None) + include_str!("../../../kernels/window.cl"), String::new())
    }

    fn input(&self, piece: &ChunkPiece) -> ChunkPiece {
        self.widened(piece).0
    }

    fn buffers(&self, _: &Info, piece: &ChunkPiece) -> Vec<usize> {
        let WindowGrid { rows, runs, .. } = self.grid(piece);
        [piece.len(), runs, rows, rows].map(|rows| rows * piece.width() * TOTAL_WORDS).into()
    }

    fn launch(&self, launcher: &mut Launcher, piece: &ChunkPiece) -> DeviceResult<()> {
        let [values, windows, runs, prefixes, suffixes] = launcher.buffers else {
            unreachable!("`buffers` asks for these")
        };
        let grid = self.grid(piece);
        let group_size = group_size(&self.tuning, launcher.device);
        let [rows, columns, block_rows, run_rows, block_runs] =
            [grid.rows, piece.width(), grid.block_rows, grid.run_rows, grid.block_runs]
                .map(|n| n as u32);
        let groups = |items: u32| (items as usize).div_ceil(group_size);

        let items = grid.runs as u32 * columns;
        let totals: &[&dyn KernelArg] =
            &[values, &rows, &columns, &block_rows, &run_rows, &block_runs, &items, runs];
        launcher.launch(0, totals, groups(items), group_size)?;
        launcher.launch(1, &[totals, &[prefixes, suffixes]].concat(), groups(items), group_size)?;

        let [size, first_end, items] =
            [grid.size, grid.first_end, piece.values().len()].map(|n| n as u32);
        let join: &[&dyn KernelArg] =
            &[prefixes, suffixes, &rows, &columns, &block_rows, &size, &first_end, &items, windows];
        launcher.launch(2, join, groups(items), group_size)
    }

    fn decode(&self, _: &ChunkPiece, result: Vec<f64>) -> Vec<Total> {
        let (totals, _) = result.as_chunks::<TOTAL_WORDS>();
        totals.iter().map(|&[high, low, count]| Total { high, low, count }).collect()
    }
}
