//! Which columns and rows to read, and what to make of them.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Error, Result};

use super::Schema;
use crate::control::{Control, Note, Setting, message, note};
use crate::points::RowRange;
use crate::table::columns::{Column, quote};
use crate::table::{ColumnList, FormatOptions};

#[derive(Clone, Default)]
pub(crate) struct ReadOptions {
    pub(crate) format: FormatOptions,
    pub(crate) columns: Option<ColumnList>,
    pub(crate) drop: Option<ColumnList>,
    pub(crate) keep: Option<Keep>,
    /// Whether a message may advise keeping a column.
    pub(crate) offers_keep: bool,
    /// Whether time, row names and bookkeeping are coordinates too.
    pub(crate) takes_every_column: bool,
    pub(crate) role: Role,
    /// The rows to use, counted through all inputs. Nothing past their end is read.
    pub(crate) rows: RowRange,
    /// Whether a row with a missing coordinate is left out, and not refused.
    pub(crate) skips_missing: bool,
    pub(crate) schema: Schema,
    pub(crate) weights: WeightSource,
    /// Memory that the work will take for each row, besides an index, if the rows are to get one.
    pub(crate) work_bytes: Option<usize>,
    /// The control gets the notes on what was decided.
    pub(crate) control: Control,
}

impl ReadOptions {
    pub(crate) fn new(control: &Control) -> Self {
        Self { control: control.clone(), ..Self::default() }
    }

    /// Whether the user has a hand in which columns are the coordinates.
    pub(crate) fn chooses_columns(&self) -> bool {
        self.columns.is_some() || self.drop.is_some() || matches!(self.keep, Some(Keep::Only(_)))
    }
}

/// The columns to copy to the output.
#[derive(Clone, Debug)]
pub(crate) enum Keep {
    All,
    /// The listed columns, which are no coordinates unless they are chosen as such too.
    Only(ColumnList),
}

impl FromStr for Keep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "all" { Ok(Self::All) } else { text.parse().map(Self::Only) }
    }
}

/// Which of two tables is being read, where both are read with the same options.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Role {
    #[default]
    Only,
    /// The reference rows get no output, and so need not have the columns to keep.
    Reference,
    /// The query rows need not have the columns to drop, and get no weights.
    Query,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// Coordinates that must be finite.
    Dataset,
    /// The same columns, whose values the caller judges.
    Coordinates,
    /// Every column, time and bookkeeping included.
    Values,
}

#[derive(Clone, Default)]
pub(crate) enum WeightSource {
    /// The caller has no use for weights.
    #[default]
    NotOffered,
    Unweighted,
    /// `source` names a column, or else a file. With a `kt`, it holds logarithms.
    By {
        source: String,
        kt: Option<f64>,
    },
}

impl WeightSource {
    /// The column that the weights are in, if they are in one.
    pub(super) fn column(&self, columns: &[Column]) -> Option<usize> {
        let Self::By { source, .. } = self else { return None };
        let found = source.parse::<ColumnList>().ok()?.resolve_present(columns);
        (found.len() == 1).then(|| found[0])
    }

    /// The file that the weights may be in.
    pub(crate) fn path(&self) -> Option<PathBuf> {
        let Self::By { source, .. } = self else { return None };
        Some(source.into())
    }

    /// The warning on a biased run that gets no weights.
    pub(super) fn hint(&self, columns: &[Column], file: &str) -> Option<Note> {
        let Self::Unweighted = self else { return None };
        let names = || columns.iter().filter_map(|column| column.name.as_deref());
        let best = ["logweight", ".rbias", ".bias"];
        let name = best.iter().find_map(|end| names().find(|name| name.ends_with(end)))?;
        let kt = match name {
            "logweight" => message!(""),
            _ => message!(" with ", Setting::Kt, " in its units"),
        };
        Some(note!(
            SuspectInput: "{file} has the column ", quote(name), ", so the run looks biased, and its populations are not the true ones",
            "\n  To reweight them, pass ", Setting::LogWeights.to(name.escape_debug()), kt
        ))
    }
}
