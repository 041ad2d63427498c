//! What lies before and after a table, and how a user can get past it.

use anyhow::{Error, Result};

use super::headers::Trailer;
use super::parser::{Fault, Parser};
use super::syntax::{Line, count_lines, first_line, lines};
use super::{TextTable, opening};
use crate::control::{self, Message, Setting, message};

impl TextTable {
    pub(super) fn refuse_skewed_box(&self) -> Result<()> {
        let is_felt = self.projection.are_coordinates
            && self.projection.uses_declared_periods
            && self.projection.picked.iter().any(|&index| self.layout.columns[index].period > 0.0);
        let line = self.header.as_ref().and_then(|header| header.skewed_box);
        let Some(line) = line.filter(|_| is_felt) else { return Ok(()) };
        let cause =
            "the box is skewed (triclinic), and only a box with right angles can be periodic";
        let refusal = message!("{cause}\n  To ignore the box, pass ", Setting::Period.to(0));
        Err(Error::new(control::Error::from(refusal)).context(self.place(line)))
    }

    /// Call it once the rows that a header promises are read.
    pub(super) fn refuse_trailer(&mut self) -> Result<()> {
        let (after, cause, cure) = match self.header.as_ref().map(|header| header.trailer) {
            None | Some(Trailer::Anything) => return Ok(()),
            Some(Trailer::Nothing) => {
                (0, "there are more rows than the header says", "Mend its count")
            }
            Some(Trailer::Frames { after }) => {
                (after, "a second frame starts here", "Save each frame to a file of its own")
            }
        };
        let Some(lines) = self.chunks.next_content(after) else { return Ok(()) };
        self.line += lines;
        let or_stop = self.up_to_here().map(|rows| message!(", or stop here with ", rows));
        Err(self.error(message!("{cause}\n  {cure}", or_stop.unwrap_or_default())))
    }

    fn up_to_here(&self) -> Option<Message> {
        let stop = self.span.rows_before + self.rows as u64;
        self.span.is_last.then(|| Setting::Rows.to(format!(":{stop}")))
    }

    /// Further cures for a fault in the first unparsed line, which may be no part of the table.
    pub(super) fn ways_around(&self, fault: &Fault) -> Message {
        let (chunk, layout) = (&self.unparsed[0], &self.layout);
        let may_be_footer = match fault {
            Fault::Width(_) => true,
            Fault::Text { column, .. } => self.rows > 0 || !layout.columns[*column].holds_text,
            Fault::NoCoordinate { .. } => false,
        };
        if self.header.is_some() {
            return Message::default();
        }
        let is_head = self.line == 1 + count_lines(&chunk.bytes[..chunk.start]);
        let has_begun = self.rows > 2 || (self.rows > 0 && layout.header.is_some());
        let above = (is_head && !has_begun && !layout.is_regular())
            .then(|| opening::lines_above_table(&chunk.bytes, &self.options));
        if let Some(above) = above.flatten().filter(|&above| above + 1 > layout.top_line) {
            let start = above + 1;
            return message!(
                "\n  If the table starts at line {start}, pass ",
                Setting::Skip.to(above)
            );
        }
        let later = &chunk.text()[first_line(chunk.text()).len()..];
        let next = lines(later).find(|line| layout.syntax.dialect.classify(line) == Line::Content);
        let is_row = |line| {
            !Parser::new(layout, &self.projection, self.options.takes_empty_rows)
                .parse(line, 1)
                .values
                .is_empty()
        };
        let is_footer = may_be_footer && self.rows > 0 && !next.is_some_and(is_row);
        let cure = |rows| message!("\n  If the table ends above this line, pass ", rows);
        self.up_to_here().filter(|_| is_footer).map(cure).unwrap_or_default()
    }
}
