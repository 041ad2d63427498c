//! A radius that has been checked.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

use crate::table::{MAX_MAGNITUDE, format_float};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, serde::Serialize, serde::Deserialize)]
#[serde(into = "f64", try_from = "f64")]
pub(crate) struct Radius(f64);

impl Radius {
    pub(crate) fn get(self) -> f64 {
        self.0
    }

    pub(crate) fn squared(self) -> f64 {
        self.0 * self.0
    }
}

impl TryFrom<f64> for Radius {
    type Error = anyhow::Error;

    fn try_from(value: f64) -> Result<Self> {
        let range = 0.0..=MAX_MAGNITUDE;
        ensure!(
            range.contains(&value),
            "a radius is a number from 0 to 1e150, not {}",
            format_float(value)
        );
        Ok(Self(value.abs()))
    }
}

impl From<Radius> for f64 {
    fn from(radius: Radius) -> Self {
        radius.0
    }
}

impl FromStr for Radius {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        text.trim().parse::<f64>().ok().context("a radius is a number, such as 0.1")?.try_into()
    }
}

/// Reads back as the same radius.
impl fmt::Display for Radius {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&format_float(self.0))
    }
}
