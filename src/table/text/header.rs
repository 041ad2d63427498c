//! Finds where the rows start in a plain table, and the names above them.

use std::collections::HashSet;

use anyhow::Result;

use super::sample::{CellKind, SampleRecord, TextSample};
use super::syntax::{TextCell, filled_width};
use crate::control::{Setting, refuse};
use crate::table::Delimiter;
use crate::table::columns::{Column, ColumnRole};

const YEARS: std::ops::Range<u32> = 1800..2200;

/// The header and the first row, as indices into the records of a sample. Any other records above
/// the first row are a title.
pub(super) struct HeaderSplit {
    pub(super) header: Option<usize>,
    pub(super) first_row: usize,
}

/// The width and the text columns that the rows of a sample have in common.
pub(super) struct RowProfile<'a> {
    sample: &'a TextSample<'a>,
    /// The usual number of cells, including any empty ones after a trailing delimiter.
    width: usize,
    holds_text: Vec<bool>,
}

impl<'a> RowProfile<'a> {
    pub(super) fn new(sample: &'a TextSample<'a>) -> Self {
        let width = sample.usual_width();
        let mut surplus_of_text = vec![0; width];
        let rows = sample
            .records
            .iter()
            .filter(|r| r.cells.len() == width && r.count(CellKind::Number) > 0);
        for record in rows {
            for (surplus, kind) in surplus_of_text.iter_mut().zip(&record.kinds) {
                *surplus +=
                    i32::from(*kind == CellKind::Text) - i32::from(*kind == CellKind::Number);
            }
        }
        Self {
            sample,
            width,
            holds_text: surplus_of_text.iter().map(|&surplus| surplus > 0).collect(),
        }
    }

    /// Finds the header and the first row. A doubtful line counts as a row, because a row taken for
    /// a title is lost silently, while a title taken for a row gives an error.
    pub(super) fn find_header(&self, stated: Option<bool>) -> Result<HeaderSplit> {
        let records = &self.sample.records;
        if stated == Some(false) {
            return Ok(HeaderSplit { header: None, first_row: 0 });
        }
        if self.is_numbered_header(stated)? {
            return Ok(HeaderSplit { header: Some(0), first_row: 1 });
        }
        let Some(clean) = records.iter().position(|record| self.is_clean_row(record)) else {
            // The sample has no numbers at all, so the parser will refuse the second line as text.
            let is_header = stated.is_some() || !self.may_be_row(&records[0]);
            return Ok(HeaderSplit { header: is_header.then_some(0), first_row: is_header.into() });
        };
        let is_header = |&index: &usize| self.is_header(&records[index], &records[clean..]);
        if let Some(last) = (0..clean).rev().find(is_header) {
            let header = self.best_header((0..=last).rev().take_while(is_header));
            return Ok(HeaderSplit { header, first_row: last + 1 });
        }
        if stated.is_some() {
            let header = records.iter().position(|record| record.cells.len() == self.width);
            return Ok(HeaderSplit { header, first_row: header.map_or(0, |header| header + 1) });
        }
        let first_row = (0..clean).find(|&index| self.may_be_row(&records[index]));
        Ok(HeaderSplit { header: None, first_row: first_row.unwrap_or(clean) })
    }

    /// Takes lines such as `a,,` or `a,-,-` above the first row for rows too, not for titles or units.
    pub(super) fn with_blank_rows(&self, split: HeaderSplit) -> HeaderSplit {
        let is_row = |record: &&SampleRecord| {
            let is_blank =
                |(cell, kind): (TextCell, CellKind)| kind == CellKind::Missing || cell.text == b"-";
            record.cells.len() == self.width
                && record.text.iter().any(u8::is_ascii_alphanumeric)
                && self.holds_text.contains(&true)
                && self.in_number_columns(record).all(is_blank)
        };
        let above =
            &self.sample.records[split.header.map_or(0, |header| header + 1)..split.first_row];
        HeaderSplit {
            first_row: split.first_row - above.iter().rev().take_while(is_row).count(),
            ..split
        }
    }

    fn in_number_columns<'r>(
        &self,
        record: &'r SampleRecord,
    ) -> impl Iterator<Item = (TextCell<'r>, CellKind)> {
        let cells = record.cells.iter().zip(&record.kinds).zip(&self.holds_text);
        cells.filter(|&(_, &holds_text)| !holds_text).map(|((&cell, &kind), _)| (cell, kind))
    }

    fn is_clean_row(&self, record: &SampleRecord) -> bool {
        record.count(CellKind::Text) == 0
            || record.cells.len() == self.width
                && self.in_number_columns(record).all(|(_, kind)| kind != CellKind::Text)
                && record.count(CellKind::Number) > 0
    }

    fn may_be_row(&self, record: &SampleRecord) -> bool {
        let numbers = record.count(CellKind::Number);
        if record.cells.len() == self.width {
            let is_filled = filled_width(&record.cells) == self.width;
            (numbers > 0 || is_filled) && !self.has_only_names(record)
        } else {
            2 * numbers >= record.cells.len()
                && (numbers > 1 || record.kinds[0] == CellKind::Number)
        }
    }

    /// True if the record has only words over the columns of numbers, and not numbers with a typo.
    fn has_only_names(&self, record: &SampleRecord) -> bool {
        let is_word = |cell: TextCell| {
            let letters = cell.text.iter().filter(|byte| !b"0123456789+-.,".contains(byte)).count();
            match cell.text {
                [b'0'..=b'9', ..] | [b'+' | b'-' | b'.', b'0'..=b'9' | b'.', ..] => letters >= 3,
                // Fortran fills a field with stars when the number does not fit.
                text => !text.ends_with(b"***"),
            }
        };
        self.in_number_columns(record).all(|(_, kind)| kind != CellKind::Number)
            && self
                .in_number_columns(record)
                .any(|(cell, kind)| kind == CellKind::Text && is_word(cell))
    }

    fn is_header(&self, record: &SampleRecord, rows: &[SampleRecord]) -> bool {
        let fits = (filled_width(&record.cells)..=record.cells.len()).contains(&self.width)
            || filled_width(&record.cells) == self.filled_width(rows)
            || self.names(record).len() == self.width
            || self.lacks_row_name(record, rows);
        // A header that is wider than the rows must not be skipped like a title with a comma in it,
        // or nobody would learn that the rows lack a column.
        let is_wider_header = self.sample.syntax.delimiter != Delimiter::Blanks
            && filled_width(&record.cells) > self.width
            && record.is_right_above(rows)
            && !record.text.contains(&b' ');
        (fits || is_wider_header) && self.has_only_names(record)
    }

    fn filled_width(&self, rows: &[SampleRecord]) -> usize {
        let usual = rows.iter().filter(|row| row.cells.len() == self.width);
        usual.map(|row| filled_width(&row.cells)).max().unwrap_or(0)
    }

    /// True if the header has no cell for a column of row names, as R's `write.table` writes it.
    fn lacks_row_name(&self, header: &SampleRecord, rows: &[SampleRecord]) -> bool {
        self.names(header).len() + 1 == self.filled_width(rows)
            && self.starts_with_row_names(rows)
            && header.is_right_above(rows)
    }

    fn starts_with_row_names(&self, rows: &[SampleRecord]) -> bool {
        let firsts = || rows.iter().map(|row| &row.cells[0]);
        let is_quoted_count =
            |cell: TextCell| cell.quoted && cell.text.iter().all(u8::is_ascii_digit);
        // Where everything is in quotes, they mark nothing.
        let quotes_stand_out = rows.iter().flat_map(|row| &row.cells).any(|cell| !cell.quoted);
        self.holds_text[0]
            || quotes_stand_out && rows.iter().all(|row| is_quoted_count(row.cells[0]))
            || rows.len() > 1 && (counts_from(0, firsts()) || counts_from(1, firsts()))
    }

    /// Picks the line with the most distinct names among adjacent candidates: a title, group names,
    /// names and units.
    fn best_header(&self, upwards: impl Iterator<Item = usize>) -> Option<usize> {
        let is_delimited = self.sample.syntax.delimiter != Delimiter::Blanks;
        upwards.max_by_key(|&index| {
            let cells = self.sample.records[index].cells.iter().map(|cell| cell.text);
            let names = cells.filter(|name| !matches!(name, [] | [b'(' | b'[', ..]));
            // Between blanks, a title can have the right number of words by chance.
            let tie_break = if is_delimited { usize::MAX - index } else { index };
            (names.collect::<HashSet<_>>().len(), tie_break)
        })
    }

    /// True if the first record is the header 0, 1, 2 that pandas gives a bare array, with or
    /// without an index before them.
    fn is_numbered_header(&self, stated: Option<bool>) -> Result<bool> {
        let [first, rows @ ..] = self.sample.records.as_slice() else { return Ok(false) };
        let labels = first.kinds.iter().take_while(|&&kind| kind != CellKind::Number).count();
        let (index, names) = first.cells.split_at(labels);
        let counts = counts_from(0, names.iter());
        if counts && index.is_empty() && self.lacks_row_name(first, rows) {
            return Ok(true);
        }
        if self.sample.syntax.delimiter == Delimiter::Blanks
            || first.cells.len() != self.width
            || names.is_empty()
            || first.kinds[labels..].contains(&CellKind::Text)
        {
            return Ok(false);
        }
        if !index.is_empty() && index.iter().all(|cell| cell.text.is_empty()) {
            let is_indexed = rows.iter().all(|row| !row.cells[0].is_empty());
            return Ok(
                is_indexed && (counts || !rows.is_empty() && self.starts_with_row_names(rows))
            );
        }
        if !counts || self.has_text_over_numbers(first) {
            return Ok(counts);
        }
        if names.len() < 2 || !self.has_only_fractions(rows) {
            return Ok(false);
        }
        if names.len() == 2 && stated.is_none() {
            let line = first.line;
            let [no, yes] = ["no", "yes"].map(|word| Setting::Header.to(word));
            let doubt = "0 and 1 may be a row, or the names that pandas gives to columns";
            refuse!("line {line}: {doubt}\n  Pass ", no, " or ", yes);
        }
        Ok(true)
    }

    fn has_text_over_numbers(&self, record: &SampleRecord) -> bool {
        self.in_number_columns(record).any(|(_, kind)| kind == CellKind::Text)
    }

    /// True if these rows hold only fractions, so that whole numbers above them would stand out.
    fn has_only_fractions(&self, rows: &[SampleRecord]) -> bool {
        let mut cells = rows.iter().flat_map(|row| self.in_number_columns(row));
        rows.len() >= 3
            && cells.all(|(cell, kind)| {
                kind == CellKind::Missing || cell.text.iter().any(|byte| b".,eE".contains(byte))
            })
    }

    /// True if the numbers in the first of `rows`, and in it alone, are years at even steps.
    pub(super) fn starts_with_years(&self, rows: &[SampleRecord]) -> bool {
        let are_years = |row: &SampleRecord| {
            let year = |cell: &[u8]| {
                str::from_utf8(cell).ok()?.parse().ok().filter(|year| YEARS.contains(year))
            };
            let years: Vec<u32> = self
                .in_number_columns(row)
                .map(|(cell, _)| year(cell.text))
                .collect::<Option<_>>()
                .unwrap_or_default();
            let step = if years.len() > 2 { years[1].wrapping_sub(years[0]) } else { 1 };
            years.len() > 1 && step > 0 && years.is_sorted_by(|a, b| b.wrapping_sub(*a) == step)
        };
        matches!(rows, [first, second, ..] if are_years(first) && !are_years(second))
    }

    /// True if the first of `rows` could as well be names: years, say, or numbered channels.
    pub(super) fn may_start_with_names(&self, rows: &[SampleRecord]) -> bool {
        let [first, below @ ..] = rows else { return false };
        let whole_numbers = |row: &SampleRecord| -> Vec<u32> {
            let cells = self.in_number_columns(row);
            cells.filter_map(|(cell, _)| str::from_utf8(cell.text).ok()?.parse().ok()).collect()
        };
        let names = whole_numbers(first);
        let rises =
            names.len() == first.count(CellKind::Number) && names.is_sorted_by(|a, b| a < b);
        let are_years = |all: &[u32]| all.len() > 1 && all.iter().all(|n| YEARS.contains(n));
        let are_steps = |all: &[u32]| all.len() > 2 && all.is_sorted_by(|a, b| b.abs_diff(*a) == 1);
        let stands_out = |is_so: &dyn Fn(&[u32]) -> bool| {
            is_so(&names) && below.first().is_some_and(|row| !is_so(&whole_numbers(row)))
        };
        self.has_text_over_numbers(first)
            || rises
                && (stands_out(&are_years)
                    || names.first() == Some(&0) && stands_out(&are_steps)
                    || names.len() > 2 && self.has_only_fractions(below))
    }

    fn names(&self, header: &SampleRecord) -> Vec<String> {
        let names: Vec<_> = header.cells.iter().map(|cell| cell.to_text()).collect();
        match self.sample.syntax.delimiter {
            Delimiter::Blanks if names.len() != self.width => {
                split_names(&String::from_utf8_lossy(header.text), self.width).unwrap_or(names)
            }
            _ => names,
        }
    }

    /// One column for each cell of a row, named by the header if there is one.
    pub(super) fn columns(&self, split: &HeaderSplit) -> Vec<Column> {
        let rows = &self.sample.records[split.first_row..];
        let mut names = Vec::new();
        if let Some(header) = split.header.map(|index| &self.sample.records[index]) {
            names = self.names(header);
            if self.lacks_row_name(header, rows) {
                names.insert(0, String::new());
            }
        }
        let named_width =
            names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        names.resize(self.filled_width(rows).max(named_width), String::new());
        let mut columns = named_columns(&names);
        self.mark_text(&mut columns);
        columns
    }

    pub(super) fn mark_text(&self, columns: &mut [Column]) {
        for (column, &holds_text) in columns.iter_mut().zip(&self.holds_text) {
            column.holds_text = holds_text;
        }
    }
}

fn counts_from<'c>(start: usize, cells: impl Iterator<Item = &'c TextCell<'c>>) -> bool {
    cells.zip(start..).all(|(cell, number)| cell.text == number.to_string().as_bytes())
}

/// Makes a column of each name. Unnamed columns before the first name are the index of pandas or R.
pub(super) fn named_columns(names: &[String]) -> Vec<Column> {
    let mut columns: Vec<_> = names.iter().map(|name| Column::named(name)).collect();
    let unnamed = columns.iter().position(|column| column.name.is_some()).unwrap_or(0);
    columns[..unnamed].iter_mut().for_each(|column| column.role = ColumnRole::RowName);
    columns
}

/// Splits a header whose names may hold spaces, as in `time (ps)  end to end`, into `width` names.
pub(super) fn split_names(line: &str, width: usize) -> Option<Vec<String>> {
    let mut with_units: Vec<String> = Vec::new();
    for word in line.split_whitespace() {
        match with_units.last_mut() {
            Some(name) if word.starts_with(['(', '[']) => *name += &format!(" {word}"),
            _ => with_units.push(word.to_owned()),
        }
    }
    let split_at = |separator: &str| -> Vec<String> {
        let names = line.split(separator).map(str::trim).filter(|name| !name.is_empty());
        names.map(str::to_owned).collect()
    };
    let ways = [split_at("\t"), split_at(","), with_units, split_at("  ")];
    ways.into_iter().find(|names| names.len() == width)
}
