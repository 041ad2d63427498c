//! What a user can tell the reader, where the file itself does not say.

use std::f64::consts::PI;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Error, Result, bail};

use super::matching::Pattern;
use super::{ColumnList, WeightSource};
use crate::control::Control;
use crate::points::{MAX_MAGNITUDE, Metric, RowRange, Scaler};

/// `None` means: find out from the file.
#[derive(Clone, Default)]
pub(crate) struct ReadOptions {
    pub(crate) columns: Option<ColumnList>,
    pub(crate) drop: Option<ColumnList>,
    pub(crate) keep: Option<Keep>,
    pub(crate) side: Role,
    /// Of the stacked inputs. Nothing past its end is read.
    pub(crate) rows: RowRange,
    /// Whether a row with a missing coordinate is left out, and not refused.
    pub(crate) skips_missing: bool,
    /// Whether the caller judges the values itself.
    pub(crate) takes_any_value: bool,
    pub(crate) schema: Schema,
    pub(crate) weight_source: WeightSource,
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
    /// One period, or one per selected column, in place of the declared ones. 0 is not periodic.
    pub(crate) periods: Option<Vec<f64>>,
    /// Memory that the work will take for each row, besides an index, if the rows are to get one.
    pub(crate) work_bytes: Option<usize>,
    /// Gets the notes on what was decided.
    pub(crate) control: Control,
}

impl ReadOptions {
    /// Leaves no column out.
    pub(crate) fn every_column(control: &Control) -> Self {
        Self { columns: "1-".parse().ok(), control: control.clone(), ..Self::default() }
    }

    /// Whether the user has a hand in which columns are the coordinates.
    pub(crate) fn chooses_columns(&self) -> bool {
        self.columns.is_some() || self.drop.is_some() || matches!(self.keep, Some(Keep::Only(_)))
    }

    /// Only the neighbour commands, which say what their work takes, can keep columns.
    pub(super) fn offers_keep(&self) -> bool {
        self.work_bytes.is_some()
    }

    pub(super) fn metric(&self) -> Metric {
        match &self.schema {
            Schema::None => Metric::Euclidean,
            Schema::Fit { metric, .. } => *metric,
            Schema::Like(pattern) => pattern.transform.metric,
        }
    }
}

/// The columns to copy to the output.
#[derive(Clone, Debug)]
pub(crate) enum Keep {
    All,
    /// They are no coordinates then, unless chosen as such.
    Only(ColumnList),
}

impl FromStr for Keep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "all" { Ok(Self::All) } else { text.parse().map(Self::Only) }
    }
}

/// Which of two tables that are read with the same options.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Role {
    #[default]
    Only,
    /// It gets no output, and so need not have the columns to keep.
    Reference,
    /// It need not have the columns to drop.
    Query,
}

/// What becomes of coordinates once they are read.
#[derive(Clone, Default)]
pub(crate) enum Schema {
    /// For callers that offer no metric and no scale.
    #[default]
    None,
    Fit {
        metric: Metric,
        scaler: Option<Scaler>,
    },
    /// The columns, the periods, the metric and the scale of other rows.
    Like(Arc<Pattern>),
}

/// Where an input lies among the stacked ones.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) rows_before: u64,
    /// No more are to be read of it.
    pub(super) most_rows: usize,
    /// Whether a range of rows that ends within it takes nothing from any other file.
    pub(super) is_last: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Delimiter {
    /// Any run of spaces and tabs.
    Blanks,
    Byte(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DecimalMark {
    Point,
    Comma,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// No time or bookkeeping unless asked for.
    Coordinates,
    Values,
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

/// Reads a period such as `360`, `pi` or `2pi`.
pub(crate) fn parse_period(text: &str) -> Result<f64> {
    match parse_angle(text) {
        Some(period) if (0.0..=MAX_MAGNITUDE).contains(&period) => Ok(period.abs()),
        _ => bail!("a period is a number from 0 (not periodic) to 1e150, or pi, or 2pi"),
    }
}

/// Reads a number or a multiple of pi: `-pi`, `2pi`, `0.5*pi`, `pi/2`.
pub(super) fn parse_angle(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let Some((factor, divisor)) = text.split_once("pi") else { return text.parse().ok() };
    let factor = match factor {
        "" | "+" => 1.0,
        "-" => -1.0,
        _ => factor.strip_suffix('*').unwrap_or(factor).parse().ok()?,
    };
    let divisor = if divisor.is_empty() { 1.0 } else { divisor.strip_prefix('/')?.parse().ok()? };
    Some(factor * PI / divisor)
}
