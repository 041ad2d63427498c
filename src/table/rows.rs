//! Streams the rows of several inputs, in constant memory.

use std::path::PathBuf;

use anyhow::Result;

use super::multi_reader::{MultiReader, Table, paths_or_stdin};
use super::options::{Purpose, Schema};
use super::{Block, ReadOptions, coordinates, display_name, hints};
use crate::points::{Heading, Points, Source, first_unfit};

/// Leaves no column out unasked, and lets missing values (as NaN) and infinities through.
pub(crate) struct RowReader {
    paths: Vec<PathBuf>,
    reader: MultiReader,
    input: usize,
    table: Table,
    rows: u64,
    /// The input and the set of the latest block, and whether it is their first.
    trajectory: Option<(usize, usize)>,
    is_at_border: bool,
}

impl RowReader {
    /// Reads far enough to know the columns. Input without rows is no error: it gives no blocks.
    pub(crate) fn open(paths: &[PathBuf], options: &ReadOptions) -> Result<Self> {
        Self::open_for(Purpose::Values, paths, options)
    }

    pub(super) fn open_for(
        purpose: Purpose,
        paths: &[PathBuf],
        options: &ReadOptions,
    ) -> Result<Self> {
        let paths = paths_or_stdin(paths);
        let mut reader = MultiReader::new(options, purpose);
        let table = reader.open(&paths[0], 0, paths.len() == 1)?;
        let mut reader =
            Self { paths, reader, input: 0, table, rows: 0, trajectory: None, is_at_border: false };
        while reader.reader.selected().is_empty() && reader.advance()? {}
        Ok(reader)
    }

    /// Keeps these of the selected columns, by index and in this order; the others may then hold
    /// text. Call it once, before the first block.
    pub(crate) fn keep(&mut self, columns: Vec<usize>) {
        self.reader.narrow(columns, &mut self.table);
    }

    pub(crate) fn labels(&self) -> Vec<String> {
        self.reader.headings().iter().map(Heading::label).collect()
    }

    /// Where the selected columns stand in the file, from 1.
    pub(crate) fn positions(&self) -> Vec<usize> {
        self.reader.headings().iter().map(|heading| heading.position).collect()
    }

    pub(super) fn declared_periods(&self) -> Vec<f64> {
        self.reader.periods()
    }

    /// Those that the columns have as coordinates, once they are known to be the wanted ones.
    pub(super) fn periods(&self, options: &ReadOptions) -> Result<Vec<f64>> {
        let (name, selected) = (display_name(&self.paths[self.input]), self.reader.selected());
        anyhow::ensure!(!selected.is_empty(), "{name}: it is empty, or holds no rows of numbers");
        if let Schema::Like(pattern) = &options.schema {
            pattern.ensure_met_by(&name, &self.reader.headings(), &options.control)?;
            return Ok(pattern.periods.clone());
        }
        coordinates::check_period_count(options, selected)?;
        coordinates::periods(options, selected, &name)
    }

    /// Points out what looks wrong with a block of coordinates.
    pub(super) fn give_hints(&self, block: &Block, options: &ReadOptions) {
        if first_unfit(&block.values).is_none() {
            let points = Points::checked(block.values[..].into(), self.reader.periods());
            let source = Source { name: display_name(&self.paths[self.input]), rows: block.rows() };
            hints::give(&points, &source, self.reader.selected(), options);
        }
    }

    /// The first input that has not been reached.
    pub(super) fn unopened(&self) -> Option<String> {
        self.paths.get(self.input + 1).map(|path| display_name(path))
    }

    /// Whether the latest block starts another trajectory than the first.
    pub(crate) fn is_at_border(&self) -> bool {
        self.is_at_border
    }

    /// The `#` lines above the first row of the input now being read, each with its `#`.
    pub(crate) fn comments(&self) -> &[String] {
        match &self.table {
            Table::Text(table) => table.comments(),
            Table::Array(_) | Table::Arrays(_) | Table::Parquet(_) => &[],
        }
    }

    pub(crate) fn next_block(&mut self) -> Result<Option<Block>> {
        loop {
            if let Some(block) = self.table.next_block()? {
                self.rows += block.rows() as u64;
                let own = (self.input, block.set);
                self.is_at_border = self.trajectory.replace(own).is_some_and(|last| last != own);
                return Ok(Some(block));
            }
            if !self.advance()? {
                return Ok(None);
            }
        }
    }

    fn advance(&mut self) -> Result<bool> {
        let Some(path) = self.paths.get(self.input + 1) else { return Ok(false) };
        self.table = self.reader.open(path, self.rows, self.input + 2 == self.paths.len())?;
        self.input += 1;
        Ok(true)
    }
}
