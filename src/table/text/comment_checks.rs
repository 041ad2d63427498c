//! Checks the lines between the rows, for rows that look like comments and for a second table.

use anyhow::Result;

use super::TextTable;
use super::irregular::first_number;
use super::parser::ParsedChunk;
use super::sample::{CellKind, TextSample};
use super::syntax::{Dialect, LineKind, Syntax, filled_width, lines, trim};
use crate::control::{Setting, message, require};
use crate::table::columns::{quote, rounding_note};

impl TextTable {
    pub(super) fn inspect_head(&mut self, head: &[u8]) -> Result<()> {
        let (above, rows) = head.split_at(self.layout.start);
        self.checks.start = first_number(rows);
        self.checks.is_octave =
            self.layout.comments.iter().any(|line| line.starts_with("# type: "));
        self.checks.has_no_rows =
            lines(rows).all(|line| Dialect::Plain.classify(line) != LineKind::Content);
        // Notes above a table, such as `# seed 42`, may have the shape of a row by chance.
        let is_note = |line: &[u8]| line.starts_with(b"# ") && self.layout.columns.len() < 8;
        let mut others = (1..).zip(lines(above)).filter(|own| !is_note(own.1));
        others.try_for_each(|(number, line)| self.inspect_comment(line, number))
    }

    /// Checks the `text` that was just parsed, which starts at the present line.
    pub(super) fn inspect(&mut self, text: &[u8], parsed: &ParsedChunk) -> Result<()> {
        let may_hide_rows = self.checks.has_no_rows || self.layout.columns[0].holds_text;
        let needs_checks = parsed.has_other_lines && (self.checks.is_octave || may_hide_rows);
        for (line, line_text) in (self.line..).zip(lines(text)).take_while(|_| needs_checks) {
            if let Some(name) =
                line_text.strip_prefix(b"# name: ").filter(|_| self.checks.is_octave)
            {
                let name = quote(&String::from_utf8_lossy(trim(name)));
                self.line = line;
                let cure = "Save each matrix to a file of its own";
                return Err(
                    self.error(message!("a second variable, {name}, starts here\n  {cure}"))
                );
            }
            self.inspect_comment(line_text, line)?;
        }
        if parsed.has_other_lines || self.checks.is_after_blank {
            self.check_for_second_table(text);
        }
        if let Some((line, column)) = parsed.rounded.filter(|_| !self.checks.has_rounded) {
            let column = self.layout.columns[column].describe(column);
            self.control.note(rounding_note(&self.place(self.line + line), &column));
            self.checks.has_rounded = true;
        }
        Ok(())
    }

    fn inspect_comment(&self, text: &[u8], line: usize) -> Result<()> {
        let syntax = self.layout.syntax;
        let columns = &self.layout.columns;
        if self.options.comments.is_some()
            || syntax.dialect != Dialect::Plain
            || !(self.checks.has_no_rows || columns.first().is_some_and(|first| first.holds_text))
            || syntax.dialect.classify(text) != LineKind::Comment
        {
            return Ok(());
        }
        let sample = match columns.len() {
            0 => TextSample::sniff(text, Dialect::Bare),
            _ => TextSample::new(text, Syntax { dialect: Dialect::Bare, ..syntax }),
        };
        let Some(row) = sample.records.first() else { return Ok(()) };
        let may_be_text = |at: usize| columns.get(at).is_some_and(|column| column.holds_text);
        let may_be_row = (columns.is_empty()
            || (filled_width(&row.cells)..=row.cells.len()).contains(&columns.len()))
            && row.count(CellKind::Number) > 0
            && (1..row.kinds.len()).all(|at| row.kinds[at] != CellKind::Text || may_be_text(at));
        require!(
            !may_be_row,
            self.place(line),
            ": ",
            quote(&String::from_utf8_lossy(trim(text))),
            " may be a comment, or a row\n  Pass ",
            Setting::Comments.to("no"),
            " to read such lines, or ",
            Setting::Comments.to("yes"),
            " to leave them out"
        );
        Ok(())
    }

    fn check_for_second_table(&mut self, text: &[u8]) {
        let dialect = self.layout.syntax.dialect;
        // PLUMED is exempt, because it separates the lines of a grid by blank ones.
        let applies = self.projection.are_coordinates && dialect != Dialect::Plumed;
        let Some(start) = self.checks.start.filter(|_| applies) else { return };
        let mut previous = first_number(&self.last_row);
        for (number, line) in (self.line..).zip(lines(text)) {
            match dialect.classify(line) {
                LineKind::Blank => {
                    self.checks.is_after_blank = self.set_has_rows || previous > Some(start)
                }
                LineKind::Content if self.checks.is_after_blank => {
                    if first_number(line) == Some(start) && previous > Some(start) {
                        let cure = "If those are other quantities, put them side by side";
                        let what =
                            "column 1 starts again after a blank line, and the rows are stacked";
                        self.warn(number, &format!("{what}\n  {cure}"));
                    }
                    return self.checks.start = None;
                }
                LineKind::Content => previous = first_number(line),
                _ => {}
            }
        }
    }
}
