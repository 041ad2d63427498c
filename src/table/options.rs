//! What the reader of a format is told, where the file itself does not say.

use anyhow::{Result, bail};

use super::ColumnList;
use super::columns::PlacedColumn;

/// `None` means: find out from the file.
#[derive(Clone, Default)]
pub(crate) struct FormatOptions {
    pub(crate) delimiter: Option<Delimiter>,
    pub(crate) decimal: Option<DecimalMark>,
    /// Whether the first line that is not a comment holds the names of the columns.
    pub(crate) header: Option<bool>,
    /// Whether lines that start with `#` or `%` are rows like any other.
    pub(crate) no_comments: bool,
    /// Lines to pass over at the start of each text.
    pub(crate) skip: usize,
    /// The array to take from an `.npz` archive.
    pub(crate) array: Option<String>,
    /// Whether a text is one column of numbers in any layout, and no table.
    pub(crate) is_list: bool,
    /// Whether a line of nothing but delimiters is a row of missing values.
    pub(crate) takes_empty_rows: bool,
    /// Whether a first row is taken to hold missing values if it could also be a title, because
    /// the output must have a line for each row.
    pub(crate) takes_blank_first_rows: bool,
}

/// The columns that a table is to give, by their indices, and what is needed to judge them.
#[derive(Clone, Default)]
pub(crate) struct ColumnProjection {
    /// These are read as numbers.
    pub(crate) picked: Vec<usize>,
    /// These are copied as they are.
    pub(crate) kept: Vec<PlacedColumn>,
    /// The picked column that holds weights.
    pub(crate) weight: Option<usize>,
    /// The user's choice, if it is by name. It is followed where PLUMED changes its fields.
    pub(crate) names: Option<ColumnList>,
    pub(crate) are_coordinates: bool,
    /// Whether a value that is no coordinate is refused as soon as it is parsed.
    pub(crate) is_strict: bool,
    pub(crate) uses_declared_periods: bool,
    /// Whether a message may advise keeping a column of text.
    pub(crate) offers_keep: bool,
}

/// Where an input lies among the stacked ones.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub(crate) rows_before: u64,
    /// No more are to be read of it.
    pub(crate) most_rows: usize,
    /// Whether a range of rows that ends within it takes nothing from any other file.
    pub(crate) is_last: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Delimiter {
    /// Any run of spaces and tabs.
    #[default]
    Blanks,
    Byte(u8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum DecimalMark {
    #[default]
    Point,
    Comma,
}

pub(crate) fn parse_delimiter(text: &str) -> Result<Delimiter> {
    Ok(match text.as_bytes() {
        b"space" | b" " => Delimiter::Blanks,
        b"tab" | b"\t" | b"\\t" => Delimiter::Byte(b'\t'),
        b"comma" => Delimiter::Byte(b','),
        b"semicolon" => Delimiter::Byte(b';'),
        &[byte] if byte.is_ascii_punctuation() && !b"\"#+-.".contains(&byte) => {
            Delimiter::Byte(byte)
        }
        _ => bail!(
            "give space, tab, comma, semicolon, or one punctuation mark other than \" # + - ."
        ),
    })
}

pub(crate) fn parse_decimal(text: &str) -> Result<DecimalMark> {
    match text {
        "point" | "dot" | "." => Ok(DecimalMark::Point),
        "comma" | "," => Ok(DecimalMark::Comma),
        _ => bail!("give point or comma"),
    }
}
