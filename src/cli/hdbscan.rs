//! `clustering hdbscan`.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use log::info;

use super::args::{Extra, parse_count, parse_group_size};
use super::messages::CONTROL;
use super::method::{FromArgs, MethodArgs, Recut, Steps};
use super::summary::log_states;
use crate::density::{self, Clustering, Method, Selection, tree_row_bytes};
use crate::neighbors::Index;
use crate::points::Radius;
use crate::table::Dataset;

/// Find clusters of any density, and mark the rest as noise, as scikit-learn's HDBSCAN does
///
/// Prints one cluster per row, numbered from 1 by falling size; noise is -1.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    clustering hdbscan coords.txt --min-cluster-size 100 --min-samples 16 --out-dir run\n  \
    clustering hdbscan --from run --min-cluster-size 50 --with probability,outlier -o clusters.csv")]
pub(crate) struct Hdbscan {
    /// Rows that a cluster needs
    #[arg(long, value_name = "M", default_value_t = 5, allow_negative_numbers = true)]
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

impl Hdbscan {
    pub(crate) fn run(self) -> Result<()> {
        self.shared.run(&self, self.from.from.as_deref())
    }

    fn method(&self) -> density::Hdbscan {
        density::Hdbscan {
            min_cluster_size: self.min_cluster_size,
            min_samples: self.min_samples.map(NonZeroUsize::get),
            selection: match self.selection {
                SelectionArg::Eom => Selection::Eom,
                SelectionArg::Leaf => Selection::Leaf,
            },
            selection_epsilon: self.selection_epsilon,
            max_cluster_size: self.max_cluster_size.map(NonZeroUsize::get),
            allow_single_cluster: self.allow_single_cluster,
        }
    }
}

impl Steps for Hdbscan {
    const NAME: &str = "hdbscan";
    const EXTRAS: &[Extra] =
        &[Extra::Density, Extra::FreeEnergy, Extra::Probability, Extra::Outlier, Extra::Core];
    const RECUT: Option<Recut<Self>> = Some(|flags, rows, saved, _| {
        let hierarchy = saved.hierarchy.context("the directory has no spanning tree")?;
        Ok(flags.method().cut(hierarchy, rows.transform.metric, &CONTROL)?)
    });

    fn radii(&self) -> Vec<Radius> {
        vec![self.selection_epsilon]
    }

    fn row_bytes(&self) -> usize {
        tree_row_bytes(self.min_cluster_size)
    }

    fn find(&self, _: &Dataset, index: &Index) -> Result<Clustering> {
        Ok(self.method().run(index, &CONTROL)?)
    }

    fn log_summary(&self, found: &Clustering, rows: &Dataset) {
        if let Method::Hdbscan(density::Hdbscan { min_samples: Some(samples), .. }) = found.method {
            info!("min-cluster-size {}, min-samples {samples}", self.min_cluster_size);
        }
        log_states(found, rows, "cluster");
    }
}
