//! Evaluates formulas on the host, one step at a time over a batch of records.

use super::{FormulaStep, Formulas};
use crate::array::piece::ChunkPiece;

/// Enough records to hide the dispatch of a step, and few enough to stay in the L1 cache.
const BATCH: usize = 128;

impl Formulas {
    pub(in crate::array) fn evaluate(&self, piece: &ChunkPiece) -> Vec<f64> {
        let values = piece.values();
        let records = values.len() / self.inputs;
        let records_per_row = piece.width() / self.inputs;
        let (first_row, row_step) = piece.numbering();
        let mut results = vec![0.0; records * self.outputs];
        let longest = self.formulas.iter().map(Vec::len).max().unwrap_or(0);
        let mut lines = vec![[0.0; BATCH]; longest];

        for (batch, values) in values.chunks(BATCH * self.inputs).enumerate() {
            let first = batch * BATCH;
            let count = values.len() / self.inputs;
            let column = |column: usize, line: &mut [f64]| {
                let records = values.chunks_exact(self.inputs);
                line.iter_mut().zip(records).for_each(|(cell, record)| *cell = record[column]);
            };
            for (output, steps) in (0..self.outputs).zip(self.formulas.iter().cycle()) {
                for (index, step) in steps.iter().enumerate() {
                    let (earlier, later) = lines.split_at_mut(index);
                    let line = &mut later[0][..count];
                    match *step {
                        FormulaStep::Constant(value) => line.fill(value),
                        FormulaStep::Column(index) => column(index, line),
                        FormulaStep::OwnColumn => column(output, line),
                        FormulaStep::RowNumber => (first..).zip(line).for_each(|(record, cell)| {
                            *cell = first_row + (record / records_per_row) as f64 * row_step;
                        }),
                        FormulaStep::Apply(operation, operands) => {
                            (operation.native)(operands.map(|at| &earlier[at][..]), line);
                        }
                    }
                }
                let records = results[first * self.outputs..].chunks_exact_mut(self.outputs);
                records.zip(&lines[steps.len() - 1]).for_each(|(record, x)| record[output] = *x);
            }
        }
        results
    }
}
