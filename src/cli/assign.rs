//! `clustering assign`.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use super::args::devices::DeviceArgs;
use super::args::engine;
use super::args::files::{InputArgs, OutputArgs};
use super::args::verbosity::Verbosity;
use super::{ranks, results};
use crate::density::{self, Saved};
use crate::table::{ReadOptions, commit_all};

/// Give new rows the states of a saved clustering
///
/// Prints for each row the state of its nearest clustered row, with the columns and periods of that
/// clustering. After dbscan only core rows count, and a row with none within the radius is noise (-1).
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clustering assign run -i new.txt -o new-states.txt")]
pub(crate) struct Assign {
    /// What `cluster --out-dir` or `dbscan --out-dir` wrote
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: PathBuf,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    devices: DeviceArgs,
    #[command(flatten)]
    verbosity: Verbosity,
}

impl Assign {
    pub(crate) fn run(self) -> Result<()> {
        self.verbosity.apply();
        let engine = engine::start(&self.devices.settings())?;
        let output = ranks::is_writer().then(|| self.output.open()).transpose()?;
        let saved = Saved::read(&self.directory)?;
        // The saved periods apply, so the new file's own, and hints about them, do not matter.
        let options = ReadOptions { periods: Some(vec![0.0]), ..self.input.options() };
        let mut rows = engine::read(engine, &self.input.paths(), &options)?;
        if options.columns.is_none() {
            rows = density::take_saved_columns(rows, &saved);
        }
        super::columns::ensure_same_columns(&rows, &saved.coordinates)?;
        let states = density::assign(engine, &saved, &rows.matrix)?;
        output.map_or(Ok(()), |output| commit_all(vec![results::write_states(output, &states)?]))
    }
}
