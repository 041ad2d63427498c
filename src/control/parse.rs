//! Reads the values of settings that have no type of their own.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail};

pub(crate) fn parse_frames(text: &str) -> Result<NonZeroUsize> {
    text.parse().ok().context("give a whole number of frames, at least 1")
}

pub(crate) fn parse_count(text: &str) -> Result<NonZeroUsize> {
    text.parse().ok().context("give a whole number, at least 1")
}

pub(crate) fn parse_group_size(text: &str) -> Result<usize> {
    text.parse().ok().filter(|&rows| rows > 1).context("give a whole number of rows, at least 2")
}

pub(crate) fn parse_barrier(text: &str) -> Result<f64> {
    let barrier = text.parse().ok().filter(|barrier| (0.0..=f64::MAX).contains(barrier));
    barrier.context("give a free energy from 0, such as 1.5")
}

pub(crate) fn parse_positive(text: &str) -> Result<f64> {
    let number = text.parse().ok().filter(|&number: &f64| number > 0.0 && number.is_finite());
    number.context("give a number above 0")
}

pub(crate) fn parse_fraction(text: &str) -> Result<f64> {
    let fraction = text.parse().ok().filter(|fraction| (0.0..1.0).contains(fraction));
    fraction.context("give a number from 0 to below 1")
}

pub(crate) fn parse_yes_or_no(text: &str) -> Result<bool> {
    match text {
        "yes" | "true" => Ok(true),
        "no" | "false" => Ok(false),
        _ => bail!("give yes or no"),
    }
}
