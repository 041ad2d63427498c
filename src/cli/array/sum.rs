//! `clustering sum`

use anyhow::Result;

use super::args::StreamArgs;
use super::reduce::{time_use_of, write_reduction};
use crate::array::Missing;
use crate::array::reduce::{Operation, Per, Reduction};
use crate::dataset::Arrangement;

/// Add up all values, or each column, row or cell, correctly rounded
///
/// With --per cell, the files of `pops --shard` are checked to be each shard of one run, once.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  echo 1 2 3 | clustering sum
  clustering sum --per column data.csv
  clustering sum --per cell shard-*.txt -o pops.txt")]
pub(crate) struct SumCommand {
    /// What gets a total of its own
    #[arg(long, value_name = "WHAT", default_value = "all")]
    per: Per,
    #[command(flatten)]
    stream: StreamArgs,
}

impl SumCommand {
    pub(crate) fn run(self) -> Result<()> {
        let arrangement =
            if self.per == Per::Cell { Arrangement::Shards } else { Arrangement::Stacked };
        let stream = self.stream.open(arrangement, None, time_use_of(self.per), false)?;
        // A row that every shard has left out has no count, which is not a count of 0.
        let missing =
            if stream.shards.is_some() { Missing::Propagate } else { self.stream.missing() };
        let operations = vec![Operation::Sum];
        let reduction = Reduction { operations, per: self.per, ddof: 0, missing, angles: None };
        write_reduction(&reduction, stream)
    }
}
