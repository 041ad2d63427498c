//! Words the faults of a row: what was found, and what to do about it.

use super::layout::Layout;
use super::number::Marks;
use super::parser::Fault;
use crate::table::Delimiter;
use crate::table::columns::{quote, ranges, unfit_coordinate};

pub(super) fn describe(fault: &Fault, layout: &Layout, picked: &[usize], line: usize) -> String {
    let columns = &layout.columns;
    match fault {
        Fault::Width(found) => format!(
            "the row has {found} field{}, but the table has {}\n  \
             Mend or remove the line; if the fields are not parted by {}, pass --delimiter",
            if *found == 1 { "" } else { "s" },
            columns.len(),
            delimiter_name(layout.syntax.delimiter),
        ),
        Fault::NoCoordinate { column, value } => format!(
            "{} {}\n  Remove such rows, or choose other columns with --columns",
            columns[*column].describe(*column),
            unfit_coordinate(*value),
        ),
        Fault::Text { column, text } => {
            let (name, shown) =
                (columns[*column].describe(*column), quote(&String::from_utf8_lossy(text)));
            if Marks::COMMA.grouped().reads(text) || Marks::POINT.grouped().reads(text) {
                return format!(
                    "{name} holds {shown}, and the file does not show which mark is the decimal \
                     one\n  Pass --decimal comma or --decimal point; the other then parts thousands"
                );
            }
            let keeps = |&index: &usize| index != *column && !columns[index].holds_text;
            let kept: Vec<_> = picked.iter().copied().filter(keeps).collect();
            let mut cure = match (kept.is_empty(), columns[*column].holds_text) {
                (true, _) => "Mend the line, or check --delimiter and --columns".to_owned(),
                (false, true) => format!("To leave it out, pass --columns {}", ranges(&kept)),
                (false, false) => {
                    format!(
                        "Mend the line, or leave the column out with --columns {}",
                        ranges(&kept)
                    )
                }
            };
            let has_names = columns.iter().any(|column| column.name.is_some());
            if line == layout.line && !has_names && !columns[*column].holds_text {
                cure += "; if this line is the header, pass --header yes";
            }
            format!("{name} holds text ({shown}), not a number\n  {cure}")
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
