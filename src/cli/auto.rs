//! `clustering auto`.

use std::num::NonZeroUsize;

use anyhow::Result;

use super::args::{parse_barrier, parse_count};
use super::method::{FromArgs, MethodArgs};
use crate::methods::{AutoCluster, MinPopulation, Search};
use crate::points::Scaler;

/// Find the clusters, with no parameter
///
/// Prints one cluster per row, numbered from 1 by falling size. Dense and sparse clusters of any shape
/// are found side by side, and only where they stand out from chance. Rows of up to five columns are
/// clustered by their density, and wider ones by the links between neighbours.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clustering auto coords.txt -o clusters.txt --out-dir run\n  \
                        clustering auto --from run --clusters 5 -o clusters.txt")]
pub(crate) struct AutoCommand {
    /// Find this many clusters
    #[arg(long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    #[arg(conflicts_with = "min_barrier")]
    clusters: Option<NonZeroUsize>,
    /// Neighbours that measure a row's density [default: about the cube root of the rows]
    #[arg(short, long = "neighbors", value_name = "K", value_parser = parse_count)]
    #[arg(allow_negative_numbers = true, conflicts_with = "from")]
    k: Option<NonZeroUsize>,
    /// Rows that a cluster needs: a count, or a percentage such as 0.01%
    #[arg(long, value_name = "N|P%", allow_negative_numbers = true)]
    min_population: Option<MinPopulation>,
    /// Make a cluster of exactly each basin of the density behind such a barrier, in kT
    #[arg(long, value_name = "KT", value_parser = parse_barrier, allow_negative_numbers = true)]
    min_barrier: Option<f64>,
    /// Mark the rows between the clusters, and any even background, as noise (-1)
    #[arg(long)]
    noise: bool,
    /// How to find the neighbours of wide rows [default: approximate above 30,000 rows and 16 columns, unless -k is large]
    #[arg(long, value_name = "HOW", conflicts_with = "from")]
    search: Option<SearchArg>,
    #[command(flatten)]
    from: FromArgs,
    #[command(flatten)]
    shared: MethodArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SearchArg {
    Exact,
    Approximate,
}

impl AutoCommand {
    pub(crate) fn run(mut self) -> Result<()> {
        let Self { min_population, min_barrier, noise, .. } = self;
        let search = self.search.map(|search| match search {
            SearchArg::Exact => Search::Exact,
            SearchArg::Approximate => Search::Approximate,
        });
        let [clusters, k] = [self.clusters, self.k].map(|count| count.map(usize::from));
        let method = AutoCluster { clusters, k, min_population, min_barrier, noise, search };
        self.shared.points.scale_by_default(Scaler::Auto);
        self.shared.points.finds_places = true;
        self.shared.run(&method, Some(&self.from))
    }
}
