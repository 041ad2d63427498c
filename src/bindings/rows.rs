//! From the caller's arrays to [`Dataset`], and back.

use anyhow::{Context, Result};
use ndarray::ArrayView2;

use super::Call;
use crate::control::{Error, Setting, message, require};
use crate::points::{
    Heading, InvalidRow, Metric, Points, RowMap, Scaler, Source, Transform, Transformed, Unit,
    Values, Weights,
};
use crate::table::{Dataset, parse_period};

#[derive(Clone, Copy)]
pub enum Matrix<'a> {
    Single(ArrayView2<'a, f32>),
    Double(ArrayView2<'a, f64>),
}

/// Places are in degrees.
pub struct Rows<'a> {
    pub values: Matrix<'a>,
    pub names: Option<Vec<String>>,
    /// The name and the length of each trajectory.
    pub inputs: Vec<(String, usize)>,
    /// Those of their rows that `values` leaves out, rising.
    pub skipped_rows: Vec<u32>,
    /// One for each row of `values`.
    pub weights: Option<&'a [f64]>,
}

/// Rows for the caller.
pub struct Table {
    pub values: Values<'static>,
    /// One for each column.
    pub periods: Vec<f64>,
    pub names: Option<Vec<String>>,
    /// As in [`Rows`].
    pub lengths: Vec<usize>,
    pub skipped_rows: Vec<u32>,
}

impl Table {
    pub(super) fn of(rows: Dataset<'static>) -> Self {
        let has_names = rows.headings.iter().any(|heading| heading.name.is_some());
        let names = has_names.then(|| rows.headings.iter().map(Heading::label).collect());
        let Points { values, periods, .. } = rows.original.unwrap_or(rows.points);
        let (lengths, skipped_rows) =
            (rows.row_map.lengths(), rows.row_map.skipped_rows().collect());
        Self { values, periods, names, lengths, skipped_rows }
    }
}

/// As the caller would index it.
pub(super) fn place(row_map: &RowMap, row: usize, column: Option<usize>) -> String {
    let (input, frame) = row_map.origin(row_map.line_of(row));
    let column = column.map(|column| format!(", {column}")).unwrap_or_default();
    format!("{}[{frame}{column}]", row_map.inputs()[input].name)
}

impl<'a> Rows<'a> {
    pub(super) fn row_map(&self) -> RowMap {
        let inputs = self.inputs.iter().filter(|input| input.1 > 0).cloned();
        let sources = inputs.map(|(name, rows)| Source { name, rows }).collect();
        RowMap::new(sources, Default::default(), self.skipped_rows.clone())
    }

    pub(super) fn bytes(&self) -> usize {
        match self.values {
            Matrix::Single(values) => 4 * values.len(),
            Matrix::Double(values) => 8 * values.len(),
        }
    }

    /// With the periods, the metric and the scale that the call asks for.
    pub(super) fn shaped(&self, call: &Call) -> Result<Dataset<'a>> {
        let metric = |name: &str| {
            Metric::named(name).context("the metrics are euclidean, cosine and haversine")
        };
        let metric = call.need(Setting::Metric, metric)?;
        let metric = metric.shown_in(metric.unit().and(Some(Unit::RADIAN)))?;
        let scaler = call.get(Setting::Scale, |name| {
            let named = Scaler::ALL.into_iter().find(|scaler| scaler.name() == name);
            named.context("the scales are standard, robust and range")
        })?;
        let periods =
            call.get(Setting::Period, |list| list.split(',').map(parse_period).collect())?;
        let periods: Vec<f64> = periods.unwrap_or(vec![0.0]);
        metric.ensure_suits(&periods, scaler)?;
        let mut rows = self.transformed(&periods, |points| Transform {
            metric,
            scale: scaler.map(|scaler| scaler.fit(points).0),
        })?;
        if let Some(values) = self.weights {
            require!(values.len() == rows.points.rows(), "there must be one weight for each row");
            let name = |row| format!("the weight of {}", place(&rows.row_map, row, None));
            let weights = rows.weights.insert(Weights::new(values.to_vec(), name)?);
            weights.vanishing().into_iter().for_each(|note| call.control.note(note));
        }
        Ok(rows)
    }

    /// With those of `known` rows.
    pub(super) fn like(&self, known: &Dataset) -> Result<Dataset<'a>> {
        self.transformed(&known.given().periods, |_| known.transform.clone())
    }

    fn transformed(
        &self,
        periods: &[f64],
        fit: impl Fn(&Points) -> Transform,
    ) -> Result<Dataset<'a>> {
        let row_map = self.row_map();
        let place = |row, column| place(&row_map, row, column);
        let cell = |row, column| place(row, Some(column));
        let points = match self.values {
            Matrix::Single(values) => Points::with_places(values, cell),
            Matrix::Double(values) => Points::with_places(values, cell),
        }?;
        let columns = points.columns();
        let periods = if periods.len() == 1 { &vec![periods[0]; columns] } else { periods };
        let count = periods.len();
        require!(
            count == columns,
            Setting::Period,
            " has {count} values, but there are {columns} columns"
        );
        let points = points.with_periods(periods)?;
        let transform = fit(&points);
        require!(
            transform.metric.unit().is_none() || columns == 2,
            Setting::Metric.to("haversine"),
            " takes a latitude and a longitude, but there are {columns} columns"
        );
        let Transformed { points, given: original } =
            transform.apply(points).map_err(|(row, cause)| {
                Error::from(match cause {
                    InvalidRow::NoDirection => message!(
                        place(row, None),
                        " is all zeros, and so has no direction for ",
                        Setting::Metric.to("cosine"),
                        "\n  Remove it"
                    ),
                    InvalidRow::Latitude(_) => message!(
                        cell(row, 0),
                        " is no latitude, which lies between -pi/2 and pi/2",
                        "\n  Give radians, as numpy.radians makes them, with the latitude first"
                    ),
                    InvalidRow::TooLarge(column) => message!(
                        cell(row, column),
                        " exceeds 1e150 once it is scaled\n  Remove the row"
                    ),
                })
            })?;
        let name = |at: usize| Some(self.names.as_ref()?.get(at)?.as_str());
        let headings = (0..columns).map(|at| Heading::read(name(at), at + 1)).collect();
        let (are_chosen, kept, weights) = Default::default();
        Ok(Dataset { points, original, transform, headings, are_chosen, row_map, kept, weights })
    }
}
