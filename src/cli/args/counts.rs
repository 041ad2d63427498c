//! Reads the values of flags that count something.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};

pub(crate) fn parse_frames(text: &str) -> Result<NonZeroUsize> {
    text.parse().ok().context("give a whole number of frames, at least 1")
}

pub(crate) fn parse_count(text: &str) -> Result<NonZeroUsize> {
    text.parse().ok().context("give a whole number, at least 1")
}

pub(crate) fn parse_group_size(text: &str) -> Result<usize> {
    text.parse().ok().filter(|&rows| rows > 1).context("give a whole number of rows, at least 2")
}
