//! `clustering knn`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueHint;
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::args::{DeviceArgs, OutputArgs, QueryArgs, parse_count};
use super::messages::CONTROL;
use super::ranks;
use crate::neighbors::{Neighbors, forecast};
use crate::table::{FinishedFile, Number, Output, commit_all};

/// Find each row's nearest other rows
///
/// Prints one line per row, in input order, with its K distances, rising. Of equally near rows the
/// lower comes first. The distances are those of a plain double-precision loop, on every device.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  clustering knn -k 16 coords.txt -o distances.npy --indices rows.npy"
)]
pub(crate) struct Knn {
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
    devices: DeviceArgs,
}

impl Knn {
    pub(crate) fn run(self) -> Result<()> {
        let (engine, k, indices) = (self.devices.start()?, self.k.get(), self.indices.as_deref());
        [self.output.path(), indices]
            .into_iter()
            .try_for_each(|path| self.rows.ensure_spared_by(path))?;
        ensure!(
            indices.is_none_or(|path| path != self.output.path().unwrap_or("-".as_ref())),
            "the distances and --indices go to the same place\n  Give each a file of its own"
        );
        let open = || {
            anyhow::Ok((
                self.output.open()?,
                indices.map(|path| Output::create(Some(path))).transpose()?,
            ))
        };
        let outputs = ranks::is_writer().then(open).transpose()?;
        let index = self
            .rows
            .index(engine, Neighbors::row_bytes(k), |_, queries| forecast::listing(queries, k))?;
        let found = index.knn(k, &CONTROL)?;

        let Some((distances, indices)) = outputs else { return Ok(()) };
        let shape = (found.len(), k);
        let numbers = |output| {
            write(output, "neighbor", shape, |row, line| line.copy_from_slice(found.rows(row)))
        };
        let mut files = Vec::from_iter(indices.map(numbers).transpose()?);
        let roots = |row, line: &mut [f64]| {
            line.iter_mut()
                .zip(found.distances_squared(row))
                .for_each(|(cell, square)| *cell = square.sqrt());
        };
        // `| head` is no reason to lose the indices.
        match write(distances, "distance", shape, roots) {
            Err(error) if !super::is_closed_pipe(&error) => return Err(error),
            written => files.extend(written),
        }
        commit_all(files)
    }
}

fn write<T: Number + Default + Send>(
    mut output: Output,
    name: &str,
    (rows, k): (usize, usize),
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Result<FinishedFile> {
    output.set_names((1..=k).map(|rank| format!("{name} {rank}")));
    let slab_rows = ((1 << 18) / k).min(rows);
    let mut slab = vec![T::default(); slab_rows * k];
    for first in (0..rows).step_by(slab_rows) {
        let slab = &mut slab[..slab_rows.min(rows - first) * k];
        slab.par_chunks_mut(k)
            .enumerate()
            .with_min_len(256)
            .for_each(|(row, line)| fill(first + row, line));
        output.write(ArrayView2::from_shape((slab.len() / k, k), slab)?)?;
    }
    output.finish()
}
