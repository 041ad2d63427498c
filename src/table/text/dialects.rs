//! The programs that name their columns in comments, each in its own way.

use super::header::{named_columns, split_names};
use super::number::Reading;
use super::sample::{Kind, Record, Sample};
use super::syntax::{Dialect, Line, filled_width, trim};
use crate::points::MAX_MAGNITUDE;
use crate::table::Delimiter;
use crate::table::columns::{Column, Role};
use crate::table::options::parse_angle;

/// Recognises a dialect by the lines above the first row.
pub(super) fn recognise<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Dialect {
    for line in lines.map(trim) {
        let word = line.split(u8::is_ascii_whitespace).next().unwrap_or(line);
        match (Dialect::Xvg.classify(line), word) {
            (Line::Content, _) => break,
            (Line::Fields, _) => return Dialect::Plumed,
            _ if word.eq_ignore_ascii_case(b"@relation") => return Dialect::Arff,
            // Not a header such as `@timestamp,x`.
            (_, [b'@', keyword @ ..]) if keyword.iter().all(u8::is_ascii_alphanumeric) => {
                return Dialect::Xvg;
            }
            _ => {}
        }
    }
    Dialect::Plain
}

/// From the last `#! FIELDS time phi`, with periods from `#! SET min_phi -pi` and `max_phi`.
pub(super) fn plumed_columns(comments: &[String]) -> Vec<Column> {
    let mut columns: Vec<Column> = Vec::new();
    let mut bounds = std::collections::HashMap::new();
    for comment in comments {
        match comment.split_whitespace().collect::<Vec<_>>()[..] {
            ["#!", "FIELDS", ref names @ ..] => {
                columns = names.iter().map(|n| Column::named(n)).collect()
            }
            ["#!", "SET", key, value] => {
                bounds.extend(parse_angle(value).map(|value| (key, value)))
            }
            _ => {}
        }
    }
    for column in &mut columns {
        let bound = |end: &str| bounds.get(format!("{end}_{}", column.name.as_ref()?).as_str());
        let period = bound("min").zip(bound("max")).map(|(min, max)| max - min);
        column.period =
            period.filter(|period| (0.0..=MAX_MAGNITUDE).contains(period)).unwrap_or(0.0);
    }
    columns
}

/// From `@ATTRIBUTE name type`.
pub(super) fn arff_columns(comments: &[String]) -> Vec<Column> {
    let column = |comment: &String| {
        let (keyword, rest) = comment.split_once(char::is_whitespace)?;
        let rest = keyword.eq_ignore_ascii_case("@attribute").then_some(rest.trim_start())?;
        let name = match rest.chars().next()? {
            quote @ ('\'' | '"') => rest[1..].split(quote).next(),
            _ => rest.split(|c: char| c.is_whitespace() || c == '{').next(),
        };
        name.map(Column::named)
    };
    comments.iter().filter_map(column).collect()
}

/// From the axis labels and the legends. Where sets lie one under another, legends name those.
pub(super) fn xvg_columns(comments: &[String], width: usize, has_sets: bool) -> Vec<Column> {
    let (mut x_label, mut y_labels, mut legends) = (None, Vec::new(), Vec::new());
    for comment in comments {
        let Some((command, text)) = comment.strip_prefix('@').and_then(|c| c.split_once('"'))
        else {
            continue;
        };
        let text = text.rsplit_once('"').map_or(text, |(text, _)| text);
        match command.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
            ["xaxis", "label"] if !text.is_empty() => x_label = Some(text),
            ["yaxis", "label"] => y_labels.push(text),
            [set, "legend"] | ["legend", "string", set] if !has_sets => {
                let set = set.trim_start_matches('s').parse::<usize>();
                legends.extend(set.map(|set| (set, text)));
            }
            _ => {}
        }
    }
    if legends.is_empty() {
        let count = if y_labels.len() + 1 == width && !has_sets { width } else { 1 };
        legends.extend(y_labels.into_iter().take(count).enumerate());
    }
    let mut columns = vec![Column::default(); width];
    if let Some((x, ys)) = columns.split_first_mut() {
        *x = Column::named(x_label.unwrap_or(""));
        for (set, name) in legends {
            if let Some(y) = ys.get_mut(set) {
                *y = Column::named(name);
            }
        }
    }
    columns
}

/// From the last `#` line, as NumPy, OpenMM, Colvars and cpptraj write it, if that fits the rows.
pub(super) fn commented_columns(
    comments: &[String],
    sample: &Sample,
    rows: &[Record],
    width: usize,
) -> Option<Vec<Column>> {
    let comment = comments.iter().rev().find(|comment| comment.contains(char::is_alphabetic))?;
    let header = comment.trim_start_matches(['#', '%']);
    let mut cells = Vec::new();
    sample.syntax.split(header.as_bytes(), &mut cells)?;
    // A row that was commented out, or a note such as `# seed 42`.
    if cells.iter().any(|cell| Kind::of(cell.text) == Kind::Number) {
        return None;
    }
    let words: Vec<_> = cells[..filled_width(&cells)].iter().map(|cell| cell.to_text()).collect();
    let row = String::from_utf8_lossy(rows.first()?.text);
    let names = match sample.syntax {
        syntax if syntax.dialect == Dialect::Colvars => Some(vector_names(&words, &row)),
        _ if words.len() == width && !header.contains(", ") => Some(words.clone()),
        // Any sentence would do as the name of a single column.
        _ if width == 1 => None,
        _ => split_names(header, width).or_else(|| aligned_names(comment, &row)),
    };
    let mut columns = match names.filter(|names| names.len() == width) {
        Some(names) => named_columns(&names),
        None if sample.syntax.delimiter == Delimiter::Blanks && comment.starts_with("#Frame") => {
            let mut columns = vec![Column::default(); width];
            *columns.first_mut()? = Column::named("Frame");
            columns
        }
        None => return None,
    };
    for (index, column) in columns.iter_mut().enumerate() {
        column.name_is_guess = true;
        // `# time series data` over three coordinates must not cost one of them.
        if column.role == Role::Time && !mostly_rises(sample, rows, index) {
            column.role = Role::Data;
        }
    }
    Some(columns)
}

fn mostly_rises(sample: &Sample, rows: &[Record], column: usize) -> bool {
    let value = |row: &Record| match sample.syntax.read(*row.cells.get(column)?) {
        Reading::Number(value) => Some(value),
        _ => None,
    };
    let values: Vec<_> = rows.iter().filter_map(value).collect();
    let falls = values.windows(2).filter(|pair| pair[1] < pair[0]).count();
    4 * falls < values.len().max(1)
}

/// `name` for one column, and `name[1]`, `name[2]`, ... for the components of a vector.
fn component_names(name: &str, count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(move |n| if count == 1 { name.to_owned() } else { format!("{name}[{n}]") })
}

/// Colvars gives one name to each `( a , b , c )`.
fn vector_names(names: &[String], row: &str) -> Vec<String> {
    let mut counts: Vec<usize> = Vec::new();
    let mut continues = false;
    for word in row.split_whitespace().filter(|word| !["(", ")"].contains(word)) {
        match counts.last_mut() {
            Some(count) if continues => *count += 1,
            _ if word != "," => counts.push(1),
            _ => {}
        }
        continues = word == ",";
    }
    names.iter().zip(counts).flat_map(|(name, count)| component_names(name, count)).collect()
}

/// cpptraj ends each name above the last of the columns that it covers.
fn aligned_names(comment: &str, row: &str) -> Option<Vec<String>> {
    fn words_with_ends(line: &str) -> impl Iterator<Item = (&str, usize)> {
        let words = line.trim_end().split(' ').scan(0, |start, word| {
            *start += word.len() + 1;
            Some((word, *start))
        });
        words.filter(|(word, _)| !word.is_empty())
    }
    let mut headings = words_with_ends(comment);
    let mut column_ends = words_with_ends(row).map(|(_, end)| end).skip(1);
    let mut names = vec![headings.next()?.0.strip_prefix('#')?.to_owned()];
    for (name, name_end) in headings {
        names.extend(component_names(name, column_ends.position(|end| end == name_end)? + 1));
    }
    (!names[0].is_empty()).then_some(names)
}
