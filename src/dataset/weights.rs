//! Finds the rows' weights, in a column or in a file of their own.

use std::path::Path;

use anyhow::Result;

use super::{ReadOptions, Series, WeightSource, bias};
use crate::control::{Control, Note, Setting, message, note, refuse, require};
use crate::points::{RowMap, RowRange, Weights, format_float};
use crate::table::columns::quote;

/// `column` has a value for each line, if the weights were in columns with these `names`. `place`
/// then names a line's.
pub(super) fn find(
    column: Option<Vec<f64>>,
    names: Vec<String>,
    place: impl Fn(usize) -> String,
    row_map: &RowMap,
    ReadOptions { weights, control, .. }: &ReadOptions,
) -> Result<Option<Weights>> {
    let (source, setting, kt) = match weights {
        WeightSource::Plain { source } => (source, Setting::Weights, None),
        WeightSource::Logarithms { source, kt } => (source, Setting::LogWeights, Some(*kt)),
        _ => return Ok(None),
    };
    let file =
        column.is_none().then(|| read_file(source, setting, row_map, control)).transpose()?;
    let names = file.as_ref().map_or(names, |file| Vec::from_iter(file.name.clone()));
    // Other energies than a bias may be weights as they are, as those of a detector's hits.
    let lacks_kt =
        |name: &&String| kt.map_or(bias::is_bias(name), |kt| kt.is_none() && bias::is_energy(name));
    if let Some(name) = names.iter().find(lacks_kt) {
        refuse!(
            "the column ",
            quote(name),
            " is an energy, and a weight is exp(energy / kT)\n  Pass ",
            Setting::LogWeights.to(source),
            " with kT in its units, such as ",
            Setting::Kt.to(2.494),
            " for kJ/mol at 300 K"
        );
    }
    let kt = kt.map(|kt| kt.unwrap_or(1.0));
    let value = |row: usize| match (&file, &column) {
        (Some(file), _) => file.values[row_map.number(row) as usize],
        (None, column) => column.as_ref().map_or(1.0, |own| own[row_map.line_of(row)]),
    };
    let values = (0..row_map.rows()).map(value).collect();
    let place = |row: usize| match &file {
        Some(file) => format!("{}: the value", file.place(row_map.number(row) as usize)),
        None => place(row_map.line_of(row)),
    };
    let weights = match kt {
        Some(kt) => Weights::from_logs(values, kt, place),
        None => Weights::new(values, place),
    }?;
    let size = weights.effective_size();
    let rows = row_map.rows();
    let at = kt.map(|kt| format!(", at a kT of {}", format_float(kt))).unwrap_or_default();
    control.note(note!(Reading: "effective sample size {size:.3}, of {rows} rows{at}"));
    warnings(&weights).for_each(|note| control.note(note));
    Ok(Some(weights))
}

/// The warnings on weights that span too wide a range.
pub(super) fn warnings(weights: &Weights) -> impl Iterator<Item = Note> + use<> {
    const FEW_ROWS: f64 = 10.0;
    let size = weights.effective_size();
    let rows = weights.values().len();
    let few = (size < FEW_ROWS && 10.0 * size < rows as f64).then(|| {
        note!(SuspectInput: "a few rows outweigh all others of the {rows}\n  Check the weights' units")
    });
    few.into_iter().chain(weights.vanishing())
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
    let rows = RowRange::default().part(0, row_map.range().stop());
    let options = ReadOptions { rows, ..ReadOptions::new(control) };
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
