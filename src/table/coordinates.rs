//! Loads a whole matrix of coordinates, for the neighbour searches.

use std::path::PathBuf;

use anyhow::Result;

use super::cells::Kept;
use super::columns::{Column, list, overridden_by, unfit_coordinate};
use super::input::display_name;
use super::matrix::MatrixBuilder;
use super::multi_reader::{MultiReader, paths_or_stdin};
use super::options::{Purpose, Role, Schema};
use super::places::is_named_axis;
use super::{ReadOptions, drop_missing, hints};
use crate::control::{Error, Note, Setting, message, note, refuse, require};
use crate::points::{
    Heading, InvalidRow, Metric, Points, Real, RowMap, Trajectories, Transform, Transformed, Unit,
    Weights, format_float, format_period,
};

#[derive(Clone, Debug)]
pub(crate) struct Dataset<'a> {
    /// For the engine: at least one row, if there are headings. Single precision only where every input stores that.
    pub(crate) points: Points<'a>,
    /// See [`Self::given`].
    pub(crate) original: Option<Points<'a>>,
    pub(crate) transform: Transform,
    /// As in the first file.
    pub(crate) headings: Vec<Heading>,
    /// Whether the user picked these columns.
    pub(crate) are_chosen: bool,
    pub(crate) row_map: RowMap,
    pub(crate) kept: Kept,
    pub(crate) weights: Option<Weights>,
}

impl Dataset<'_> {
    /// For rows of which nothing is known but where they came from.
    pub(crate) fn unknown(row_map: RowMap) -> Self {
        let (original, transform, headings, are_chosen, kept, weights) = Default::default();
        let points = Points::checked::<f64>(Vec::new().into(), vec![0.0]);
        Self { points, original, transform, headings, are_chosen, row_map, kept, weights }
    }

    /// The rows as they were read, with one column for each heading.
    pub(crate) fn given(&self) -> Points<'_> {
        self.original.as_ref().unwrap_or(&self.points).stored()
    }

    pub(crate) fn trajectories(&self) -> Trajectories {
        Trajectories::new(self.row_map.sources().iter().map(|source| source.rows))
    }

    /// Distances are shown in this unit, if one is given.
    pub(crate) fn show_in(&mut self, unit: Option<Unit>) -> Result<()> {
        self.transform.metric = self.transform.metric.shown_in(unit)?;
        self.points.metric = self.transform.metric;
        Ok(())
    }
}

pub(crate) fn read_dataset(paths: &[PathBuf], options: &ReadOptions) -> Result<Dataset<'static>> {
    let mut reader = MultiReader::new(options, Purpose::Coordinates);
    let mut matrix = gather(&mut reader, paths, options)?;
    let (selected, name) = (reader.selected(), matrix.inputs[0].name.clone());
    let periods = match &options.schema {
        Schema::Like(pattern) => pattern.periods.clone(),
        _ => periods(options, selected, &name)?,
    };
    let lay_out = if matrix.needs_doubles { lay_out::<f64> } else { lay_out::<f32> };
    let slot = reader.weight.as_ref().map(|own| own.0);
    let (points, skipped_rows, column) = lay_out(&mut matrix, periods, slot, selected, options)?;
    let MatrixBuilder { inputs, cells, provenance, .. } = matrix;
    let row_map = RowMap::new(inputs, options.rows, skipped_rows);
    hints::give(&points, &row_map.sources()[0], selected, options);

    let transform = transform(&points, selected, &name, options);
    let Transformed { points, given } = transform.apply(points).map_err(|(row, cause)| {
        refuse_invalid_row(cause, &transform, provenance.place(row_map.line_of(row)), selected)
    })?;
    let (headings, kept) = (reader.headings(), Kept { cells, ..reader.kept() });
    let place = |line: usize| {
        let ((place, indices), (slot, column)) =
            (provenance.place(line), reader.weight.as_ref().expect("it was read"));
        format!("{place}: {}", column.describe(indices[*slot]))
    };
    let weights = match options.side {
        Role::Query => None,
        _ => options.weight_source.weights(column, place, &row_map, &options.control)?,
    };
    let are_chosen = options.chooses_columns() || slot.is_some();
    Ok(Dataset { points, original: given, transform, headings, are_chosen, row_map, kept, weights })
}

/// Gives at least one line.
pub(super) fn gather(
    reader: &mut MultiReader,
    paths: &[PathBuf],
    options: &ReadOptions,
) -> Result<MatrixBuilder> {
    let is_scaled = match &options.schema {
        Schema::None => false,
        Schema::Fit { scaler, .. } => scaler.is_some(),
        Schema::Like(pattern) => pattern.transform.scale.is_some(),
    };
    let transform_bytes = match options.metric() {
        Metric::Euclidean => 0,
        Metric::Cosine => 8,
        Metric::Haversine { .. } => 36,
    };
    let work_bytes = options.work_bytes.map(|bytes| bytes + transform_bytes);
    let (mut matrix, range) =
        (MatrixBuilder::new(options.rows, work_bytes, is_scaled), options.rows);
    require!(range.len() > 0, Setting::Rows, " chooses no row\n  Give it a STOP beyond its START");
    let paths = paths_or_stdin(paths);
    for (path, later) in paths.iter().zip((0..paths.len()).rev()) {
        options.control.check()?;
        let (table, name) = (reader.open(path, matrix.read, later == 0)?, display_name(path));
        check_period_count(options, reader.selected())?;
        if let Schema::Like(pattern) = &options.schema
            && matrix.inputs.is_empty()
            && !reader.selected().is_empty()
        {
            pattern.ensure_met_by(&name, &reader.headings(), &options.control)?;
        }
        matrix.add(table, name, &reader.latest)?;
        if matrix.read >= range.stop() {
            if let Some(next) = paths.get(paths.len() - later) {
                options.control.note(note!(Reading: Setting::Rows, " counts over all inputs, and ends before ", display_name(next)));
            }
            break;
        }
    }
    let lengths = RowMap::new(matrix.inputs.clone(), range, Vec::new()).lengths();
    if let Some(empty) = lengths.iter().position(|&lines| lines == 0).filter(|_| matrix.lines() > 0)
    {
        options.control.note(passed_over(&matrix.inputs[empty].name));
    }
    let (read, start) = (matrix.read, range.number(0));
    require!(
        matrix.lines() > 0,
        Setting::Rows,
        " starts at row {start}, but there are only {read} rows\n  Give it a lower START"
    );
    Ok(matrix)
}

pub(super) fn passed_over(input: &str) -> Note {
    note!(Reading: Setting::Rows, " counts over all inputs, and leaves out {input}, which then is no trajectory")
}

/// Also gives the lines that are left out, and each line's value in the `slot` of the weights.
fn lay_out<T: Real>(
    matrix: &mut MatrixBuilder,
    periods: Vec<f64>,
    slot: Option<usize>,
    selected: &[(usize, Column)],
    options: &ReadOptions,
) -> Result<(Points<'static>, Vec<u32>, Option<Vec<f64>>)> {
    let (mut values, columns, lines) = (matrix.assemble::<T>()?, periods.len(), matrix.lines());
    let weights = slot.map(|slot| drop_missing::take_column(&mut values, lines, slot, columns));
    let describe = |line: usize, column: usize| {
        let (place, indices) = matrix.provenance.place(line);
        (place, selected[column].1.describe(indices[column]))
    };
    let skipped_rows = drop_missing::skipped_rows(&values, columns, options.skips_missing)
        .map_err(|at| {
            let (place, column) = describe(at / columns, at % columns);
            Error::from(message!("{place}: {column}", unfit_coordinate(values[at].into())))
        })?;
    if let Some(&first) = skipped_rows.first() {
        let (column, most) = drop_missing::emptiest(&values, columns, &skipped_rows);
        let ((place, column), count) = (describe(first as usize, column), skipped_rows.len());
        require!(
            count < lines,
            matrix.inputs[0].name.clone(),
            ": every row has a missing value, and {most} of the {lines} have one in {column}",
            "\n  Leave such columns out with ",
            Setting::Drop
        );
        options.control.note(note!(
            Reading: "leaving out {count} of {lines} rows for a missing value, most often in {column}; the first is {place}"
        ));
        drop_missing::close(&mut values, columns, &skipped_rows);
    }
    Ok((Points::checked(values.into(), periods), skipped_rows, weights))
}

fn transform(
    points: &Points,
    selected: &[(usize, Column)],
    name: &str,
    options: &ReadOptions,
) -> Transform {
    match options.schema {
        Schema::None => Transform::default(),
        Schema::Like(ref pattern) => pattern.transform.clone(),
        Schema::Fit { metric, scaler: None } => Transform { metric, scale: None },
        Schema::Fit { metric, scaler: Some(scaler) } => {
            let (scale, flat) = scaler.fit(points);
            let flat = list(flat.iter().map(|&at| selected[at].1.describe(selected[at].0)));
            if !flat.is_empty() {
                options.control.note(note!(
                    Reading: "{name}: ", Setting::Scale.to(scaler.name()),
                    " finds no spread in {flat}, which is only shifted"
                ));
            }
            Transform { metric, scale: Some(scale) }
        }
    }
}

fn refuse_invalid_row(
    cause: InvalidRow,
    transform: &Transform,
    (place, indices): (String, &[usize]),
    selected: &[(usize, Column)],
) -> Error {
    let describe = |column: usize| selected[column].1.describe(indices[column]);
    let cause = match cause {
        InvalidRow::NoDirection => {
            let when = if transform.scale.is_some() { " once it is scaled" } else { "" };
            message!(
                "the row is all zeros{when}, and so has no direction for ",
                Setting::Metric.to("cosine"),
                "\n  Remove it, or write nan in it and pass ",
                Setting::Missing.to("skip")
            )
        }
        InvalidRow::Latitude(value) => {
            let swap = match selected.iter().any(|own| is_named_axis(&own.1)) {
                true => message!("swap their names"),
                false => message!(
                    "pass ",
                    Setting::Columns.to(format!("{},{}", indices[1] + 1, indices[0] + 1))
                ),
            };
            message!(
                describe(0),
                " holds ",
                format_float(value),
                ", but a latitude lies between -90 and 90 degrees\n  The columns may be swapped: if the latitude is ",
                describe(1),
                ", ",
                swap
            )
        }
        InvalidRow::TooLarge(column) => message!(
            describe(column),
            " exceeds 1e150 once it is scaled\n  Remove the row, or try another ",
            Setting::Scale
        ),
    };
    message!("{place}: ", cause).into()
}

pub(super) fn check_period_count(
    options: &ReadOptions,
    selected: &[(usize, Column)],
) -> Result<()> {
    match options.periods.as_ref().map(Vec::len) {
        Some(count) if count != 1 && count != selected.len() && !selected.is_empty() => refuse!(
            Setting::Period,
            " has {count} values, but the coordinates are ",
            list(selected.iter().map(|(index, column)| column.describe(*index))),
            "\n  Give one value for all, or one for each, with 0 for a column that is not periodic",
        ),
        _ => Ok(()),
    }
}

pub(super) fn periods(
    options: &ReadOptions,
    selected: &[(usize, Column)],
    name: &str,
) -> Result<Vec<f64>> {
    if options.metric().unit().is_some() {
        return Ok(vec![0.0; selected.len()]);
    }
    if let Some(periods) = &options.periods {
        return Ok(periods.iter().copied().cycle().take(selected.len()).collect());
    }
    let periodic = selected.iter().filter(|(_, column)| column.period > 0.0);
    let declared = list(periodic.map(|(index, column)| {
        format!("{} for {}", format_period(column.period), column.describe(*index))
    }));
    if !declared.is_empty() {
        require!(
            options.metric() == Metric::Euclidean,
            "{name}: it declares the period {declared}, but a direction has none\n  To ignore that, pass ",
            Setting::Period.to(0)
        );
        let overridden = overridden_by(Setting::Period);
        options
            .control
            .note(note!(Reading: "{name}: using the declared period {declared}", overridden));
    }
    Ok(selected.iter().map(|(_, column)| column.period).collect())
}
