//! Finds the names of the columns among the comments above a plain table.

use std::collections::HashSet;

use super::header::{named_columns, split_names};
use super::sample::{CellKind, SampleRecord, TextSample};
use super::syntax::{Dialect, filled_width};
use crate::points::without_unit;
use crate::table::Delimiter;
use crate::table::columns::{Column, ColumnRole};

/// The columns that the last `#` line names, as NumPy, OpenMM, Colvars and cpptraj write it, unless
/// that holds units or is one of several notes under the names.
pub(super) fn commented_columns(
    comments: &[String],
    sample: &TextSample,
    rows: &[SampleRecord],
    width: usize,
) -> Option<Vec<Column>> {
    let worded = Vec::from_iter(comments.iter().filter(|line| line.contains(char::is_alphabetic)));
    let columns_from = |place: usize| columns_of(worded[place], sample, rows, width);
    let last = worded.len().checked_sub(1)?;
    // A title may have as many words as the table has columns, so a line above must prove itself.
    let above_units = || {
        let columns = columns_from(last.checked_sub(1).filter(|_| are_units(worded[last]))?)?;
        let mut seen = HashSet::new();
        let has_time = columns.iter().any(|column| column.role == ColumnRole::Time);
        let are_no_names =
            words(worded[last]).any(|word| word.starts_with(['(', '[', '-']) || !seen.insert(word));
        (has_time || are_no_names).then_some(columns)
    };
    let above_notes = || {
        let place = worded.iter().rposition(|line| !is_note(line) && !is_sentence(line))?;
        let has_notes = worded[place..].iter().any(|line| is_note(line));
        let are_names = words(worded[place]).all(|word| word.starts_with(char::is_alphabetic));
        columns_from((has_notes && are_names).then_some(place)?).map(all_data)
    };
    let numbered = || numbered_columns(comments, width).map(all_data);
    above_units().or_else(above_notes).or_else(|| columns_from(last)).or_else(numbered)
}

/// Marks all columns as data, so that a doubtful name cannot cause a coordinate to be left out.
fn all_data(columns: Vec<Column>) -> Vec<Column> {
    let column = |column| Column { role: ColumnRole::Data, name_is_guess: true, ..column };
    columns.into_iter().map(column).collect()
}

fn words(comment: &str) -> impl Iterator<Item = &str> {
    let words = comment.trim_start_matches(['#', '%']).split([' ', '\t', ',', ';']);
    words.filter(|word| !word.is_empty())
}

fn are_units(comment: &str) -> bool {
    const UNITS: &str = "- fs ps ns us µs ms s sec min h pm nm um µm mm cm m km a å ang angstrom bohr deg \
                         degree degrees rad k bar atm pa ev kev j kj kcal hartree g kg amu hz v pc kpc mpc \
                         mag px pixel";
    words(comment).all(|word| {
        let first = word.split(['/', '^', '*']).next().unwrap_or(word).to_lowercase();
        word.starts_with(['(', '[']) || UNITS.split(' ').any(|unit| unit == first)
    })
}

/// True for a note such as `Om = 0.3` or `Units: Mpc`, but not `psi:1 S(q=2)`.
fn is_note(comment: &str) -> bool {
    words(comment).any(|word| word.ends_with(':') || without_unit(word).contains('='))
}

fn is_sentence(comment: &str) -> bool {
    const PROSE: [&str; 11] =
        ["the", "of", "in", "on", "by", "for", "from", "with", "and", "is", "are"];
    words(comment).any(|word| PROSE.contains(&word))
}

/// The columns of a SExtractor catalogue, which gives each a line, `# 2 FLUX_APER ...`, and numbers
/// only the first of a vector.
fn numbered_columns(comments: &[String], width: usize) -> Option<Vec<Column>> {
    let entries = comments.iter().filter_map(|comment| {
        let mut words = words(comment);
        let number = words.next()?.parse::<usize>().ok()?;
        Some((number, words.next().filter(|name| name.starts_with(char::is_alphabetic))?))
    });
    let entries: Vec<_> = entries.chain([(width + 1, "")]).collect();
    if entries.len() < 3 || entries[0].0 != 1 || !entries.is_sorted_by(|a, b| a.0 < b.0) {
        return None;
    }
    let names = entries.windows(2).flat_map(|two| component_names(two[0].1, two[1].0 - two[0].0));
    Some(names.map(|name| Column::named(&name)).collect())
}

/// The columns that a comment names, if it fits the rows.
fn columns_of(
    comment: &str,
    sample: &TextSample,
    rows: &[SampleRecord],
    width: usize,
) -> Option<Vec<Column>> {
    let header = comment.trim_start_matches(['#', '%']);
    // NAMD puts this word before the names.
    let header = header.strip_prefix("$LABELS").unwrap_or(header);
    let mut cells = Vec::new();
    sample.syntax.split(header.as_bytes(), &mut cells)?;
    // A comment with a number in it is a row that was commented out, or a note such as `# seed 42`.
    if cells.iter().any(|cell| CellKind::of(cell.text) == CellKind::Number) {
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
    for column in &mut columns {
        column.name_is_guess = true;
    }
    Some(columns)
}

/// The names of `count` columns: `name` for one, and `name[1]`, `name[2]`, ... for the components
/// of a vector.
pub(super) fn component_names(name: &str, count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(move |n| if count == 1 { name.to_owned() } else { format!("{name}[{n}]") })
}

/// Expands the names of a Colvars file, which gives one name to each `( a , b , c )`.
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

/// Matches names to columns by position, since cpptraj ends each name above the last of the columns
/// that it covers.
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
