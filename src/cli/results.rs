//! What the methods do with their states.

use std::path::{Path, PathBuf, absolute};

use anyhow::{Result, ensure};
use clap::ValueHint;

use super::args::{Extra, ExtraArgs, OutputArgs, TableArgs, outputs};
use super::{messages, ranks};
use crate::density::{Clustering, signed};
use crate::neighbors::Populations;
use crate::report::write_report;
use crate::store::{self, OutDir, Saved};
use crate::table::{Answer, AtomicFile, Dataset, Output, commit_all};

#[derive(clap::Args)]
pub(crate) struct ResultArgs {
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    extras: ExtraArgs,
    /// Also save all results here, for --from, `assign` and `report`
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out_dir: Option<PathBuf>,
    /// Also draw the results, as one HTML page that works offline
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    report: Option<PathBuf>,
}

impl ResultArgs {
    /// Call this before the long work. Only the rank that writes gets anything.
    pub(crate) fn open(
        &self,
        method: &str,
        extras: &[Extra],
        table: &TableArgs,
        inputs: &[PathBuf],
    ) -> Result<Option<Results<'_>>> {
        if !ranks::is_writer() {
            return self.extras.check(method, extras, table, None).map(|()| None);
        }
        let report = self.report.as_deref();
        let options = table.options(0);
        let is_part = options.chooses_columns()
            || options.skips_missing
            || options.rows != Default::default();
        self.ensure_spares(inputs, is_part)?;
        report.map_or(Ok(()), |page| outputs::ensure_harmless(Some(page), inputs))?;
        let overwritten = self.overwritten_states(inputs)?;
        let directory =
            self.out_dir.as_deref().map(|path| OutDir::create(path, method)).transpose()?;
        let place = |path: &Path, holds_states| match &directory {
            Some(directory) => directory.place(path, holds_states),
            None => Ok(path.to_owned()),
        };
        let path = self.output.path().map_or(Ok("-".into()), |path| place(path, true))?;
        let output = self.output.open_at(Some(&path))?;
        self.extras.check(method, extras, table, Some(&output))?;
        let open_page = |page: &Path| {
            let (placed, name) = (place(page, false)?, page.display());
            let is_apart = absolute(&placed).ok() != absolute(&path).ok();
            ensure!(is_apart, "the states go to {name} as well\n  Give -o a file of their own");
            AtomicFile::create(&placed)
        };
        let page = report.map(open_page).transpose()?;
        let is_own = directory.as_ref().is_some_and(|directory| directory.writes_states_to(&path));
        ensure!(
            !self.extras.widen(table) || (!is_own && overwritten.is_none()),
            "{} of saved results holds only the states\n  With --with or --keep, give -o another name",
            store::STATES
        );
        let output = (!is_own).then_some(output);
        Ok(Some(Results { flags: self, output, page, path, directory, overwritten }))
    }

    fn is_out_dir(&self, directory: &Path) -> bool {
        self.out_dir.as_ref().is_some_and(|own| outputs::is_same_file(own, directory))
    }

    /// Of the files that `--out-dir` replaces, only the whole coordinates may be the input.
    fn ensure_spares(&self, inputs: &[PathBuf], is_part: bool) -> Result<()> {
        for input in inputs {
            let is_replaced =
                store::directory_of(input).is_some_and(|saved| self.is_out_dir(&saved));
            ensure!(
                !is_replaced || (store::holds_coordinates(input) && inputs.len() == 1 && !is_part),
                "{} is an input of this run, and would be lost\n  Give --out-dir another directory",
                input.display()
            );
        }
        Ok(())
    }

    /// Another saved directory whose states the output is. That is harmless only if they stay the same.
    fn overwritten_states(&self, inputs: &[PathBuf]) -> Result<Option<PathBuf>> {
        let Some(output) = self.output.path() else { return Ok(None) };
        outputs::ensure_no_input(output, inputs)?;
        match store::directory_of(output) {
            Some(saved) if !store::holds_states(output) => Err(outputs::at_odds(output, &saved)),
            saved => Ok(saved.filter(|saved| !self.is_out_dir(saved))),
        }
    }
}

pub(crate) struct Results<'a> {
    flags: &'a ResultArgs,
    /// None if the directory writes the same file.
    output: Option<Output>,
    /// Where `output` goes.
    path: PathBuf,
    page: Option<AtomicFile>,
    directory: Option<OutDir>,
    overwritten: Option<PathBuf>,
}

impl Results<'_> {
    /// Shows the notes, and puts all outputs in place.
    pub(crate) fn commit(self, coordinates: Dataset, found: Clustering) -> Result<()> {
        if let Some(directory) = &self.overwritten {
            let earlier = Saved::read(directory)?.clustering;
            if (earlier.method, &earlier.states) != (found.method, &found.states) {
                return Err(outputs::at_odds(&self.path, directory));
            }
        }
        found.notes().iter().for_each(messages::show);
        let (saved, mut files) = (&Saved::new(command_line(), coordinates, found), Vec::new());
        if let Some(mut page) = self.page {
            write_report(saved, messages::long_flag, &mut page, &messages::CONTROL)?;
            files.push(page.finish()?);
        }
        let floods = self.flags.output.path().is_none() && ranks::prints_to_screen();
        if let Some(directory) = self.flags.out_dir.as_ref().filter(|_| floods) {
            log::info!(
                "the states go to {}; to see them here, pass -o -",
                directory.join(store::STATES).display()
            );
        } else if let Some(output) = self.output {
            let trajectories = saved.coordinates.row_map.sources().len();
            let is_plain = self.flags.out_dir.is_none() && !self.flags.extras.has_any();
            if trajectories > 1
                && is_plain
                && self.flags.output.path().is_some()
                && !output.keeps_borders()
            {
                log::info!(
                    "the {trajectories} inputs are stacked in the output; to keep them apart as trajectories, pass -o NAME.npz"
                );
            }
            let (found, mut answer) = (&saved.clustering, Answer::new(&saved.coordinates));
            answer.integer("state", |row| signed(found.states[row]));
            self.flags.extras.add_to(&mut answer, |answer, extra| add_extra(answer, extra, saved));
            files.extend(super::unless_pipe_is_closed(answer.write(output))?);
        }
        match self.directory {
            Some(directory) => directory.commit(saved, files),
            None => commit_all(files),
        }
    }
}

/// With a name for each radius.
pub(crate) fn add_populations<'a>(
    answer: &mut Answer<'a>,
    names: Vec<String>,
    found: &'a Populations,
) {
    let radii = names.len();
    match found {
        Populations::Counted(counts) => answer.integers(names, move |row, cells| {
            cells
                .iter_mut()
                .zip(&counts[row * radii..])
                .for_each(|(cell, &count)| *cell = count.into());
        }),
        Populations::Weighted(sums) => {
            answer.floats(names, move |row, cells| {
                cells.copy_from_slice(&sums[row * radii..][..radii])
            });
        }
    }
}

fn add_extra<'a>(answer: &mut Answer<'a>, extra: Extra, saved: &'a Saved) {
    let (found, metric) = (&saved.clustering, saved.coordinates.transform.metric);
    match (extra, &found.hierarchy) {
        (Extra::FreeEnergy, ..) => answer.float("free_energy", found.free_energy()),
        (Extra::Density, None) => {
            add_populations(answer, vec!["density".into()], &found.populations)
        }
        (Extra::Density, Some(_)) => {
            let energy = found.free_energy();
            answer.float("density", move |row| libm::exp(-energy(row)));
        }
        (Extra::Probability, ..) => answer.float("probability", |row| found.probabilities[row]),
        (Extra::Outlier, ..) => answer.float("outlier", |row| found.outlier_scores[row]),
        (Extra::Core, Some(tree)) => {
            answer.float("core_distance", move |row| metric.shown(tree.cores_squared[row]))
        }
        (Extra::Core, None) => answer.integer("core", |row| found.is_core(row).into()),
        _ => unreachable!("the method has said what it has"),
    }
}

/// The arguments of this run, for the record.
pub(crate) fn command_line() -> Vec<String> {
    super::ARGUMENTS
        .get()
        .into_iter()
        .flatten()
        .skip(1)
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect()
}
