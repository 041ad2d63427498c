//! Errors for a faulty row, or for what lies before and after a table: what was found, and what to
//! do about it.

use anyhow::{Error, Result};

use super::format_headers::Trailer;
use super::number::{Marks, has_blank_groups};
use super::parser::{Parser, RowError};
use super::syntax::{LineKind, TextCell, count_lines, first_line, lines};
use super::{TextTable, detect};
use crate::control::{self, Message, Setting, message};
use crate::table::columns::{choice_of, quote, unfit_coordinate, without_text};
use crate::table::{ColumnProjection, Delimiter};

impl TextTable {
    pub(super) fn refuse_skewed_box(&self) -> Result<()> {
        let is_affected = self.projection.are_coordinates
            && self.projection.uses_declared_periods
            && self.projection.picked.iter().any(|&index| self.layout.columns[index].period > 0.0);
        let line = self.header.as_ref().and_then(|header| header.skewed_box);
        let Some(line) = line.filter(|_| is_affected) else { return Ok(()) };
        let cause =
            "the box is skewed (triclinic), and only a box with right angles can be periodic";
        let refusal = message!("{cause}\n  To ignore the box, pass ", Setting::Period.to(0));
        Err(Error::new(control::Error::from(refusal)).context(self.place(line)))
    }

    /// Fails if more rows or frames follow. Call it once the rows that a header promises are read.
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
        let or_stop = self.rows_up_to_here().map(|rows| message!(", or stop here with ", rows));
        Err(self.error(message!("{cause}\n  {cure}", or_stop.unwrap_or_default())))
    }

    fn rows_up_to_here(&self) -> Option<Message> {
        let stop = self.span.rows_before + self.rows as u64;
        self.span.is_last.then(|| Setting::Rows.to(format!(":{stop}")))
    }

    /// Suggests how to skip the first unparsed line, if it may be a title or a footer.
    pub(super) fn recovery_hints(&self, error: &RowError) -> Message {
        let chunk = &self.unparsed[0];
        let layout = &self.layout;
        let may_be_footer = match error {
            RowError::Width(_) => true,
            RowError::Text { column, .. } => self.rows > 0 || !layout.columns[*column].holds_text,
            RowError::NoCoordinate { .. } => false,
        };
        if self.header.is_some() {
            return Message::default();
        }
        let is_head = self.line == 1 + count_lines(&chunk.bytes[..chunk.start]);
        let has_begun = self.rows > 2 || (self.rows > 0 && layout.header.is_some());
        let above = (is_head && !has_begun && !layout.is_regular())
            .then(|| detect::lines_above_table(&chunk.bytes, &self.options));
        if let Some(above) = above.flatten().filter(|&above| above + 1 > layout.top_line) {
            let start = above + 1;
            return message!(
                "\n  If the table starts at line {start}, pass ",
                Setting::Skip.to(above)
            );
        }
        let later = &chunk.text()[first_line(chunk.text()).len()..];
        let next =
            lines(later).find(|line| layout.syntax.dialect.classify(line) == LineKind::Content);
        let parser = Parser::new(layout, &self.projection, self.options.takes_empty_rows);
        let is_row = |line| !parser.parse(line, 1).values.is_empty();
        let is_footer = may_be_footer && self.rows > 0 && !next.is_some_and(is_row);
        let cure = |rows| message!("\n  If the table ends above this line, pass ", rows);
        self.rows_up_to_here().filter(|_| is_footer).map(cure).unwrap_or_default()
    }

    /// Describes an error in the first unparsed line.
    pub(super) fn describe(&self, error: &RowError) -> Message {
        let Self { layout, projection: ColumnProjection { offers_keep, .. }, .. } = self;
        let picked = self.projection.checked();
        let row = first_line(self.unparsed[0].text());
        let columns = &layout.columns;
        let width = layout.columns.len();
        match error {
            RowError::Width(found) => {
                let s = if *found == 1 { "" } else { "s" };
                let delimiter = delimiter_name(layout.syntax.delimiter);
                message!(
                    "the row has {found} field{s}, but the table has {width}\n  Mend or remove the line; \
                 if the fields are not parted by {delimiter}, pass ",
                    Setting::Delimiter
                )
            }
            RowError::NoCoordinate { column, value } => {
                message!(columns[*column].describe(*column), unfit_coordinate(*value))
            }
            RowError::Text { column, text } => {
                let name = columns[*column].describe(*column);
                let shown = quote(&String::from_utf8_lossy(text));
                let mut cells = Vec::new();
                layout.syntax.split(row, &mut cells);
                let is_list =
                    |&index: &usize| cells.get(index).is_some_and(|cell| holds_list(cell.text));
                if has_blank_groups(text) {
                    return message!("in {name}, ", blank_in_number(text));
                }
                if picked
                    .iter()
                    .filter_map(|&index| cells.get(index))
                    .any(|cell| is_wkt_point(cell.text))
                {
                    return message!(
                        "{name} holds text ({shown}), and the row has a point in WKT\n  Convert it in Python: \
                         geopandas.GeoSeries.from_wkt(pandas.read_csv(FILE)[COLUMN]).get_coordinates().to_csv('rows.csv', index=False)"
                    );
                }
                if picked.iter().any(is_list)
                    || (holds_list(row) && !cells.iter().any(|cell| holds_list(cell.text)))
                {
                    return message!(
                        "{name} holds text ({shown}), and the row has a list saved as text\n  \
                     Save the lists in Parquet or as .npy, or as plain columns without brackets"
                    );
                }
                if Marks::COMMA.grouped().reads(text) || Marks::POINT.grouped().reads(text) {
                    return message!(
                        "{name} holds {shown}, and the file does not show which mark is the decimal one\n  Pass ",
                        Setting::Decimal.to("comma"),
                        " or ",
                        Setting::Decimal.to("point"),
                        "; the other then parts thousands"
                    );
                }
                let keeps = |&index: &usize| {
                    let is_text = |cell: &TextCell| layout.syntax.marks.read(cell.text).is_none();
                    !columns[index].holds_text
                        && !cells.get(index).is_some_and(is_text)
                        && index != *column
                };
                let kept: Vec<_> = picked.iter().copied().filter(keeps).collect();
                let mut cure = match (kept.is_empty(), columns[*column].holds_text) {
                    (true, _) => message!(
                        "Mend the line, or check ",
                        Setting::Delimiter,
                        " and ",
                        Setting::Columns
                    ),
                    (_, true) => without_text(&kept, *offers_keep),
                    _ => message!("Mend the line, or leave the column out with ", choice_of(&kept)),
                };
                let has_names = columns.iter().any(|column| column.name.is_some());
                if self.line == layout.line && !has_names && !columns[*column].holds_text {
                    cure = message!(
                        cure,
                        "; if this line is the header, pass ",
                        Setting::Header.to("yes")
                    );
                }
                message!("{name} holds text ({shown}), not a number\n  ", cure)
            }
        }
    }
}

pub(super) fn is_wkt_point(cell: &[u8]) -> bool {
    cell.starts_with(b"POINT") && cell.ends_with(b")")
}

pub(super) fn blank_in_number(cell: &[u8]) -> Message {
    message!(
        quote(&String::from_utf8_lossy(cell)),
        " may be one number with a blank in it\n  Save the numbers without a separator of thousands"
    )
}

fn delimiter_name(delimiter: Delimiter) -> String {
    match delimiter {
        Delimiter::Blanks => "blanks".to_owned(),
        Delimiter::Byte(b'\t') => "tabs".to_owned(),
        Delimiter::Byte(byte) => format!("\"{}\"", char::from(byte)),
    }
}

/// True if several numbers stand between a pair of brackets, as in `[1.0, 2.0]` or `POINT(1 2)`.
/// Leaving out the cells that have the brackets would cut such a list.
fn holds_list(text: &[u8]) -> bool {
    [b"[]", b"()", b"{}", b"<>"].iter().any(|&&[open, close]| {
        let (Some(start), Some(end)) = (memchr::memchr(open, text), memchr::memrchr(close, text))
        else {
            return false;
        };
        let items =
            text.get(start..end).unwrap_or_default().split(|byte| b"[](){}<>,;: \t".contains(byte));
        items.filter(|item| Marks::POINT.reads(item)).count() > 1
    })
}
