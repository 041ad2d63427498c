//! `clustering knn`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use super::args::{
    DeviceArgs, ExtraArgs, IndexedRows, OutputArgs, QueryArgs, outputs, parse_count,
};
use super::messages::CONTROL;
use super::ranks;
use crate::dataset::Answer;
use crate::neighbors::{Neighbors, forecast};
use crate::points::Points;
use crate::table::{Output, commit_all};

/// Find each row's nearest other rows
///
/// Prints one line per row, in input order, with its K distances, rising. Of equally near rows the
/// lower comes first. The distances are those of a plain double-precision loop, on every device.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  clustering knn -k 16 coords.txt -o distances.npy --indices rows.npy"
)]
pub(crate) struct KnnCommand {
    /// How many neighbours
    #[arg(short, long = "neighbors", value_name = "K", value_parser = parse_count, allow_negative_numbers = true)]
    k: NonZeroUsize,
    /// Also write the neighbours' row numbers, from 0, to this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    indices: Option<PathBuf>,
    #[command(flatten)]
    rows: QueryArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    extras: ExtraArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

impl KnnCommand {
    pub(crate) fn run(self) -> Result<()> {
        let engine = self.devices.start()?;
        let k = self.k.get();
        let indices = self.indices.as_deref();
        outputs::ensure_all_harmless(
            self.output.path(),
            indices,
            "--indices",
            &self.rows.inputs(),
        )?;
        let open = || {
            anyhow::Ok((
                self.output.open_at(self.output.path())?,
                indices.map(|path| Output::create(Some(path))).transpose()?,
            ))
        };
        let outputs = ranks::is_writer().then(open).transpose()?;
        let table = &self.rows.points.table;
        self.extras.check("knn", &[], table, outputs.as_ref().map(|own| &own.0))?;
        let seconds = |_: &Points, queries: &Points| forecast::listing(queries, k);
        let IndexedRows { index, rows, queries } =
            self.rows.read(engine, &[], Default::default(), Neighbors::row_bytes(k), seconds)?;
        let found = &index.knn(k, &CONTROL)?;
        let metric = index.metric();

        let Some((distances, indices)) = outputs else { return Ok(()) };
        let names = |name: &str| (1..=k).map(|rank| format!("{name} {rank}")).collect();
        let mut answer = Answer::bare(queries.row_map());
        answer.integers(names("neighbor"), |row, cells| {
            cells
                .iter_mut()
                .zip(found.rows(row))
                .for_each(|(cell, &other)| *cell = rows.row_map().number(other as usize) as i64);
        });
        let mut files = Vec::from_iter(indices.map(|output| answer.write(output)).transpose()?);
        let mut answer = Answer::new(queries);
        answer.floats(names("distance"), |row, cells| {
            cells
                .iter_mut()
                .zip(found.distances_squared(row))
                .for_each(|(cell, &squared)| *cell = metric.shown(squared));
        });
        self.extras.add_to(&mut answer, &[], |_, _| {});
        files.extend(super::messages::unless_pipe_is_closed(answer.write(distances))?);
        commit_all(files)
    }
}
