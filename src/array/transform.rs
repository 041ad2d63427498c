//! Gives the values of formulas for each row.

use anyhow::Result;

use super::engine::{Engine, Launcher, Task, Tuning};
use super::expression::{cell_arguments, kernel_prelude};
use super::source::{Columns, Piece, Source};
use super::{Sink, as_rows};
use crate::device::{Fault, Info};

/// Without formulas, this copies the chosen rows and columns.
pub(crate) fn transform(source: Source, engine: &Engine, sink: Sink) -> Result<()> {
    let Source { columns, mut rows, .. } = source;
    let chunk_rows = engine.chunk_rows(rows.width.max(columns.len()));
    let task = Transform { columns: &columns, tuning: &engine.tuning };
    engine.run(&task, || rows.next(chunk_rows), |values| sink(as_rows(&values, columns.len())))
}

struct Transform<'a> {
    columns: &'a Columns,
    tuning: &'a Tuning,
}

impl Task for Transform<'_> {
    type Output = Vec<f64>;
    const KERNELS: &'static [&'static str] = &["transform"];

    fn native(&self, piece: &Piece) -> Vec<f64> {
        self.decode(piece, self.columns.values(piece).into_owned())
    }

    fn program(&self, _: &Info) -> (String, String) {
        let prelude = kernel_prelude(self.columns.formulas.as_ref());
        (prelude + include_str!("../../kernels/transform.cl"), String::new())
    }

    fn buffers(&self, _: &Info, piece: &Piece) -> Vec<usize> {
        vec![piece.len() * self.columns.len()]
    }

    fn launch(&self, launcher: &mut Launcher, piece: &Piece) -> Result<(), Fault> {
        let (per_row, first_row, row_step) = cell_arguments(self.columns.formulas.as_ref(), piece);
        let cells = piece.len() * self.columns.len();
        let (buffers, group_size) = (launcher.buffers, self.tuning.group_size(launcher.device));
        launcher.launch(
            0,
            &[&buffers[0], &per_row, &first_row, &row_step, &(cells as u32), &buffers[1]],
            cells.div_ceil(group_size),
            group_size,
        )
    }

    /// A file has one kind of NaN, and whoever reads it finds a missing value.
    fn decode(&self, _: &Piece, mut values: Vec<f64>) -> Vec<f64> {
        values.iter_mut().for_each(|value| *value = if value.is_nan() { f64::NAN } else { *value });
        values
    }
}
