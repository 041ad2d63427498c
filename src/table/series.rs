//! Loads one value for each row, of any size or none, for the caller to judge.

use std::path::PathBuf;

use anyhow::Result;

use super::ReadOptions;
use super::columns::list;
use super::coordinates::gather;
use super::matrix::{MatrixBuilder, Provenance};
use super::multi_reader::MultiReader;
use super::options::Purpose;
use crate::control::{Message, require};
use crate::points::RowMap;

pub(crate) struct Series {
    /// A missing one is NaN.
    pub(crate) values: Vec<f64>,
    pub(crate) row_map: RowMap,
    provenance: Provenance,
}

impl Series {
    /// Time and row names are left out. `cure` is for a file that has several columns besides.
    pub(crate) fn read(paths: &[PathBuf], options: &ReadOptions, cure: Message) -> Result<Self> {
        let options = &ReadOptions { takes_any_value: true, ..options.clone() };
        let mut reader = MultiReader::new(options, Purpose::Coordinates);
        let mut matrix = gather(&mut reader, paths, options)?;
        require!(
            reader.selected().len() == 1,
            matrix.inputs[0].name.clone(),
            " must give one value for each row, but has ",
            list(reader.selected().iter().map(|(index, column)| column.describe(*index))),
            "\n  ",
            cure
        );
        let values = matrix.assemble()?;
        let MatrixBuilder { inputs, provenance, .. } = matrix;
        Ok(Self { values, row_map: RowMap::new(inputs, options.rows, Vec::new()), provenance })
    }

    pub(crate) fn place(&self, row: usize) -> String {
        self.provenance.place(row).0
    }
}
