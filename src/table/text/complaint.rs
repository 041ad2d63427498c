//! Words the faults of a row: what was found, and what to do about it.

use super::layout::Layout;
use super::number::Marks;
use super::parser::Fault;
use crate::control::{Message, Setting, message};
use crate::table::Delimiter;
use crate::table::columns::{choice_of, quote, unfit_coordinate};

pub(super) fn describe(fault: &Fault, layout: &Layout, picked: &[usize], line: usize) -> Message {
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
            if is_part_of_list(text) {
                return message!(
                    "{name} holds {shown}, which is a list saved as text, or a part of one\n  \
                     Save the lists as .npy, or as plain columns without brackets"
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
            let keeps = |&index: &usize| index != *column && !columns[index].holds_text;
            let kept: Vec<_> = picked.iter().copied().filter(keeps).collect();
            let mut cure = match (kept.is_empty(), columns[*column].holds_text) {
                (true, _) => message!(
                    "Mend the line, or check ",
                    Setting::Delimiter,
                    " and ",
                    Setting::Columns
                ),
                (_, true) => message!("To leave it out, pass ", choice_of(&kept)),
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

/// As `[1.0`, `3.0]`, `[1. 2.]` or `array([1.0`. Leaving such a cell out would cut the list.
fn is_part_of_list(cell: &[u8]) -> bool {
    let is_bracket = |byte: &u8| b"[](){}".contains(byte);
    let inside = [&b"array"[..], b"tensor"].iter().find_map(|call| cell.strip_prefix(*call));
    let mut items =
        inside.unwrap_or(cell).split(|byte| is_bracket(byte) || b",; \n".contains(byte));
    cell.iter().any(is_bracket)
        && items
            .find(|item| !item.is_empty())
            .is_none_or(|item| Marks::POINT.reads(item) || item.starts_with(b"np."))
        && (inside.is_some() || is_bracket(&cell[0]) || !cell.contains(&b'('))
}
