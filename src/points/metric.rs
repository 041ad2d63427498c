//! From the user's distances to the engine's, which are Euclidean and squared, and back.

use std::f64::consts::PI;
use std::str::FromStr;

use super::{Radius, Unit};
use crate::control::{Error, Result, Setting, message, require};

/// What a distance is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// The straight line, in the units of the columns.
    #[default]
    Euclidean,
    /// 1 - cos of the angle between two rows.
    Cosine,
    /// The way along a sphere, from a latitude and a longitude in degrees. Distances are given in
    /// this unit. A radius is in radians, unless it has a unit of its own.
    Haversine(Unit),
}

/// Reads `euclidean`, `cosine` or `haversine`, which gives distances in kilometres.
impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let all = [Self::Euclidean, Self::Cosine, Self::Haversine(Unit::KILOMETRE)];
        let found = all.into_iter().find(|metric| metric.name() == name);
        Ok(found.ok_or_else(|| message!("the metrics are euclidean, cosine and haversine"))?)
    }
}

impl Metric {
    /// The name that it parses from, which saved directories hold too.
    pub fn name(self) -> &'static str {
        match self {
            Self::Euclidean => "euclidean",
            Self::Cosine => "cosine",
            Self::Haversine(_) => "haversine",
        }
    }

    pub(crate) fn unit(self) -> Option<Unit> {
        if let Self::Haversine(unit) = self { Some(unit) } else { None }
    }

    /// This metric, with distances shown in `unit` if one is given.
    pub(crate) fn shown_in(self, unit: Option<Unit>) -> Result<Self> {
        let Some(unit) = unit else { return Ok(self) };
        require!(
            self.unit().is_some(),
            Setting::Unit,
            " is for places, but the metric is ",
            self.name().to_owned(),
            "\n  Leave it out, or pass ",
            Setting::Metric.to("haversine")
        );
        Ok(Self::Haversine(unit))
    }

    /// The radius with the unit that it has here: between places, a bare number is in radians.
    ///
    /// Fails if it has a unit, and the rows are no places.
    pub fn resolve(self, radius: Radius) -> Result<Radius> {
        require!(
            self.unit().is_some() || radius.unit.is_none(),
            "the radius {radius} has a unit, which only places have\n  Leave it off, or pass ",
            Setting::Metric.to("haversine")
        );
        let is_angle = self.unit().is_some() && radius.value > 0.0;
        Ok(Radius { unit: radius.unit.or(is_angle.then_some(Unit::RADIAN)), ..radius })
    }

    /// Fails as [`Self::resolve`] does, and also on a bare number between places, where a user may
    /// mean kilometres or degrees.
    pub(crate) fn check(self, radius: Radius) -> Result<()> {
        require!(
            self.resolve(radius)? == radius,
            "the radius {radius} needs a unit\n  Write it as 500m, 2km, 1deg or 5arcsec"
        );
        Ok(())
    }

    /// The largest squared distance within the radius.
    pub(crate) fn squared(self, radius: Radius) -> f64 {
        let length = radius.get();
        match self {
            Self::Euclidean => length * length,
            Self::Cosine => 2.0 * length,
            // Rounding may put opposite rows a little more than 2 apart.
            Self::Haversine(_) if length >= PI.next_down() => 9.0,
            Self::Haversine(_) => {
                let chord = 2.0 * libm::sin(length / 2.0);
                chord * chord
            }
        }
    }

    /// The user's distance for a squared one of the engine. An angle is in radians, as in
    /// [`Radius::get`].
    pub(crate) fn distance(self, squared: f64) -> f64 {
        match self {
            Self::Euclidean => squared.sqrt(),
            Self::Cosine => squared / 2.0,
            Self::Haversine(_) if squared.is_infinite() => squared,
            Self::Haversine(_) => 2.0 * libm::asin((squared.sqrt() / 2.0).min(1.0)),
        }
    }

    /// The distance that a squared one of [`Neighbors`](crate::Neighbors) stands for.
    pub fn shown(self, squared: f64) -> f64 {
        self.distance(squared) * self.unit().map_or(1.0, |unit| unit.per_radian)
    }

    /// A radius that just takes in this squared distance, however the way there and back is rounded.
    pub(crate) fn covering(self, squared: f64) -> Result<Radius> {
        let mut radius = Radius { unit: self.unit(), ..self.shown(squared).try_into()? };
        let mut step = radius.value.next_up() - radius.value;
        while self.squared(radius) < squared && (self.unit().is_none() || radius.get() < PI) {
            radius.value += step;
            step *= 2.0;
        }
        Ok(radius)
    }

    /// The radius for a Euclidean distance between the engine's rows.
    pub(crate) fn of_chord(self, chord: f64) -> Result<Radius> {
        if self == Self::Euclidean { chord.try_into() } else { self.covering(chord * chord) }
    }
}

/// The exact distance of `docs/design.md`, with a period for each column; 0 is none.
/// `kernels/contract.cl` must do the same operations in the same order.
#[inline(always)]
pub(crate) fn distance_squared(periods: &[f64], difference: impl Fn(usize) -> f64) -> f64 {
    let mut total = 0.0;
    for (column, &period) in periods.iter().enumerate() {
        let mut step = difference(column).abs();
        if period > 0.0 {
            if step >= period {
                step %= period;
            }
            step = step.min(period - step);
        }
        total += step * step;
    }
    total
}
