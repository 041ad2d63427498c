use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::shared::Progress;
use crate::cli::args::parse_frames;
use crate::cli::messages::CONTROL;
use crate::kinetics::State;
use crate::moldyn::frames::{self, Extract};
use crate::moldyn::{self, with_suffix};
use crate::table;

/// Copy each state's frames, unchanged, into a file of its own
#[derive(clap::Args)]
#[command(
    infer_long_args = true,
    allow_negative_numbers = true,
    after_help = "Example, which writes traj.state1.xtc and traj.state2.xtc:\n  \
                  clustering filter -s microstates -c traj.xtc -S 1 2 --nRandom 100"
)]
pub(crate) struct FilterCommand {
    /// State trajectory: one whole number per frame, an .npz file of several, or a saved directory
    #[arg(short, long, value_name = "FILE")]
    states: PathBuf,
    /// The frames: text with one per line, .npy, .npz, or GROMACS .xtc. Several are stacked
    #[arg(short, long, value_name = "FILE", num_args = 1.., required = true)]
    coords: Vec<PathBuf>,
    /// Stem of the output files [default: the name of the first of --coords without its extension]
    #[arg(short, long, value_name = "STEM")]
    output: Option<PathBuf>,
    /// States to extract [default: all that occur]
    // The alias was an unambiguous prefix before there was --seed.
    #[arg(short = 'S', long, alias = "se", num_args = 1.., value_name = "STATE")]
    selected_states: Vec<State>,
    /// Keep the first of every N frames of a state
    #[arg(long, default_value = "1", value_name = "N", value_parser = parse_frames)]
    every_nth: NonZeroUsize,
    /// Keep N frames of each state, drawn at random; 0 keeps all
    #[arg(long = "nRandom", default_value = "0", value_name = "N")]
    random: usize,
    /// Seed for --nRandom; the same seed draws the same frames
    #[arg(long, default_value = "0", value_name = "N")]
    seed: u64,
    #[command(flatten)]
    progress: Progress,
}

impl FilterCommand {
    pub(crate) fn run(self) -> Result<()> {
        self.progress.start("filter");
        ensure!(
            self.random == 0 || self.every_nth.get() == 1,
            "--nRandom and --every-nth exclude each other; give one of them"
        );
        let moldyn::FrameValues { values: states, trajectories, .. } =
            moldyn::read_states(&self.states, &CONTROL)?;
        let mut frames_of: BTreeMap<State, Vec<usize>> =
            self.selected_states.iter().map(|&state| (state, Vec::new())).collect();
        for (frame, &state) in states.iter().enumerate() {
            if self.selected_states.is_empty() || frames_of.contains_key(&state) {
                frames_of.entry(state).or_default().push(frame);
            }
        }

        let (stem, extension) = frames::split_name(&self.coords[0]);
        let stem = self.output.as_ref().unwrap_or(&stem);
        let mut extracts = Vec::new();
        for (state, frames) in frames_of {
            let path = with_suffix(stem, &format!(".state{state}{extension}"));
            if frames.is_empty() {
                log::warn!("state {state} does not occur, so {} has no frames", path.display());
            }
            let frames = self.thin(state, frames);
            self.progress.say(format_args!("{}: {} frames", path.display(), frames.len()));
            extracts.push(Extract { path, frames });
        }
        let files = frames::write_extracts(&self.coords, &extracts, &trajectories, &self.states)?;
        table::commit_all(files)
    }

    fn thin(&self, state: State, mut frames: Vec<usize>) -> Vec<usize> {
        if self.random == 0 {
            return frames.into_iter().step_by(self.every_nth.get()).collect();
        }
        // Each state has its own generator, so that its draw does not depend on which others are
        // selected.
        let seed = fastrand::Rng::with_seed(self.seed).u64(..) ^ u64::from(state);
        fastrand::Rng::with_seed(seed).shuffle(&mut frames);
        frames.truncate(self.random);
        frames.sort_unstable();
        frames
    }
}
