//! `clustering dbscan`.

use anyhow::Result;

use super::method::MethodArgs;
use crate::methods::{Dbscan, RadiusOrAuto};

/// Find connected regions of dense rows, and mark the rest as noise
///
/// Prints one cluster per row, numbered from 1 by falling size; noise is -1. A row that is not dense
/// itself joins the nearest dense row within the radius.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  clustering dbscan -i coords.txt -r 0.15 --min-points 10 -o clusters.txt"
)]
pub(crate) struct DbscanCommand {
    /// Radius of a neighbourhood (eps), in the units of the input, or for places as 500m; auto is the knee of the rows'
    /// distances to their N-th nearest
    #[arg(short, long, visible_alias = "eps", value_name = "EPS|auto", allow_hyphen_values = true)]
    radius: RadiusOrAuto,
    /// Rows within the radius, itself included, that make a row a core row; with weights, their sum
    #[arg(
        long,
        visible_alias = "min-samples",
        value_name = "N",
        default_value_t = Dbscan::default().min_points,
        allow_negative_numbers = true
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    min_points: u32,
    #[command(flatten)]
    shared: MethodArgs,
}

impl DbscanCommand {
    pub(crate) fn run(self) -> Result<()> {
        self.shared.run(&Dbscan { radius: self.radius, min_points: self.min_points }, None)
    }
}
