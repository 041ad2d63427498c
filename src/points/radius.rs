//! A radius that has been checked.

use std::fmt;
use std::str::FromStr;

use super::{MAX_MAGNITUDE, format_float};
use crate::control::{Error, Result, message, require};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, serde::Serialize, serde::Deserialize)]
#[serde(into = "f64", try_from = "f64")]
pub(crate) struct Radius(f64);

impl Radius {
    pub(crate) fn get(self) -> f64 {
        self.0
    }

    /// 0 if there are none.
    pub(crate) fn largest(radii: &[Self]) -> Self {
        Self(radii.iter().fold(0.0, |most, radius| radius.0.max(most)))
    }

    pub(crate) fn squared(self) -> f64 {
        self.0 * self.0
    }
}

impl TryFrom<f64> for Radius {
    type Error = Error;

    fn try_from(value: f64) -> Result<Self> {
        let is_in_range = (0.0..=MAX_MAGNITUDE).contains(&value);
        require!(is_in_range, "a radius is a number from 0 to 1e150, not ", format_float(value));
        Ok(Self(value.abs()))
    }
}

impl From<Radius> for f64 {
    fn from(radius: Radius) -> Self {
        radius.0
    }
}

impl FromStr for Radius {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let value = text.trim().parse::<f64>();
        value.map_err(|_| message!("a radius is a number, such as 0.1"))?.try_into()
    }
}

/// Reads back as the same radius.
impl fmt::Display for Radius {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&format_float(self.0))
    }
}
