//! Gives the values of formulas for each row.

use anyhow::Result;

use super::expression::{cell_arguments, kernel_prelude};
use super::piece::ChunkPiece;
use super::runner::Runner;
use super::source::{Columns, Source};
use super::task::{ArrayTask, Launcher, group_size};
use super::{Sink, as_rows};
use crate::device::{DeviceResult, Info, KernelArg, Tuning};

/// Without formulas, this copies the chosen rows and columns.
pub(crate) fn transform(source: Source, runner: &mut Runner, sink: Sink) -> Result<()> {
    let Source { columns, mut rows, .. } = source;
    let chunk_rows = runner.chunk_rows(rows.width.max(columns.len()));
    let task = Evaluation { columns: &columns, tuning: runner.engine.tuning };
    runner.run(&task, || rows.next(chunk_rows), |values| sink(as_rows(&values, columns.len())))
}

struct Evaluation<'a> {
    columns: &'a Columns,
    tuning: Tuning,
}

impl ArrayTask for Evaluation<'_> {
    type Output = Vec<f64>;
    const KERNELS: &'static [&'static str] = &["transform"];

    fn native(&self, piece: &ChunkPiece) -> Vec<f64> {
        self.decode(piece, self.columns.values(piece).into_owned())
    }

    fn program(&self, _: &Info) -> (String, String) {
        let prelude = kernel_prelude(self.columns.formulas.as_ref());
        (prelude + include_str!("../../kernels/transform.cl"), String::new())
    }

    fn buffers(&self, _: &Info, piece: &ChunkPiece) -> Vec<usize> {
        vec![piece.len() * self.columns.len()]
    }

    fn launch(&self, launcher: &mut Launcher, piece: &ChunkPiece) -> DeviceResult<()> {
        let (per_row, first_row, row_step) = cell_arguments(self.columns.formulas.as_ref(), piece);
        let cells = piece.len() * self.columns.len();
        let buffers = launcher.buffers;
        let group_size = group_size(&self.tuning, launcher.device);
        let arguments: &[&dyn KernelArg] =
            &[&buffers[0], &per_row, &first_row, &row_step, &(cells as u32), &buffers[1]];
        launcher.launch(0, arguments, cells.div_ceil(group_size), group_size)
    }

    /// All NaNs become the plain one, which reads back from a file as a missing value.
    fn decode(&self, _: &ChunkPiece, mut values: Vec<f64>) -> Vec<f64> {
        values.iter_mut().for_each(|value| *value = if value.is_nan() { f64::NAN } else { *value });
        values
    }
}
