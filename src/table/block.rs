//! A run of consecutive rows of one input.

use std::sync::Arc;

use super::KeptCells;

/// At least one row of at least one column.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    /// Row by row. A missing value is NaN.
    pub(crate) values: Vec<f64>,
    pub(crate) columns: usize,
    pub(crate) kept: KeptCells,
    /// Which of the sets of an `.xvg` file, or of the arrays of an `.npz` file, counted from 0.
    pub(crate) set: usize,
    pub(crate) origin: Origin,
}

/// Where a run of rows stands in its file.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(super) file: Arc<str>,
    pub(super) places: Places,
}

#[derive(Clone, Debug)]
pub(super) enum Places {
    /// The row and the line at which each run of adjacent lines starts.
    Lines(Vec<(usize, usize)>),
    ArrayRows {
        first: usize,
    },
}

impl Block {
    pub(crate) fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    pub(crate) fn place(&self, row: usize) -> String {
        self.origin.place(row)
    }
}

impl Origin {
    pub(crate) fn of_rows(file: &Arc<str>, first: usize) -> Self {
        Self { file: file.clone(), places: Places::ArrayRows { first } }
    }

    /// Names a row of the run for a message: "data.csv, line 12" or "data.npy, row 10".
    pub(crate) fn place(&self, row: usize) -> String {
        match &self.places {
            Places::ArrayRows { first } => format!("{}, row {}", self.file, first + row),
            Places::Lines(runs) => {
                let (first_row, line) = runs[runs.partition_point(|run| run.0 <= row) - 1];
                format!("{}, line {}", self.file, line + row - first_row)
            }
        }
    }
}
