//! `clustering dbscan`.

use anyhow::Result;
use log::info;

use super::args::Extra;
use super::messages::CONTROL;
use super::method::{MethodArgs, Recut, Steps};
use super::summary::{counted, log_largest_states};
use crate::density::{self, Clustering, GivenRadius, Method, NOISE};
use crate::neighbors::Index;
use crate::points::Radius;
use crate::table::Dataset;

/// Find connected regions of dense rows, and mark the rest as noise
///
/// Prints one cluster per row, numbered from 1 by falling size; noise is -1. A row that is not dense
/// itself joins the nearest dense row within the radius.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  clustering dbscan -i coords.txt -r 0.15 --min-points 10 -o clusters.txt"
)]
pub(crate) struct Dbscan {
    /// Radius of a neighbourhood (eps), in the units of the input, or for places as 500m; auto is the knee of the rows'
    /// distances to their N-th nearest
    #[arg(short, long, visible_alias = "eps", value_name = "EPS|auto", allow_hyphen_values = true)]
    radius: GivenRadius,
    /// Rows within the radius, itself included, that make a row a core row; with weights, their sum
    #[arg(
        long,
        visible_alias = "min-samples",
        value_name = "N",
        default_value_t = 5,
        allow_negative_numbers = true
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    min_points: u32,
    #[command(flatten)]
    shared: MethodArgs,
}

impl Dbscan {
    pub(crate) fn run(self) -> Result<()> {
        self.shared.run(&self, None)
    }
}

impl Steps for Dbscan {
    const NAME: &str = "dbscan";
    const EXTRAS: &[Extra] = &[Extra::Density, Extra::FreeEnergy, Extra::Core];
    const RECUT: Option<Recut<Self>> = None;

    fn radius(&self) -> Option<Radius> {
        self.radius.given()
    }

    fn row_bytes(&self) -> usize {
        density::Dbscan::ROW_BYTES
    }

    fn find(&self, rows: &Dataset, index: &Index) -> Result<Clustering> {
        Ok(density::Dbscan::at(
            self.radius(),
            self.min_points,
            rows.weights.clone(),
            index,
            &CONTROL,
        )?
        .run(index, &CONTROL)?)
    }

    fn log_summary(&self, found: &Clustering, rows: &Dataset) {
        if let (None, Method::Dbscan { radius, .. }) = (self.radius(), found.method) {
            info!("radius {radius}, at the knee");
        }
        let core = (0..found.states.len()).filter(|&row| found.is_core(row)).count();
        let noise = found.states.iter().filter(|&&state| state == NOISE).count();
        let (clusters, border) =
            (counted(found.state_count(), "cluster"), found.states.len() - core - noise);
        info!("{clusters}; rows: {core} core, {border} border, {noise} noise");
        log_largest_states(found, rows);
    }
}
