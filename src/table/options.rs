//! Options for reading a table, for what the file itself does not say.

use anyhow::{Result, bail};

use super::ColumnList;
use super::columns::PlacedColumn;

/// The user's statements about a format. An option that is `None` is detected from the file.
#[derive(Clone, Default)]
pub(crate) struct FormatOptions {
    pub(crate) delimiter: Option<Delimiter>,
    pub(crate) decimal: Option<DecimalMark>,
    /// If true, the first line that is not a comment holds the names of the columns.
    pub(crate) header: Option<bool>,
    /// If false, lines that start with `#` or `%` are rows like any other.
    pub(crate) comments: Option<bool>,
    /// The number of lines to skip at the start of each text.
    pub(crate) skip: usize,
    /// The array to take from an `.npz` archive.
    pub(crate) array: Option<String>,
    /// If true, a text is read as one column of numbers in any layout, not as a table.
    pub(crate) is_list: bool,
    /// If true, a line of nothing but delimiters is a row of missing values.
    pub(crate) takes_empty_rows: bool,
    /// If true, a first line that could be a title or a row of missing values is read as a row,
    /// because the output must have a line for each row.
    pub(crate) takes_blank_first_rows: bool,
}

/// The columns that a table is to give, by their indices, and how to check their values.
#[derive(Clone, Default)]
pub(crate) struct ColumnProjection {
    /// The columns that are read as numbers.
    pub(crate) picked: Vec<usize>,
    /// The columns that are copied to the output as they are.
    pub(crate) kept: Vec<PlacedColumn>,
    /// The picked columns that hold weights.
    pub(crate) weights: Vec<usize>,
    /// How many of the last picked columns are only looked at, and give NaN for any text.
    pub(crate) unchecked: usize,
    /// The user's choice of columns, if it is by name, so that it can be applied again when a
    /// PLUMED restart changes the fields.
    pub(crate) names: Option<ColumnList>,
    pub(crate) are_coordinates: bool,
    /// If true, a value that cannot be a coordinate is refused as soon as it is parsed.
    pub(crate) is_strict: bool,
    pub(crate) uses_declared_periods: bool,
    /// If true, a message may advise keeping a column of text.
    pub(crate) offers_keep: bool,
}

impl ColumnProjection {
    /// Gives these columns, and refuses nothing in them.
    pub(super) fn looking_at(columns: &[usize]) -> Self {
        Self { picked: columns.to_vec(), unchecked: columns.len(), ..Self::default() }
    }

    pub(super) fn checked(&self) -> &[usize] {
        &self.picked[..self.picked.len() - self.unchecked]
    }
}

/// The position of one input among those that are stacked as rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub(crate) rows_before: u64,
    /// The largest number of rows to read from this input.
    pub(crate) most_rows: usize,
    /// True if no other file is affected by a row range that ends in this input. Only then may an
    /// error suggest such a range.
    pub(crate) is_last: bool,
    /// True if the last rows are read, but may not be used.
    pub(crate) may_stop_early: bool,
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
