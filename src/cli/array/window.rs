//! `clustering window`

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;

use super::args::{ExpressionArgs, Stream, StreamArgs, operation_parser};
use crate::array::reduce::{Operation, block_names};
use crate::array::window::{Extent, OPERATIONS, Windows};

/// Compute moving and running sums, means, deviations and extremes down each column
///
/// Prints one row for each input row, with a block of columns for each operation.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("extent").required(true)))]
#[command(after_help = "Examples:
  clustering window --op mean --size 100 --center COLVAR
  clustering window --op sum --from-start -e 'x*y' data.txt")]
pub(crate) struct Window {
    /// What to compute, in this order
    #[arg(long = "op", value_name = "OP", required = true, value_delimiter = ',')]
    #[arg(value_parser = operation_parser(&OPERATIONS))]
    operations: Vec<Operation>,
    /// Slide a window of this many rows, which ends at each row
    #[arg(long, value_name = "ROWS", group = "extent", allow_negative_numbers = true)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=1 << 48))]
    size: Option<usize>,
    /// Let the sliding window start at each row
    #[arg(long, conflicts_with_all = ["center", "from_start", "to_end"])]
    leading: bool,
    /// Centre the sliding window on each row; an even size takes its extra row from before
    #[arg(long, alias = "centre", conflicts_with_all = ["from_start", "to_end"])]
    center: bool,
    /// Take all rows from the first up to each row
    #[arg(long, group = "extent")]
    from_start: bool,
    /// Take all rows from each row to the last; this holds the input in memory
    #[arg(long, group = "extent")]
    to_end: bool,
    /// A window with fewer values gives nan
    #[arg(long, value_name = "N", default_value_t = 1, allow_negative_numbers = true)]
    min_count: u64,
    /// var and std divide by the count less this: 1 for a sample, 0 for a population
    #[arg(long, value_name = "N", default_value_t = 1, allow_negative_numbers = true)]
    ddof: u64,
    #[command(flatten)]
    expressions: ExpressionArgs,
    #[command(flatten)]
    stream: StreamArgs,
}

impl Window {
    pub(crate) fn run(self) -> Result<()> {
        let extent = self.extent()?;
        let Stream { source, mut runner, mut output, .. } =
            self.stream.open(self.expressions.layout(), self.expressions.parse()?)?;
        output.set_names(block_names(&self.operations, &source.columns.names));
        let Self { operations, min_count, ddof, .. } = self;
        let windows =
            Windows { operations, extent, min_count, ddof, missing: self.stream.missing() };
        windows.run(source, &mut runner, &mut |rows| output.write(rows))?;
        output.commit()
    }

    fn extent(&self) -> Result<Extent> {
        let Some(size) = self.size else {
            return Ok(if self.to_end { Extent::ToEnd } else { Extent::FromStart });
        };
        ensure!(
            self.min_count <= size as u64,
            "no window of {size} rows has {} values\n  Lower --min-count, or raise --size",
            self.min_count
        );
        let before = match (self.leading, self.center) {
            (true, _) => 0,
            (_, true) => size / 2,
            _ => size - 1,
        };
        Ok(Extent::Sliding { before, after: size - 1 - before })
    }
}
