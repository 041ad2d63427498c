//! Works out from the start of a text how the whole of it is to be read.

use anyhow::{Result, bail, ensure};

use super::comments::commented_columns;
use super::dialects;
use super::format_headers::FormatHeader;
use super::header::{HeaderSplit, RowProfile};
use super::number::{Marks, has_blank_groups};
use super::parse_error::{blank_in_number, is_wkt_point};
use super::sample::{CellKind, SampleRecord, TextSample, infer_marks, is_several_numbers};
use super::syntax::{Dialect, LineKind, Syntax, count_lines, filled_width, lines, trim};
use crate::control::{Message, Setting, message, refuse};
use crate::points::MAX_COLUMNS;
use crate::table::columns::{Column, overridden_by, quote};
use crate::table::{DecimalMark, Delimiter, FormatOptions};

#[derive(Default)]
pub(in crate::table) struct Layout {
    pub(super) syntax: Syntax,
    /// False while no number has shown its decimal mark.
    pub(super) marks_are_known: bool,
    pub(in crate::table) columns: Vec<Column>,
    pub(super) header: Option<Vec<u8>>,
    /// All comment lines above the first row.
    pub(in crate::table) comments: Vec<String>,
    /// The start of the rows, as an offset and as a line number.
    pub(super) start: usize,
    pub(super) line: usize,
    /// Notes that tell the user what was guessed.
    pub(super) notes: Vec<Message>,
    /// The line of the header, or else of the first row.
    pub(super) top_line: usize,
    /// True if a line above `top_line` was skipped as a title.
    pub(super) has_title: bool,
    /// True if several sets of an `.xvg` file lie one under another.
    pub(in crate::table) has_sets: bool,
    /// The number of rows in the sample, and the number of leading ones that fit the table.
    pub(super) sampled_rows: usize,
    pub(super) regular_rows: usize,
}

impl Layout {
    /// The layout that a format's header declares. The header's lines must be emptied in the text.
    pub(super) fn declared(header: &FormatHeader, options: &FormatOptions) -> Self {
        let dialect = header.field_width.map_or(Dialect::Verbatim, Dialect::Gro);
        let delimiter = options.delimiter.unwrap_or(Delimiter::Blanks);
        let marks = infer_marks(std::iter::empty(), delimiter, options.decimal);
        Self {
            syntax: Syntax { marks: marks.unwrap_or_default(), ..Syntax::new(dialect, delimiter) },
            marks_are_known: marks.is_some(),
            columns: header.columns.clone(),
            line: 1,
            top_line: 1,
            ..Self::default()
        }
    }

    pub(super) fn is_regular(&self) -> bool {
        self.regular_rows == self.sampled_rows
    }

    /// Detects the layout from `head`. Errors and notes start with "line N: ", to follow the name
    /// of the file.
    pub(super) fn find(head: &[u8], options: &FormatOptions, has_sets: bool) -> Result<Self> {
        let (head_start, stated) = match excel_delimiter(head) {
            Some((length, delimiter)) => (length, options.delimiter.or(Some(delimiter))),
            None => (0, options.delimiter),
        };
        let dialect = match options.comments == Some(false) {
            true => Dialect::Bare,
            false => dialects::recognise(lines(&head[head_start..])),
        };
        let mut sample = take_sample(head, dialect, stated, options.decimal);
        sample.records.retain(|record| record.offset >= head_start);
        if let Some(record) = sample.records.iter().find(|record| record.cells.len() > MAX_COLUMNS)
        {
            bail!("line {}: it has more than the limit of {MAX_COLUMNS} columns", record.line);
        }

        let profile = RowProfile::new(&sample);
        let split = match dialect {
            _ if dialect.is_plain() && !sample.records.is_empty() => {
                let split = profile.find_header(options.header)?;
                if options.takes_blank_first_rows { profile.with_blank_rows(split) } else { split }
            }
            _ => HeaderSplit { header: None, first_row: 0 },
        };
        let rows = &sample.records[split.first_row..];
        let after_last = |last: &SampleRecord| last.offset + last.text.len();
        let start = match (rows.first(), sample.records.last()) {
            (Some(first), _) => first.offset,
            (None, last) => last.map_or(head.len(), after_last),
        };
        let comments = comment_lines(&head[..start], dialect);

        let mut columns = profile.columns(&split);
        columns = match dialect {
            Dialect::Plumed => dialects::plumed_columns(&comments),
            Dialect::Obj => columns,
            Dialect::Arff => dialects::arff_columns(&comments),
            Dialect::Xvg => dialects::xvg_columns(&comments, columns.len(), has_sets),
            _ if split.header.is_some() || options.header == Some(false) => columns,
            _ => commented_columns(&comments, &sample, rows, columns.len()).unwrap_or(columns),
        };
        profile.mark_text(&mut columns);
        for (column, cell) in columns.iter_mut().zip(rows.iter().take(1).flat_map(|row| &row.cells))
        {
            column.holds_text |= is_wkt_point(cell.text);
        }
        // The sample skips rows of nothing but delimiters, and the first rows may be such.
        let above = split
            .first_row
            .checked_sub(1)
            .map_or(head_start, |last| after_last(&sample.records[last]));
        let is_above_rows = |line: &&[u8]| {
            !options.takes_empty_rows
                || !sample.syntax.is_empty_row(line, columns.len(), split.header.is_some())
        };
        let start = above
            + lines(&head[above..start]).take_while(is_above_rows).map(<[u8]>::len).sum::<usize>();
        let line = 1 + count_lines(&head[..start]);
        ensure!(rows.is_empty() || !columns.is_empty(), "line {line}: its header lists no columns");
        let header = split.header.map(|index| &sample.records[index]);
        // Unlike `x,y`, a few words with nothing under them are more likely a mistake than a table.
        if let Some(words) = header.filter(|_| rows.is_empty() && options.header.is_none())
            && sample.syntax.delimiter == Delimiter::Blanks
        {
            let line = words.line;
            let words = show(words);
            let cure = Setting::Header.to("yes");
            refuse!(
                "line {line}: {words} is text, not numbers\n  If it is the header of a table with no rows, pass ",
                cure
            );
        }
        let has_two_names = match header {
            Some(header) => header.cells.len() > 1,
            None => columns.get(1).is_some_and(|column| column.name.is_some()),
        };
        if stated.is_none() && options.decimal.is_none() && !has_two_names {
            refuse_ambiguous_commas(&sample, rows)?;
        }

        if stated.is_none() && dialect.is_plain() {
            refuse_blanks_in_numbers(&sample.records[..split.first_row], rows)?;
        }

        let cells = rows.iter().flat_map(|row| &row.cells).map(|cell| cell.text);
        let marks = infer_marks(cells, sample.syntax.delimiter, options.decimal);
        let mut notes = header_notes(&sample.records, &split, options.header.is_some());
        if dialect == Dialect::Obj {
            notes.push(message!(
                "line {line}: reading only the vertices of this OBJ mesh (",
                Setting::Comments.to("no"),
                " reads every line)"
            ));
        }
        if dialect.is_plain()
            && options.header.is_none()
            && columns.iter().all(|column| column.name.is_none())
            && profile.may_start_with_names(rows)
        {
            let row = show(&rows[0]);
            let cure = Setting::Header.to("yes");
            if profile.starts_with_years(rows) {
                refuse!(
                    "line {line}: {row} may be a header of years, or a row\n  Pass ",
                    cure,
                    " or ",
                    Setting::Header.to("no")
                );
            }
            notes.push(message!(
                "line {line}: taking {row} for a row; if it is the header, pass ",
                cure
            ));
        }
        if options.decimal.is_none()
            && marks.is_some_and(|marks| marks.decimal == DecimalMark::Comma)
        {
            notes.extend(note_decimal_commas(sample.syntax.delimiter, line));
        }
        let is_regular = |row: &&SampleRecord| {
            let mut cells = row.kinds.iter().zip(&columns);
            (filled_width(&row.cells)..=row.cells.len()).contains(&columns.len())
                && row.count(CellKind::Text) < row.cells.len()
                && cells.all(|(&kind, column)| kind != CellKind::Text || column.holds_text)
        };
        Ok(Self {
            top_line: header.map_or(line, |header| header.line),
            has_title: split.header.unwrap_or(split.first_row) > 0,
            has_sets,
            sampled_rows: rows.len(),
            regular_rows: rows.iter().take_while(is_regular).count(),
            syntax: Syntax { marks: marks.unwrap_or_default(), ..sample.syntax },
            marks_are_known: marks.is_some(),
            columns,
            // A header of numbers alone cannot be told from a row when it comes again.
            header: header
                .filter(|header| header.cells.iter().any(|cell| !Marks::POINT.reads(cell.text)))
                .map(|header| trim(header.text).to_vec()),
            comments,
            start,
            line,
            notes,
        })
    }
}

/// The length and the delimiter of Excel's `sep=;` line, if the text starts with one.
fn excel_delimiter(head: &[u8]) -> Option<(usize, Delimiter)> {
    let line = lines(head).next()?;
    match trim(line) {
        b"sep=" if line.contains(&b'\t') => Some((line.len(), Delimiter::Byte(b'\t'))),
        &[b's', b'e', b'p', b'=', byte @ (b',' | b';' | b'|' | b':')] => {
            Some((line.len(), Delimiter::Byte(byte)))
        }
        _ => None,
    }
}

fn take_sample(
    head: &[u8],
    dialect: Dialect,
    delimiter: Option<Delimiter>,
    decimal: Option<DecimalMark>,
) -> TextSample<'_> {
    let split = |delimiter| TextSample::new(head, Syntax::new(dialect, delimiter));
    let mut sample = match (delimiter, dialect) {
        (Some(delimiter), _) => split(delimiter),
        (None, Dialect::Plumed | Dialect::Xvg) => split(Delimiter::Blanks),
        (None, _) => TextSample::sniff(head, dialect),
    };
    // Commas cannot both separate the cells and stand in them, unless in quotes.
    if delimiter.is_none()
        && decimal == Some(DecimalMark::Comma)
        && sample.syntax.delimiter == Delimiter::Byte(b',')
        && !sample.records.iter().flat_map(|r| &r.cells).any(|c| c.quoted && c.text.contains(&b','))
    {
        sample = split(Delimiter::Blanks);
    }
    if sample.syntax.delimiter == Delimiter::Blanks
        && let fixed_decimals @ Some(_) = sample.fixed_decimals()
    {
        sample = TextSample::new(head, Syntax { fixed_decimals, ..sample.syntax });
    }
    sample
}

pub(super) fn comment_lines(text: &[u8], dialect: Dialect) -> Vec<String> {
    let comments = lines(text)
        .filter(|line| matches!(dialect.classify(line), LineKind::Comment | LineKind::Fields));
    comments.map(|line| String::from_utf8_lossy(trim(line)).into_owned()).collect()
}

/// Refuses a text with `1,5` on every line, which may be one column or two.
fn refuse_ambiguous_commas(sample: &TextSample, rows: &[SampleRecord]) -> Result<()> {
    let is_one_number =
        |row: &SampleRecord| Marks::COMMA.reads(trim(row.text)) && !row.text.contains(&b'.');
    if sample.syntax.delimiter == Delimiter::Byte(b',')
        && rows.iter().all(is_one_number)
        && let Some(row) = rows.iter().find(|row| row.cells.len() == 2 && !row.cells[1].is_empty())
    {
        let line = row.line;
        let row = show(row);
        refuse!(
            "line {line}: {row} may be two columns, or one number with a decimal comma\n  Pass ",
            Setting::Delimiter.to("comma"),
            " for two columns, or ",
            Setting::Decimal.to("comma"),
            " for one"
        );
    }
    Ok(())
}

/// Refuses rows such as `1 234` whose blanks, by the count of the names `above`, lie within numbers.
fn refuse_blanks_in_numbers(above: &[SampleRecord], rows: &[SampleRecord]) -> Result<()> {
    fn fields<'a>(record: &SampleRecord<'a>) -> impl Iterator<Item = &'a [u8]> {
        trim(record.text).split(|&byte| byte == b'\t').map(trim)
    }
    let (Some(names), Some(first)) = (above.last(), rows.first()) else { return Ok(()) };
    let count = fields(names).count();
    let fits = |row: &SampleRecord| {
        fields(row).count() == count
            && fields(row).all(|field| has_blank_groups(field) || !is_several_numbers(field))
    };
    let grouped = rows
        .iter()
        .find_map(|row| Some((row.line, fields(row).find(|field| has_blank_groups(field))?)));
    match grouped {
        Some((line, number))
            if (count > 1 || names.cells.len() != first.cells.len()) && rows.iter().all(fits) =>
        {
            refuse!(
                "line {line}: ",
                blank_in_number(number),
                "; if blanks part columns, pass ",
                Setting::Delimiter.to("space")
            )
        }
        _ => Ok(()),
    }
}

/// A note that commas are read as decimal marks. Between semicolons they are too usual to mention.
pub(super) fn note_decimal_commas(delimiter: Delimiter, line: usize) -> Option<Message> {
    (delimiter != Delimiter::Byte(b';'))
        .then(|| message!("line {line}: reading commas as decimal marks"))
}

fn show(record: &SampleRecord) -> String {
    quote(&String::from_utf8_lossy(trim(record.text)))
}

fn header_notes(
    records: &[SampleRecord],
    split: &HeaderSplit,
    header_is_stated: bool,
) -> Vec<Message> {
    let mut notes = Vec::new();
    let mut skipped = (0..split.first_row).filter(|&index| Some(index) != split.header);
    if let Some(first) = skipped.next().map(|index| &records[index]) {
        let more = match skipped.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let line = first.line;
        let text = show(first);
        notes.push(message!("line {line}: skipping {text}{more} above the first row"));
    }
    if let Some(header) = split.header.map(|index| &records[index]) {
        let line = header.line;
        let text = show(header);
        if split.first_row == records.len() {
            notes.push(message!("line {line}: {text} is a header with no rows under it"));
        } else if !header_is_stated
            && header.count(CellKind::Number) > 0
            && !header.cells[0].text.is_empty()
        {
            notes.push(message!(
                "line {line}: taking {text} for the header",
                overridden_by(Setting::Header)
            ));
        }
    }
    notes
}
