//! Turns the lines of one chunk into rows of numbers. Chunks are parsed side by side, so whatever
//! needs to know what came before stops the parser, and is left to the reader.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;

use super::layout::Layout;
use super::syntax::{
    Dialect, LineKind, Syntax, TextCell, count_lines, filled_width, first_line, lines, trim,
};
use crate::points::{FIRST_SPARSE_WHOLE, MAX_MAGNITUDE};
use crate::table::{ColumnProjection, DecimalMark, Delimiter, KeptCells};

const SKIPPED: usize = usize::MAX;

#[derive(Debug)]
pub(super) enum RowError {
    Width(usize),
    Text { column: usize, text: Vec<u8> },
    NoCoordinate { column: usize, value: f64 },
}

#[derive(Debug)]
pub(super) enum StopReason {
    Fields,
    SetEnd,
    OpenQuote,
    RowError(RowError),
}

#[derive(Default)]
pub(super) struct ParsedChunk {
    pub(super) values: Vec<f64>,
    pub(super) kept: KeptCells,
    /// The row and the line, both from 0, at which each run of adjacent rows starts.
    pub(super) runs: Vec<(usize, usize)>,
    pub(super) last_row: Range<usize>,
    /// True if any line is not a row.
    pub(super) has_other_lines: bool,
    /// The line, from 0, and the column of the first whole number that a double cannot hold.
    pub(super) rounded: Option<(usize, usize)>,
    /// The number of skipped rows that hold nothing but delimiters.
    pub(super) empty_rows: usize,
    /// The bytes and lines that were parsed: all of them, or those before the line that stopped the
    /// parser.
    pub(super) bytes: usize,
    pub(super) lines: usize,
    pub(super) stop: Option<StopReason>,
}

pub(super) struct Parser<'w> {
    pub(super) syntax: Syntax,
    /// The header line, which comes again where files were joined.
    header: Option<Vec<u8>>,
    /// For each column of the file, its place in a row of values.
    slots: Vec<usize>,
    selected: usize,
    projection: &'w ColumnProjection,
    takes_empty_rows: bool,
    is_padding: [bool; 256],
    /// The bytes at which skipping a cell ends, or needs the general splitter.
    ends_skip: [bool; 256],
}

impl<'w> Parser<'w> {
    pub(super) fn new(
        layout: &Layout,
        projection: &'w ColumnProjection,
        takes_empty_rows: bool,
    ) -> Self {
        let syntax = layout.syntax;
        let header = layout.header.clone();
        let picked = &projection.picked;
        let mut slots = vec![SKIPPED; layout.columns.len()];
        for (slot, &column) in picked.iter().enumerate() {
            slots[column] = slot;
        }
        let ends_skip = |byte: u8| {
            let ends_cell = match syntax.delimiter {
                Delimiter::Blanks => syntax.is_padding(byte),
                Delimiter::Byte(delimiter) => byte == delimiter,
            };
            ends_cell || byte == b'\n' || byte == b'#' || syntax.is_quote(byte)
        };
        let is_padding = std::array::from_fn(|byte| syntax.is_padding(byte as u8));
        let ends_skip = std::array::from_fn(|byte| ends_skip(byte as u8));
        Self {
            syntax,
            header,
            slots,
            selected: picked.len(),
            projection,
            takes_empty_rows,
            is_padding,
            ends_skip,
        }
    }

    /// Parses up to `most_rows` rows. `text` must end in a line feed.
    pub(super) fn parse(&self, text: &[u8], most_rows: usize) -> ParsedChunk {
        // Every value takes at least a byte, and a row is written before it is known to be one.
        let most_values = count_lines(text).saturating_mul(self.selected).min(text.len());
        let mut parsed = ParsedChunk {
            values: vec![0.0; most_values + self.selected],
            ..ParsedChunk::default()
        };
        let mut cells = Vec::new();
        let mut kept = BinaryBuilder::new();
        let mut unquoted = Vec::new();
        let is_general =
            !self.projection.kept.is_empty() || matches!(self.syntax.dialect, Dialect::Gro(_));
        let plain = (!is_general).then(|| self.with_decimal_points(text)).flatten();
        let plain = plain.as_deref();
        let mut rows = 0;
        let mut next_adjacent_line = None;
        while parsed.bytes < text.len() && rows < most_rows {
            let rest = &text[parsed.bytes..];
            let row = &mut parsed.values[rows * self.selected..][..self.selected];
            let fast_length = plain.and_then(|plain| self.fast_row(&plain[parsed.bytes..], row));
            let (is_row, length, lines) = match fast_length {
                Some(length) => {
                    #[cfg(any(test, fuzzing))]
                    self.assert_general_path_agrees(&rest[..length], row);
                    (true, length, 1)
                }
                None => match self.general_row(rest, row, &mut cells, &mut parsed.empty_rows) {
                    Ok((is_row, length)) => (is_row, length, count_lines(&rest[..length])),
                    Err(stop) => {
                        parsed.stop = Some(stop);
                        break;
                    }
                },
            };
            if is_row {
                for (column, _) in &self.projection.kept {
                    unquoted.clear();
                    cells[*column].push_to(&mut unquoted);
                    kept.append_value(&unquoted);
                }
                if next_adjacent_line != Some(parsed.lines) {
                    parsed.runs.push((rows, parsed.lines));
                }
                next_adjacent_line = Some(parsed.lines + 1);
                parsed.last_row = parsed.bytes..parsed.bytes + length;
                rows += 1;
            }
            parsed.has_other_lines |= !is_row;
            parsed.bytes += length;
            parsed.lines += lines;
        }
        if let stride @ 1.. = self.projection.kept.len() {
            let arrays = vec![Arc::new(kept.finish_cloned()) as _];
            parsed.kept = KeptCells { arrays, stride, is_text: true };
        }
        parsed.values.truncate(rows * self.selected);
        if parsed.values.len() < most_values / 2 {
            parsed.values.shrink_to_fit();
        }
        if parsed.values.iter().fold(false, |any, value| any | (value.abs() >= FIRST_SPARSE_WHOLE))
        {
            parsed.rounded = self.first_rounded(&text[..parsed.bytes]);
        }
        parsed
    }

    #[cold]
    fn first_rounded(&self, text: &[u8]) -> Option<(usize, usize)> {
        let is_long = |word: &[u8]| word.len() > 15 && word.iter().all(u8::is_ascii_digit);
        let is_rounded = |cell: &TextCell| {
            let digits = cell.text.strip_prefix(b"-").unwrap_or(cell.text);
            let as_read = |value: f64| format!("{value:0width$.0}", width = digits.len());
            is_long(digits)
                && fast_float2::parse(digits).is_ok_and(|x| as_read(x).as_bytes() != digits)
        };
        let mut cells = Vec::new();
        lines(text).enumerate().find_map(|(number, line)| {
            let mut words = line.split(|&byte| !byte.is_ascii_digit() && byte != b'.');
            let is_suspect =
                words.any(is_long) && self.syntax.dialect.classify(line) == LineKind::Content;
            self.syntax.split(Some(line).filter(|_| is_suspect)?, &mut cells)?;
            let mut picked = cells.iter().zip(&self.slots);
            Some((
                number,
                picked.position(|(cell, &slot)| {
                    slot < self.projection.checked().len() && is_rounded(cell)
                })?,
            ))
        })
    }

    /// The fast path, for a row with nothing unusual in it. Returns the length of its line.
    #[inline]
    fn fast_row(&self, text: &[u8], row: &mut [f64]) -> Option<usize> {
        let after_padding = |mut at: usize| {
            while self.is_padding[usize::from(text[at])] {
                at += 1;
            }
            at
        };
        let mut at = after_padding(0);
        // Only a line that starts with a letter or a number is sure to be no comment.
        if self.slots[0] == SKIPPED && !(text[at].is_ascii_alphanumeric() || text[at] == b'-') {
            return None;
        }
        if self.syntax.dialect == Dialect::Obj && !text[at..].starts_with(b"v ") {
            return None;
        }
        let mut is_separated = true;
        for &slot in &self.slots {
            if !is_separated {
                return None;
            }
            if slot == SKIPPED {
                let length = text[at..].iter().position(|&b| self.ends_skip[usize::from(b)])?;
                if length == 0 && self.syntax.delimiter == Delimiter::Blanks {
                    return None;
                }
                at += length;
            } else {
                let (value, length) = fast_float2::parse_partial::<f64, _>(&text[at..]).ok()?;
                row[slot] = Some(value).filter(|value| value.abs() <= MAX_MAGNITUDE)?;
                at += length;
            }
            let cell_end = at;
            at = after_padding(at);
            is_separated = match self.syntax.delimiter {
                Delimiter::Blanks => at > cell_end,
                Delimiter::Byte(delimiter) if text[at] == delimiter => {
                    at = after_padding(at + 1);
                    true
                }
                Delimiter::Byte(_) => false,
            };
        }
        (text[at] == b'\n').then_some(at + 1)
    }

    /// `text` with decimal points for the fast path, and every byte at its old offset. That is
    /// impossible if commas also separate the cells.
    fn with_decimal_points<'a>(&self, text: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let comma_parts_cells = self.ends_skip[usize::from(b',')];
        let replace = |&byte: &u8| match byte {
            b',' => b'.',
            // A point separates thousands here, and must stop the fast path.
            b'.' => b'x',
            _ => byte,
        };
        match self.syntax.marks.decimal {
            DecimalMark::Point => Some(text.into()),
            DecimalMark::Comma => (!comma_parts_cells).then(|| text.iter().map(replace).collect()),
        }
    }

    /// The general path, for any line. Returns true if the line is a row, and its length.
    #[inline(never)]
    fn general_row<'a>(
        &self,
        text: &'a [u8],
        row: &mut [f64],
        cells: &mut Vec<TextCell<'a>>,
        empty_rows: &mut usize,
    ) -> Result<(bool, usize), StopReason> {
        let line = first_line(text);
        if self.takes_empty_rows
            && self.syntax.is_empty_row(line, self.slots.len(), self.header.is_some())
        {
            cells.clear();
            cells.resize(self.slots.len(), TextCell::bare(b""));
            row.fill(f64::NAN);
            return Ok((true, line.len()));
        }
        match self.syntax.dialect.classify(line) {
            LineKind::Blank | LineKind::Comment => return Ok((false, line.len())),
            LineKind::Fields => return Err(StopReason::Fields),
            LineKind::SetEnd => return Err(StopReason::SetEnd),
            LineKind::Content => {}
        }
        let length = self.syntax.split(text, cells).ok_or(StopReason::OpenQuote)?;
        let filled = filled_width(cells);
        *empty_rows += usize::from(filled == 0);
        if filled == 0 || self.header.as_deref() == Some(trim(&text[..length])) {
            return Ok((false, length));
        }
        if !(filled..=cells.len()).contains(&self.slots.len()) {
            let found = if filled > self.slots.len() { filled } else { cells.len() };
            return Err(StopReason::RowError(RowError::Width(found)));
        }
        for (column, (&slot, &cell)) in self.slots.iter().zip(cells.iter()).enumerate() {
            if slot < self.projection.checked().len() {
                row[slot] = self.value(column, cell).map_err(StopReason::RowError)?;
            } else if slot != SKIPPED {
                row[slot] = self.syntax.marks.read(cell.text).unwrap_or(f64::NAN);
            }
        }
        Ok((true, length))
    }

    #[cfg(any(test, fuzzing))]
    fn assert_general_path_agrees(&self, line: &[u8], row: &[f64]) {
        let mut again = vec![0.0; row.len()];
        let outcome = self.general_row(line, &mut again, &mut Vec::new(), &mut 0);
        let agrees = match outcome {
            Ok((true, length)) => length == line.len() && again == row,
            // The fast path does not look into the cells that it skips.
            _ => self.slots.contains(&SKIPPED),
        };
        assert!(agrees, "{outcome:?} {again:?} for {}", line.escape_ascii());
    }

    fn value(&self, column: usize, cell: TextCell) -> Result<f64, RowError> {
        let value = self.syntax.marks.read(cell.text);
        let value = value.ok_or_else(|| RowError::Text { column, text: cell.text.to_vec() })?;
        let is_fit = !self.projection.is_strict || value.abs() <= MAX_MAGNITUDE;
        if is_fit { Ok(value) } else { Err(RowError::NoCoordinate { column, value }) }
    }
}
