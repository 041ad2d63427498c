//! `clustering window`

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};

use super::args::{CircleArgs, ExpressionArgs, Stream, StreamArgs};
use crate::array::reduce::{Operation, block_names};
use crate::array::window::{Extent, OPERATIONS, Windows};
use crate::control::parse::parse_positive;
use crate::dataset::TimeUse;

const GAUSSIAN: &str = "gaussian";
/// Sigma is limited because the work per row grows with it.
const LARGEST_SIGMA: f64 = 1e5;

/// Compute moving or running sums, means and extremes down each column, or smooth it
///
/// Prints one row for each input row, with a block of columns for each operation. No window reaches
/// into another trajectory.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("extent").required(true)))]
#[command(after_help = "Examples:
  clustering window --op mean --size 100 --center COLVAR
  clustering window --op gaussian --sigma 10 run*.npy -o smooth.npz
  clustering window --op sum --from-start -e 'x*y' data.txt")]
pub(crate) struct WindowCommand {
    /// What to compute, in this order
    #[arg(long = "op", value_name = "OP", required = true, value_delimiter = ',')]
    #[arg(value_parser = operation_parser())]
    operations: Vec<Op>,
    /// The width of the bell curve of gaussian, in rows
    #[arg(long, value_name = "ROWS", group = "extent", allow_negative_numbers = true)]
    #[arg(value_parser = parse_positive, conflicts_with_all = ["leading", "center", "min_count"])]
    sigma: Option<f64>,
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
    circles: CircleArgs,
    #[command(flatten)]
    expressions: ExpressionArgs,
    #[command(flatten)]
    stream: StreamArgs,
}

impl WindowCommand {
    pub(crate) fn run(self) -> Result<()> {
        let extent = self.extent()?;
        let operations =
            Vec::from_iter(self.operations.iter().map(|op| op.unwrap_or(Operation::Mean)));
        let Stream { source, mut runner, mut output, .. } = self.stream.open(
            self.expressions.arrangement(),
            self.expressions.parse()?,
            TimeUse::Restarts,
            self.circles.uses_declared(&operations),
        )?;
        let names = &source.columns.names;
        output.set_trajectories(source.trajectories(), source.has_borders);
        output.set_names(match self.sigma {
            Some(_) => names.iter().map(|name| format!("{GAUSSIAN}({name})")).collect(),
            None => block_names(&operations, names),
        });
        let windows = Windows {
            angles: self.circles.of(&source.columns, &operations)?,
            operations,
            extent,
            min_count: self.min_count,
            ddof: self.ddof,
            missing: self.stream.missing(),
        };
        windows.run(source, &mut runner, &mut |rows| output.write(rows))?;
        output.commit()
    }

    fn extent(&self) -> Result<Extent> {
        if self.sigma.is_some() || self.operations.contains(&None) {
            let (Some(sigma), [None]) = (self.sigma, &self.operations[..]) else {
                bail!(
                    "gaussian goes with --sigma, and neither with anything else\n  Pass --op gaussian --sigma ROWS"
                )
            };
            ensure!(
                sigma <= LARGEST_SIGMA,
                "--sigma can be {LARGEST_SIGMA} at most\n  Thin the rows with --rows ::STEP"
            );
            return Ok(Extent::Gaussian { sigma });
        }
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

/// `None` is `gaussian`, which is a weighted mean.
type Op = Option<Operation>;

fn operation_parser() -> impl TypedValueParser<Value = Op> {
    let names = OPERATIONS.map(Operation::name).into_iter().chain([GAUSSIAN.to_owned()]);
    let plain = |name: String| OPERATIONS.into_iter().find(|own| own.name() == name);
    PossibleValuesParser::new(names).map(plain)
}
