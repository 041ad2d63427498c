//! `clustering cluster`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;
use log::info;

use super::args::{DeviceArgs, PointArgs};
use super::messages::CONTROL;
use super::results::{ResultArgs, counted, log_largest_states, parse_frames};
use crate::density::{
    Clustering, Decimal, DensityCluster, Landscape, LinkRadius, Method, MinPopulation,
};
use crate::device::Engine;
use crate::neighbors::{Index, forecast};
use crate::points::Radius;
use crate::store::Saved;
use crate::table::Coordinates;

/// Find the density peaks, and give every row the state of one
///
/// Robust density clustering (Sittel and Stock, JCTC 2016). Prints one state per row, numbered from 1
/// by falling size. For rings and other shapes of flat density, use dbscan.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustering cluster -i coords.txt -o states.txt --out-dir run\n  \
                        clustering cluster --from run --min-population 0.1% -o states.txt"
)]
pub(crate) struct Cluster {
    /// Radius for counting and linking [default: the lumping radius]
    #[arg(short, long, value_name = "R", allow_hyphen_values = true)]
    radius: Option<Radius>,
    /// Another radius for linking; auto is the lumping radius
    #[arg(long, value_name = "R|auto", allow_hyphen_values = true)]
    link_radius: Option<LinkRadius>,
    /// Rows that a peak needs to become a state: a count, or a percentage such as 0.01%
    /// [default: 2 sqrt(rows)]
    #[arg(long, value_name = "N|P%", allow_negative_numbers = true)]
    min_population: Option<MinPopulation>,
    /// Distance between the free-energy thresholds, in kT [default: 0.1]
    #[arg(long, value_name = "STEP", value_parser = parse_step, allow_negative_numbers = true)]
    step: Option<Decimal>,
    /// Count a change of state only if the new state lasts this many frames
    #[arg(long, value_name = "FRAMES", value_parser = parse_frames, allow_negative_numbers = true)]
    core: Option<NonZeroUsize>,
    /// Take everything but --min-population and --core from a directory that --out-dir wrote
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    #[arg(conflicts_with_all = ["radius", "link_radius", "step", "InputArgs", "PeriodArgs"])]
    from: Option<PathBuf>,
    /// Also draw the results, as one HTML page that works offline
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    report: Option<PathBuf>,
    #[command(flatten)]
    points: PointArgs,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

fn parse_step(text: &str) -> Result<Decimal> {
    let step = text.parse()?;
    ensure!(step > Decimal::ZERO, "the step must be at least 1e-9, such as 0.1");
    Ok(step)
}

impl Cluster {
    pub(crate) fn run(self) -> Result<()> {
        let engine = self.devices.start()?;
        let results =
            self.results.open(self.report.as_deref(), &self.points.input, self.from.is_some())?;
        let (coordinates, found) = match &self.from {
            Some(directory) => self.recall(directory)?,
            None => self.compute(engine)?,
        };
        let Some(results) = results else { return Ok(()) };
        log_summary(&found);
        results.commit(coordinates, found)
    }

    fn method(&self, coordinates: &Coordinates) -> DensityCluster {
        let Self { radius, link_radius, step, .. } = *self;
        let core = self.core.map(|frames| (frames, coordinates.trajectories()));
        let min_population = self.min_population.unwrap_or_default();
        DensityCluster { radius, link_radius, step, min_population, core }
    }

    fn compute(&self, engine: &Engine) -> Result<(Coordinates, Clustering)> {
        let paths = self.points.input.paths();
        if let Some(directory) = paths.iter().find(|path| path.is_dir()).map(|path| path.display())
        {
            bail!(
                "{directory} is a directory\n  To use results that --out-dir saved, pass --from {directory}"
            );
        }
        let rows = self.points.read(engine, None, DensityCluster::ROW_BYTES)?;
        engine.expect(|| forecast::clustering(&rows.points, self.radius));
        let found =
            self.method(&rows).run(&Index::new(&rows.points, engine, &CONTROL)?, &CONTROL)?;
        Ok((rows, found))
    }

    fn recall(&self, directory: &Path) -> Result<(Coordinates, Clustering)> {
        let Saved { coordinates, clustering, .. } = Saved::read(directory)?;
        let found = self.method(&coordinates).cut(clustering).with_context(|| {
            let cure = "Give a directory that cluster --out-dir wrote";
            format!("{} is from dbscan, and has no merge tree\n  {cure}", directory.display())
        })?;
        Ok((coordinates, found))
    }
}

fn log_summary(found: &Clustering) {
    let (Method::Cluster { radius, link_radius, step, min_population, core }, Some(landscape)) =
        (found.method, &found.landscape)
    else {
        return;
    };
    let linking =
        if link_radius == radius { String::new() } else { format!(", link radius {link_radius}") };
    info!("radius {radius}{linking}, step {step}, min-population {min_population}");
    info!("{} in {}:", counted(found.state_count(), "state"), counted(found.states.len(), "row"));
    log_largest_states(found);
    let (when, others) =
        (core.map_or("", |_| ", before coring"), describe_alternatives(landscape, min_population));
    info!("states at other values of --min-population{when}:\n  {others}");
}

fn describe_alternatives(landscape: &Landscape, chosen: usize) -> String {
    // The value that the method's authors use for microstates.
    let published = landscape.energies.len().div_ceil(10_000);
    let mut values = [2, 4].map(|by| [chosen.div_ceil(by), chosen.saturating_mul(by)]).concat();
    values.retain(|&value| value != chosen && value <= landscape.energies.len());
    values.push(published);
    values.sort_unstable();
    values.dedup();
    let describe = |(&value, states)| {
        format!("{value}{}: {states}", if value == published { " (0.01%)" } else { "" })
    };
    values.iter().zip(landscape.state_counts(&values)).map(describe).collect::<Vec<_>>().join(",  ")
}
