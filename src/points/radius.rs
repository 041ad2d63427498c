//! A radius that has been checked, as the user gives it.

use std::fmt;
use std::str::FromStr;

use super::{MAX_MAGNITUDE, Unit, format_float};
use crate::control::{Error, Result, message, require};

/// A [`Metric`](super::Metric) says which squared distances lie within it.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub(crate) struct Radius {
    pub(crate) value: f64,
    pub(crate) unit: Option<Unit>,
}

impl Radius {
    /// In radians, if it has a unit.
    pub(crate) fn get(self) -> f64 {
        self.unit.map_or(self.value, |unit| self.value / unit.per_radian)
    }

    /// 0 if there are none.
    pub(crate) fn largest(radii: &[Self]) -> Self {
        let most = radii.iter().copied().max_by(|a, b| a.get().total_cmp(&b.get()));
        most.unwrap_or(Self { value: 0.0, unit: None })
    }

    /// To four digits, for advice.
    pub(crate) fn rounded(self) -> Self {
        Self { value: super::round_to_digits(self.value, 4), ..self }
    }

    /// For the commands that know only Euclidean distances.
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

/// Reads back as the same radius.
impl fmt::Display for Radius {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&(format_float(self.value) + self.unit.map_or("", |unit| unit.name)))
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
enum Stored {
    Plain(f64),
    WithUnit(String),
}

impl From<Radius> for Stored {
    fn from(radius: Radius) -> Self {
        radius.unit.map_or(Self::Plain(radius.value), |_| Self::WithUnit(radius.to_string()))
    }
}

impl TryFrom<Stored> for Radius {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        match stored {
            Stored::Plain(value) => value.try_into(),
            Stored::WithUnit(text) => text.parse(),
        }
    }
}
