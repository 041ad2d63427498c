//! Where rows and columns came from, so that a message can name them.

use std::sync::Arc;

use crate::points::{Heading, RowMap};
use crate::table::Origin;
use crate::table::columns::{PlacedColumn, quote};

/// The file and the line of each row that was read.
#[derive(Default)]
pub(super) struct Provenance {
    /// Every how many rows one is chosen.
    pub(super) step: usize,
    pub(super) runs: Vec<RowRun>,
}

/// Chosen rows that lie in one block.
pub(super) struct RowRun {
    /// The line of the output for the first, and its place in the block.
    pub(super) line: usize,
    pub(super) row: usize,
    pub(super) origin: Origin,
    /// The indices of the picked columns in the file.
    pub(super) indices: Arc<[usize]>,
}

impl Provenance {
    /// Names a line of the output, and gives the indices of the picked columns in its file.
    pub(super) fn place(&self, line: usize) -> (String, &[usize]) {
        let run = &self.runs[self.runs.partition_point(|run| run.line <= line) - 1];
        (run.origin.place(run.row + (line - run.line) * self.step), &run.indices)
    }

    /// Names a cell of the picked `columns`.
    pub(super) fn cell(&self, line: usize, columns: &[PlacedColumn], column: usize) -> String {
        let (place, indices) = self.place(line);
        format!("{place}: {}", columns[column].1.describe(indices[column]))
    }
}

/// Names the coordinates of files by line and column, and those of arrays by their indices.
#[derive(Clone, Copy)]
pub(super) struct Locator<'a> {
    /// The picked columns, as the first input has them.
    pub(super) columns: &'a [PlacedColumn],
    pub(super) row_map: &'a RowMap,
    /// The rows' files and lines. Arrays have none.
    pub(super) files: Option<&'a Provenance>,
}

impl Locator<'_> {
    pub(super) fn first_input(&self) -> &str {
        &self.row_map.inputs()[0].name
    }

    pub(super) fn headings(&self) -> Vec<Heading> {
        self.columns.iter().map(|(index, column)| column.heading(*index)).collect()
    }

    pub(super) fn column(&self, column: usize) -> String {
        let (index, column) = &self.columns[column];
        match (self.files, &column.name) {
            (Some(_), _) => column.describe(*index),
            (None, Some(name)) => format!("the column {}", quote(name)),
            (None, None) => format!("{}[:, {index}]", self.first_input()),
        }
    }

    pub(super) fn row(&self, row: usize) -> String {
        match self.files {
            Some(files) => format!("{}: the row", files.place(self.row_map.line_of(row)).0),
            None => self.row_map.subscript(row, None),
        }
    }

    pub(super) fn cell(&self, row: usize, column: usize) -> String {
        match self.files {
            Some(files) => files.cell(self.row_map.line_of(row), self.columns, column),
            None => self.row_map.subscript(row, Some(column)),
        }
    }
}
