//! Finds the rows' weights, in a column or in a file of their own.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::columns::{Column, quote};
use super::{ColumnList, ReadOptions, Series};
use crate::control::{Control, Note, Setting, message, note, refuse, require};
use crate::points::{RowMap, Weights, format_float};

const FEW_ROWS: f64 = 10.0;

#[derive(Clone, Default)]
pub(crate) enum WeightSource {
    /// For callers that have no use for weights.
    #[default]
    NotOffered,
    Unweighted,
    /// `source` names a column, or else a file. With a `kt`, it holds logarithms.
    By {
        source: String,
        kt: Option<f64>,
    },
}

impl WeightSource {
    pub(super) fn column(&self, columns: &[Column]) -> Option<usize> {
        let Self::By { source, .. } = self else { return None };
        let found = source.parse::<ColumnList>().ok()?.resolve_present(columns);
        (found.len() == 1).then(|| found[0])
    }

    /// The file that it may name.
    pub(crate) fn path(&self) -> Option<PathBuf> {
        let Self::By { source, .. } = self else { return None };
        Some(source.into())
    }

    /// For a biased run that is taken as it is.
    pub(super) fn hint(&self, columns: &[Column], file: &str) -> Option<Note> {
        let Self::Unweighted = self else { return None };
        let names = || columns.iter().filter_map(|column| column.name.as_deref());
        let best = ["logweight", ".rbias", ".bias"];
        let name = best.iter().find_map(|end| names().find(|name| name.ends_with(end)))?;
        let kt = match name {
            "logweight" => message!(""),
            _ => message!(" with ", Setting::Kt, " in its units"),
        };
        Some(note!(
            SuspectInput: "{file} has the column ", quote(name), ", so the run looks biased, and its populations are not the true ones",
            "\n  To reweight them, pass ", Setting::LogWeights.to(name.escape_debug()), kt
        ))
    }

    /// `column` has a value for each line, if the weights were a column. `place` then names a line's.
    pub(super) fn weights(
        &self,
        column: Option<Vec<f64>>,
        place: impl Fn(usize) -> String,
        row_map: &RowMap,
        control: &Control,
    ) -> Result<Option<Weights>> {
        let Self::By { source, kt } = self else { return Ok(None) };
        let setting = if kt.is_some() { Setting::LogWeights } else { Setting::Weights };
        let (mut values, file) = match column {
            Some(values) => (values, None),
            None => {
                let mut file = read_file(source, setting, row_map, control)?;
                (std::mem::take(&mut file.values), Some(file))
            }
        };
        if row_map.skipped_rows().next().is_some() {
            let used = (0..values.len()).filter(|&line| row_map.row_on(line).is_some());
            values = used.map(|line| values[line]).collect();
        }
        let place = |row: usize| match &file {
            Some(file) => format!("{}: the value", file.place(row_map.line_of(row))),
            None => place(row_map.line_of(row)),
        };
        let weights = match *kt {
            Some(kt) => Weights::from_logs(values, kt, place),
            None => Weights::new(values, place),
        }?;
        let (size, rows) = (weights.effective_size(), weights.values().len());
        let at = kt.map(|kt| format!(", at a kT of {}", format_float(kt))).unwrap_or_default();
        let size_of_rows = format!("effective sample size {size:.3}, of {rows} rows{at}");
        control.note(match size < FEW_ROWS && 10.0 * size < rows as f64 {
            true => note!(SuspectInput: size_of_rows, "\n  A few rows outweigh all others: check the weights' units"),
            false => note!(Reading: size_of_rows),
        });
        weights.vanishing().into_iter().for_each(|note| control.note(note));
        Ok(Some(weights))
    }
}

fn read_file(
    source: &str,
    setting: Setting,
    row_map: &RowMap,
    control: &Control,
) -> Result<Series> {
    let first = &row_map.inputs()[0].name;
    require!(
        source == "-" || Path::new(source).exists(),
        setting,
        " is ",
        quote(source),
        ", which is neither one column of {first} nor a file",
        "\n  Give a column's name, its position from 1, or a file with a value for each row"
    );
    let options =
        ReadOptions { rows: row_map.range(), control: control.clone(), ..Default::default() };
    let file = Series::read(&[source.into()], &options, message!("Save the weights alone"))?;
    let [own, rows] = [&file.row_map, row_map].map(RowMap::read);
    require!(
        own == rows,
        "{source} has {own} weights, but the input has {rows} rows\n  Give one for each row, through all inputs"
    );
    let pairs = file.row_map.inputs().iter().zip(row_map.inputs());
    if file.row_map.inputs().len() == row_map.inputs().len()
        && let Some((own, other)) = pairs.into_iter().find(|(own, other)| own.rows != other.rows)
    {
        let [own, other] = [own, other].map(|input| format!("{} has {}", input.name, input.rows));
        refuse!("{own} weights, but {other} rows\n  Give both in the same order");
    }
    Ok(file)
}
