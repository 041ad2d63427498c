//! The frames of a text file: its lines, without comments and column names.

use std::io::BufRead;

use anyhow::Result;

use super::super::lines::Lines;
use super::Frames;

pub(super) struct Rows {
    lines: Lines,
    names: Vec<u8>,
    /// Whether `lines` stands on a frame that has not been handed out.
    is_pending: bool,
    last_line: Vec<u8>,
}

impl Rows {
    pub(super) fn new(bytes: Box<dyn BufRead>, name: String, keeps_names: bool) -> Result<Self> {
        let mut lines = Lines::new(bytes, name)?;
        let is_pending = lines.advance()? && !holds_names(lines.text());
        let names = if keeps_names && !is_pending { lines.text().to_vec() } else { Vec::new() };
        Ok(Self { lines, names, is_pending, last_line: Vec::new() })
    }
}

impl Frames for Rows {
    fn next(&mut self) -> Result<Option<&[u8]>> {
        if !std::mem::take(&mut self.is_pending) && !self.lines.advance()? {
            return Ok(None);
        }
        if self.lines.text().ends_with(b"\n") {
            return Ok(Some(self.lines.text()));
        }
        self.last_line = [self.lines.text(), b"\n"].concat();
        Ok(Some(&self.last_line))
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
