//! `clustering pops`.

use std::time::Instant;

use anyhow::{Result, ensure};
use log::debug;

use super::args::{DeviceArgs, ExtraArgs, IndexedRows, OutputArgs, QueryArgs, WeightArgs, outputs};
use super::messages::CONTROL;
use super::ranks::{self, RankRole};
use crate::dataset::Answer;
use crate::device::Shard;
use crate::methods::free_energy;
use crate::neighbors::{COUNT_BYTES, Populations, forecast};
use crate::points::Radius;
use crate::table::{Output, commit_all};

const COLUMNS: &[&str] = &["free_energy"];

/// Count the rows within a radius of each row, itself included
///
/// Prints one line per row, in input order, with one column per radius. The counts are those of a
/// plain double-precision loop, on every device. With weights, they are the sums of those.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clustering pops -i coords.txt -r 0.1,0.2 -o pops.txt")]
pub(crate) struct PopsCommand {
    /// Radius, in the units of the input, or for places as 500m, 2km or 1deg; several give one column each
    #[arg(short, long = "radius", value_name = "R", required = true)]
    #[arg(value_delimiter = ',', allow_hyphen_values = true)]
    radii: Vec<Radius>,
    /// Do part K of N (K from 0); `clustering sum --per cell` adds the parts up
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    rows: QueryArgs,
    #[command(flatten)]
    weights: WeightArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    extras: ExtraArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

impl PopsCommand {
    pub(crate) fn role(&self) -> RankRole {
        if self.shard.is_some() { RankRole::Ignores } else { RankRole::Shares }
    }

    pub(crate) fn run(self) -> Result<()> {
        let engine = self.devices.start()?;
        // Shards must agree on the order, whatever devices they have.
        engine.tuning.device_sort = self.shard.map(|_| false).or(engine.tuning.device_sort);
        let weights = self.weights.source(self.extras.has_free_energy());
        outputs::ensure_harmless(
            self.output.path(),
            &[self.rows.inputs(), Vec::from_iter(weights.path())].concat(),
        )?;
        let output =
            ranks::is_writer().then(|| self.output.open_at(self.output.path())).transpose()?;
        let table = &self.rows.points.table;
        self.extras.check("pops", COLUMNS, table, output.as_ref())?;
        ensure!(
            self.shard.is_none() || !self.extras.widen(table),
            "a shard holds only counts, to be added up\n  Leave out --keep and --with"
        );
        ensure!(
            self.shard.is_none() || output.as_ref().is_none_or(Output::takes_comments),
            "a shard is text, with a first line that tells it from the others\n  Give -o a name such as part.txt or part.txt.gz"
        );
        let shards = self.shard.map_or(1, |shard| shard.count) as f64;
        let row_bytes = COUNT_BYTES * self.radii.len();
        let IndexedRows { index, queries, .. } =
            self.rows.read(engine, &self.radii, weights, row_bytes, |rows, queries| {
                forecast::counting(rows, queries, &self.radii) / shards
            })?;
        let radii = self.radii.len();
        let found = &index.populations(&self.radii, self.shard, &CONTROL)?;

        let Some(mut output) = output else { return Ok(()) };
        let start = Instant::now();
        if let Some(shard) = self.shard {
            output.comment(&format!(
                "clustering shard {shard} {}",
                index.digest(&self.radii, &CONTROL)?
            ))?;
        }
        let names =
            |start: &str| self.radii.iter().map(|radius| format!("{start}r={radius}")).collect();
        let mut answer = Answer::new(queries);
        match found {
            Populations::Counted(counts) => answer.integers(names(""), move |row, cells| {
                cells
                    .iter_mut()
                    .zip(&counts[row * radii..])
                    .for_each(|(cell, &count)| *cell = count.into());
            }),
            Populations::Weighted(sums) => answer.floats(names(""), move |row, cells| {
                cells.copy_from_slice(&sums[row * radii..][..radii]);
            }),
        }
        self.extras.add_to(&mut answer, COLUMNS, |answer, _| {
            let column = |radius| (radius..found.len()).step_by(radii).map(|at| found.get(at));
            let highest =
                Vec::from_iter((0..radii).map(|radius| column(radius).fold(0.0, f64::max)));
            answer.floats(names("free_energy "), move |row, cells| {
                for (radius, cell) in cells.iter_mut().enumerate() {
                    *cell = free_energy(found.get(row * radii + radius), highest[radius]);
                }
            });
        });
        commit_all(vec![answer.write(output)?])?;
        debug!("writing: {:.4} s", start.elapsed().as_secs_f64());
        Ok(())
    }
}
