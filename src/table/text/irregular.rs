//! Handles the lines whose meaning depends on earlier ones: restarts, ends of sets, unfinished
//! lines and errors.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use memchr::memrchr;

use super::chunks::Chunk;
use super::number::Marks;
use super::parser::{ParsedChunk, RowError, StopReason};
use super::syntax::{Dialect, first_line, trim};
use super::{HALF_LINE, TextTable, dialects, format_headers, layout, number, sample};
use crate::control::{Setting, message, note};
use crate::table::DecimalMark;
use crate::table::columns::{Column, PlacedColumn, quote};

/// A quote that is still open after this many bytes is taken for a stray one.
const MAX_QUOTED_BYTES: usize = 1 << 20;

impl TextTable {
    /// True if the last number has fewer decimals than the one above it. Simulations write fixed
    /// fields, so this shows that the file was cut inside that number.
    pub(super) fn lacks_digits(&self, text: &[u8], parsed: &ParsedChunk) -> bool {
        let before = &text[..parsed.last_row.start.saturating_sub(1)];
        let previous = match parsed.last_row.start {
            0 => &self.last_row,
            _ => &before[memrchr(b'\n', before).map_or(0, |end| end + 1)..],
        };
        let decimals =
            |row: &[u8]| number::decimals(trim(row).rsplit(|&byte| byte == b' ').next()?);
        let syntax = self.layout.syntax;
        !syntax.dialect.is_plain()
            && syntax.fixed_decimals.is_some_and(|fixed| decimals(previous) == Some(fixed))
            && decimals(&text[parsed.last_row.clone()]) < decimals(previous)
    }

    /// Deals with the line that stopped the parser, which is the first unparsed one.
    pub(super) fn resume(&mut self, stop: StopReason) -> Result<()> {
        let chunk = &self.unparsed[0];
        let is_unterminated = chunk.unterminated && first_line(chunk.text()) == chunk.text();
        match stop {
            StopReason::SetEnd => {
                self.set += usize::from(std::mem::take(&mut self.set_has_rows));
                self.skip_line();
            }
            _ if is_unterminated && !self.last_row.is_empty() && self.is_cut_short(&stop) => {
                self.warn(self.line, HALF_LINE);
                self.skip_line();
            }
            StopReason::Fields => self.restart()?,
            StopReason::OpenQuote => self.join_next_chunk()?,
            StopReason::RowError(RowError::Text { text, .. })
                if self.shows_decimal_comma(&text) =>
            {
                self.layout.syntax.marks = Marks::COMMA;
                self.layout.marks_are_known = true;
                let name = &self.name;
                if let Some(note) =
                    layout::note_decimal_commas(self.layout.syntax.delimiter, self.line)
                {
                    self.control.note(note!(Reading: "{name}, ", note));
                }
            }
            StopReason::RowError(_) if self.is_pdb => {
                anyhow::bail!("{}: {}", self.name, format_headers::PDB)
            }
            StopReason::RowError(error) => {
                return Err(
                    self.error(message!(self.describe(&error), self.recovery_hints(&error)))
                );
            }
        }
        Ok(())
    }

    fn skip_line(&mut self) {
        let chunk = &mut self.unparsed[0];
        chunk.start += first_line(chunk.text()).len();
        self.line += 1;
    }

    /// True if more bytes on the line could have made it right.
    fn is_cut_short(&self, stop: &StopReason) -> bool {
        let last = self.layout.columns.len() - 1;
        let mut cells = Vec::new();
        self.layout.syntax.split(self.unparsed[0].text(), &mut cells);
        match stop {
            StopReason::RowError(RowError::Width(found)) => *found <= last,
            StopReason::RowError(RowError::Text { column, text }) => {
                *column == last && self.layout.syntax.marks.reads(&[text, &b"1"[..]].concat())
            }
            StopReason::RowError(RowError::NoCoordinate { column, .. }) => {
                *column == last && cells[last].is_empty()
            }
            StopReason::Fields | StopReason::OpenQuote | StopReason::SetEnd => true,
        }
    }

    pub(super) fn warn(&self, line: usize, what: &str) {
        self.control.note(note!(SuspectInput: self.place(line), ": {what}"));
    }

    /// True if the cell is the first to show a decimal comma, after rows of whole numbers.
    fn shows_decimal_comma(&self, cell: &[u8]) -> bool {
        let marks = sample::infer_marks([cell].into_iter(), self.layout.syntax.delimiter, None);
        !self.layout.marks_are_known
            && marks.is_some_and(|marks| marks.decimal == DecimalMark::Comma)
    }

    /// Lets a quoted cell with line feeds in it go on into the following text.
    fn join_next_chunk(&mut self) -> Result<()> {
        let open = self.unparsed.pop_front().unwrap_or_default();
        if open.text().len() > MAX_QUOTED_BYTES {
            let limit = MAX_QUOTED_BYTES >> 20;
            return Err(self.error(message!(
                "a quote opens here and is not closed within {limit} MiB\n  Mend the line"
            )));
        }
        let mut joined = Chunk::default();
        joined.append(&open);
        // Doubling keeps a quote that never closes from costing quadratic time.
        while joined.bytes.len() < 2 * open.text().len() && self.has_text()? {
            joined.append(&self.unparsed.pop_front().unwrap_or_default());
        }
        if joined.bytes.len() == open.text().len() {
            return Err(
                self.error(message!("a quote opens here and is never closed\n  Mend the line"))
            );
        }
        self.unparsed.push_front(joined);
        Ok(())
    }

    /// Follows a PLUMED restart, which writes the header again and may change the fields.
    fn restart(&mut self) -> Result<()> {
        let fields = layout::comment_lines(first_line(self.unparsed[0].text()), Dialect::Plumed);
        let columns = dialects::plumed_columns(&fields);
        let old = &self.layout.columns;
        if !columns.iter().map(|c| &c.name).eq(old.iter().map(|c| &c.name)) {
            let Some(picked) =
                self.follow_by_name(&columns).with_context(|| self.place(self.line))?
            else {
                let names: HashSet<_> = columns.iter().map(|c| &c.name).collect();
                let weights = &self.projection.weights;
                if let Some(&lost) =
                    weights.iter().find(|&&index| !names.contains(&old[index].name))
                {
                    let lost = old[lost].describe(lost);
                    let cure = "Give the weights as a file of their own";
                    return Err(self
                        .error(message!("the fields change here, and {lost} is gone\n  {cure}")));
                }
                let coordinates =
                    self.projection.checked().iter().filter(|index| !weights.contains(index));
                let shared = coordinates.map(|&index| &old[index].name);
                let shared = shared.filter(|name| names.contains(name)).flatten().cloned();
                let shared = shared.collect::<Vec<_>>().join(",");
                let shared = if shared.is_empty() { "NAMES" } else { &shared }.escape_debug();
                let cure =
                    message!("To follow columns by name, pass ", Setting::Columns.to(shared));
                return Err(self.error(message!("the fields change here\n  ", cure)));
            };
            let place = |&index: &usize| columns.iter().position(|new| new.name == old[index].name);
            let moved = |(index, column): &PlacedColumn| Some((place(index)?, column.clone()));
            let Some(kept) = self.projection.kept.iter().map(moved).collect() else {
                return Err(self.error(message!(
                    "the fields change here\n  Name only those that stay in ",
                    Setting::Keep
                )));
            };
            self.projection.weights = self.projection.weights.iter().filter_map(place).collect();
            self.projection.picked = picked;
            self.projection.kept = kept;
            self.layout.columns = columns;
        }
        self.skip_line();
        Ok(())
    }

    /// The indices of the picked columns among `columns`, if they were chosen by name.
    fn follow_by_name(&self, columns: &[Column]) -> Result<Option<Vec<usize>>> {
        let Some(chosen) = &self.projection.names else { return Ok(None) };
        let resolve = |columns| chosen.resolve(columns, Setting::Columns);
        let (before, after) = (resolve(&self.layout.columns)?, resolve(columns)?);
        let is_same_count = before.len() == after.len();
        let moved: HashMap<_, _> = before.into_iter().zip(after).collect();
        // The weights and the time are picked too, but by their own names.
        let find = |&index: &usize| {
            let name = &self.layout.columns[index].name;
            moved.get(&index).copied().or_else(|| columns.iter().position(|new| new.name == *name))
        };
        Ok(self.projection.picked.iter().map(find).collect::<Option<_>>().filter(|_| is_same_count))
    }

    pub(super) fn check_end_of_input(&mut self) -> Result<()> {
        if let count @ 1.. = std::mem::take(&mut self.empty_rows) {
            let name = &self.name;
            self.control.note(
                note!(Reading: "{name}: rows of nothing but delimiters were skipped: {count}"),
            );
        }
        let mut cells = Vec::new();
        let last_row = std::mem::take(&mut self.last_row);
        self.layout.syntax.split(&last_row, &mut cells);
        let label = cells.iter().find(|cell| !cell.is_empty()).map(|cell| cell.to_text());
        let is_total = |label: &String| {
            ["total", "totals", "grand total", "sum"]
                .contains(&label.trim_end_matches(':').to_lowercase().as_str())
        };
        let Some(label) = label
            .filter(|label| is_total(label) && self.header.is_none() && !self.span.may_stop_early)
        else {
            return Ok(());
        };
        let stop = self.span.rows_before + self.rows as u64;
        let cure = match self.span.is_last {
            true => message!(
                "To leave it out, pass ",
                Setting::Rows.to(format!(":{}", stop - 1)),
                "; to read it like any other, ",
                Setting::Rows.to(format!(":{stop}"))
            ),
            false => message!("Remove the line, or give it another label"),
        };
        self.line = self.last_row_line;
        Err(self.error(message!(
            "the last row is labelled ",
            quote(&label),
            ", and so may be the sum of the others\n  ",
            cure
        )))
    }
}

pub(super) fn first_number(row: &[u8]) -> Option<f64> {
    fast_float2::parse_partial(trim(row)).ok().map(|(value, _)| value)
}
