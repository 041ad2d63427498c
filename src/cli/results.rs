//! What the methods and `assign` do with their states.

use std::path::{Path, PathBuf, absolute};

use anyhow::{Result, ensure};
use clap::ValueHint;
use ndarray::{Array2, ArrayView1, Axis};

use super::args::{InputArgs, OutputArgs, outputs};
use super::{messages, ranks};
use crate::density::{Clustering, signed};
use crate::report::write_report;
use crate::store::{self, OutDir, Saved};
use crate::table::{AtomicFile, Coordinates, FinishedFile, Output, commit_all};

#[derive(clap::Args)]
pub(crate) struct ResultArgs {
    #[command(flatten)]
    output: OutputArgs,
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
        input: &InputArgs,
        is_recalled: bool,
    ) -> Result<Option<Results>> {
        if !ranks::is_writer() {
            return Ok(None);
        }
        let report = self.report.as_deref();
        // A run from saved results reads no other file.
        let inputs = if is_recalled { vec![PathBuf::new()] } else { input.paths() };
        self.ensure_spares(&inputs, input.options().columns.is_some())?;
        report.map_or(Ok(()), |page| outputs::ensure_harmless(Some(page), &inputs))?;
        let overwritten = self.overwritten_states(&inputs)?;
        let directory =
            self.out_dir.as_deref().map(|path| OutDir::create(path, method)).transpose()?;
        let place = |path: &Path, holds_states| match &directory {
            Some(directory) => directory.place(path, holds_states),
            None => Ok(path.to_owned()),
        };
        let path = self.output.path().map_or(Ok("-".into()), |path| place(path, true))?;
        let output = Output::create(Some(&path))?;
        let open_page = |page: &Path| {
            let (placed, name) = (place(page, false)?, page.display());
            let is_apart = absolute(&placed).ok() != absolute(&path).ok();
            ensure!(is_apart, "the states go to {name} as well\n  Give -o a file of their own");
            AtomicFile::create(&placed)
        };
        Ok(Some(Results {
            output,
            page: report.map(open_page).transpose()?,
            path,
            directory,
            overwritten,
            columns: Vec::new(),
        }))
    }

    fn is_out_dir(&self, directory: &Path) -> bool {
        self.out_dir.as_ref().is_some_and(|own| outputs::is_same_file(own, directory))
    }

    /// Of the files that `--out-dir` replaces, only the whole coordinates may be the input.
    fn ensure_spares(&self, inputs: &[PathBuf], chooses_columns: bool) -> Result<()> {
        for input in inputs {
            let is_replaced =
                store::directory_of(input).is_some_and(|saved| self.is_out_dir(&saved));
            ensure!(
                !is_replaced
                    || (store::holds_coordinates(input) && inputs.len() == 1 && !chooses_columns),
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

pub(crate) struct Results {
    output: Output,
    /// Where `output` goes.
    path: PathBuf,
    page: Option<AtomicFile>,
    directory: Option<OutDir>,
    overwritten: Option<PathBuf>,
    /// Those after the states, with their names.
    pub(crate) columns: Vec<(&'static str, Vec<f64>)>,
}

impl Results {
    /// Fails unless the output may have more columns than the states.
    pub(crate) fn ensure_takes_columns(&self) -> Result<()> {
        let is_own =
            self.directory.as_ref().is_some_and(|directory| directory.writes_states_to(&self.path));
        ensure!(
            !is_own && self.overwritten.is_none(),
            "{} of saved results holds only the states\n  With --with, give -o another name",
            store::STATES
        );
        Ok(())
    }

    /// Shows the notes, and puts all outputs in place.
    pub(crate) fn commit(self, coordinates: Coordinates, found: Clustering) -> Result<()> {
        if let Some(directory) = &self.overwritten {
            let earlier = Saved::read(directory)?.clustering;
            if (earlier.method, &earlier.states) != (found.method, &found.states) {
                return Err(outputs::at_odds(&self.path, directory));
            }
        }
        found.notes().iter().for_each(messages::show);
        let (saved, mut files) = (&Saved::new(command_line(), coordinates, found), Vec::new());
        if let Some(mut page) = self.page {
            write_report(saved, messages::long_flag, &mut page)?;
            files.push(page.finish()?);
        }
        if self.directory.as_ref().is_some_and(|directory| directory.writes_states_to(&self.path)) {
            drop(self.output);
        } else {
            // `| head` is no reason to lose the directory.
            match write_states(self.output, &saved.clustering.states, &self.columns) {
                Err(error) if !super::is_closed_pipe(&error) => return Err(error),
                written => files.extend(written),
            }
        }
        match self.directory {
            Some(directory) => directory.commit(saved, files),
            None => commit_all(files),
        }
    }
}

pub(crate) fn write_states(
    mut output: Output,
    states: &[u32],
    columns: &[(&str, Vec<f64>)],
) -> Result<FinishedFile> {
    const SLAB: usize = 1 << 20;
    output.set_names(["state"].into_iter().chain(columns.iter().map(|column| column.0)));
    for (first, states) in (0..).step_by(SLAB).zip(states.chunks(SLAB)) {
        let signed: Vec<i64> = states.iter().map(|&state| signed(state)).collect();
        if columns.is_empty() {
            output.write(ArrayView1::from(&signed).insert_axis(Axis(1)))?;
        } else {
            let cell = |(row, column): (usize, usize)| match column {
                0 => signed[row] as f64,
                _ => columns[column - 1].1[first + row],
            };
            output.write(Array2::from_shape_fn((states.len(), 1 + columns.len()), cell).view())?;
        }
    }
    output.finish()
}

/// The arguments of this run, for the record.
pub(crate) fn command_line() -> Vec<String> {
    std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect()
}
