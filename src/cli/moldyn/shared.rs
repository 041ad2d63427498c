//! The flags and steps that several modes have in common.

use std::fmt::Display;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use log::LevelFilter;

use crate::cli::args::{outputs, parse_frames};
use crate::cli::messages::CONTROL;
use crate::cli::results::command_line;
use crate::kinetics::State;
use crate::methods::Decimal;
use crate::moldyn::{self, Keys, OutputHeader, keys};
use crate::points::Trajectories;
use crate::table::Output;

/// Each threshold costs a file, so more thresholds than this mean a mistyped step.
pub(super) const MOST_THRESHOLDS: usize = 10_000;

#[derive(clap::Args, Clone, Copy, Default)]
pub(super) struct Progress {
    /// Report progress on stdout
    #[arg(short, long)]
    verbose: bool,
}

impl Progress {
    /// Sets the log level, so a mode must call this first. Without -v, a run prints only warnings.
    pub(super) fn start(self, mode: &'static str) -> OutputHeader {
        log::set_max_level(if self.verbose { LevelFilter::Debug } else { LevelFilter::Warn });
        OutputHeader { mode, command: command_line(), ..OutputHeader::default() }
    }

    pub(super) fn say(self, line: impl Display) {
        if self.verbose {
            // A reader that has gone away must not cost the results.
            let _ = writeln!(std::io::stdout(), "{line}");
        }
    }

    /// Prints a line under -v, and keeps it for the header of the files.
    pub(super) fn remark(self, header: &mut OutputHeader, line: String) {
        self.say(&line);
        header.remarks.push(line);
    }
}

#[derive(clap::Args)]
pub(super) struct TrajectoryArgs {
    /// State trajectory: one whole number per frame, an .npz file of several, or a saved directory
    #[arg(short, long, value_name = "FILE")]
    pub(super) states: PathBuf,
    /// The file holds several trajectories of this many frames each
    #[arg(long, value_name = "FRAMES", value_parser = parse_frames, allow_negative_numbers = true)]
    concat_nframes: Option<NonZeroUsize>,
    /// The file holds several trajectories, whose lengths are listed in this file
    #[arg(long, value_name = "FILE")]
    concat_limits: Option<PathBuf>,
}

impl TrajectoryArgs {
    /// Reads the states and their trajectory borders, and copies the file's keys into the header.
    pub(super) fn read(&self, header: &mut OutputHeader) -> Result<(Vec<State>, Trajectories)> {
        let states = moldyn::read_states(&self.states, &CONTROL)?;
        inherit_keys(header, &states.keys, &self.states);
        let name = self.states.display();
        let frames = states.values.len();
        let trajectories = match (&self.concat_limits, self.concat_nframes) {
            (Some(path), equal_length) => {
                if equal_length.is_some() {
                    log::warn!("--concat-nframes is ignored, as --concat-limits is given");
                }
                Trajectories::checked(moldyn::read_lengths(path, &CONTROL)?, frames)
                    .with_context(|| format!("{} does not fit {name}", path.display()))?
            }
            (None, Some(length)) => Trajectories::of_equal_length(length, frames)
                .with_context(|| format!("--concat-nframes does not fit {name}"))?,
            (None, None) => states.trajectories,
        };
        header.trajectories = trajectories.clone();
        if let Some(limits) =
            states.keys.get(keys::LIMITS).filter(|&n| n != trajectories.count() as f64)
        {
            log::warn!(
                "{name} was made as {limits} trajectories, but is now read as {}; \
                 see --concat-limits and --concat-nframes",
                trajectories.count()
            );
        }
        Ok((states.values, trajectories))
    }
}

pub(super) fn inherit_keys(header: &mut OutputHeader, keys: &Keys, file: &Path) {
    for (key, earlier, value) in header.keys.inherit(keys) {
        let file = file.display();
        let question = "do the inputs belong together?";
        log::warn!("{file} was made with {key} = {value}, but here it is {earlier}; {question}");
    }
}

/// Records the number of trajectories, unless an input has done so.
pub(super) fn record_limits(header: &mut OutputHeader, trajectories: &Trajectories) {
    let limits = header.keys.get(keys::LIMITS).unwrap_or(trajectories.count() as f64);
    header.keys.set(keys::LIMITS, limits);
}

pub(super) fn create_if_named(path: &Option<PathBuf>) -> Result<Option<Output>> {
    outputs::ensure_not_saved(path.as_deref())?;
    path.as_deref().map(|path| Output::create(Some(path))).transpose()
}

pub(super) fn create_dat(stem: &Path, name: &str) -> Result<Output> {
    Output::create(Some(&moldyn::with_suffix(stem, &format!("_{name}.dat"))))
}

pub(super) fn share_of_frames(count: usize, frames: usize) -> String {
    format!("{:.2}% of frames", 100.0 * count as f64 / frames as f64)
}

pub(super) fn ensure_two_places(name: &str, value: Decimal) -> Result<()> {
    ensure!(
        value.has_at_most_two_places(),
        "{name} is {value}, but can have only two decimals, as the names of the level files do"
    );
    Ok(())
}
