//! The result of parsing a format's header, and the helpers that the formats share.

use anyhow::{Context, Result};

use crate::table::columns::{Column, ColumnRole};
use crate::table::text::number::Marks;
use crate::table::text::syntax::{BYTE_ORDER_MARK, Dialect, LineKind};

#[derive(Default)]
pub(crate) struct FormatHeader {
    pub(crate) lines: usize,
    pub(crate) rows: usize,
    pub(crate) columns: Vec<Column>,
    /// The width of a number, in a file whose fields have fixed places.
    pub(crate) field_width: Option<usize>,
    pub(crate) trailer: Trailer,
    /// The line of a periodic box whose edges are not along the axes.
    pub(crate) skewed_box: Option<usize>,
}

/// The content that may follow the rows.
#[derive(Clone, Copy, Default)]
pub(crate) enum Trailer {
    #[default]
    Nothing,
    Anything,
    /// Further frames, after some lines that belong to this one.
    Frames {
        after: usize,
    },
}

pub(super) fn text_of(line: &[u8]) -> String {
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    String::from_utf8_lossy(line.trim_ascii_end()).into_owned()
}

/// The lines that are neither blank nor comments, with their line numbers.
pub(super) fn content(head: &[String]) -> impl Iterator<Item = (usize, &str)> {
    let is_content = |line: &&str| Dialect::Plain.classify(line.as_bytes()) == LineKind::Content;
    (1..).zip(head.iter().map(|line| line.trim())).filter(move |(_, line)| is_content(line))
}

pub(super) fn count_on(line: usize, text: &str) -> Result<usize> {
    let count = text.trim().parse().ok();
    count.with_context(|| format!("line {line}: the count is no whole number\n  Mend the line"))
}

pub(super) fn is_number(word: &str) -> bool {
    Marks::POINT.reads(word.as_bytes())
}

/// A column of a point cloud or of atoms. Only `x`, `y` and `z` are coordinates.
pub(super) fn point_column(name: &str) -> Column {
    let role =
        if ["x", "y", "z"].contains(&name) { ColumnRole::Data } else { ColumnRole::Attribute };
    Column { role, ..Column::named(name) }
}
