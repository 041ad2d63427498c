//! `clustering cluster`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::ValueHint;
use log::{info, warn};

use super::args::devices::DeviceArgs;
use super::args::engine;
use super::args::files::{InputArgs, PeriodArgs};
use super::args::verbosity::Verbosity;
use super::results::{ResultArgs, command_line, counted, log_largest_states, parse_frames};
use crate::density::{
    self, Decimal, Landscape, LinkRadius, Method, MinPopulation, Radii, Record, Saved,
    by_falling_size,
};
use crate::kinetics::{Pieces, Windows, coring};
use crate::neighbors::{Radius, forecast};
use crate::report::write_report;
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
    input: InputArgs,
    #[command(flatten)]
    periods: PeriodArgs,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    devices: DeviceArgs,
    #[command(flatten)]
    verbosity: Verbosity,
}

fn parse_step(text: &str) -> Result<Decimal> {
    let step = text.parse()?;
    ensure!(step > Decimal::ZERO, "the step must be positive, such as 0.1");
    Ok(step)
}

/// The results of the neighbour searches, and what they were made from.
struct Survey {
    coordinates: Coordinates,
    radii: Radii,
    step: Decimal,
    populations: Vec<u32>,
    landscape: Landscape,
}

impl Cluster {
    pub(crate) fn run(self) -> Result<()> {
        self.verbosity.apply();
        let settings = self.devices.settings();
        let results = self.results.open()?;
        let page = results.as_ref().zip(self.report.as_deref());
        let page = page.map(|(results, path)| results.open_file(path)).transpose()?;
        let Survey { coordinates, radii, step, populations, landscape } =
            self.from.as_deref().map_or_else(|| self.survey(&settings), recall)?;
        let Some(results) = results else { return Ok(()) };

        let rows = populations.len();
        let min_population = self.min_population.unwrap_or(MinPopulation::Default).of(rows);
        let (mut states, unreached) = landscape.states(min_population);
        if let Some(frames) = self.core {
            let pieces = Pieces::new(coordinates.sources.iter().map(|source| source.rows));
            let cored = coring(&states, &Windows::uniform(frames), &pieces);
            if !cored.is_core.contains(&true) {
                warn!(
                    "no visit lasts {frames} rows, so each input keeps only its last state\n  \
                     Lower --core, or leave it out if the rows are not in the order of time"
                );
            }
            states = by_falling_size(cored.states, None);
        }
        let method = Method::Cluster {
            radius: radii.counting,
            link_radius: radii.linking,
            step,
            min_population,
            core: self.core,
        };
        let record = Record::new(command_line(), method, &coordinates);
        let alternatives = describe_alternatives(&landscape, min_population);
        let saved = Saved { record, coordinates, states, populations, landscape: Some(landscape) };

        let linking = if radii.linking == radii.counting {
            String::new()
        } else {
            format!(", link radius {}", radii.linking)
        };
        info!("radius {}{linking}, step {step}, min-population {min_population}", radii.counting);
        info!(
            "{} in {}:",
            counted(saved.states.iter().copied().max().unwrap_or(0) as usize, "state"),
            counted(rows, "row")
        );
        log_largest_states(&saved);
        info!(
            "states at other values of --min-population{}:\n  {alternatives}",
            if self.core.is_some() { ", before coring" } else { "" }
        );
        warn_of_missing_seeds(&saved, unreached, min_population, step);
        let mut files = Vec::new();
        if let Some(mut page) = page {
            write_report(&saved, &mut page)?;
            files.push(page.finish()?);
        }
        results.commit(&saved, files)
    }

    fn survey(&self, settings: &crate::device::Settings) -> Result<Survey> {
        let paths = self.input.paths();
        if let Some(directory) = paths.iter().find(|path| path.is_dir()) {
            bail!(
                "{0} is a directory\n  To use results that --out-dir saved, pass --from {0}",
                directory.display()
            );
        }
        let engine = engine::start(settings)?;
        let coordinates = engine::read(engine, &paths, &self.periods.apply(self.input.options()))?;
        engine.expect(|| forecast::clustering(&coordinates, self.radius));
        let step = self.step.unwrap_or(Decimal::TENTH);
        let (radii, populations, landscape) =
            density::cluster(&engine.index(&coordinates)?, self.radius, self.link_radius, step)?;
        Ok(Survey { coordinates, radii, step, populations, landscape })
    }
}

fn recall(directory: &Path) -> Result<Survey> {
    let Saved { record, coordinates, populations, landscape, .. } = Saved::read(directory)?;
    let (Method::Cluster { radius, link_radius, step, .. }, Some(landscape)) =
        (record.method, landscape)
    else {
        bail!(
            "{} is from dbscan, and has no merge tree\n  Give a directory that cluster --out-dir wrote",
            directory.display()
        );
    };
    Ok(Survey {
        coordinates,
        radii: Radii { counting: radius, linking: link_radius },
        step,
        populations,
        landscape,
    })
}

fn describe_alternatives(landscape: &Landscape, chosen: usize) -> String {
    // The value that the method's authors use for microstates.
    let published = landscape.energies.len().div_ceil(10_000);
    let mut values = vec![
        published,
        chosen.div_ceil(4),
        chosen.div_ceil(2),
        chosen.saturating_mul(2),
        chosen.saturating_mul(4),
    ];
    values.retain(|&value| {
        value == published || (value != chosen && value <= landscape.energies.len())
    });
    values.sort_unstable();
    values.dedup();
    let describe = |(&value, states)| {
        format!("{value}{}: {states}", if value == published { " (0.01%)" } else { "" })
    };
    values.iter().zip(landscape.state_counts(&values)).map(describe).collect::<Vec<_>>().join(",  ")
}

fn warn_of_missing_seeds(saved: &Saved, unreached: usize, min_population: usize, step: Decimal) {
    let rows = saved.states.len();
    let is_flat =
        saved.landscape.as_ref().is_some_and(|landscape| landscape.tree.grid.levels() == 1);
    if rows == 1 || unreached == 0 {
    } else if saved.populations.iter().all(|&population| population == 1) {
        warn!(
            "no row has a neighbour within the radius, so there is one state\n  Pass a larger -r, or none"
        );
    } else if is_flat {
        warn!(
            "all rows have about the same population, so there is one state\n  Try another -r, or dbscan for flat density"
        );
    } else if unreached == rows {
        let or_step = if step > Decimal::TENTH { " or --step" } else { "" };
        warn!(
            "no peak reaches {min_population} rows, so there is one state\n  Lower --min-population{or_step}, or pass a larger -r"
        );
    } else {
        warn!(
            "the densest peak has fewer than {min_population} rows; the {unreached} rows around it are a state all the same\n  \
             It may be repeated rows. If not, lower --min-population"
        );
    }
}
