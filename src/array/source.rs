//! The rows that a command works on, and the columns that its formulas make of them.

use anyhow::Result;

use super::expression::{Expressions, Formulas};
use super::piece::Piece;
use crate::points::RowRange;

/// Gives rows of a fixed width, in order.
pub(crate) trait Feed {
    /// Appends up to `rows` rows, and says how many: fewer only at the end.
    fn read(&mut self, rows: usize, values: &mut Vec<f64>) -> Result<usize>;
}

/// The columns that a command works on: the results of its formulas, if it has any.
pub(crate) struct Columns {
    pub(super) formulas: Option<Formulas>,
    pub(crate) names: Vec<String>,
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
    pub(crate) columns: Columns,
    pub(super) rows: Rows,
}

impl Source {
    /// `feed` gives rows of `width` values, which have these `numbers` in the input.
    pub(crate) fn new(
        columns: Columns,
        feed: impl Feed + 'static,
        width: usize,
        numbers: RowRange,
    ) -> Self {
        Self { columns, rows: Rows { feed: Box::new(feed), width, numbers, given: 0 } }
    }
}

impl Columns {
    pub(crate) fn new(
        expressions: Option<&Expressions>,
        names: Vec<String>,
        positions: Vec<usize>,
        layers: usize,
    ) -> Result<Self> {
        let Some(expressions) = expressions else {
            return Ok(Self { formulas: None, names, positions, layers });
        };
        let (formulas, names) = Formulas::bind(expressions, &names)?;
        let positions = match expressions {
            Expressions::List(list) => (1..=list.len()).collect(),
            Expressions::Each(_) => positions,
        };
        Ok(Self { formulas: Some(formulas), names, positions, layers })
    }

    /// Lists the input's columns that are used, if some are not, and from now on expects only those.
    pub(crate) fn narrow(&mut self) -> Option<Vec<usize>> {
        self.formulas.as_mut()?.narrow()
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
