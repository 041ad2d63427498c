//! `clustering cluster`.

use std::num::NonZeroUsize;

use anyhow::Result;

use super::args::parse_frames;
use super::method::{FromArgs, MethodArgs};
use crate::methods::{Decimal, DensityCluster, MinPopulation, RadiusOrAuto};
use crate::points::Radius;

/// Find the density peaks, and give every row the state of one
///
/// Robust density clustering (Sittel and Stock, JCTC 2016). Prints one state per row, numbered from 1
/// by falling size. Where states differ in density, or are rings and other shapes, use auto.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  clustering cluster -i coords.txt -o states.txt --out-dir run\n  \
                        clustering cluster --from run --min-population 0.1% -o states.txt"
)]
pub(crate) struct ClusterCommand {
    /// Radius for counting and linking [default: the lumping radius]
    #[arg(short, long, value_name = "R", allow_hyphen_values = true, conflicts_with = "from")]
    radius: Option<Radius>,
    /// Another radius for linking; auto is the lumping radius
    #[arg(long, value_name = "R|auto", allow_hyphen_values = true, conflicts_with = "from")]
    link_radius: Option<RadiusOrAuto>,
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

impl ClusterCommand {
    pub(crate) fn run(self) -> Result<()> {
        let Self { radius, link_radius, min_population, .. } = self;
        let step = self.step.map(Decimal::get);
        let core = self.core.map(usize::from);
        self.shared.run(
            &DensityCluster { radius, link_radius, step, min_population, core },
            Some(&self.from),
        )
    }
}
