//! The flags and the steps that the clustering methods share.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::ValueHint;

use super::args::{DeviceArgs, PointArgs};
use super::messages::CONTROL;
use super::results::ResultArgs;
use crate::control::memory;
use crate::density::Clustering;
use crate::device::Engine;
use crate::neighbors::{Index, forecast};
use crate::points::Radius;
use crate::store::Saved;
use crate::table::Coordinates;

#[derive(clap::Args)]
pub(crate) struct MethodArgs {
    #[command(flatten)]
    points: PointArgs,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

#[derive(clap::Args)]
pub(crate) struct FromArgs {
    /// Cut the results that --out-dir saved anew, without the neighbour searches
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with_all = ["InputArgs", "PeriodArgs"])]
    pub(crate) from: Option<PathBuf>,
}

pub(crate) type Recut<S> = fn(&S, &Coordinates, Clustering, &Engine) -> Result<Clustering>;

/// Its name, and where a result holds it.
pub(crate) type Column = (&'static str, fn(&Clustering) -> &[f64]);

/// A method, with its flags.
pub(crate) trait Steps {
    /// Of its subcommand.
    const NAME: &str;
    /// Cuts anew what the same method saved, if it has --from.
    const RECUT: Option<Recut<Self>>;

    /// Memory for each row, besides the index.
    fn row_bytes(&self) -> usize;

    /// That at which it counts, if that is known beforehand.
    fn radius(&self) -> Option<Radius> {
        None
    }

    fn find(&self, rows: &Coordinates, index: &Index) -> Result<Clustering>;

    fn log_summary(&self, found: &Clustering);

    /// Those to print after the states.
    fn columns(&self) -> Vec<Column> {
        Vec::new()
    }
}

impl MethodArgs {
    pub(crate) fn run<S: Steps>(&self, steps: &S, from: Option<&Path>) -> Result<()> {
        let engine = self.devices.start()?;
        let results = self.results.open(S::NAME, &self.points.input, from.is_some())?;
        results
            .iter()
            .filter(|_| !steps.columns().is_empty())
            .try_for_each(|results| results.ensure_takes_columns())?;
        let (rows, found) = match from.zip(S::RECUT) {
            Some((directory, recut)) => {
                let Saved { coordinates, clustering, .. } = Saved::read(directory)?;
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
                let paths = self.points.input.paths();
                if let Some(directory) =
                    paths.iter().find(|path| path.is_dir() && S::RECUT.is_some())
                {
                    let directory = directory.display();
                    bail!(
                        "{directory} is a directory\n  To use results that --out-dir saved, pass --from {directory}"
                    );
                }
                let rows = self.points.read(engine, None, steps.row_bytes())?;
                engine.expect(|| forecast::clustering(&rows.points, steps.radius()));
                let found = steps.find(&rows, &Index::new(&rows.points, engine, &CONTROL)?)?;
                (rows, found)
            }
        };
        let Some(mut results) = results else { return Ok(()) };
        steps.log_summary(&found);
        results.columns = Vec::from_iter(
            steps.columns().into_iter().map(|(name, values)| (name, values(&found).to_vec())),
        );
        results.commit(rows, found)
    }
}
