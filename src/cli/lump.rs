//! `clustering lump`.

use std::num::NonZeroUsize;

use anyhow::Result;
use log::info;

use super::args::{HostArgs, InputArgs, StateInput, TableArgs, parse_fraction, parse_frames};
use super::messages::CONTROL;
use super::results::ResultArgs;
use super::summary::{counted, log_states};
use crate::density;
use crate::store::Saved;
use crate::table::Dataset;

/// Join microstates into metastable macrostates
///
/// Reads one state per row, from files or from a directory that --out-dir wrote, and prints one
/// macrostate per row, numbered from 1 by falling size; noise stays -1. The tree of most probable
/// paths is cut as by Nagel, Sartore and Stock (JCTC 2023).
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clustering lump --lag 50 micro.npz -o macro.npz")]
pub(crate) struct Lump {
    /// Count transitions between frames this far apart, within one trajectory
    #[arg(long, value_name = "FRAMES", value_parser = parse_frames, allow_negative_numbers = true)]
    lag: NonZeroUsize,
    /// A macrostate holds more than this share of the frames
    #[arg(long, value_name = "P", value_parser = parse_fraction, allow_negative_numbers = true)]
    #[arg(default_value_t = density::Lump::MIN_SHARE)]
    min_share: f64,
    /// Two groups stay apart if both last a lag with a probability above this
    #[arg(long, value_name = "Q", value_parser = parse_fraction, allow_negative_numbers = true)]
    #[arg(default_value_t = density::Lump::MIN_METASTABILITY)]
    min_metastability: f64,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    host: HostArgs,
}

impl Lump {
    pub(crate) fn run(self) -> Result<()> {
        self.host.start()?;
        let (input, table) = (StateInput::find(&self.input)?, TableArgs::of(self.input.clone()));
        let Some(results) = self.results.open("lump", &[], &table, &input.paths)? else {
            return Ok(());
        };
        let ((trajectory, row_map), Self { min_share, min_metastability, .. }) =
            (input.read()?, &self);
        let method = density::Lump {
            lag: self.lag.get(),
            min_share: *min_share,
            min_metastability: *min_metastability,
        };
        let found = method.run(&trajectory, &CONTROL)?;
        let (rows, found) =
            match input.directory().filter(|_| row_map.range() == Default::default()) {
                Some(directory) => {
                    let Saved { coordinates, clustering, .. } = Saved::read(directory)?;
                    let found = found.upon(&clustering, |row| coordinates.row_map.line_of(row));
                    (coordinates, found)
                }
                None => (Dataset::unknown(row_map), found),
            };
        let trajectories = counted(rows.row_map.sources().len(), "trajectory");
        info!(
            "{} in {trajectories}, at a lag of {}",
            counted(trajectory.names().len(), "microstate"),
            self.lag
        );
        log_states(&found, &rows, "macrostate");
        results.commit(rows, found)
    }
}
