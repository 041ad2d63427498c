//! Periods and angles as users write them.

use std::f64::consts::PI;

use super::MAX_MAGNITUDE;
use crate::control::{Result, refuse};

/// Reads a period such as `360`, `pi` or `2pi`.
pub fn parse_period(text: &str) -> Result<f64> {
    match parse_angle(text) {
        Some(period) if (0.0..=MAX_MAGNITUDE).contains(&period) => Ok(period.abs()),
        _ => refuse!("a period is a number from 0 (not periodic) to 1e150, or pi, or 2pi"),
    }
}

/// Reads a number or a multiple of pi: `-pi`, `2pi`, `0.5*pi`, `pi/2`.
pub(crate) fn parse_angle(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let Some((factor, divisor)) = text.split_once("pi") else { return text.parse().ok() };
    let factor = match factor {
        "" | "+" => 1.0,
        "-" => -1.0,
        _ => factor.strip_suffix('*').unwrap_or(factor).parse().ok()?,
    };
    let divisor = if divisor.is_empty() { 1.0 } else { divisor.strip_prefix('/')?.parse().ok()? };
    Some(factor * PI / divisor)
}
