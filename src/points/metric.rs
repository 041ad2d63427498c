//! From the user's distances to the engine's, which are Euclidean and squared, and back.

use std::f64::consts::PI;

use super::{Radius, Scaler, Unit};
use crate::control::{Result, Setting, require};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Metric {
    #[default]
    Euclidean,
    /// 1 - cos, between rows of length 1.
    Cosine,
    /// The angle, between rows of length 1. The unit is that of what is shown.
    Haversine { unit: Unit },
}

impl Metric {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let all = [Self::Euclidean, Self::Cosine, Self::Haversine { unit: Unit::KILOMETRE }];
        all.into_iter().find(|metric| metric.name() == name)
    }

    /// Saved directories hold these names.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Euclidean => "euclidean",
            Self::Cosine => "cosine",
            Self::Haversine { .. } => "haversine",
        }
    }

    pub(crate) fn unit(self) -> Option<Unit> {
        if let Self::Haversine { unit } = self { Some(unit) } else { None }
    }

    /// The same, with distances shown in this unit if one is given.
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
        Ok(Self::Haversine { unit })
    }

    pub(crate) fn ensure_suits(self, periods: &[f64], scaler: Option<Scaler>) -> Result<()> {
        let metric = || Setting::Metric.to(self.name());
        require!(
            self == Self::Euclidean || periods.iter().all(|&period| period == 0.0),
            metric(),
            " has no use for a period\n  Leave out ",
            Setting::Period
        );
        require!(
            self.unit().is_none() || scaler.is_none(),
            "scaled degrees are no places\n  Leave out ",
            Setting::Scale,
            ", or ",
            metric()
        );
        Ok(())
    }

    /// Refuses a radius that lacks a unit which it needs, or has one that means nothing.
    pub(crate) fn check(self, radius: Radius) -> Result<()> {
        require!(
            self.unit().is_some() || radius.unit.is_none(),
            "the radius {radius} has a unit, which only places have\n  Leave it off, or pass ",
            Setting::Metric.to("haversine")
        );
        require!(
            self.unit().is_none() || radius.unit.is_some() || radius.value == 0.0,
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
            Self::Haversine { .. } if length >= PI.next_down() => 9.0,
            Self::Haversine { .. } => {
                let chord = 2.0 * libm::sin(length / 2.0);
                chord * chord
            }
        }
    }

    /// An angle is in radians, as in [`Radius::get`].
    pub(crate) fn distance(self, squared: f64) -> f64 {
        match self {
            Self::Euclidean => squared.sqrt(),
            Self::Cosine => squared / 2.0,
            Self::Haversine { .. } if squared.is_infinite() => squared,
            Self::Haversine { .. } => 2.0 * libm::asin((squared.sqrt() / 2.0).min(1.0)),
        }
    }

    /// The distance for the user.
    pub(crate) fn shown(self, squared: f64) -> f64 {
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

    /// The radius of this length among the engine's rows.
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
