//! What `cluster`, `dbscan` and `assign` do with their states.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, ensure};
use clap::ValueHint;
use log::info;
use ndarray::{ArrayView1, Axis};

use super::args::files::OutputArgs;
use super::ranks;
use crate::density::{OutDir, Saved, signed, summarize};
use crate::table::{AtomicFile, FinishedFile, Output, commit_all};

/// A longer table is in `states.csv`.
const SHOWN_STATES: usize = 10;

#[derive(clap::Args)]
pub(crate) struct ResultArgs {
    #[command(flatten)]
    output: OutputArgs,
    /// Also save all results here, for `cluster --from`, `assign` and `report`
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out_dir: Option<PathBuf>,
}

impl ResultArgs {
    /// Call this before the long work. Only the rank that writes gets anything.
    pub(crate) fn open(&self) -> Result<Option<Results>> {
        if !ranks::is_writer() {
            return Ok(None);
        }
        let directory = self.out_dir.as_deref().map(OutDir::create).transpose()?;
        let path =
            self.output.path().map(|path| place(directory.as_ref(), path, true)).transpose()?;
        let output = Output::create(path.as_deref())?;
        Ok(Some(Results { output, path: path.unwrap_or_else(|| "-".into()), directory }))
    }
}

fn place(directory: Option<&OutDir>, path: &Path, holds_states: bool) -> Result<PathBuf> {
    directory.map_or_else(|| Ok(path.to_owned()), |directory| directory.place(path, holds_states))
}

pub(crate) struct Results {
    output: Output,
    /// Where `output` goes.
    path: PathBuf,
    directory: Option<OutDir>,
}

impl Results {
    /// A further output, which may lie in the directory.
    pub(crate) fn open_file(&self, path: &Path) -> Result<AtomicFile> {
        let placed = place(self.directory.as_ref(), path, false)?;
        ensure!(
            absolute(&placed).ok() != absolute(&self.path).ok(),
            "the states go to {} as well\n  Give -o a file of their own",
            path.display()
        );
        AtomicFile::create(&placed)
    }

    /// Puts all outputs in place, `files` among them.
    pub(crate) fn commit(self, saved: &Saved, mut files: Vec<FinishedFile>) -> Result<()> {
        if self.directory.as_ref().is_some_and(|directory| directory.writes_states_to(&self.path)) {
            drop(self.output);
        } else {
            // `| head` is no reason to lose the directory.
            match write_states(self.output, &saved.states) {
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

pub(crate) fn write_states(mut output: Output, states: &[u32]) -> Result<FinishedFile> {
    output.set_names(["state"]);
    for states in states.chunks(1 << 22) {
        let signed: Vec<i64> = states.iter().map(|&state| signed(state)).collect();
        output.write(ArrayView1::from(&signed).insert_axis(Axis(1)))?;
    }
    output.finish()
}

pub(crate) fn log_largest_states(saved: &Saved) {
    let summaries = summarize(&saved.states, &saved.populations);
    if !summaries.is_empty() {
        info!("  state        rows   share  lowest free energy  representative row");
    }
    for (state, summary) in (1..).zip(&summaries).take(SHOWN_STATES) {
        let share = 100.0 * summary.size as f64 / saved.states.len() as f64;
        info!(
            "{state:7} {:11} {share:6.1}% {:19.3} {:19}",
            summary.size, summary.lowest_free_energy, summary.representative
        );
    }
    if summaries.len() > SHOWN_STATES {
        info!("  and {} smaller ones", summaries.len() - SHOWN_STATES);
    }
}

pub(crate) fn parse_frames(text: &str) -> Result<NonZeroUsize> {
    text.parse().ok().context("give a whole number of frames, at least 1")
}

/// `1 state`, `2 states`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The arguments of this run, for the record.
pub(crate) fn command_line() -> Vec<String> {
    std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect()
}
