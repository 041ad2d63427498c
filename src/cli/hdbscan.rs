//! `clustering hdbscan`.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use clap::builder::RangedU64ValueParser;
use log::info;

use super::messages::CONTROL;
use super::method::{FromArgs, MethodArgs, Steps};
use super::results::{Results, counted, log_largest_states, parse_count, with_noise};
use crate::density::{self, Clustering, Method, Selection, TREE_ROW_BYTES};
use crate::device::Engine;
use crate::neighbors::Index;
use crate::points::Radius;
use crate::table::Coordinates;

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
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(2..))]
    min_cluster_size: usize,
    /// Nearest rows, itself included, that measure a row's density [default: M]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    #[arg(allow_negative_numbers = true, conflicts_with = "from")]
    min_samples: Option<NonZeroUsize>,
    /// How the clusters are chosen from the tree
    #[arg(long, value_name = "HOW", default_value = "eom")]
    selection: SelectionArg,
    /// Keep clusters together that part below this distance
    #[arg(long, value_name = "EPS", default_value = "0", allow_hyphen_values = true)]
    selection_epsilon: Radius,
    /// Let eom choose no cluster with more rows
    #[arg(long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    max_cluster_size: Option<NonZeroUsize>,
    /// Let the whole data be one cluster
    #[arg(long)]
    allow_single_cluster: bool,
    /// Print these as further columns
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    with: Vec<Score>,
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Score {
    /// How firmly a row belongs to its cluster, from 0 to 1
    Probability,
    /// Its GLOSH score, from 0 to 1
    Outlier,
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
    const ROW_BYTES: usize = TREE_ROW_BYTES;

    fn find(&self, _: &Coordinates, index: &Index) -> Result<Clustering> {
        Ok(self.method().run(index, &CONTROL)?)
    }

    fn recut(&self, _: &Coordinates, saved: Clustering, _: &Engine) -> Result<Clustering> {
        let hierarchy = saved.hierarchy.context("the directory has no spanning tree")?;
        Ok(self.method().cut(hierarchy, &CONTROL)?)
    }

    fn describe(&self, found: &Clustering, results: &mut Results) -> Result<()> {
        if let Method::Hdbscan(density::Hdbscan { min_samples: Some(samples), .. }) = found.method {
            info!("min-cluster-size {}, min-samples {samples}", self.min_cluster_size);
        }
        info!(
            "{} in {}{}:",
            counted(found.state_count(), "cluster"),
            counted(found.states.len(), "row"),
            with_noise(found)
        );
        log_largest_states(found);
        self.with.iter().try_for_each(|score| match score {
            Score::Probability => results.add_column("probability", found.probabilities.clone()),
            Score::Outlier => results.add_column("outlier", found.outlier_scores.clone()),
        })
    }
}
