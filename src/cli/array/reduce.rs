//! `clustering reduce`

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ndarray::{Array2, ArrayView2};

use super::args::{CircleArgs, ExpressionArgs, Stream, StreamArgs};
use crate::array::reduce::{Operation, Per, Reduction, block_names};
use crate::dataset::{Arrangement, Shards, TimeUse};
use crate::points::Heading;
use crate::table::Field;

/// Compute sums, means, extremes, norms and more, in one pass
///
/// Prints one line for each operation; with --per row, one column. argmin and argmax give a row
/// (from 0); with --per row, a column (from 1); for a whole matrix, both.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clustering reduce --op mean,std --per column data.csv
  clustering reduce --op sum -e 'x*y' vectors.txt")]
pub(crate) struct ReduceCommand {
    /// What to compute, in this order
    #[arg(long = "op", value_name = "OP", required = true, value_delimiter = ',')]
    #[arg(value_parser = operation_parser())]
    operations: Vec<Operation>,
    /// What gets a result of its own
    #[arg(long, value_name = "WHAT", default_value = "all")]
    per: Per,
    /// var and std divide by the count less this: 1 for a sample, 0 for a population
    #[arg(long, value_name = "N", default_value_t = 1, allow_negative_numbers = true)]
    ddof: u64,
    /// Use only the main diagonal, or the Kth above it (below, if K is negative)
    #[arg(long, value_name = "K", conflicts_with = "paste")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "0")]
    diagonal: Option<i64>,
    #[command(flatten)]
    circles: CircleArgs,
    #[command(flatten)]
    expressions: ExpressionArgs,
    #[command(flatten)]
    stream: StreamArgs,
}

impl ReduceCommand {
    pub(crate) fn run(self) -> Result<()> {
        let arrangement =
            self.diagonal.map_or(self.expressions.arrangement(), Arrangement::Diagonal);
        let arrangement = match (self.per, arrangement) {
            (Per::Cell, Arrangement::Stacked) => Arrangement::Layered,
            (Per::Cell, _) => {
                bail!("--per cell takes whole files: leave out --paste or --diagonal")
            }
            _ => arrangement,
        };
        let stream = self.stream.open(
            arrangement,
            self.expressions.parse()?,
            time_use_of(self.per),
            self.circles.uses_declared(&self.operations),
        )?;
        if self.operations.iter().any(|own| matches!(own, Operation::Argmin | Operation::Argmax)) {
            self.stream.ensure_rows_are_numbered()?;
        }
        let angles = self.circles.of(&stream.source.columns, &self.operations)?;
        let Self { operations, per, ddof, .. } = self;
        let reduction = Reduction { operations, per, ddof, missing: self.stream.missing(), angles };
        write_reduction(&reduction, stream)
    }
}

/// A result for each row belongs to that row's trajectory.
pub(super) fn time_use_of(per: Per) -> TimeUse {
    if per == Per::Row { TimeUse::Frames } else { TimeUse::Ignored }
}

fn operation_parser() -> impl TypedValueParser<Value = Operation> {
    let find = |name: String| Operation::ALL.into_iter().find(|known| known.name() == name);
    PossibleValuesParser::new(Operation::ALL.map(Operation::name))
        .map(move |name| find(name).expect("clap has checked the name"))
}

pub(super) fn write_reduction(reduction: &Reduction, stream: Stream) -> Result<()> {
    let Stream { source, shards, mut runner, mut output } = stream;
    let operations = &reduction.operations[..];
    output.set_names(match (reduction.per, operations) {
        // A shard's mark is no header, even if it has a word for each column.
        _ if shards.is_some() => {
            (1..=source.columns.names.len()).map(|n| Heading::unnamed(n).label()).collect()
        }
        (Per::Row, _) | (Per::All, [_]) => operations.iter().map(|op| op.name()).collect(),
        (Per::All, _) => vec!["value".into()],
        (Per::Column, _) | (Per::Cell, [_]) => source.columns.names.clone(),
        (Per::Cell, _) => block_names(operations, &source.columns.names),
    });
    if matches!(reduction.per, Per::Row | Per::Cell) {
        output.set_trajectories(source.trajectories(), source.has_borders);
    }
    let are_counts =
        shards == Some(Shards::Counts) || operations.iter().all(|&op| op == Operation::Count);
    let mut write = |rows: ArrayView2<f64>| match are_counts {
        true if rows.iter().any(|count| count.fract() != 0.0 && !count.is_nan()) => {
            bail!("a shard holds something other than counts\n  Compute the shards again")
        }
        true => {
            let fill = |row, cells: &mut [i64]| {
                cells.iter_mut().zip(rows.row(row)).for_each(|(cell, &count)| *cell = count as i64);
                !rows.row(row).iter().any(|count| count.is_nan())
            };
            output.write_fields(rows.nrows(), vec![Field::Integers(rows.ncols(), Box::new(fill))])
        }
        false => output.write(rows),
    };
    let lines = reduction.run(source, &mut runner, &mut write)?;

    let width = lines.first().map_or(0, Vec::len);
    if lines.iter().any(|line| line.len() != width) {
        output.set_names(["value or row", "column"]);
        output.write_ragged(&lines)?;
    } else if width > 0 {
        let rows = Array2::from_shape_vec((lines.len(), width), lines.concat())?;
        if reduction.per == Per::All && width == 2 {
            output.set_names(["row", "column"]);
            output.write(rows.view())?;
        } else {
            write(rows.view())?;
        }
    }
    output.commit()
}
