//! The kept columns that tell more of the rows than their coordinates do, as text.

use std::collections::HashSet;

use super::Dataset;
use crate::points::{RowMap, without_unit};
use crate::table::Kept;

pub(crate) struct KeptColumns<'a> {
    pub(crate) names: Vec<String>,
    cells: Kept,
    /// The place of each among the columns of `cells`.
    places: Vec<usize>,
    row_map: &'a RowMap,
}

impl Dataset<'_> {
    pub(crate) fn kept_columns(&self) -> KeptColumns<'_> {
        let cells = self.kept.flattened();
        // The coordinates of a list column have its name and an index.
        let names = self.headings.iter().map(|own| own.label()).flat_map(|label| {
            [label.ends_with(']').then(|| without_unit(&label).to_owned()), Some(label)]
        });
        let coordinates: HashSet<String> = names.flatten().collect();
        let others = cells.names.iter().cloned().enumerate();
        let (places, names) = others.filter(|own| !coordinates.contains(&own.1)).unzip();
        KeptColumns { names, cells, places, row_map: self.row_map() }
    }
}

impl KeptColumns<'_> {
    pub(crate) fn on_line(&self, line: usize, column: usize) -> String {
        let mut bytes = Vec::new();
        self.cells.push_text(line, self.places[column], &mut bytes);
        String::from_utf8(bytes)
            .unwrap_or_else(|own| String::from_utf8_lossy(own.as_bytes()).into())
    }

    pub(crate) fn cell(&self, row: usize, column: usize) -> String {
        self.on_line(self.row_map.line_of(row), column)
    }
}
