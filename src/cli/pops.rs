//! `clustering pops`.

use std::time::Instant;

use anyhow::{Result, ensure};
use log::debug;

use super::args::{
    DeviceArgs, Extra, ExtraArgs, OutputArgs, QueryArgs, Question, WeightArgs, outputs,
};
use super::messages::CONTROL;
use super::ranks::{self, RankRole};
use crate::density::free_energy;
use crate::device::Shard;
use crate::neighbors::{COUNT_BYTES, forecast};
use crate::points::Radius;
use crate::table::{Answer, Output, commit_all};

/// Count the rows within a radius of each row, itself included
///
/// Prints one line per row, in input order, with one column per radius. The counts are those of a
/// plain double-precision loop, on every device. With weights, they are the sums of those.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clustering pops -i coords.txt -r 0.1,0.2 -o pops.txt")]
pub(crate) struct Pops {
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

impl Pops {
    pub(crate) fn role(&self) -> RankRole {
        if self.shard.is_some() { RankRole::Ignores } else { RankRole::Shares }
    }

    pub(crate) fn run(self) -> Result<()> {
        let engine = self.devices.start()?;
        // Shards must agree on the order, whatever devices they have.
        engine.tuning.device_sort = self.shard.map(|_| false).or(engine.tuning.device_sort);
        let weight_source = self.weights.weight_source();
        outputs::ensure_harmless(
            self.output.path(),
            &[self.rows.inputs(), Vec::from_iter(weight_source.path())].concat(),
        )?;
        let output =
            ranks::is_writer().then(|| self.output.open_at(self.output.path())).transpose()?;
        let table = &self.rows.points.table;
        self.extras.check("pops", &[Extra::FreeEnergy], table, output.as_ref())?;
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
        let Question { index, rows, queries } =
            self.rows.read(engine, &self.radii, weight_source, row_bytes, |rows, queries| {
                forecast::counting(rows, queries, &self.radii) / shards
            })?;
        let (weights, radii) = (rows.weights.as_ref(), self.radii.len());
        let found = &index.populations(&self.radii, weights, self.shard, &CONTROL)?;

        let (start, Some(mut output)) = (Instant::now(), output) else { return Ok(()) };
        if let Some(shard) = self.shard {
            output.comment(&format!(
                "clustering shard {shard} {}",
                index.digest(&self.radii, weights, &CONTROL)?
            ))?;
        }
        let names =
            |start: &str| self.radii.iter().map(|radius| format!("{start}r={radius}")).collect();
        let mut answer = Answer::new(queries);
        super::results::add_populations(&mut answer, names(""), found);
        self.extras.add_to(&mut answer, |answer, _| {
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
