//! The first rows of a text, and the delimiter and decimal mark that they show.

use std::collections::BTreeMap;

use super::number::{Marks, decimals};
use super::syntax::{Dialect, LineKind, Syntax, TextCell, count_lines, filled_width, first_line};
use crate::table::{DecimalMark, Delimiter};

/// A sample ends at the first of these two limits, but has a few rows however long they are.
pub(super) const SAMPLE_ROWS: usize = 200;
pub(super) const SAMPLE_BYTES: usize = 1 << 15;
pub(super) const MIN_SAMPLE_ROWS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CellKind {
    Number,
    Missing,
    Text,
}

impl CellKind {
    /// Classifies a cell. Either decimal mark makes a number, as the file's mark is not known yet.
    pub(super) fn of(cell: &[u8]) -> Self {
        match Marks::POINT.grouped().read(cell) {
            Some(value) if value.is_nan() => Self::Missing,
            None if !Marks::COMMA.reads(cell) => Self::Text,
            _ => Self::Number,
        }
    }
}

pub(super) struct SampleRecord<'a> {
    pub(super) offset: usize,
    pub(super) line: usize,
    pub(super) text: &'a [u8],
    pub(super) cells: Vec<TextCell<'a>>,
    pub(super) kinds: Vec<CellKind>,
}

impl SampleRecord<'_> {
    pub(super) fn count(&self, kind: CellKind) -> usize {
        self.kinds.iter().filter(|&&other| other == kind).count()
    }

    pub(super) fn is_right_above(&self, rows: &[SampleRecord]) -> bool {
        rows.first().is_some_and(|row| row.offset == self.offset + self.text.len())
    }

    fn text_cells(&self) -> impl Iterator<Item = &TextCell<'_>> {
        self.cells
            .iter()
            .zip(&self.kinds)
            .filter(|pair| *pair.1 == CellKind::Text)
            .map(|pair| pair.0)
    }
}

/// The first lines that are neither blank nor comments, split in one way.
pub(super) struct TextSample<'a> {
    pub(super) syntax: Syntax,
    pub(super) records: Vec<SampleRecord<'a>>,
}

impl<'a> TextSample<'a> {
    pub(super) fn new(text: &'a [u8], syntax: Syntax) -> Self {
        let mut records: Vec<SampleRecord> = Vec::new();
        let mut offset = 0;
        let mut line = 1;
        let mut bytes = 0;
        while offset < text.len()
            && records.len() < SAMPLE_ROWS
            && (records.len() < MIN_SAMPLE_ROWS || bytes < SAMPLE_BYTES)
        {
            let rest = &text[offset..];
            let mut length = first_line(rest).len();
            match syntax.dialect.classify(&rest[..length]) {
                LineKind::Fields if !records.is_empty() => break,
                LineKind::Content => {
                    let mut cells = Vec::new();
                    match (syntax.split(rest, &mut cells), syntax.delimiter) {
                        (Some(whole), _) => length = whole,
                        // A quote that never closes must not hide its row from the parser.
                        (None, delimiter) => {
                            let parts =
                                rest[..length].split(|&byte| Delimiter::Byte(byte) == delimiter);
                            cells = parts.map(TextCell::bare).collect();
                        }
                    }
                    if filled_width(&cells) > 0 {
                        let kinds = cells.iter().map(|cell| CellKind::of(cell.text)).collect();
                        records.push(SampleRecord {
                            offset,
                            line,
                            text: &rest[..length],
                            cells,
                            kinds,
                        });
                        bytes += length;
                    }
                }
                _ => {}
            }
            offset += length;
            line += count_lines(&rest[..length]);
        }
        Self { syntax, records }
    }

    /// Splits `text` in each usual way, and keeps the split that leaves the least text.
    pub(super) fn sniff(text: &'a [u8], dialect: Dialect) -> Self {
        let split = |delimiter| Self::new(text, Syntax::new(dialect, delimiter));
        let blanks = split(Delimiter::Blanks);
        if dialect == Dialect::Plain && blanks.mostly(is_vector_row) {
            return Self::new(text, Syntax::new(Dialect::Colvars, Delimiter::Blanks));
        }
        let has_numbers = |record: &SampleRecord| record.count(CellKind::Number) > 0;
        let occurs = |byte: &u8| blanks.records.iter().any(|record| record.text.contains(byte));
        let others: Vec<_> = (b";\t,|".iter().copied().filter(occurs))
            .map(|byte| split(Delimiter::Byte(byte)))
            .filter(|other| other.mostly(|record| record.cells.len() > 1))
            .collect();
        let any_numbers = others.iter().chain([&blanks]).any(|sample| sample.mostly(has_numbers));
        let best = (others.into_iter())
            .filter(|other| !any_numbers || other.mostly(has_numbers))
            .min_by_key(Self::text_bytes);
        best.filter(|best| !best.is_worse_than(&blanks)).unwrap_or(blanks)
    }

    /// The later half of the records, which is likely to be past any title and header.
    fn tail(&self) -> &[SampleRecord<'a>] {
        &self.records[self.records.len() / 2..]
    }

    fn mostly(&self, test: impl Fn(&SampleRecord) -> bool) -> bool {
        let count = self.tail().iter().filter(|record| test(record)).count();
        count > 0 && 2 * count >= self.tail().len()
    }

    fn text_bytes(&self) -> usize {
        self.tail().iter().flat_map(SampleRecord::text_cells).map(|cell| cell.text.len()).sum()
    }

    fn is_worse_than(&self, blanks: &Self) -> bool {
        let joins_numbers = |record: &SampleRecord| {
            record.text_cells().any(|cell| !cell.quoted && is_several_numbers(cell.text))
        };
        if self.mostly(joins_numbers) && blanks.text_bytes() < self.text_bytes() {
            return true;
        }
        // Tabs that only align columns come in runs, or take turns with spaces.
        let rows = || self.records.iter().filter(|record| record.count(CellKind::Number) > 0);
        let Some(first) = rows().next() else { return false };
        let is_spacer = |column: usize| {
            self.records
                .iter()
                .all(|record| record.cells.get(column).is_none_or(TextCell::is_empty))
        };
        self.syntax.delimiter == Delimiter::Byte(b'\t')
            && blanks.is_rectangular()
            && (!self.is_rectangular() || (0..filled_width(&first.cells)).any(is_spacer))
    }

    fn is_rectangular(&self) -> bool {
        let rows = self.records.iter().filter(|record| record.count(CellKind::Number) > 0);
        let widths: Vec<_> = rows.map(|record| record.cells.len()).collect();
        widths.windows(2).all(|pair| pair[0] == pair[1])
    }

    /// The commonest number of cells in a row of numbers; of two as common, the one seen first.
    pub(super) fn usual_width(&self) -> usize {
        let has_numbers = self.records.iter().any(|record| record.count(CellKind::Number) > 0);
        let mut votes = BTreeMap::new();
        for (index, record) in self.records.iter().enumerate() {
            if record.count(CellKind::Number) > 0 || !has_numbers {
                let vote = votes.entry(record.cells.len()).or_insert((0, usize::MAX - index));
                // Lines of notes above a short table must not outvote it.
                let may_be_note =
                    index < self.records.len() / 2 && record.count(CellKind::Text) > 0;
                vote.0 += if may_be_note { 1 } else { 8 };
            }
        }
        votes.into_iter().max_by_key(|&(_, vote)| vote).map_or(0, |(width, _)| width)
    }

    /// The decimals that every number with a point has, where that is no accident.
    pub(super) fn fixed_decimals(&self) -> Option<usize> {
        let cells = self.records.iter().flat_map(|record| &record.cells);
        let mut counts = cells.filter_map(|cell| decimals(cell.text));
        let first = counts.next().filter(|&count| count >= 2)?;
        counts.all(|count| count == first).then_some(first)
    }
}

fn is_vector_row(record: &SampleRecord) -> bool {
    let has = |word: &[u8]| record.cells.iter().any(|cell| cell.text == word);
    has(b"(") && has(b",") && has(b")")
}

/// True if a cell holds adjacent numbers, as in `2 3` or `2 3 ALA`, but not in `12 Jan 2024`.
pub(super) fn is_several_numbers(cell: &[u8]) -> bool {
    let words = || cell.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let is_number = |word: &&[u8]| CellKind::of(word) == CellKind::Number;
    words().zip(words().skip(1)).any(|(a, b)| is_number(&a) && is_number(&b))
}

/// The marks that these cells show, or `None` if they settle nothing.
pub(super) fn infer_marks<'a>(
    cells: impl Iterator<Item = &'a [u8]>,
    delimiter: Delimiter,
    stated: Option<DecimalMark>,
) -> Option<Marks> {
    if let Some(decimal) = stated {
        return Some(Marks { decimal, grouped: true });
    }
    let mut points = 0;
    let mut commas = 0;
    let mut either = 0;
    let mut comma_groups = false;
    let mut point_groups = false;
    for cell in cells {
        if !cell.contains(&b',') {
            points += usize::from(cell.contains(&b'.') && Marks::POINT.reads(cell));
            continue;
        }
        match (Marks::COMMA.reads(cell), Marks::POINT.grouped().reads(cell)) {
            (true, true) => either += 1,
            (true, false) => {
                commas += 1;
                point_groups |= cell.contains(&b'.');
            }
            (false, true) => comma_groups = true,
            (false, false) => {}
        }
    }
    // Semicolons are what spreadsheets use where the comma is the decimal mark.
    let by_semicolons = either > 0 && !comma_groups && delimiter == Delimiter::Byte(b';');
    if point_groups || (commas > 0 || by_semicolons) && commas + either > points {
        Some(Marks { decimal: DecimalMark::Comma, grouped: point_groups })
    } else if comma_groups || points > 0 {
        Some(Marks { decimal: DecimalMark::Point, grouped: comma_groups && commas == 0 })
    } else {
        None
    }
}
