//! From the caller's arrays to [`Coordinates`], and back.

use anyhow::{Context, Result};
use ndarray::ArrayView2;

use super::Call;
use crate::control::{Error, Setting, message, require};
use crate::points::{
    Embedded, Embedding, Gauge, Heading, Misfit, Points, Roster, Scaler, Source, Unit, Values,
    Weights,
};
use crate::table::{Coordinates, parse_period};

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
    pub holes: Vec<u32>,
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
    pub holes: Vec<u32>,
}

impl Table {
    pub(super) fn of(rows: Coordinates<'static>) -> Self {
        let has_names = rows.headings.iter().any(|heading| heading.name.is_some());
        let names = has_names.then(|| rows.headings.iter().map(Heading::label).collect());
        let Points { values, metric, .. } = rows.original.unwrap_or(rows.points);
        let (lengths, holes) = (rows.roster.lengths(), rows.roster.holes().collect());
        Self { values, periods: metric.periods, names, lengths, holes }
    }
}

/// As the caller would index it.
pub(super) fn place(roster: &Roster, row: usize, column: Option<usize>) -> String {
    let (input, frame) = roster.origin(roster.line_of(row));
    let column = column.map(|column| format!(", {column}")).unwrap_or_default();
    format!("{}[{frame}{column}]", roster.inputs()[input].name)
}

impl<'a> Rows<'a> {
    pub(super) fn roster(&self) -> Roster {
        let inputs = self.inputs.iter().filter(|input| input.1 > 0).cloned();
        let sources = inputs.map(|(name, rows)| Source { name, rows }).collect();
        Roster::new(sources, Default::default(), self.holes.clone())
    }

    pub(super) fn bytes(&self) -> usize {
        match self.values {
            Matrix::Single(values) => 4 * values.len(),
            Matrix::Double(values) => 8 * values.len(),
        }
    }

    /// With the periods, the metric and the scale that the call asks for.
    pub(super) fn shaped(&self, call: &Call) -> Result<Coordinates<'a>> {
        let gauge = |name: &str| {
            Gauge::named(name).context("the metrics are euclidean, cosine and haversine")
        };
        let gauge = call.need(Setting::Metric, gauge)?;
        let gauge = gauge.shown_in(gauge.unit().and(Some(Unit::RADIAN)))?;
        let scaler = call.get(Setting::Scale, |name| {
            let named = Scaler::ALL.into_iter().find(|scaler| scaler.name() == name);
            named.context("the scales are standard, robust and range")
        })?;
        let periods =
            call.get(Setting::Period, |list| list.split(',').map(parse_period).collect())?;
        let periods: Vec<f64> = periods.unwrap_or(vec![0.0]);
        gauge.ensure_suits(&periods, scaler)?;
        let mut rows = self.embedded(&periods, |points| Embedding {
            gauge,
            scale: scaler.map(|scaler| scaler.fit(points).0),
        })?;
        if let Some(values) = self.weights {
            require!(values.len() == rows.points.rows(), "there must be one weight for each row");
            let name = |row| format!("the weight of {}", place(&rows.roster, row, None));
            let weights = rows.weights.insert(Weights::new(values.to_vec(), name)?);
            weights.vanishing().into_iter().for_each(|note| call.control.note(note));
        }
        Ok(rows)
    }

    /// With those of `known` rows.
    pub(super) fn like(&self, known: &Coordinates) -> Result<Coordinates<'a>> {
        self.embedded(&known.given().metric.periods, |_| known.embedding.clone())
    }

    fn embedded(
        &self,
        periods: &[f64],
        fit: impl Fn(&Points) -> Embedding,
    ) -> Result<Coordinates<'a>> {
        let roster = self.roster();
        let place = |row, column| place(&roster, row, column);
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
        let embedding = fit(&points);
        require!(
            embedding.gauge.unit().is_none() || columns == 2,
            Setting::Metric.to("haversine"),
            " takes a latitude and a longitude, but there are {columns} columns"
        );
        let Embedded { points, given: original } =
            embedding.apply(points).map_err(|(row, misfit)| {
                Error::from(match misfit {
                    Misfit::NoDirection => message!(
                        place(row, None),
                        " is all zeros, and so has no direction for ",
                        Setting::Metric.to("cosine"),
                        "\n  Remove it"
                    ),
                    Misfit::Latitude(_) => message!(
                        cell(row, 0),
                        " is no latitude, which lies between -pi/2 and pi/2",
                        "\n  Give radians, as numpy.radians makes them, with the latitude first"
                    ),
                    Misfit::TooLarge(column) => message!(
                        cell(row, column),
                        " exceeds 1e150 once it is scaled\n  Remove the row"
                    ),
                })
            })?;
        let name = |at: usize| Some(self.names.as_ref()?.get(at)?.as_str());
        let headings = (0..columns).map(|at| Heading::read(name(at), at + 1)).collect();
        let (are_chosen, kept, weights) = Default::default();
        Ok(Coordinates { points, original, embedding, headings, are_chosen, roster, kept, weights })
    }
}
