//! The frames of a text file: its lines, without comments and column names.

use anyhow::Result;

use super::Frames;
use crate::table::Lines;

pub(super) struct Rows {
    lines: Lines,
    names: Vec<u8>,
    /// Whether `lines` stands on a frame that has not been handed out.
    is_pending: bool,
}

impl Rows {
    pub(super) fn new(mut lines: Lines, keeps_names: bool) -> Result<Self> {
        let is_pending = lines.advance(|_| {})? && !holds_names(lines.text());
        let names = if keeps_names && !is_pending { lines.text().to_vec() } else { Vec::new() };
        Ok(Self { lines, names, is_pending })
    }
}

impl Frames for Rows {
    fn kind(&self) -> &'static str {
        "text"
    }

    fn next(&mut self) -> Result<Option<&[u8]>> {
        let has_frame = std::mem::take(&mut self.is_pending) || self.lines.advance(|_| {})?;
        Ok(has_frame.then(|| self.lines.text()))
    }

    fn preamble(&self, _frames: usize) -> Vec<u8> {
        self.names.clone()
    }
}

/// A line without any number, or with the empty first cell that pandas and R put above row names.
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
