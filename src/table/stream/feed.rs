//! Takes the chosen rows and cells out of a reader's blocks.

use anyhow::Result;

use super::Request;
use crate::array::Feed;
use crate::control::{Setting, refuse};
use crate::points::RowRange;
use crate::table::{Block, RowReader};

/// The cells to take from each row.
pub(super) enum Cells {
    All,
    Diagonal { first_column: usize },
}

pub(super) struct ReaderFeed {
    reader: RowReader,
    rows: RowRange,
    cells: Cells,
    refuse_missing: bool,
    block: Option<Block>,
    rows_before_block: u64,
    given: u64,
}

impl ReaderFeed {
    pub(super) fn new(reader: RowReader, rows: RowRange, cells: Cells, request: &Request) -> Self {
        let refuse_missing = request.refuse_missing;
        Self { reader, rows, cells, refuse_missing, block: None, rows_before_block: 0, given: 0 }
    }

    /// Appends up to `most` rows of `block`, from `row` on, and says how many.
    fn take(&self, block: &Block, row: usize, most: usize, values: &mut Vec<f64>) -> Result<usize> {
        let step = self.rows.step().min(block.rows() as u64) as usize;
        let count = most.min((block.rows() - row).div_ceil(step));
        let start = values.len();
        let rest = &block.values[row * block.columns..];
        let rows = rest.chunks_exact(block.columns).step_by(step).take(count);
        match &self.cells {
            Cells::All if step == 1 => values.extend_from_slice(&rest[..count * block.columns]),
            Cells::All => rows.for_each(|row| values.extend_from_slice(row)),
            Cells::Diagonal { first_column } => {
                values
                    .extend(rows.zip(first_column + self.given as usize..).map(|(row, c)| row[c]));
            }
        }
        if self.refuse_missing
            && let Some(at) = values[start..].iter().position(|value| value.is_nan())
        {
            let width = (values.len() - start) / count;
            let column = match &self.cells {
                Cells::All => at % width,
                Cells::Diagonal { first_column } => first_column + self.given as usize + at,
            };
            let (place, column) =
                (block.place(row + at / width * step), self.reader.positions()[column]);
            refuse!(
                "{place}: column {column} has a missing value\n  To allow that, leave out ",
                Setting::Missing.to("error")
            );
        }
        Ok(count)
    }
}

impl Feed for ReaderFeed {
    fn read(&mut self, rows: usize, values: &mut Vec<f64>) -> Result<usize> {
        let before = self.given;
        let goal = self.rows.len().min(before.saturating_add(rows as u64));
        while self.given < goal {
            let row = self.rows.number(self.given) - self.rows_before_block;
            match &self.block {
                Some(block) if row < block.rows() as u64 => {
                    let most = (goal - self.given) as usize;
                    self.given += self.take(block, row as usize, most, values)? as u64;
                }
                _ => {
                    self.rows_before_block += self.block.take().map_or(0, |old| old.rows() as u64);
                    self.block = self.reader.next_block()?;
                    if self.block.is_none() {
                        self.rows = self.rows.part(0, self.given);
                        break;
                    }
                }
            }
        }
        Ok((self.given - before) as usize)
    }
}
