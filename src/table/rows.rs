//! Streams the rows of several inputs, in constant memory.

use std::path::PathBuf;

use anyhow::Result;

use super::options::Purpose;
use super::stack::{Stack, Table, paths_or_stdin};
use super::{Block, ReadOptions};
use crate::points::Heading;

/// Leaves no column out unasked, and lets missing values (as NaN) and infinities through.
pub(crate) struct RowReader {
    paths: Vec<PathBuf>,
    stack: Stack,
    input: usize,
    table: Table,
    rows: u64,
}

impl RowReader {
    /// Reads far enough to know the columns. Input without rows is no error: it gives no blocks.
    pub(crate) fn open(paths: &[PathBuf], options: &ReadOptions) -> Result<Self> {
        let paths = paths_or_stdin(paths);
        let mut stack = Stack::new(options, Purpose::Values);
        let table = stack.open(&paths[0], 0, paths.len() == 1)?;
        let mut reader = Self { paths, stack, input: 0, table, rows: 0 };
        while reader.stack.selected().is_empty() && reader.advance()? {}
        Ok(reader)
    }

    /// Keeps these of the selected columns, by index and in this order; the others may then hold
    /// text. Call it once, before the first block.
    pub(crate) fn keep(&mut self, columns: Vec<usize>) {
        self.stack.narrow(columns, &mut self.table);
    }

    pub(crate) fn labels(&self) -> Vec<String> {
        self.stack.headings().iter().map(Heading::label).collect()
    }

    /// Where the selected columns stand in the file, from 1.
    pub(crate) fn positions(&self) -> Vec<usize> {
        self.stack.headings().iter().map(|heading| heading.position).collect()
    }

    /// The `#` lines above the first row of the input now being read, each with its `#`.
    pub(crate) fn comments(&self) -> &[String] {
        match &self.table {
            Table::Text(table) => table.comments(),
            Table::Array(_) | Table::Parquet(_) => &[],
        }
    }

    pub(crate) fn next_block(&mut self) -> Result<Option<Block>> {
        loop {
            if let Some(block) = self.table.next_block()? {
                self.rows += block.rows() as u64;
                return Ok(Some(block));
            }
            if !self.advance()? {
                return Ok(None);
            }
        }
    }

    fn advance(&mut self) -> Result<bool> {
        let Some(path) = self.paths.get(self.input + 1) else { return Ok(false) };
        self.table = self.stack.open(path, self.rows, self.input + 2 == self.paths.len())?;
        self.input += 1;
        Ok(true)
    }
}
