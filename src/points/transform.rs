//! Turns the user's rows into those whose Euclidean distances the engine measures.

use rayon::prelude::*;

use super::{Metric, Points, Scale, first_invalid};
use crate::control::STRETCH;

/// A scale and a metric. The scale is applied first.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Transform {
    pub(crate) metric: Metric,
    pub(crate) scale: Option<Scale>,
}

/// The reason why a row cannot be transformed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum InvalidRow {
    NoDirection,
    Latitude(f64),
    /// The value in this column is too large once it is scaled.
    TooLarge(usize),
}

pub(crate) struct Transformed<'a> {
    pub(crate) points: Points<'a>,
    /// The rows as they were given, unless `points` still stores them unchanged.
    pub(crate) given: Option<Points<'a>>,
}

impl Transform {
    /// Transforms the rows; places are a latitude and a longitude in degrees. Fails with the first
    /// invalid row.
    pub(crate) fn apply<'a>(
        &self,
        given: Points<'a>,
    ) -> Result<Transformed<'a>, (usize, InvalidRow)> {
        let (mut points, given) = match (&self.scale, self.metric) {
            (_, Metric::Haversine(_)) => {
                ensure_latitudes(&given)?;
                (on_sphere(&given), Some(given))
            }
            (Some(scale), _) => {
                let (values, periods) = scale.apply(&given);
                let columns = given.columns();
                if let Some(at) = first_invalid(&values) {
                    return Err((at / columns, InvalidRow::TooLarge(at % columns)));
                }
                (Points::checked(values.into(), periods), Some(given))
            }
            (None, _) => (given, None),
        };
        if self.metric == Metric::Cosine {
            points = points.into_directions().map_err(|row| (row, InvalidRow::NoDirection))?;
        }
        points.metric = self.metric;
        Ok(Transformed { points, given })
    }
}

impl Points<'_> {
    /// The latitude and the longitude of each row in degrees, if the rows are places.
    pub(crate) fn places(&self) -> Option<Points<'static>> {
        self.metric.unit()?;
        let angles = |row| {
            let [x, y, up] = [0, 1, 2].map(|column| self.value(row, column));
            [libm::atan2(up, libm::hypot(x, y)), libm::atan2(y, x)].map(f64::to_degrees)
        };
        let places: Vec<_> =
            (0..self.rows()).into_par_iter().with_min_len(STRETCH).map(angles).collect();
        Some(Points::checked(places.into_flattened().into(), vec![0.0, 360.0]))
    }

    /// Makes other rows measurable against these. They are latitudes and longitudes if these are places.
    pub(crate) fn with_given(&self, given: Points<'static>) -> Points<'static> {
        let mut points = if self.metric.unit().is_some() { on_sphere(&given) } else { given };
        points.metric = self.metric;
        points
    }
}

fn ensure_latitudes(places: &Points) -> Result<(), (usize, InvalidRow)> {
    let rows = (0..places.rows()).into_par_iter().with_min_len(STRETCH);
    let beyond = rows.find_first(|&row| places.value(row, 0).abs() > 90.0);
    beyond.map_or(Ok(()), |row| Err((row, InvalidRow::Latitude(places.value(row, 0)))))
}

fn on_sphere(places: &Points) -> Points<'static> {
    let rows = (0..places.rows()).into_par_iter().with_min_len(STRETCH);
    let vector = |row| {
        let [(up, out), (sine, cosine)] = [0, 1].map(|at| sine_and_cosine(places.value(row, at)));
        [out * cosine, out * sine, up]
    };
    let vectors: Vec<[f64; 3]> = rows.map(vector).collect();
    Points::checked(vectors.into_flattened().into(), vec![0.0; 3])
}

/// Right angles are removed exactly, so that a pole is one place, and so are -180 and 180.
fn sine_and_cosine(degrees: f64) -> (f64, f64) {
    let (rest, right_angles) = libm::remquo(degrees, 90.0);
    let (sine, cosine) = libm::sincos(rest.to_radians());
    [(sine, cosine), (cosine, -sine), (-sine, -cosine), (-cosine, sine)]
        [(right_angles & 3) as usize]
}
