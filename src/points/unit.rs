//! The units of a distance on a sphere.

use std::f64::consts::PI;
use std::str::FromStr;

use crate::control::{Error, Result, message};

/// The Earth's mean radius, by the International Union of Geodesy and Geophysics.
const EARTH_METRES: f64 = 6_371_008.8;

/// A unit of distance on a sphere. It parses from `m`, `km`, `mi`, `nmi`, `deg`, `arcmin`,
/// `arcsec`, `mas` or `rad`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub(crate) name: &'static str,
    pub(super) per_radian: f64,
}

impl Unit {
    /// A kilometre along the Earth's surface.
    pub const KILOMETRE: Self = Self::new("km", EARTH_METRES / 1000.0);
    /// A radian of the angle at the sphere's centre.
    pub const RADIAN: Self = Self::new("rad", 1.0);
    const ALL: [Self; 9] = [
        Self::new("m", EARTH_METRES),
        Self::KILOMETRE,
        Self::new("mi", EARTH_METRES / 1609.344),
        Self::new("nmi", EARTH_METRES / 1852.0),
        Self::new("deg", 180.0 / PI),
        Self::new("arcmin", 10_800.0 / PI),
        Self::new("arcsec", 648_000.0 / PI),
        Self::new("mas", 648_000_000.0 / PI),
        Self::RADIAN,
    ];

    const fn new(name: &'static str, per_radian: f64) -> Self {
        Self { name, per_radian }
    }
}

impl FromStr for Unit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names = || Self::ALL.map(|unit| unit.name).join(", ");
        let found = Self::ALL.into_iter().find(|unit| unit.name.eq_ignore_ascii_case(text));
        found.ok_or_else(|| message!("the units are ", names()).into())
    }
}
