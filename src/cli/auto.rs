//! `clustering auto`.

use std::num::NonZeroUsize;

use anyhow::Result;

use super::args::{parse_barrier, parse_count};
use super::method::{FromArgs, MethodArgs};
use crate::methods::{AutoCluster, MinPopulation};

/// Find the clusters, with no parameter
///
/// Prints one state per row, numbered from 1 by falling size. Dense and sparse states of any shape are
/// found side by side, and a state is kept only if its barrier stands out from sampling noise.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clustering auto coords.txt -o states.txt --out-dir run\n  \
                        clustering auto --from run --min-barrier 2 -o states.txt")]
pub(crate) struct AutoCommand {
    /// Neighbours that measure a row's density [default: the cube root of the rows, from 4 to 64]
    #[arg(short, long = "neighbors", value_name = "K", value_parser = parse_count)]
    #[arg(allow_negative_numbers = true, conflicts_with = "from")]
    k: Option<NonZeroUsize>,
    /// Rows that a peak needs to become a state: a count, or a percentage such as 0.01%
    /// [default: sqrt(rows) / 2, and at least K]
    #[arg(long, value_name = "N|P%", allow_negative_numbers = true)]
    min_population: Option<MinPopulation>,
    /// Make a state of exactly each basin behind such a barrier, in kT
    #[arg(long, value_name = "KT", value_parser = parse_barrier, allow_negative_numbers = true)]
    min_barrier: Option<f64>,
    /// Mark the rows between the states as noise (-1), in place of giving them to one
    #[arg(long)]
    noise: bool,
    #[command(flatten)]
    from: FromArgs,
    #[command(flatten)]
    shared: MethodArgs,
}

impl AutoCommand {
    pub(crate) fn run(self) -> Result<()> {
        let Self { k, min_population, min_barrier, noise, .. } = self;
        let method = AutoCluster { k: k.map(usize::from), min_population, min_barrier, noise };
        self.shared.run(&method, Some(&self.from))
    }
}
