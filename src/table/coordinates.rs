//! Loads a whole matrix of coordinates, for the neighbour searches.

use std::path::PathBuf;

use anyhow::Result;

use super::cells::Kept;
use super::columns::{Column, list, overridden_by, unfit_coordinate};
use super::input::display_name;
use super::options::{Purpose, Shaping, Side};
use super::pile::Pile;
use super::places::is_named_axis;
use super::stack::{Stack, paths_or_stdin};
use super::{ReadOptions, hints, sift};
use crate::control::{Error, Note, Setting, message, note, refuse, require};
use crate::points::{
    Embedded, Embedding, Gauge, Heading, Misfit, Points, Real, Roster, Trajectories, Unit, Weights,
    format_float, format_period,
};

#[derive(Clone, Debug)]
pub(crate) struct Coordinates<'a> {
    /// For the engine: at least one row, if there are headings. Single precision only where every input stores that.
    pub(crate) points: Points<'a>,
    /// See [`Self::given`].
    pub(crate) original: Option<Points<'a>>,
    pub(crate) embedding: Embedding,
    /// As in the first file.
    pub(crate) headings: Vec<Heading>,
    /// Whether the user picked these columns.
    pub(crate) are_chosen: bool,
    pub(crate) roster: Roster,
    pub(crate) kept: Kept,
    pub(crate) weights: Option<Weights>,
}

impl Coordinates<'_> {
    /// For rows of which nothing is known but where they came from.
    pub(crate) fn unknown(roster: Roster) -> Self {
        let (original, embedding, headings, are_chosen, kept, weights) = Default::default();
        let points = Points::checked::<f64>(Vec::new().into(), vec![0.0]);
        Self { points, original, embedding, headings, are_chosen, roster, kept, weights }
    }

    /// The rows as they were read, with one column for each heading.
    pub(crate) fn given(&self) -> Points<'_> {
        self.original.as_ref().unwrap_or(&self.points).stored()
    }

    pub(crate) fn trajectories(&self) -> Trajectories {
        Trajectories::new(self.roster.sources().iter().map(|source| source.rows))
    }

    /// Distances are shown in this unit, if one is given.
    pub(crate) fn show_in(&mut self, unit: Option<Unit>) -> Result<()> {
        self.embedding.gauge = self.embedding.gauge.shown_in(unit)?;
        self.points.metric.gauge = self.embedding.gauge;
        Ok(())
    }
}

pub(crate) fn read_coordinates(
    paths: &[PathBuf],
    options: &ReadOptions,
) -> Result<Coordinates<'static>> {
    let mut stack = Stack::new(options, Purpose::Coordinates);
    let mut pile = gather(&mut stack, paths, options)?;
    let (selected, name) = (stack.selected(), pile.inputs[0].name.clone());
    let periods = match &options.shaping {
        Shaping::Like(pattern) => pattern.periods.clone(),
        _ => periods(options, selected, &name)?,
    };
    let lay_out = if pile.needs_doubles { lay_out::<f64> } else { lay_out::<f32> };
    let slot = stack.weight.as_ref().map(|own| own.0);
    let (points, holes, column) = lay_out(&mut pile, periods, slot, selected, options)?;
    let Pile { inputs, cells, ledger, .. } = pile;
    let roster = Roster::new(inputs, options.rows, holes);
    hints::give(&points, &roster.sources()[0], selected, options);

    let embedding = embedding(&points, selected, &name, options);
    let Embedded { points, given } = embedding.apply(points).map_err(|(row, misfit)| {
        refuse_misfit(misfit, &embedding, ledger.place(roster.line_of(row)), selected)
    })?;
    let (headings, kept) = (stack.headings(), Kept { cells, ..stack.kept() });
    let place = |line: usize| {
        let ((place, indices), (slot, column)) =
            (ledger.place(line), stack.weight.as_ref().expect("it was read"));
        format!("{place}: {}", column.describe(indices[*slot]))
    };
    let weights = match options.side {
        Side::Query => None,
        _ => options.weighing.weights(column, place, &roster, &options.control)?,
    };
    let are_chosen = options.chooses_columns() || slot.is_some();
    Ok(Coordinates {
        points,
        original: given,
        embedding,
        headings,
        are_chosen,
        roster,
        kept,
        weights,
    })
}

/// Gives at least one line.
pub(super) fn gather(stack: &mut Stack, paths: &[PathBuf], options: &ReadOptions) -> Result<Pile> {
    let is_scaled = match &options.shaping {
        Shaping::None => false,
        Shaping::Fit { scaler, .. } => scaler.is_some(),
        Shaping::Like(pattern) => pattern.embedding.scale.is_some(),
    };
    let embedded_bytes = match options.gauge() {
        Gauge::Euclidean => 0,
        Gauge::Cosine => 8,
        Gauge::Haversine { .. } => 36,
    };
    let work_bytes = options.work_bytes.map(|bytes| bytes + embedded_bytes);
    let (mut pile, range) = (Pile::new(options.rows, work_bytes, is_scaled), options.rows);
    require!(range.len() > 0, Setting::Rows, " chooses no row\n  Give it a STOP beyond its START");
    let paths = paths_or_stdin(paths);
    for (path, later) in paths.iter().zip((0..paths.len()).rev()) {
        options.control.check()?;
        let (table, name) = (stack.open(path, pile.read, later == 0)?, display_name(path));
        check_period_count(options, stack.selected())?;
        if let Shaping::Like(pattern) = &options.shaping
            && pile.inputs.is_empty()
            && !stack.selected().is_empty()
        {
            pattern.ensure_met_by(&name, &stack.headings(), &options.control)?;
        }
        pile.add(table, name, &stack.latest)?;
        if pile.read >= range.stop() {
            if let Some(next) = paths.get(paths.len() - later) {
                options.control.note(note!(Reading: Setting::Rows, " counts over all inputs, and ends before ", display_name(next)));
            }
            break;
        }
    }
    let lengths = Roster::new(pile.inputs.clone(), range, Vec::new()).lengths();
    if let Some(empty) = lengths.iter().position(|&lines| lines == 0).filter(|_| pile.lines() > 0) {
        options.control.note(passed_over(&pile.inputs[empty].name));
    }
    let (read, start) = (pile.read, range.number(0));
    require!(
        pile.lines() > 0,
        Setting::Rows,
        " starts at row {start}, but there are only {read} rows\n  Give it a lower START"
    );
    Ok(pile)
}

pub(super) fn passed_over(input: &str) -> Note {
    note!(Reading: Setting::Rows, " counts over all inputs, and leaves out {input}, which then is no trajectory")
}

/// Also gives the lines that are left out, and each line's value in the `slot` of the weights.
fn lay_out<T: Real>(
    pile: &mut Pile,
    periods: Vec<f64>,
    slot: Option<usize>,
    selected: &[(usize, Column)],
    options: &ReadOptions,
) -> Result<(Points<'static>, Vec<u32>, Option<Vec<f64>>)> {
    let (mut values, columns, lines) = (pile.assemble::<T>()?, periods.len(), pile.lines());
    let weights = slot.map(|slot| sift::take_column(&mut values, lines, slot, columns));
    let describe = |line: usize, column: usize| {
        let (place, indices) = pile.ledger.place(line);
        (place, selected[column].1.describe(indices[column]))
    };
    let holes = sift::holes(&values, columns, options.skips_missing).map_err(|at| {
        let (place, column) = describe(at / columns, at % columns);
        Error::from(message!("{place}: {column}", unfit_coordinate(values[at].into())))
    })?;
    if let Some(&first) = holes.first() {
        let (column, most) = sift::emptiest(&values, columns, &holes);
        let ((place, column), count) = (describe(first as usize, column), holes.len());
        require!(
            count < lines,
            pile.inputs[0].name.clone(),
            ": every row has a missing value, and {most} of the {lines} have one in {column}",
            "\n  Leave such columns out with ",
            Setting::Drop
        );
        options.control.note(note!(
            Reading: "leaving out {count} of {lines} rows for a missing value, most often in {column}; the first is {place}"
        ));
        sift::close(&mut values, columns, &holes);
    }
    Ok((Points::checked(values.into(), periods), holes, weights))
}

fn embedding(
    points: &Points,
    selected: &[(usize, Column)],
    name: &str,
    options: &ReadOptions,
) -> Embedding {
    match options.shaping {
        Shaping::None => Embedding::default(),
        Shaping::Like(ref pattern) => pattern.embedding.clone(),
        Shaping::Fit { gauge, scaler: None } => Embedding { gauge, scale: None },
        Shaping::Fit { gauge, scaler: Some(scaler) } => {
            let (scale, flat) = scaler.fit(points);
            let flat = list(flat.iter().map(|&at| selected[at].1.describe(selected[at].0)));
            if !flat.is_empty() {
                options.control.note(note!(
                    Reading: "{name}: ", Setting::Scale.to(scaler.name()),
                    " finds no spread in {flat}, which is only shifted"
                ));
            }
            Embedding { gauge, scale: Some(scale) }
        }
    }
}

fn refuse_misfit(
    misfit: Misfit,
    embedding: &Embedding,
    (place, indices): (String, &[usize]),
    selected: &[(usize, Column)],
) -> Error {
    let describe = |column: usize| selected[column].1.describe(indices[column]);
    let cause = match misfit {
        Misfit::NoDirection => {
            let when = if embedding.scale.is_some() { " once it is scaled" } else { "" };
            message!(
                "the row is all zeros{when}, and so has no direction for ",
                Setting::Metric.to("cosine"),
                "\n  Remove it, or write nan in it and pass ",
                Setting::Missing.to("skip")
            )
        }
        Misfit::Latitude(value) => {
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
        Misfit::TooLarge(column) => message!(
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
    if options.gauge().unit().is_some() {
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
            options.gauge() == Gauge::Euclidean,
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
