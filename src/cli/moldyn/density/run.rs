//! The steps of `density`. Each is computed only if an output needs it and no file supplies it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::super::shared::{create_if_named, inherit_keys};
use super::DensityCommand;
use super::screening::Screening;
use crate::cli::args::{outputs, reading};
use crate::cli::messages::{self, CONTROL};
use crate::control::{Control, Setting};
use crate::dataset::{ReadOptions, Schema};
use crate::device::Engine;
use crate::kinetics::State;
use crate::methods::{self, DensityCluster, Descent, Lumping, MergeTree};
use crate::moldyn::keys::{CLUSTERING_RADIUS, LUMPING_RADIUS};
use crate::moldyn::levels::LevelFiles;
use crate::moldyn::{self, FrameValues, Keys, NeighborFile, OutputHeader, with_suffix};
use crate::neighbors::{COUNT_BYTES, Index, Populations, forecast};
use crate::points::{Metric, NONE, Points, Radius};
use crate::table::{self, FinishedFile, Output};

impl DensityCommand {
    pub(crate) fn run(mut self) -> Result<()> {
        let header = self.progress.start("density");
        self.check()?;
        run_steps(&self, header)
    }
}

fn run_steps(flags: &DensityCommand, header: OutputHeader) -> Result<()> {
    let engine = flags.start_engine()?;
    let states_output = flags.output.as_ref().filter(|_| flags.input.is_some());
    for output in flags.nearest_neighbors.iter().chain(states_output) {
        outputs::ensure_no_input(output, &flags.inputs())?;
    }
    let counts = CountFiles::create(flags)?;
    let neighbors_output = create_if_named(&flags.nearest_neighbors)?;
    let (screening, states_output) = match (&flags.output, &flags.input) {
        (Some(stem), None) => {
            (Some(Screening::new(&flags.threshold_screening, LevelFiles { stem })?), None)
        }
        (output, _) => (None, create_if_named(output)?),
    };

    flags.progress.say(format_args!("reading {}", flags.file.display()));
    let row_bytes = match flags.radii.len() {
        0 => DensityCluster::ROW_BYTES,
        radii => COUNT_BYTES * (radii + 1),
    };
    let options = ReadOptions {
        schema: Schema::Periods(flags.periods.periods.clone()),
        work_bytes: Some(row_bytes),
        takes_every_column: true,
        ..ReadOptions::new(&CONTROL)
    };
    let rows = reading::read(engine, std::slice::from_ref(&flags.file), &options)?;
    if let Some(bias) = rows.biases.first() {
        anyhow::bail!(
            "{} has the column {bias:?}, so the run is biased, but density has no weights and takes every column\n  \
             Run clustering cluster on it, or save the coordinates alone with clustering transform --columns",
            rows.row_map().inputs()[0].name
        );
    }
    engine.expect(|| expected_seconds(flags, &rows.points));
    let label = rows.headings[0].label();
    if label.split(' ').next().is_some_and(|name| name.eq_ignore_ascii_case("time")) {
        log::warn!(
            "column 1 of {} is time, but `density` takes every column as a coordinate\n  \
             Remove it from the file, or use `clustering cluster`",
            flags.file.display()
        );
    }
    let mut run = Run::new(flags, header, engine, &rows.points)?;
    let seeds =
        flags.input.as_deref().map(|path| run.read(path, moldyn::read_states)).transpose()?;

    let energies = match &flags.free_energy_input {
        Some(path) => {
            let column = run.read(path, moldyn::read_free_energies)?;
            run.inherit(&column.keys, path);
            run.check_energies(&column, path);
            column.values
        }
        None => run.count(counts)?,
    };
    if neighbors_output.is_some() || flags.output.is_some() {
        let descent = run.descend(&energies, neighbors_output)?;
        if let Some(screening) = screening {
            run.screen(&screening, &descent, &energies)?;
        }
        if let (Some(seeds), Some(path), Some(output)) = (seeds, &flags.input, states_output) {
            run.inherit(&seeds.keys, path);
            run.grow(seeds.values, &descent, output)?;
        }
        run.warn_of_other_data()?;
    }
    table::commit_all(run.files)
}

/// The time that the run is expected to take; see [`forecast`].
fn expected_seconds(flags: &DensityCommand, points: &Points) -> f64 {
    let radii = Vec::from_iter(flags.radius.iter().chain(&flags.radii).copied());
    let needs_neighbors = flags.nearest_neighbors.is_some() || flags.output.is_some();
    let searches = !flags.threshold_screening.is_empty()
        || (needs_neighbors && flags.nearest_neighbors_input.is_none());
    match (flags.free_energy_input.is_some(), searches) {
        (true, false) => 0.0,
        (true, true) => forecast::clustering(points, None) / 2.0,
        (false, false) if !radii.is_empty() => forecast::counting(points, points, &radii),
        (false, _) => forecast::clustering(points, flags.radius),
    }
}

/// The files for the populations and the free energies at one radius.
struct CountFiles {
    /// The counting radius, or `None` for the lumping radius.
    radius: Option<Radius>,
    populations: Option<PathBuf>,
    energies: Option<PathBuf>,
}

impl CountFiles {
    /// Names the files of each distinct radius. Fails now on a name that cannot be written.
    fn create(flags: &DensityCommand) -> Result<Vec<Self>> {
        let mut by_suffix = BTreeMap::new();
        for &radius in &flags.radii {
            let suffix = format!("_{:.6}", radius.get());
            let earlier = by_suffix.insert(suffix, Some(radius)).flatten().unwrap_or(radius);
            ensure!(
                earlier == radius,
                "the radii {earlier} and {radius} would share a file, whose name has six decimals\n  \
                 Give each a run of its own, with -r"
            );
        }
        if flags.radii.is_empty() {
            by_suffix.insert(String::new(), flags.radius);
        }
        let check = |(suffix, radius): (String, _)| {
            let named =
                |stem: &Option<PathBuf>| stem.as_ref().map(|stem| with_suffix(stem, &suffix));
            let (populations, energies) = (named(&flags.population), named(&flags.free_energy));
            // A pipe can be opened only once.
            for path in
                populations.iter().chain(&energies).filter(|path| path.is_file() || !path.exists())
            {
                outputs::ensure_harmless(Some(path), &flags.inputs())?;
                Output::create(Some(path))?;
            }
            Ok(Self { radius, populations, energies })
        };
        by_suffix.into_iter().map(check).collect()
    }
}

struct Run<'a> {
    flags: &'a DensityCommand,
    header: OutputHeader,
    index: Index<'a>,
    neighbor_file: Option<NeighborFile>,
    lumping: Option<Lumping>,
    /// The lumping radius that each reused file says its data had.
    recorded_radii: Vec<(&'a Path, f64)>,
    files: Vec<FinishedFile>,
}

impl<'a> Run<'a> {
    fn new(
        flags: &'a DensityCommand,
        header: OutputHeader,
        engine: &Engine,
        points: &'a Points,
    ) -> Result<Self> {
        let read = |path| NeighborFile::read(path, points, &flags.file);
        let (neighbor_file, nearest) =
            flags.nearest_neighbors_input.as_deref().map(read).transpose()?.unzip();
        let lumping = nearest
            .map(|nearest| Lumping::of(nearest, Metric::Euclidean, Setting::Radius))
            .transpose()?;
        let index = Index::new(points, engine, &CONTROL)?;
        let recorded_radii = Vec::new();
        Ok(Self { flags, header, index, neighbor_file, lumping, recorded_radii, files: Vec::new() })
    }

    fn read<T>(
        &self,
        path: &Path,
        read: fn(&Path, &Control) -> Result<FrameValues<T>>,
    ) -> Result<FrameValues<T>> {
        read(path, &CONTROL)?.matching(self.index.points().rows(), &self.flags.file)
    }

    fn inherit(&mut self, keys: &Keys, path: &'a Path) {
        self.recorded_radii.extend(keys.get(LUMPING_RADIUS).map(|radius| (path, radius)));
        inherit_keys(&mut self.header, keys, path);
    }

    fn lumping(&mut self) -> Result<&Lumping> {
        if self.lumping.is_none() {
            self.flags.progress.say("finding the nearest frames");
            self.lumping = Some(Lumping::find(&self.index, Setting::Radius, &CONTROL)?);
        }
        Ok(self.lumping.as_ref().expect("it has just been found"))
    }

    /// The lumping radius, with a warning if it is unsuitable. The warning advises `-r` of the
    /// `command`.
    fn default_radius(&mut self, command: &str) -> Result<Radius> {
        let lumping = self.lumping()?;
        let outliers = || Some(lumping.outliers(Setting::Radius, |row| row as u64)?.message);
        if let Some(warning) = lumping.objection(Setting::Radius).or_else(outliers) {
            log::warn!(
                "{}",
                warning.worded(|r, value| command.to_owned() + &messages::flag(r, value))
            );
        }
        Ok(lumping.radius)
    }

    /// Writes populations and free energies, and returns the free energies at the last radius.
    fn count(&mut self, outputs: Vec<CountFiles>) -> Result<Vec<f64>> {
        let mut radii: Vec<Radius> = outputs.iter().filter_map(|files| files.radius).collect();
        if radii.is_empty() {
            // A screening warns by itself, since -r would not cure its linking.
            let screens = !self.flags.threshold_screening.is_empty();
            radii.push(if screens { self.lumping()?.radius } else { self.default_radius("")? });
            self.header.keys.set(LUMPING_RADIUS, radii[0].get());
        }
        if self.flags.radii.is_empty() {
            self.header.keys.set(CLUSTERING_RADIUS, radii[0].get());
        }
        let listed = Vec::from_iter(radii.iter().map(Radius::to_string)).join(", ");
        self.flags.progress.say(format_args!("counting neighbours within {listed}"));
        let mut energies = Vec::new();
        let counts = self.index.count_at(&radii, None, &CONTROL)?;
        for (populations, files) in counts.columns().into_iter().zip(outputs) {
            energies = methods::free_energies(&Populations::Counted(populations.to_vec()));
            if let Some(file) = create_if_named(&files.populations)? {
                let populations = populations.iter().copied();
                self.files.push(self.header.write_column(file, "population", populations)?);
            }
            if let Some(file) = create_if_named(&files.energies)? {
                let energies = energies.iter().copied();
                self.files.push(self.header.write_column(file, "free energy", energies)?);
            }
        }
        Ok(energies)
    }

    fn descend(&mut self, energies: &[f64], output: Option<Output>) -> Result<Descent> {
        if let (Some(file), Some(path)) = (&self.neighbor_file, &self.flags.nearest_neighbors_input)
        {
            inherit_keys(&mut self.header, &file.keys, path);
            let denser = file.denser(self.index.points(), energies);
            let lowest = energies.iter().copied().fold(f64::INFINITY, f64::min);
            let is_lost = |&(&row, &energy): &(&u32, &f64)| row == NONE && energy > lowest;
            let lost = denser.rows.iter().zip(energies).filter(is_lost).count();
            if lost > 0 {
                log::warn!(
                    "{} was made with other free energies: for {lost} frames it names no denser one\n  \
                     Leave out -B, or write it again with -b",
                    path.display()
                );
            }
            return Ok(Descent::of(energies, denser));
        }
        let radius = self.lumping()?.radius.get();
        let keys = &mut self.header.keys;
        keys.set(LUMPING_RADIUS, keys.get(LUMPING_RADIUS).unwrap_or(radius));
        self.flags.progress.say("finding the nearest frames of lower free energy");
        let descent = Descent::find(&self.index, energies, &CONTROL)?;
        if let (Some(output), Some(Lumping { nearest, .. })) = (output, &self.lumping) {
            let found = [nearest, &descent.denser];
            self.files.push(moldyn::write_neighbors(output, &self.header, found)?);
        }
        Ok(descent)
    }

    fn screen(&mut self, screening: &Screening, descent: &Descent, energies: &[f64]) -> Result<()> {
        let grid = screening.grid(energies, &mut self.header.keys)?;
        let radius = self.default_radius("clustering cluster ")?;
        self.flags
            .progress
            .say(format_args!("linking within {radius}, at {} thresholds", grid.levels()));
        let tree = MergeTree::build(&self.index, (energies, descent), radius, grid, &CONTROL)?;
        self.files.extend(screening.write(&tree, descent, &self.header)?);
        Ok(())
    }

    fn grow(&mut self, seeds: Vec<State>, descent: &Descent, output: Output) -> Result<()> {
        let (states, unreached) = methods::microstates(seeds, &descent.denser.rows);
        if unreached == states.len() {
            log::warn!(
                "there are no seeds, so all frames are one state: -p of `network` is too high"
            );
        } else if unreached > 0 {
            log::warn!(
                "a densest frame is in no seed; the {unreached} frames of its basin are one more state"
            );
        }
        self.flags.progress.say(format_args!("{} microstates", states.iter().max().unwrap_or(&0)));
        self.files.push(self.header.write_states(output, "microstate", &states)?);
        Ok(())
    }

    /// Warns of free energies that do not fit. This is no error, as users may have reweighted them.
    fn check_energies(&mut self, energies: &FrameValues<f64>, path: &Path) {
        let Some(radius) = energies.keys.get(CLUSTERING_RADIUS) else { return };
        if !moldyn::energies_fit(&energies.values, self.index.points(), radius) {
            log::warn!(
                "{} seems to be from other data: these are not the free energies of {} at radius {radius}\n  \
                 Write it again with -d, or give the --period that it was made with",
                path.display(),
                self.flags.file.display(),
            );
            self.recorded_radii.retain(|&(file, _)| file != path);
        }
    }

    /// Warns of reused files with another lumping radius, as that depends only on the coordinates.
    fn warn_of_other_data(&mut self) -> Result<()> {
        let radius = self.lumping()?.radius.get();
        let differs = |(_, recorded): &&(_, f64)| (recorded - radius).abs() > 2e-5 + 1e-4 * radius;
        for (path, recorded) in self.recorded_radii.iter().filter(differs) {
            log::warn!(
                "{} seems to be from other data: its lumping radius is {recorded}, and that of {} is {radius:.5}",
                path.display(),
                self.flags.file.display(),
            );
        }
        Ok(())
    }
}
