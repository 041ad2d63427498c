//! Reduces all values, each column, each row or each cell, to any mix of statistics in one pass.

mod circular;
mod opencl;
mod shape;
mod summary;
mod task;

use anyhow::Result;

use super::Angles;
use super::runner::Runner;
use super::source::{Columns, Source};
use super::{Missing, Sink, as_rows};
use crate::points::RowRange;
use shape::SeriesShape;
use summary::{Needs, Summary};
use task::{PieceResult, Summarise};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Sum,
    Count,
    Mean,
    Var,
    Std,
    Min,
    Max,
    Argmin,
    Argmax,
    Prod,
    Norm1,
    Norm2,
    Norminf,
}

impl Operation {
    pub(crate) const ALL: [Self; 13] = {
        use Operation::*;
        [Sum, Count, Mean, Var, Std, Min, Max, Argmin, Argmax, Prod, Norm1, Norm2, Norminf]
    };

    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The header of a result with a block of columns for each of `operations`.
pub(crate) fn block_names(operations: &[Operation], columns: &[String]) -> Vec<String> {
    let block = |op: String| columns.iter().map(move |column| format!("{op}({column})"));
    operations.iter().flat_map(|operation| block(operation.name())).collect()
}

/// What gets a result of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Per {
    All,
    Column,
    Row,
    /// Needs a layered source.
    Cell,
}

impl Per {
    fn spans_rows(self) -> bool {
        matches!(self, Self::All | Self::Column)
    }
}

type Line = Vec<f64>;

pub(crate) struct Reduction {
    pub(crate) operations: Vec<Operation>,
    pub(crate) per: Per,
    /// What `var` and `std` take from the count before they divide.
    pub(crate) ddof: u64,
    pub(crate) missing: Missing,
    /// The periods, if they change any of the operations.
    pub(crate) angles: Option<Angles>,
}

impl Reduction {
    /// Per row or cell, `sink` gets a row for each row of the input, with a block of columns for
    /// each operation, and nothing is returned. Otherwise this returns a line for each operation:
    /// a number per column, or a single one, or the row and column of a matrix's extreme.
    pub(crate) fn run(&self, source: Source, runner: &mut Runner, sink: Sink) -> Result<Vec<Line>> {
        let (lines, missing) = match &self.angles {
            Some(angles) => self.on_angles(angles, source, runner, sink),
            None => self.on_lines(source, runner, sink),
        }?;
        self.missing.report(missing, &runner.control);
        Ok(lines)
    }

    /// Also gives how many values were missing.
    fn on_lines(
        &self,
        source: Source,
        runner: &mut Runner,
        sink: Sink,
    ) -> Result<(Vec<Line>, u64)> {
        let Source { columns, mut rows, .. } = source;
        let answers = Answers { reduction: self, columns: &columns, rows: rows.numbers };
        let needs = Needs::of(&self.operations);
        let task = Summarise { answers: &answers, needs, tuning: runner.engine.tuning };

        let series = SeriesShape::new(self.per, 1, &columns).series();
        let width = series * self.operations.len();
        let (open_series, result_values) = match self.per.spans_rows() {
            true => (series, 0),
            false => (0, width.max(series * opencl::partial_words(needs))),
        };
        let input_values = rows.width.max(columns.len() * columns.layers);
        let chunk_rows = runner.chunk_rows(input_values.max(result_values));

        let mut totals = vec![Summary::default(); open_series];
        let mut missing = 0;
        let gather = |outcome| match outcome {
            PieceResult::Open(summaries, offset) => {
                totals.iter_mut().zip(&summaries).for_each(|(total, s)| total.append(s, offset));
                Ok(())
            }
            PieceResult::Closed { values, missing: more } => {
                missing += more;
                sink(as_rows(&values, width))
            }
        };
        runner.run(&task, || rows.next(chunk_rows), gather)?;
        missing += totals.iter().map(|total| total.missing).sum::<u64>();
        let operations = self.operations.iter().filter(|_| !totals.is_empty());
        Ok((operations.map(|&operation| answers.line(operation, &totals)).collect(), missing))
    }
}

/// Turns summaries into the numbers that were asked for.
struct Answers<'a> {
    reduction: &'a Reduction,
    columns: &'a Columns,
    rows: RowRange,
}

impl Answers<'_> {
    fn line(&self, operation: Operation, totals: &[Summary]) -> Vec<f64> {
        let mut line: Vec<_> = totals.iter().map(|total| self.value(operation, total)).collect();
        let width = self.columns.len() as u64;
        if self.reduction.per == Per::All && width > 1 {
            let at = match operation {
                Operation::Argmin => totals[0].least.at,
                Operation::Argmax => totals[0].most.at,
                _ => return line,
            };
            let column = self.columns.positions[(at % width) as usize] as f64;
            line.push(if line[0].is_nan() { f64::NAN } else { column });
        }
        line
    }

    fn value(&self, operation: Operation, summary: &Summary) -> f64 {
        let Reduction { ddof, missing, .. } = *self.reduction;
        let Summary { count, least, most, .. } = *summary;
        let propagated = if missing == Missing::Propagate { summary.missing } else { 0 };
        let nans = summary.computed_nans + propagated;
        match operation {
            Operation::Count => (count + nans) as f64,
            _ if nans > 0 => f64::NAN,
            Operation::Sum => summary.sum.rounded(),
            Operation::Prod => summary.product.value(),
            Operation::Norm1 => summary.magnitudes.rounded(),
            Operation::Norm2 => summary.squares.root(),
            Operation::Norminf if count == 0 => 0.0,
            _ if count == 0 => f64::NAN,
            Operation::Norminf => least.value.abs().max(most.value.abs()),
            Operation::Mean => summary.sum.mean(count),
            Operation::Var => summary.spread.variance(count, ddof),
            Operation::Std => summary.spread.variance(count, ddof).sqrt(),
            Operation::Min => least.value,
            Operation::Max => most.value,
            Operation::Argmin => self.place(least.at),
            Operation::Argmax => self.place(most.at),
        }
    }

    /// What users call the value at this index of a series: its row, its column, or its file.
    fn place(&self, at: u64) -> f64 {
        (match self.reduction.per {
            Per::All => self.rows.number(at / self.columns.len() as u64),
            Per::Column => self.rows.number(at),
            Per::Row => self.columns.positions[at as usize] as u64,
            Per::Cell => at + 1,
        }) as f64
    }
}
