//! A radius that has been checked, as the user gives it.

use std::fmt;
use std::str::FromStr;

use super::{MAX_MAGNITUDE, Unit, format_float};
use crate::control::{Error, Result, message, require};

/// A distance from 0 to 1e150. It converts from a number, and parses from `0.1` or, for places, `500m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(into = "SavedRadius", try_from = "SavedRadius")]
pub struct Radius {
    pub(crate) value: f64,
    pub(crate) unit: Option<Unit>,
}

impl Radius {
    /// The number that [`Index::count`](crate::Index::count) takes: in radians, if it has a unit.
    pub fn get(self) -> f64 {
        self.unit.map_or(self.value, |unit| self.value / unit.per_radian)
    }

    /// The largest of the radii, or 0 if there are none.
    pub(crate) fn largest(radii: &[Self]) -> Self {
        let most = radii.iter().copied().max_by(|a, b| a.get().total_cmp(&b.get()));
        most.unwrap_or_default()
    }

    /// The radius rounded to four digits, for advice in a message.
    pub(crate) fn rounded(self) -> Self {
        Self { value: super::round_to_digits(self.value, 4), ..self }
    }

    /// Parses a radius without a unit, for the commands that know only Euclidean distances.
    pub(crate) fn parse_plain(text: &str) -> Result<Self> {
        let value = text.trim().parse::<f64>();
        value.map_err(|_| message!("a radius is a number, such as 0.1"))?.try_into()
    }
}

impl TryFrom<f64> for Radius {
    type Error = Error;

    fn try_from(value: f64) -> Result<Self> {
        let is_in_range = (0.0..=MAX_MAGNITUDE).contains(&value);
        require!(is_in_range, "a radius is a number from 0 to 1e150, not ", format_float(value));
        Ok(Self { value: value.abs(), unit: None })
    }
}

impl FromStr for Radius {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.trim().trim_end_matches(char::is_alphabetic);
        match &text.trim()[number.len()..] {
            unit if unit.is_empty() || number.parse::<f64>().is_err() && !number.ends_with(' ') => {
                Self::parse_plain(text)
            }
            unit => {
                let start = "a radius is a number, such as 0.1; for places it has a unit, and ";
                let unit = unit.parse().map_err(|why: Error| why.after(start.to_owned()))?;
                Ok(Self { unit: Some(unit), ..Self::parse_plain(number)? })
            }
        }
    }
}

/// The text parses back to the same radius.
impl fmt::Display for Radius {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&(format_float(self.value) + self.unit.map_or("", |unit| unit.name)))
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
#[serde(untagged, expecting = "a radius is a number, such as 0.1")]
enum SavedRadius {
    Plain(f64),
    WithUnit(String),
}

impl From<Radius> for SavedRadius {
    fn from(radius: Radius) -> Self {
        radius.unit.map_or(Self::Plain(radius.value), |_| Self::WithUnit(radius.to_string()))
    }
}

impl TryFrom<SavedRadius> for Radius {
    type Error = Error;

    fn try_from(stored: SavedRadius) -> Result<Self> {
        match stored {
            SavedRadius::Plain(value) => value.try_into(),
            SavedRadius::WithUnit(text) => text.parse(),
        }
    }
}
