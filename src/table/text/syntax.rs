//! Tells comments from rows, and splits a row into cells. This is the general, slower path.

use memchr::{memchr, memchr_iter, memchr2};

use super::number::{Marks, joined_field_length};
use crate::points::MAX_COLUMNS;
use crate::table::Delimiter;

pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// A spreadsheet puts these in a cell whose formula fails, so their `#` starts no comment.
const ERROR_CELLS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Dialect {
    #[default]
    Plain,
    /// A plain table in which no line is a comment.
    Bare,
    /// Colvars writes a vector as `( a , b , c )`.
    Colvars,
    Plumed,
    Xvg,
    Arff,
    /// A Wavefront mesh, of which only the vertices are rows.
    Obj,
    /// Words between blanks, with no comments and no quotes, as under a format's own header.
    Verbatim,
    /// The fixed fields of a `.gro` file, whose numbers are this wide.
    Gro(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LineKind {
    Blank,
    Comment,
    /// PLUMED's `#! FIELDS`.
    Fields,
    /// The `&` of an `.xvg` file.
    SetEnd,
    Content,
}

impl Dialect {
    pub(super) fn is_plain(self) -> bool {
        matches!(self, Self::Plain | Self::Bare)
    }

    pub(super) fn classify(self, line: &[u8]) -> LineKind {
        match trim(line) {
            // DOS ends a file with Ctrl-Z.
            [] | [0x1a] => LineKind::Blank,
            _ if matches!(self, Self::Bare | Self::Verbatim | Self::Gro(_)) => LineKind::Content,
            b"&" => LineKind::SetEnd,
            // Grace starts each set with this, and cpptraj leaves out the `&` before it.
            line if self == Self::Xvg && line.starts_with(b"@target") => LineKind::SetEnd,
            line if line.starts_with(b"#! FIELDS") => LineKind::Fields,
            line if starts_comment(line) || line.starts_with(b"```") => LineKind::Comment,
            [b'%'] | [b'%', b' ' | b'%', ..] => LineKind::Comment,
            [b'%' | b'@', ..] if matches!(self, Self::Xvg | Self::Arff) => LineKind::Comment,
            line if self == Self::Obj && !matches!(line, [b'v', b' ' | b'\t', ..]) => {
                LineKind::Comment
            }
            _ => LineKind::Content,
        }
    }
}

fn starts_comment(text: &[u8]) -> bool {
    text.starts_with(b"#") && !ERROR_CELLS.iter().any(|cell| text.starts_with(cell.as_bytes()))
}

/// Takes off blanks, no-break spaces, and the byte-order mark that `cat` may leave on any line.
pub(super) fn trim(mut text: &[u8]) -> &[u8] {
    loop {
        text = match text.trim_ascii() {
            [0xc2, 0xa0, rest @ ..] | [rest @ .., 0xc2, 0xa0] | [0xef, 0xbb, 0xbf, rest @ ..] => {
                rest
            }
            trimmed => return trimmed,
        };
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TextCell<'a> {
    /// The text of the cell, trimmed and without its quotes.
    pub(super) text: &'a [u8],
    pub(super) quoted: bool,
    /// The text of the cell with any blanks inside its quotes, for copying it exactly.
    whole: &'a [u8],
}

impl<'a> TextCell<'a> {
    pub(super) fn bare(text: &'a [u8]) -> Self {
        let text = trim(text);
        Self { text, quoted: false, whole: text }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty() && !self.quoted
    }

    /// Appends what the cell holds, byte for byte.
    pub(super) fn push_to(self, text: &mut Vec<u8>) {
        let mut rest = self.whole;
        while let Some(at) = memchr::memmem::find(rest, b"\"\"").filter(|_| self.quoted) {
            text.extend_from_slice(&rest[..=at]);
            rest = &rest[at + 2..];
        }
        text.extend_from_slice(rest);
    }

    pub(super) fn to_text(self) -> String {
        let text = String::from_utf8_lossy(self.text);
        if self.quoted { text.replace("\"\"", "\"") } else { text.into_owned() }
    }
}

/// The number of cells, not counting empty ones at the end.
pub(super) fn filled_width(cells: &[TextCell]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Syntax {
    pub(super) dialect: Dialect,
    pub(super) delimiter: Delimiter,
    pub(super) marks: Marks,
    /// The decimals of every number, in a file of fixed fields.
    pub(super) fixed_decimals: Option<usize>,
}

enum Quoted<'a> {
    /// The quoted cell, and the offset just after its closing quote.
    Closed(TextCell<'a>, usize),
    Open,
    No,
}

impl Syntax {
    pub(super) fn new(dialect: Dialect, delimiter: Delimiter) -> Self {
        Self { dialect, delimiter, marks: Marks::POINT, fixed_decimals: None }
    }

    /// True if a byte may stand around a cell without being part of it.
    pub(super) fn is_padding(&self, byte: u8) -> bool {
        match byte {
            b' ' | b'\t' | b'\r' => self.delimiter != Delimiter::Byte(byte),
            b'(' | b',' | b')' => self.dialect == Dialect::Colvars,
            _ => false,
        }
    }

    /// True if the line is a row of `width` cells that are all empty.
    pub(super) fn is_empty_row(&self, line: &[u8], width: usize, has_header: bool) -> bool {
        let is_delimiter = |byte: &&u8| self.delimiter == Delimiter::Byte(**byte);
        line.iter().all(|byte| byte.is_ascii_whitespace() || is_delimiter(&byte))
            && line.iter().filter(is_delimiter).count() + 1 >= width
            && (width > 1 || has_header)
    }

    pub(super) fn is_quote(&self, byte: u8) -> bool {
        byte == b'"' || byte == b'\'' && self.dialect == Dialect::Arff
    }

    /// Splits the row that `text` starts with, and returns its length with the line feed. Quotes
    /// may hold line feeds; `None` means that the text ends inside them.
    pub(super) fn split<'a>(&self, text: &'a [u8], cells: &mut Vec<TextCell<'a>>) -> Option<usize> {
        cells.clear();
        let start = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        if let Delimiter::Byte(delimiter) = self.delimiter {
            return self.split_at(delimiter, text, start, cells);
        }
        let line = first_line(text);
        match self.dialect {
            Dialect::Verbatim => {
                let words = line.split(|&byte| byte == b'\n' || self.is_padding(byte));
                for whole in words.filter(|word| !word.is_empty()) {
                    push(cells, TextCell { text: whole, quoted: false, whole });
                }
            }
            Dialect::Gro(width) => {
                let (labels, numbers) = line.split_at(line.len().min(20));
                let fields = labels.chunks(5).chain(numbers.trim_ascii_end().chunks(width));
                fields.for_each(|field| push(cells, TextCell::bare(field)));
            }
            _ => self.split_at_blanks(line, start, cells),
        }
        Some(line.len())
    }

    fn skip_padding(&self, text: &[u8], at: usize) -> usize {
        at + text[at..].iter().take_while(|&&byte| self.is_padding(byte)).count()
    }

    fn split_at<'a>(
        &self,
        delimiter: u8,
        text: &'a [u8],
        mut at: usize,
        cells: &mut Vec<TextCell<'a>>,
    ) -> Option<usize> {
        loop {
            at = self.skip_padding(text, at);
            let (cell, end) = match self.quoted(text, at) {
                Quoted::Closed(cell, end) => (cell, self.skip_padding(text, end)),
                Quoted::Open => return None,
                Quoted::No => {
                    let end = memchr2(delimiter, b'\n', &text[at..]).map_or(text.len(), |n| at + n);
                    if let Some(number) = self.before_comment(&text[at..end]) {
                        (TextCell::bare(number), at + first_line(&text[at..]).len() - 1)
                    } else {
                        (TextCell::bare(&text[at..end]), end)
                    }
                }
            };
            push(cells, cell);
            at = text.len().min(end + 1);
            if text.get(end) != Some(&delimiter) {
                return Some(at);
            }
        }
    }

    /// The number in `3.5 # a remark`. In a cell of text, a `#` is text.
    fn before_comment<'a>(&self, cell: &'a [u8]) -> Option<&'a [u8]> {
        let before = &cell[..memchr(b'#', cell).filter(|_| self.dialect != Dialect::Bare)?];
        (before.last()?.is_ascii_whitespace() && self.marks.reads(trim(before))).then_some(before)
    }

    fn split_at_blanks<'a>(&self, line: &'a [u8], mut at: usize, cells: &mut Vec<TextCell<'a>>) {
        loop {
            at = self.skip_padding(line, at);
            let rest = &line[at..];
            if matches!(rest, [] | [b'\n'])
                || (starts_comment(rest) && self.dialect != Dialect::Bare)
            {
                return;
            }
            if let Quoted::Closed(cell, end) = self.quoted(line, at) {
                push(cells, cell);
                at = end;
            } else {
                let length =
                    rest.iter().take_while(|&&b| b != b'\n' && !self.is_padding(b)).count();
                self.push_word(&rest[..length], cells);
                at += length;
            }
        }
    }

    /// Pushes the numbers of fixed fields that touch one by one, and any other word whole.
    fn push_word<'a>(&self, word: &'a [u8], cells: &mut Vec<TextCell<'a>>) {
        let before = cells.len();
        let mut rest = word;
        while let Some(length) = joined_field_length(rest, self.fixed_decimals) {
            let (number, after) = rest.split_at(length);
            let is_first = rest.len() == word.len();
            // The point keeps dates and ranges, such as 2024-01-02, in one piece.
            let is_field = || (is_first || number.contains(&b'.')) && Marks::POINT.reads(number);
            if (is_first && after.is_empty()) || !is_field() {
                break;
            }
            push(cells, TextCell::bare(number));
            rest = after;
        }
        if !rest.is_empty() {
            cells.truncate(before);
            push(cells, TextCell::bare(word));
        }
    }

    /// Reads a quoted cell at `open`. Quotes count only around a whole cell: the one in `5" nail`
    /// or `"a"b` is text.
    fn quoted<'a>(&self, text: &'a [u8], open: usize) -> Quoted<'a> {
        let Some(&quote) = text.get(open).filter(|&&byte| self.is_quote(byte)) else {
            return Quoted::No;
        };
        let mut end = open + 1;
        loop {
            let Some(distance) = memchr(quote, &text[end..]) else { return Quoted::Open };
            end += distance + 1;
            if self.dialect == Dialect::Arff && text[end - 2] == b'\\' {
                continue;
            } else if text.get(end) != Some(&quote) {
                break;
            }
            end += 1;
        }
        let after = self.skip_padding(text, end);
        let ends_cell = match (text.get(after), self.delimiter) {
            (None | Some(b'\n'), _) => true,
            (Some(&byte), Delimiter::Byte(delimiter)) => byte == delimiter,
            (Some(_), Delimiter::Blanks) => after > end,
        };
        let whole = &text[open + 1..end - 1];
        let cell = TextCell { text: trim(whole), quoted: true, whole };
        if ends_cell { Quoted::Closed(cell, end) } else { Quoted::No }
    }
}

/// Adds a cell, but only up to one past the limit, which is enough to refuse the row.
fn push<'a>(cells: &mut Vec<TextCell<'a>>, cell: TextCell<'a>) {
    if cells.len() <= MAX_COLUMNS {
        cells.push(cell);
    }
}

/// The first line of `text`, with its line feed.
pub(super) fn first_line(text: &[u8]) -> &[u8] {
    &text[..memchr(b'\n', text).map_or(text.len(), |end| end + 1)]
}

pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let mut rest = text;
    std::iter::from_fn(move || {
        let line = first_line(rest);
        rest = &rest[line.len()..];
        (!line.is_empty()).then_some(line)
    })
}

pub(super) fn count_lines(text: &[u8]) -> usize {
    memchr_iter(b'\n', text).count()
}
