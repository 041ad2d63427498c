//! `clustering assign`.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use super::args::{DeviceArgs, InputArgs, OutputArgs, outputs, reading};
use super::messages::CONTROL;
use super::{ranks, results};
use crate::neighbors::{Index, SEARCH_BYTES};
use crate::store::Saved;
use crate::table::{ReadOptions, commit_all};

/// Give new rows the states of a saved clustering
///
/// Prints for each row the state of its nearest clustered row, with the columns and periods of that
/// clustering. After dbscan only core rows count, and a row with none within the radius is noise (-1).
/// After hdbscan or auto --noise, so is a row that lies farther off than any link within that state.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clustering assign run -i new.txt -o new-states.txt")]
pub(crate) struct Assign {
    /// What --out-dir of auto, hdbscan, cluster or dbscan wrote
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: PathBuf,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

impl Assign {
    pub(crate) fn run(self) -> Result<()> {
        let engine = self.devices.start()?;
        outputs::ensure_harmless(self.output.path(), &self.input.paths())?;
        let output = ranks::is_writer().then(|| self.output.open()).transpose()?;
        let Saved { coordinates: known, clustering, .. } = Saved::read(&self.directory)?;
        // The saved periods apply, so the new file's own, and hints about them, do not matter.
        let options = ReadOptions {
            periods: Some(vec![0.0]),
            work_bytes: Some(SEARCH_BYTES),
            ..self.input.options()
        };
        let mut rows = reading::read(engine, &self.input.paths(), &options)?;
        if !rows.are_chosen {
            rows.take_columns_of(&known, &CONTROL);
        }
        rows.ensure_columns_of(&known, &CONTROL)?;
        let index = Index::new(&known.points, engine, &CONTROL)?;
        let states = clustering.assign(&index, &rows.points, &CONTROL)?;
        output
            .map_or(Ok(()), |output| commit_all(vec![results::write_states(output, &states, &[])?]))
    }
}
