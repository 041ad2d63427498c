//! The frames of a text file: its lines, without comments and column names.

use anyhow::{Context, Result};

use super::splitter::Splitter;
use crate::table::{Input, Lines};

pub(super) fn split(
    input: Input,
    name: &str,
    keeps_names: bool,
    splitter: &mut Splitter,
) -> Result<()> {
    const FORMATS: &str = "frames are read from text, .npy, .npz and .xtc";
    let mut lines = Lines::new(input, name.to_owned()).context(FORMATS)?;
    let is_frame = lines.advance(|_| {}).context(FORMATS)? && !holds_names(lines.text());
    let names = if keeps_names && !is_frame { lines.text() } else { &[] };
    splitter.start(name, "text", |_| names.to_vec())?;
    if is_frame {
        splitter.push(lines.text())?;
    }
    while lines.advance(|_| {})? {
        splitter.push(lines.text())?;
    }
    Ok(())
}

/// A line holds column names if it has no number, or starts with the empty cell that pandas and R
/// put above row names.
fn holds_names(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    let delimiters: &[char] = if line.contains([',', ';']) { &[',', ';'] } else { &[' ', '\t'] };
    let is_number = |cell: &str| {
        let cell = cell.trim().trim_matches('"');
        // Fortran writes 1.0D+00, and may leave no blank before a minus sign.
        let is_numeric = |character: char| "0123456789+-.eEdD() \t".contains(character);
        cell.parse::<f64>().is_ok()
            || (cell.chars().all(is_numeric)
                && !cell.starts_with(char::is_alphabetic)
                && !cell.is_empty())
    };
    line.starts_with([',', ';'])
        || line.starts_with("\"\"")
        || !line.split(delimiters).any(is_number)
}
