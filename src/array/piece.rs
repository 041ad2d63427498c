//! Rows in memory: the unit of work.

use std::ops::Range;
use std::sync::Arc;

use crate::points::RowRange;

/// Some rows of a chunk. The chunk's other rows stay available, for windows.
#[derive(Clone)]
pub(super) struct ChunkPiece {
    chunk: Arc<Vec<f64>>,
    rows: Range<usize>,
    width: usize,
    /// How many rows the source gave before this chunk.
    rows_before: u64,
    numbers: RowRange,
}

impl ChunkPiece {
    pub(super) fn new(values: Vec<f64>, width: usize, rows_before: u64, numbers: RowRange) -> Self {
        Self { rows: 0..values.len() / width, chunk: Arc::new(values), width, rows_before, numbers }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    pub(super) fn values(&self) -> &[f64] {
        &self.chunk[self.rows.start * self.width..self.rows.end * self.width]
    }

    /// The index of the first row among all that the source gives.
    pub(super) fn first_index(&self) -> u64 {
        self.rows_before + self.rows.start as u64
    }

    /// The number of the first row in the input, and the step to the next.
    pub(super) fn numbering(&self) -> (f64, f64) {
        (self.numbers.number(self.first_index()) as f64, self.numbers.step() as f64)
    }

    /// A range of this piece's rows, counted from its first.
    pub(super) fn part(&self, rows: Range<usize>) -> Self {
        Self { rows: self.rows.start + rows.start..self.rows.start + rows.end, ..self.clone() }
    }

    /// Pieces of `rows` rows each, and the rest.
    pub(super) fn split(&self, rows: usize) -> Vec<Self> {
        let starts = (0..self.len()).step_by(rows);
        starts.map(|start| self.part(start..self.len().min(start.saturating_add(rows)))).collect()
    }

    /// Extends the piece within its chunk, and also returns how many rows were added before it.
    pub(super) fn widened(&self, before: usize, after: usize) -> (Self, usize) {
        let before = before.min(self.rows.start);
        let end = self.rows.end.saturating_add(after).min(self.chunk.len() / self.width);
        (Self { rows: self.rows.start - before..end, ..self.clone() }, before)
    }
}
