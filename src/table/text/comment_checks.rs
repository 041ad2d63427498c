//! What the lines between the rows give away: rows that pass for comments, and several tables.

use anyhow::Result;

use super::TextTable;
use super::irregular::first_number;
use super::parser::Parsed;
use super::sample::{Kind, Sample};
use super::syntax::{Dialect, Line, Syntax, filled_width, lines, trim};
use crate::control::{Setting, message, note};
use crate::table::columns::{ColumnRole, quote, rounded};

impl TextTable {
    pub(super) fn inspect_head(&mut self, head: &[u8]) {
        let (above, rows) = head.split_at(self.layout.start);
        self.watch.start = first_number(rows);
        self.watch.is_octave = self.layout.comments.iter().any(|line| line.starts_with("# type: "));
        self.watch.has_no_rows =
            lines(rows).all(|line| Dialect::Plain.classify(line) != Line::Content);
        for (number, line) in (1..).zip(lines(above)) {
            self.inspect_comment(line, number);
        }
    }

    /// `text` is what was parsed, from the present line on.
    pub(super) fn inspect(&mut self, text: &[u8], parsed: &Parsed) -> Result<()> {
        let may_hide_rows = self.watch.has_no_rows || self.layout.columns[0].holds_text;
        let is_watching = parsed.has_other_lines && (self.watch.is_octave || may_hide_rows);
        for (line, aside) in (self.line..).zip(lines(text)).take_while(|_| is_watching) {
            if let Some(name) = aside.strip_prefix(b"# name: ").filter(|_| self.watch.is_octave) {
                let name = quote(&String::from_utf8_lossy(trim(name)));
                self.line = line;
                let cure = "Save each matrix to a file of its own";
                return Err(
                    self.error(message!("a second variable, {name}, starts here\n  {cure}"))
                );
            }
            self.inspect_comment(aside, line);
        }
        if parsed.has_other_lines || self.watch.is_after_blank {
            self.watch_for_second_table(text);
        }
        if let Some((line, column)) = parsed.rounded.filter(|_| !self.watch.has_rounded) {
            let column = self.layout.columns[column].describe(column);
            self.control.note(rounded(&self.place(self.line + line), &column));
            self.watch.has_rounded = true;
        }
        Ok(())
    }

    fn inspect_comment(&mut self, text: &[u8], line: usize) {
        let (syntax, columns) = (self.layout.syntax, &self.layout.columns);
        if self.watch.has_hidden_row
            || syntax.dialect != Dialect::Plain
            || !(self.watch.has_no_rows || columns.first().is_some_and(|first| first.holds_text))
            || syntax.dialect.classify(text) != Line::Comment
        {
            return;
        }
        let sample = match columns.len() {
            0 => Sample::with_likeliest_delimiter(text, Dialect::Bare),
            _ => Sample::new(text, Syntax { dialect: Dialect::Bare, ..syntax }),
        };
        let Some(row) = sample.records.first() else { return };
        let may_be_text = |at: usize| columns.get(at).is_some_and(|column| column.holds_text);
        self.watch.has_hidden_row = (columns.is_empty()
            || (filled_width(&row.cells)..=row.cells.len()).contains(&columns.len()))
            && row.count(Kind::Number) > 0
            && (1..row.kinds.len()).all(|at| row.kinds[at] != Kind::Text || may_be_text(at));
        if self.watch.has_hidden_row {
            let shown = quote(&String::from_utf8_lossy(trim(text)));
            self.control.note(note!(
                SuspectInput: self.place(line), ": {shown} is left out as a comment, but has the shape of a row",
                "\n  To read such lines, pass ", Setting::Comments.to("no")
            ));
        }
    }

    fn watch_for_second_table(&mut self, text: &[u8]) {
        let dialect = self.layout.syntax.dialect;
        // PLUMED parts the lines of a grid by blank ones.
        let counts =
            self.projection.picked.contains(&0) || self.layout.columns[0].role == ColumnRole::Time;
        let applies = counts && self.projection.are_coordinates && dialect != Dialect::Plumed;
        let Some(start) = self.watch.start.filter(|_| applies) else { return };
        let mut previous = first_number(&self.last_row);
        for (number, line) in (self.line..).zip(lines(text)) {
            match dialect.classify(line) {
                Line::Blank => {
                    self.watch.is_after_blank = self.set_has_rows || previous > Some(start)
                }
                Line::Content if self.watch.is_after_blank => {
                    if first_number(line) == Some(start) && previous > Some(start) {
                        let cure = "If those are other quantities, put them side by side";
                        let what =
                            "column 1 starts again after a blank line, and the rows are stacked";
                        self.warn(number, &format!("{what}\n  {cure}"));
                    }
                    return self.watch.start = None;
                }
                Line::Content => previous = first_number(line),
                _ => {}
            }
        }
    }
}
