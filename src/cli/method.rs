//! The flags and the steps that the clustering methods share.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::ValueHint;

use super::args::{DeviceArgs, Extra, PointArgs, WeightArgs, reading};
use super::messages::CONTROL;
use super::results::ResultArgs;
use crate::control::memory;
use crate::density::Clustering;
use crate::device::Engine;
use crate::neighbors::{Index, forecast};
use crate::points::Radius;
use crate::store::{self, Saved};
use crate::table::{Dataset, ReadOptions, parts_of, paths_or_stdin};

#[derive(clap::Args)]
pub(crate) struct MethodArgs {
    #[command(flatten)]
    points: PointArgs,
    #[command(flatten)]
    weights: WeightArgs,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

#[derive(clap::Args)]
pub(crate) struct FromArgs {
    /// Cut the results that --out-dir saved anew, without the neighbour searches
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with_all = ["InputArgs", "PeriodArgs", "WeightArgs", "missing", "metric", "scale"])]
    pub(crate) from: Option<PathBuf>,
}

pub(crate) type Recut<S> = fn(&S, &Dataset, Clustering, &Engine) -> Result<Clustering>;

/// A method, with its flags.
pub(crate) trait Steps {
    /// Of its subcommand.
    const NAME: &str;
    /// Cuts anew what the same method saved, if it has --from.
    const RECUT: Option<Recut<Self>>;

    /// What it has for --with.
    const EXTRAS: &[Extra];

    /// Memory for each row, besides the index.
    fn row_bytes(&self) -> usize;

    /// That at which it counts, if that is known beforehand.
    fn radius(&self) -> Option<Radius> {
        None
    }

    /// All that the user gave.
    fn radii(&self) -> Vec<Radius> {
        Vec::from_iter(self.radius())
    }

    fn find(&self, rows: &Dataset, index: &Index) -> Result<Clustering>;

    fn log_summary(&self, found: &Clustering, rows: &Dataset);
}

impl MethodArgs {
    pub(crate) fn run<S: Steps>(&self, steps: &S, from: Option<&Path>) -> Result<()> {
        let engine = self.devices.start()?;
        ensure!(
            from.is_none() || self.points.table.keep.is_none(),
            "saved results have no columns to keep\n  Cut them anew with --out-dir, and then run: clustering assign DIR FILE --keep ..."
        );
        let weight_source = self.weights.weight_source();
        let inputs = match from {
            // A run from saved results reads no other file.
            Some(_) => vec![PathBuf::new()],
            None => paths_or_stdin(&self.points.paths())
                .into_iter()
                .chain(weight_source.path().filter(|path| path.exists()))
                .collect(),
        };
        let results = self.results.open(S::NAME, S::EXTRAS, &self.points.table, &inputs)?;
        let (rows, found) = match from.zip(S::RECUT) {
            Some((directory, recut)) => {
                let Saved { mut coordinates, clustering, .. } = Saved::read(directory)?;
                coordinates.show_in(self.points.unit.unit)?;
                steps
                    .radii()
                    .into_iter()
                    .try_for_each(|own| coordinates.transform.metric.check(own))?;
                let (saved, wanted) = (clustering.method.name(), S::NAME);
                ensure!(
                    saved == wanted,
                    "{} is from {saved}, not from {wanted}\n  Give a directory that {wanted} --out-dir wrote",
                    directory.display()
                );
                let (points, name) = (&coordinates.points, directory.display());
                let bytes = points.bytes().len() + points.rows() * steps.row_bytes();
                memory::ensure_fits(bytes as u64, &format!("cutting {name} anew"))?;
                let found = recut(steps, &coordinates, clustering, engine)?;
                (coordinates, found)
            }
            None => {
                let paths = self.points.paths();
                let is_table = |path: &PathBuf| {
                    !store::is_saved(path) && parts_of(path).is_ok_and(|parts| !parts.is_empty())
                };
                if let Some(directory) =
                    paths.iter().find(|path| path.is_dir() && !is_table(path) && S::RECUT.is_some())
                {
                    let directory = directory.display();
                    bail!(
                        "{directory} is a directory\n  To use results that --out-dir saved, pass --from {directory}"
                    );
                }
                let options = self.points.options(&steps.radii(), steps.row_bytes())?;
                let rows =
                    reading::read(engine, &paths, &ReadOptions { weight_source, ..options })?;
                engine.expect(|| forecast::clustering(&rows.points, steps.radius()));
                let found = steps.find(&rows, &Index::new(&rows.points, engine, &CONTROL)?)?;
                (rows, found)
            }
        };
        let Some(results) = results else { return Ok(()) };
        steps.log_summary(&found, &rows);
        results.commit(rows, found)
    }
}
