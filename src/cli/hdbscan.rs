//! `clustering hdbscan`.

use std::num::NonZeroUsize;

use anyhow::Result;

use super::args::{parse_count, parse_group_size};
use super::method::{FromArgs, MethodArgs};
use crate::methods::{ClusterSelection, Hdbscan};
use crate::points::Radius;

/// Find clusters of any density, and mark the rest as noise
///
/// The choices are those of scikit-learn's HDBSCAN. Prints one cluster per row, numbered from 1 by falling size; noise is -1.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    clustering hdbscan coords.txt --min-cluster-size 100 --min-samples 16 --out-dir run\n  \
    clustering hdbscan --from run --min-cluster-size 50 --with probability,outlier -o clusters.csv")]
pub(crate) struct HdbscanCommand {
    /// Rows that a cluster needs
    #[arg(long, value_name = "M", default_value_t = Hdbscan::default().min_cluster_size, allow_negative_numbers = true)]
    #[arg(value_parser = parse_group_size)]
    min_cluster_size: usize,
    /// Nearest rows, itself included, that measure a row's density [default: M]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    #[arg(allow_negative_numbers = true, conflicts_with = "from")]
    min_samples: Option<NonZeroUsize>,
    /// How the clusters are chosen from the tree
    #[arg(long, alias = "cluster-selection-method", value_name = "HOW", default_value = "eom")]
    selection: SelectionArg,
    /// Keep clusters together that part below this distance
    #[arg(
        long,
        alias = "cluster-selection-epsilon",
        value_name = "EPS",
        default_value = "0",
        allow_hyphen_values = true
    )]
    selection_epsilon: Radius,
    /// Let eom choose no cluster with more rows; leaf ignores it
    #[arg(long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    max_cluster_size: Option<NonZeroUsize>,
    /// Let the whole data be one cluster
    #[arg(long)]
    allow_single_cluster: bool,
    #[command(flatten)]
    from: FromArgs,
    #[command(flatten)]
    shared: MethodArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SelectionArg {
    /// The most lasting, by excess of mass
    Eom,
    /// The finest
    Leaf,
}

impl HdbscanCommand {
    pub(crate) fn run(mut self) -> Result<()> {
        let method = Hdbscan {
            min_cluster_size: self.min_cluster_size,
            min_samples: self.min_samples.map(usize::from),
            selection: match self.selection {
                SelectionArg::Eom => ClusterSelection::Eom,
                SelectionArg::Leaf => ClusterSelection::Leaf,
            },
            selection_epsilon: self.selection_epsilon,
            max_cluster_size: self.max_cluster_size.map(usize::from),
            allow_single_cluster: self.allow_single_cluster,
        };
        self.shared.points.finds_places = true;
        self.shared.run(&method, Some(&self.from))
    }
}
