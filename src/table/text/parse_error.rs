//! Words the faults of a row: what was found, and what to do about it.

use super::layout::Layout;
use super::number::{Marks, Reading};
use super::parser::Fault;
use super::syntax::Cell;
use crate::control::{Message, Setting, message};
use crate::table::Delimiter;
use crate::table::columns::{choice_of, quote, unfit_coordinate, without_text};

/// `row` is the text of the line.
pub(super) fn describe(
    fault: &Fault,
    layout: &Layout,
    picked: &[usize],
    offers_keep: bool,
    line: usize,
    row: &[u8],
) -> Message {
    let (columns, width) = (&layout.columns, layout.columns.len());
    match fault {
        Fault::Width(found) => {
            let (s, delimiter) =
                (if *found == 1 { "" } else { "s" }, delimiter_name(layout.syntax.delimiter));
            message!(
                "the row has {found} field{s}, but the table has {width}\n  Mend or remove the line; \
                 if the fields are not parted by {delimiter}, pass ",
                Setting::Delimiter
            )
        }
        Fault::NoCoordinate { column, value } => {
            message!(columns[*column].describe(*column), unfit_coordinate(*value))
        }
        Fault::Text { column, text } => {
            let (name, shown) =
                (columns[*column].describe(*column), quote(&String::from_utf8_lossy(text)));
            let mut cells = Vec::new();
            layout.syntax.split(row, &mut cells);
            let is_list =
                |&index: &usize| cells.get(index).is_some_and(|cell| holds_list(cell.text));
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
                let is_text = |cell: &Cell| layout.syntax.read(*cell) == Reading::Text;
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
                (_, true) => without_text(&kept, offers_keep),
                _ => message!("Mend the line, or leave the column out with ", choice_of(&kept)),
            };
            let has_names = columns.iter().any(|column| column.name.is_some());
            if line == layout.line && !has_names && !columns[*column].holds_text {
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

fn delimiter_name(delimiter: Delimiter) -> String {
    match delimiter {
        Delimiter::Blanks => "blanks".to_owned(),
        Delimiter::Byte(b'\t') => "tabs".to_owned(),
        Delimiter::Byte(byte) => format!("\"{}\"", char::from(byte)),
    }
}

/// Whether several numbers stand between a pair of brackets, as in `[1.0, 2.0]` or `POINT(1 2)`.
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
