//! `clustering density`: its flags, and which of them go together.

mod run;
mod screening;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::shared::Progress;
use crate::cli::args::{DeviceArgs, PeriodArgs, parse_size};
use crate::device::{Engine, Selection};
use crate::methods::Decimal;
use crate::points::Radius;

/// Compute populations, free energies, neighbours, a screening, or microstates
///
/// These are the steps of `clustering cluster` one at a time, with the flags and the files of
/// moldyn/Clustering.
#[derive(clap::Args)]
#[command(
    infer_long_args = true,
    allow_negative_numbers = true,
    after_help = "Example:\n  \
        clustering density -f coords -p pop -d fe -b nn\n  \
        clustering density -f coords -T -1 -D fe -B nn -o clust\n  \
        clustering network -p 500 -b clust\n  \
        clustering density -f coords -i network_end_node_traj.dat -D fe -B nn -o microstates"
)]
pub(crate) struct DensityCommand {
    /// Coordinates, one frame per line; every column is used
    #[arg(short, long, value_name = "FILE")]
    file: PathBuf,
    /// Radius for the populations [default: the lumping radius]
    #[arg(short, long, value_name = "R", value_parser = Radius::parse_plain)]
    radius: Option<Radius>,
    /// Several radii; each is appended to the names of -p and -d
    #[arg(short = 'R', long, num_args = 1.., value_name = "R", value_parser = Radius::parse_plain)]
    #[arg(conflicts_with_all = ["output", "nearest_neighbors"])]
    radii: Vec<Radius>,
    /// Write the populations here
    // The alias was an unambiguous prefix before there was --period.
    #[arg(short, long, alias = "p", value_name = "FILE")]
    population: Option<PathBuf>,
    /// Write the free energies here
    #[arg(short = 'd', long, value_name = "FILE")]
    free_energy: Option<PathBuf>,
    /// Write each frame's nearest frame, and its nearest of lower free energy, here
    #[arg(short = 'b', long, value_name = "FILE")]
    nearest_neighbors: Option<PathBuf>,
    /// Reuse the free energies that -d wrote
    #[arg(short = 'D', long, value_name = "FILE")]
    free_energy_input: Option<PathBuf>,
    /// Reuse the neighbours that -b wrote
    #[arg(short = 'B', long, value_name = "FILE")]
    nearest_neighbors_input: Option<PathBuf>,
    /// Write the clusters at each free-energy threshold to OUTPUT.THRESHOLD; a FROM of -1 is 0.1
    /// [default: 0.1, 0.1, the highest free energy]
    #[arg(short = 'T', long, num_args = 1..=3, value_names = ["FROM", "STEP", "TO"])]
    threshold_screening: Vec<Decimal>,
    /// Grow these seeds, one label per frame as `network` writes them, into microstates
    #[arg(short, long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["free_energy", "nearest_neighbors"])]
    input: Option<PathBuf>,
    /// Stem of the files of -T, or the file for the microstates of -i
    #[arg(short, long, value_name = "OUTPUT")]
    output: Option<PathBuf>,
    /// CPU threads; 0 takes OMP_NUM_THREADS, or else all cores
    #[arg(short, long, default_value = "0", value_name = "N")]
    nthreads: usize,
    /// Where to compute: auto, cpu, gpu, opencl, or numbers from `clustering devices`
    #[arg(long, default_value = "auto", value_name = "WHICH")]
    device: Selection,
    /// Memory to use on each device, such as 512M or 4G; larger data is streamed
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    device_memory: Option<u64>,
    #[command(flatten)]
    progress: Progress,
    #[command(flatten)]
    periods: PeriodArgs,
}

impl DensityCommand {
    /// Refuses or drops the flags that do not go together.
    fn check(&mut self) -> Result<()> {
        ensure!(
            self.output.is_none() || self.input.is_some() || !self.threshold_screening.is_empty(),
            "-o needs -T, to screen, or -i, to make microstates"
        );
        self.drop_unused_flags();
        let writes_counts = self.population.is_some() || self.free_energy.is_some();
        ensure!(self.radii.is_empty() || writes_counts, "-R needs -p, -d or both");
        if !writes_counts && self.nearest_neighbors.is_none() && self.output.is_none() {
            log::warn!("there is nothing to write; give -p, -d, -b or -o");
        }
        Ok(())
    }

    /// Drops flags that have no effect, with a warning. The old tool accepts them, so scripts have
    /// them.
    fn drop_unused_flags(&mut self) {
        fn ignore<T: Default + PartialEq>(value: &mut T, flag: &str, reason: &str) {
            if std::mem::take(value) != T::default() {
                log::warn!("{flag} is ignored, as {reason}");
            }
        }
        if self.free_energy_input.is_some() {
            let reason = "-D gives the free energies";
            ignore(&mut self.radius, "-r", reason);
            ignore(&mut self.radii, "-R", reason);
            ignore(&mut self.population, "-p", reason);
            ignore(&mut self.free_energy, "-d", reason);
        }
        if !self.radii.is_empty() {
            ignore(&mut self.radius, "-r", "-R gives the radii");
            ignore(&mut self.nearest_neighbors_input, "-B", "-R needs no neighbours");
        }
        if self.nearest_neighbors_input.is_some() {
            ignore(&mut self.nearest_neighbors, "-b", "-B gives the neighbours");
        }
        if self.output.is_none() {
            ignore(&mut self.input, "-i", "there is no -o");
            ignore(&mut self.threshold_screening, "-T", "there is no -o");
        } else if self.input.is_some() {
            ignore(&mut self.threshold_screening, "-T", "-i asks for microstates");
        }
    }

    fn inputs(&self) -> Vec<PathBuf> {
        let reused = [&self.free_energy_input, &self.nearest_neighbors_input, &self.input];
        reused.into_iter().flatten().chain([&self.file]).cloned().collect()
    }

    fn start_engine(&self) -> Result<&'static Engine> {
        // OpenMP's variable may list a number for each level of nesting.
        let inherited =
            || std::env::var("OMP_NUM_THREADS").ok()?.split(',').next()?.trim().parse().ok();
        let threads = NonZeroUsize::new(self.nthreads).or_else(inherited);
        let device = self.device.clone();
        let device_memory = self.device_memory;
        let tune = Default::default();
        let verbosity = Default::default();
        Ok(DeviceArgs { device, device_memory, threads, tune, verbosity }.engine()?)
    }
}
