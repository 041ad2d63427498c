//! Loads one value for each row, of any size or none, for the caller to judge.

use std::path::PathBuf;

use anyhow::Result;

use super::ReadOptions;
use super::matrix::MatrixBuilder;
use super::options::Purpose;
use super::provenance::Provenance;
use crate::control::{Message, require};
use crate::points::RowMap;
use crate::table::columns::list;

pub(crate) struct Series {
    /// A missing value is NaN.
    pub(crate) values: Vec<f64>,
    pub(crate) row_map: RowMap,
    pub(super) name: Option<String>,
    /// The `#` lines of the inputs.
    pub(crate) comments: Vec<String>,
    provenance: Provenance,
}

impl Series {
    /// Reads the one column that is not time or row names. `cure` is the advice if there are several.
    pub(crate) fn read(paths: &[PathBuf], options: &ReadOptions, cure: Message) -> Result<Self> {
        let (mut matrix, reader) = MatrixBuilder::gather(paths, options, Purpose::Coordinates)?;
        require!(
            reader.selected.len() == 1,
            matrix.inputs[0].name.clone(),
            " must give one value for each row, but has ",
            list(reader.selected.iter().map(|(index, column)| column.describe(*index))),
            "\n  ",
            cure
        );
        let values = matrix.assemble()?;
        let MatrixBuilder { inputs, provenance, comments, .. } = matrix;
        let row_map = RowMap::new(inputs, options.rows, Vec::new());
        let name = reader.selected[0].1.name.clone();
        Ok(Self { values, row_map, name, comments, provenance })
    }

    pub(crate) fn place(&self, row: usize) -> String {
        self.provenance.place(row).0
    }
}
