//! `clustering pops`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueHint;
use log::debug;

use super::args::{DeviceArgs, OutputArgs, PointArgs, outputs, reading};
use super::messages::CONTROL;
use super::ranks::{self, Role};
use crate::device::Shard;
use crate::neighbors::{COUNT_BYTES, Index, forecast};
use crate::points::Radius;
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
    points: PointArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

impl Pops {
    pub(crate) fn role(&self) -> Role {
        if self.shard.is_some() { Role::Ignores } else { Role::Shares }
    }

    pub(crate) fn run(self) -> Result<()> {
        let engine = self.devices.start()?;
        let (paths, query_paths) = (self.points.input.paths(), self.query.as_slice());
        outputs::ensure_harmless(self.output.path(), &paths)?;
        self.query
            .iter()
            .try_for_each(|_| outputs::ensure_harmless(self.output.path(), query_paths))?;
        let output = ranks::is_writer().then(|| self.output.open()).transpose()?;
        ensure!(
            self.shard.is_none() || output.as_ref().is_none_or(Output::takes_comments),
            "a shard is text, with a first line that tells it from the others\n  Give -o a name such as part.txt or part.txt.gz"
        );
        ensure!(
            self.query.is_none()
                || !reading::is_standard_input(query_paths)
                || !reading::is_standard_input(&paths),
            "the input and --query cannot both be standard input\n  Pass one of them as a file"
        );
        let row_bytes = COUNT_BYTES * self.radii.len();
        let rows =
            self.points.read(engine, None, if self.query.is_some() { 0 } else { row_bytes })?;
        let read_queries = |_| self.points.read(engine, Some(query_paths), row_bytes);
        let queries = self.query.as_ref().map(read_queries).transpose()?;
        queries.iter().try_for_each(|queries| queries.ensure_columns_of(&rows, &CONTROL))?;

        let asking = &queries.as_ref().unwrap_or(&rows).points;
        let shards = self.shard.map_or(1, |shard| shard.count) as f64;
        engine.expect(|| forecast::counting(&rows.points, asking, &self.radii) / shards);
        // Freeing device memory takes longer than leaving it to the system.
        let mut index = &*Box::leak(Box::new(Index::new(&rows.points, engine, &CONTROL)?));
        if queries.is_some() {
            index = Box::leak(Box::new(index.around(asking, &CONTROL)?));
        }
        let counts = index.count_at(&self.radii, self.shard, &CONTROL)?;

        let (start, Some(mut output)) = (Instant::now(), output) else { return Ok(()) };
        if let Some(shard) = self.shard {
            output.comment(&format!(
                "clustering shard {shard} {}",
                index.digest(&self.radii, &CONTROL)?
            ))?;
        }
        output.set_names(self.radii.iter().map(|radius| format!("r={radius}")));
        output.write(counts.view())?;
        output.commit()?;
        debug!("writing: {:.4} s", start.elapsed().as_secs_f64());
        Ok(())
    }
}
