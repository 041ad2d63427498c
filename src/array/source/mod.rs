//! Streams the rows that a command works on, from files that are stacked or stand side by side.

mod feed;
mod piece;
mod row_range;
mod shards;
mod side_by_side;
mod spool;

use std::path::PathBuf;

use anyhow::Result;

use super::expression::{Expressions, Formulas};
use crate::table::{ReadOptions, RowReader};
use feed::{Cells, Feed, ReaderFeed};
pub(super) use piece::Piece;
pub(crate) use row_range::RowRange;
use side_by_side::SideBySide;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    Stacked,
    /// One column: the diagonal that lies this far above the main one, of the stacked inputs.
    Diagonal(i64),
    Pasted,
    /// Equally shaped files, cell on cell.
    Layered,
    /// The same, and if any file is a shard they must be a whole set.
    Shards,
}

pub(crate) struct Request {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) options: ReadOptions,
    pub(crate) rows: RowRange,
    pub(crate) layout: Layout,
    pub(crate) expressions: Option<Expressions>,
    pub(crate) refuse_missing: bool,
}

/// The columns that a command works on: the results of its formulas, if it has any.
pub(super) struct Columns {
    pub(super) formulas: Option<Formulas>,
    pub(super) names: Vec<String>,
    /// What users call each by: its position in the file, or among the expressions.
    pub(super) positions: Vec<usize>,
    /// How many times they stand in a row, once for each file that is layered.
    pub(super) layers: usize,
}

/// The rows as they are read, before any formula.
pub(super) struct Rows {
    feed: Box<dyn Feed>,
    pub(super) width: usize,
    pub(super) numbers: RowRange,
    given: u64,
}

pub(crate) struct Source {
    pub(super) columns: Columns,
    pub(super) rows: Rows,
    is_shards: bool,
}

impl Source {
    pub(crate) fn open(request: &Request) -> Result<Self> {
        match request.layout {
            Layout::Stacked | Layout::Diagonal(_) => Self::stacked(request),
            Layout::Pasted | Layout::Layered | Layout::Shards => Self::side_by_side(request),
        }
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.columns.names
    }

    pub(crate) fn is_shards(&self) -> bool {
        self.is_shards
    }

    fn stacked(request: &Request) -> Result<Self> {
        let mut reader = RowReader::open(&request.paths, &request.options)?;
        let (mut names, mut positions) = (reader.names(), reader.positions());
        let (mut numbers, mut cells) = (request.rows, Cells::All);
        if let Layout::Diagonal(offset) = request.layout {
            let first_column = offset.clamp(0, names.len() as i64) as usize;
            numbers =
                numbers.part(offset.min(0).unsigned_abs(), (names.len() - first_column) as u64);
            cells = Cells::Diagonal { first_column };
            (names, positions) = (vec!["diagonal".into()], vec![1]);
        }
        let mut width = names.len();
        let mut columns = Columns::new(request, names, positions, 1)?;
        if let Some(used) = columns.formulas.as_mut().and_then(Formulas::narrow) {
            width = used.len();
            reader.keep(used);
        }
        let feed = Box::new(ReaderFeed::new(reader, numbers, cells, request.refuse_missing));
        Ok(Self { columns, rows: Rows { feed, width, numbers, given: 0 }, is_shards: false })
    }

    fn side_by_side(request: &Request) -> Result<Self> {
        let files = SideBySide::open(request)?;
        let (members, width) = (&files.members, files.width());
        let marks = members.iter().map(|file| (file.name.as_str(), file.first_comment.as_deref()));
        let is_shards = request.layout == Layout::Shards && shards::check(marks)?;
        let columns = if request.layout == Layout::Pasted {
            let names = members.iter().flat_map(|file| file.columns.clone()).collect();
            Columns::new(request, names, (1..=width).collect(), 1)?
        } else {
            files.ensure_equal_widths()?;
            let first = &members[0];
            Columns::new(request, first.columns.clone(), first.positions.clone(), members.len())?
        };
        let rows = Rows { feed: Box::new(files), width, numbers: request.rows, given: 0 };
        Ok(Self { columns, rows, is_shards })
    }
}

impl Columns {
    fn new(
        request: &Request,
        names: Vec<String>,
        positions: Vec<usize>,
        layers: usize,
    ) -> Result<Self> {
        let Some(expressions) = &request.expressions else {
            return Ok(Self { formulas: None, names, positions, layers });
        };
        let (formulas, names) = Formulas::bind(expressions, &names)?;
        let positions = match expressions {
            Expressions::List(list) => (1..=list.len()).collect(),
            Expressions::Each(_) => positions,
        };
        Ok(Self { formulas: Some(formulas), names, positions, layers })
    }

    pub(super) fn len(&self) -> usize {
        self.names.len()
    }

    pub(super) fn values<'a>(&self, piece: &'a Piece) -> std::borrow::Cow<'a, [f64]> {
        match &self.formulas {
            Some(formulas) => formulas.evaluate(piece).into(),
            None => piece.values().into(),
        }
    }
}

impl Rows {
    /// The next `rows` rows, or those that are left.
    pub(super) fn next(&mut self, rows: usize) -> Result<Option<Piece>> {
        const MOST_RESERVED: usize = 1 << 22;
        let mut values = Vec::with_capacity(rows.saturating_mul(self.width).min(MOST_RESERVED));
        let count = self.feed.read(rows, &mut values)?;
        let piece = (count > 0).then(|| Piece::new(values, self.width, self.given, self.numbers));
        self.given += count as u64;
        Ok(piece)
    }
}
