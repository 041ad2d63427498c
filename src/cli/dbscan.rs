//! `clustering dbscan`.

use anyhow::Result;
use log::{info, warn};

use super::args::devices::DeviceArgs;
use super::args::engine;
use super::args::files::{InputArgs, PeriodArgs};
use super::args::verbosity::Verbosity;
use super::results::{ResultArgs, command_line, counted, log_largest_states};
use crate::density::{self, Method, NOISE, Record, Saved};
use crate::neighbors::{Radius, forecast};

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
    input: InputArgs,
    #[command(flatten)]
    periods: PeriodArgs,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    devices: DeviceArgs,
    #[command(flatten)]
    verbosity: Verbosity,
}

impl Dbscan {
    pub(crate) fn run(self) -> Result<()> {
        self.verbosity.apply();
        let Self { radius, min_points, .. } = self;
        let engine = engine::start(&self.devices.settings())?;
        let results = self.results.open()?;
        let coordinates =
            engine::read(engine, &self.input.paths(), &self.periods.apply(self.input.options()))?;
        engine.expect(|| forecast::clustering(&coordinates, Some(radius)));
        let (populations, states) =
            density::dbscan(&engine.index(&coordinates)?, radius, min_points)?;
        let Some(results) = results else { return Ok(()) };

        let clusters = states.iter().copied().max().unwrap_or(NOISE) as usize;
        let core = populations.iter().filter(|&&population| population >= min_points).count();
        let noise = states.iter().filter(|&&state| state == NOISE).count();
        let border = states.len() - core - noise;
        info!(
            "{}; rows: {core} core, {border} border, {noise} noise",
            counted(clusters, "cluster")
        );
        if core == 0 {
            let most = populations.iter().max().unwrap_or(&0);
            warn!(
                "all rows are noise: the fullest neighbourhood holds {most}, not {min_points}\n  \
                 Pass a larger -r, or a lower --min-points"
            );
        }
        let record =
            Record::new(command_line(), Method::Dbscan { radius, min_points }, &coordinates);
        let saved = Saved { record, coordinates, states, populations, landscape: None };
        log_largest_states(&saved);
        results.commit(&saved, Vec::new())
    }
}
