//! `clustering auto`.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use log::info;

use super::args::{Extra, parse_barrier, parse_count};
use super::messages::CONTROL;
use super::method::{FromArgs, MethodArgs, Recut, Steps};
use super::summary::log_states;
use crate::density::{AutoCluster, Clustering, Method, MinPopulation};
use crate::neighbors::Index;
use crate::table::Dataset;

/// Find the clusters, with no parameter
///
/// Prints one state per row, numbered from 1 by falling size. Dense and sparse states of any shape are
/// found side by side, and a state is kept only if its barrier stands out from sampling noise.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clustering auto coords.txt -o states.txt --out-dir run\n  \
                        clustering auto --from run --min-barrier 2 -o states.txt")]
pub(crate) struct Auto {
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

impl Auto {
    pub(crate) fn run(self) -> Result<()> {
        self.shared.run(&self, self.from.from.as_deref())
    }

    fn method(&self) -> AutoCluster {
        let Self { min_population, min_barrier, noise, .. } = *self;
        AutoCluster { k: self.k.map(NonZeroUsize::get), min_population, min_barrier, noise }
    }
}

impl Steps for Auto {
    const NAME: &str = "auto";
    const EXTRAS: &[Extra] = &[Extra::Density, Extra::FreeEnergy, Extra::Core];
    const RECUT: Option<Recut<Self>> = Some(|flags, rows, saved, engine| {
        let hierarchy = saved.hierarchy.context("the directory has no spanning tree")?;
        Ok(flags.method().cut(hierarchy, &rows.points, engine, &CONTROL)?)
    });

    fn row_bytes(&self) -> usize {
        self.method().row_bytes()
    }

    fn find(&self, _: &Dataset, index: &Index) -> Result<Clustering> {
        Ok(self.method().run(index, &CONTROL)?)
    }

    fn log_summary(&self, found: &Clustering, rows: &Dataset) {
        if let (Method::Auto { k, min_population, .. }, Some(hierarchy)) =
            (found.method, &found.hierarchy)
        {
            let ([chance, firm], dimension) =
                (self.method().barrier_limits(hierarchy), hierarchy.dimension);
            info!(
                "k {k}, dimension {dimension:.2}, min-population {min_population}; a barrier is chance below {chance:.2} kT, and firm from {firm:.2}"
            );
        }
        log_states(found, rows, "state");
    }
}
