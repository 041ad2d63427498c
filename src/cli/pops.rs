//! `clustering pops`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueHint;
use log::debug;

use super::args::devices::DeviceArgs;
use super::args::engine;
use super::args::files::{InputArgs, OutputArgs, PeriodArgs};
use super::args::verbosity::Verbosity;
use super::ranks::{self, Role};
use crate::neighbors::{Radius, Shard, forecast};
use crate::table::Output;

/// Count the rows within a radius of each row, itself included
///
/// Prints one line per row, in input order, with one column per radius. The counts are those of a
/// plain double-precision loop, on every device.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clustering pops -i coords.txt -r 0.1,0.2 -o pops.txt")]
pub(crate) struct Pops {
    /// Radius, in the units of the input; several give one column each
    #[arg(short, long = "radius", value_name = "R", required = true)]
    #[arg(value_delimiter = ',', allow_hyphen_values = true)]
    radii: Vec<Radius>,
    /// Count around each row of this file instead; it is read with the same flags
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    query: Option<PathBuf>,
    /// Do part K of N (K from 0); `clustering sum --per cell` adds the parts up
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    periods: PeriodArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    devices: DeviceArgs,
    #[command(flatten)]
    verbosity: Verbosity,
}

impl Pops {
    pub(crate) fn role(&self) -> Role {
        if self.shard.is_some() { Role::Ignores } else { Role::Shares }
    }

    pub(crate) fn run(self) -> Result<()> {
        self.verbosity.apply();
        let settings = self.devices.settings();
        let engine = engine::start(&settings)?;
        let output = ranks::is_writer().then(|| self.output.open()).transpose()?;
        ensure!(
            self.shard.is_none() || output.as_ref().is_none_or(Output::takes_comments),
            "a shard is text, with a first line that tells it from the others\n  Give -o a name such as part.txt or part.txt.gz"
        );
        let (paths, options) = (self.input.paths(), self.periods.apply(self.input.options()));
        let query_paths = self.query.as_slice();
        ensure!(
            self.query.is_none()
                || !engine::is_standard_input(query_paths)
                || !engine::is_standard_input(&paths),
            "the input and --query cannot both be standard input\n  Pass one of them as a file"
        );
        let rows = engine::read(engine, &paths, &options)?;
        let queries = self
            .query
            .is_some()
            .then(|| engine::read(engine, query_paths, &options))
            .transpose()?;
        if let Some(queries) = &queries {
            super::columns::ensure_same_columns(queries, &rows)?;
        }

        let asking = queries.as_ref().unwrap_or(&rows);
        let shards = self.shard.map_or(1, |shard| shard.count) as f64;
        engine.expect(|| forecast::counting(&rows, asking, &self.radii) / shards);

        let compute = || {
            let start = Instant::now();
            let index = match &queries {
                Some(queries) => engine.index_for(&rows, &queries.matrix)?,
                None => engine.index(&rows)?,
            };
            let counts = self.shard.map_or_else(
                || index.count(&self.radii),
                |shard| index.count_shard(shard, &self.radii),
            )?;
            debug!("compute: {:.4} s", start.elapsed().as_secs_f64());
            anyhow::Ok((index, counts))
        };
        // Runs after the first find the devices and programs ready, which is what a benchmark times.
        for _ in 1..settings.tuning.get::<usize>("repeat")?.unwrap_or(1) {
            compute()?;
        }
        let (index, counts) = compute()?;

        let (start, Some(mut output)) = (Instant::now(), output) else { return Ok(()) };
        if let Some(shard) = self.shard {
            output.comment(&format!("clustering shard {shard} {}", index.digest(&self.radii)))?;
        }
        output.set_names(self.radii.iter().map(|radius| format!("r={radius}")));
        output.write(counts.view())?;
        output.commit()?;
        debug!("writing: {:.4} s", start.elapsed().as_secs_f64());
        // Freeing device memory takes longer than leaving it to the system.
        std::mem::forget(index);
        Ok(())
    }
}
