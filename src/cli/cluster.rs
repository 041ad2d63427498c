//! `clustering cluster`.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use log::info;

use super::args::{Extra, parse_frames};
use super::messages::CONTROL;
use super::method::{FromArgs, MethodArgs, Recut, Steps};
use super::summary::log_states;
use crate::density::{Clustering, Decimal, DensityCluster, GivenRadius, Method, MinPopulation};
use crate::neighbors::Index;
use crate::points::Radius;
use crate::table::Dataset;

/// Find the density peaks, and give every row the state of one
///
/// Robust density clustering (Sittel and Stock, JCTC 2016). Prints one state per row, numbered from 1
/// by falling size. Where states differ in density, or are rings and other shapes, use auto.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustering cluster -i coords.txt -o states.txt --out-dir run\n  \
                        clustering cluster --from run --min-population 0.1% -o states.txt"
)]
pub(crate) struct Cluster {
    /// Radius for counting and linking [default: the lumping radius]
    #[arg(short, long, value_name = "R", allow_hyphen_values = true, conflicts_with = "from")]
    radius: Option<Radius>,
    /// Another radius for linking; auto is the lumping radius
    #[arg(long, value_name = "R|auto", allow_hyphen_values = true, conflicts_with = "from")]
    link_radius: Option<GivenRadius>,
    /// Rows that a peak needs to become a state: a count, or a percentage such as 0.01%
    /// [default: 2 sqrt(rows)]
    #[arg(long, value_name = "N|P%", allow_negative_numbers = true)]
    min_population: Option<MinPopulation>,
    /// Distance between the free-energy thresholds, in kT [default: 0.1]
    #[arg(long, value_name = "STEP", value_parser = Decimal::parse_step, allow_negative_numbers = true)]
    #[arg(conflicts_with = "from")]
    step: Option<Decimal>,
    /// Count a change of state only if the new state lasts this many frames
    #[arg(long, value_name = "FRAMES", value_parser = parse_frames, allow_negative_numbers = true)]
    core: Option<NonZeroUsize>,
    #[command(flatten)]
    from: FromArgs,
    #[command(flatten)]
    shared: MethodArgs,
}

impl Cluster {
    pub(crate) fn run(self) -> Result<()> {
        self.shared.run(&self, self.from.from.as_deref())
    }

    fn method(&self, coordinates: &Dataset) -> DensityCluster {
        let Self { radius, link_radius, step, .. } = *self;
        let core = self.core.map(|frames| (frames, coordinates.trajectories()));
        let min_population = self.min_population.unwrap_or_default();
        DensityCluster {
            radius,
            link_radius,
            step,
            min_population,
            core,
            row_map: Some(coordinates.row_map.clone()),
            weights: coordinates.weights.clone(),
        }
    }
}

impl Steps for Cluster {
    const NAME: &str = "cluster";
    const EXTRAS: &[Extra] = &[Extra::Density, Extra::FreeEnergy];
    const RECUT: Option<Recut<Self>> = Some(|flags, rows, saved, _| {
        flags.method(rows).cut(saved).context("the directory has no merge tree")
    });

    fn radius(&self) -> Option<Radius> {
        self.radius
    }

    fn radii(&self) -> Vec<Radius> {
        self.radius.into_iter().chain(self.link_radius.and_then(GivenRadius::given)).collect()
    }

    fn row_bytes(&self) -> usize {
        DensityCluster::ROW_BYTES
    }

    fn find(&self, rows: &Dataset, index: &Index) -> Result<Clustering> {
        Ok(self.method(rows).run(index, &CONTROL)?)
    }

    fn log_summary(&self, found: &Clustering, rows: &Dataset) {
        log_summary(found, rows);
    }
}

fn log_summary(found: &Clustering, rows: &Dataset) {
    let (Method::Cluster { radius, link_radius, step, min_population, core }, Some(landscape)) =
        (found.method, &found.landscape)
    else {
        return;
    };
    let linking =
        if link_radius == radius { String::new() } else { format!(", link radius {link_radius}") };
    info!("radius {radius}{linking}, step {step}, min-population {min_population}");
    log_states(found, rows, "state");
    let (when, states_at) = (core.map_or("", |_| ", before coring"), landscape.state_counts());
    let others = describe_alternatives(&states_at, found.states.len(), min_population);
    info!("states at other values of --min-population{when}:\n  {others}");
    let around = [min_population.div_ceil(2), min_population, min_population.saturating_mul(2)];
    let counts = around.map(states_at);
    if counts[1] == 1 || !found.notes().is_empty() || counts.iter().any(|&count| count != counts[1])
    {
        info!(
            "  These states are doubtful. `clustering auto` adapts to the density, and tests each barrier."
        );
    }
}

fn describe_alternatives(states_at: impl Fn(usize) -> usize, rows: usize, chosen: usize) -> String {
    // The value that the method's authors use for microstates.
    let published = rows.div_ceil(10_000);
    let mut values = [2, 4].map(|by| [chosen.div_ceil(by), chosen.saturating_mul(by)]).concat();
    values.retain(|&value| value != chosen && value <= rows);
    values.push(published);
    values.sort_unstable();
    values.dedup();
    let describe = |value: usize| {
        let remark = if value == published { " (0.01%)" } else { "" };
        format!("{value}{remark}: {}", states_at(value))
    };
    Vec::from_iter(values.into_iter().map(describe)).join(",  ")
}
