//! `clustering dbscan`.

use anyhow::Result;
use log::info;

use super::args::{DeviceArgs, PointArgs};
use super::messages::CONTROL;
use super::results::{ResultArgs, counted, log_largest_states};
use crate::density::{self, NOISE};
use crate::neighbors::{Index, forecast};
use crate::points::Radius;

/// Find connected regions of dense rows, and mark the rest as noise
///
/// Prints one cluster per row, numbered from 1 by falling size; noise is -1. A row that is not dense
/// itself joins the nearest dense row within the radius.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  clustering dbscan -i coords.txt -r 0.15 --min-points 10 -o clusters.txt"
)]
pub(crate) struct Dbscan {
    /// Radius of a neighbourhood (eps), in the units of the input
    #[arg(short, long, value_name = "EPS", allow_hyphen_values = true)]
    radius: Radius,
    /// Rows within the radius, itself included, that make a row a core row
    #[arg(long, value_name = "N", default_value_t = 5, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    min_points: u32,
    #[command(flatten)]
    points: PointArgs,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

impl Dbscan {
    pub(crate) fn run(self) -> Result<()> {
        let Self { radius, min_points, .. } = self;
        let (engine, results) =
            (self.devices.start()?, self.results.open(None, &self.points.input, false)?);
        let rows = self.points.read(engine, None, density::Dbscan::ROW_BYTES)?;
        engine.expect(|| forecast::clustering(&rows.points, Some(radius)));
        let method = density::Dbscan { radius, min_points };
        let found = method.run(&Index::new(&rows.points, engine, &CONTROL)?, &CONTROL)?;
        let Some(results) = results else { return Ok(()) };

        let core = found.populations.iter().filter(|&&population| population >= min_points).count();
        let noise = found.states.iter().filter(|&&state| state == NOISE).count();
        let (clusters, border) =
            (counted(found.state_count(), "cluster"), found.states.len() - core - noise);
        info!("{clusters}; rows: {core} core, {border} border, {noise} noise");
        log_largest_states(&found);
        results.commit(rows, found)
    }
}
