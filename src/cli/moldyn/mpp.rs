use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::shared::{MOST_THRESHOLDS, Progress, TrajectoryArgs, create_dat, inherit_keys};
use crate::cli::args::parse_frames;
use crate::cli::messages::CONTROL;
use crate::device::start_threads;
use crate::kinetics::{Microstates, MppLumping, State, TransitionMatrix};
use crate::methods::{Decimal, Grid};
use crate::moldyn::{self, format_g};
use crate::table;

/// Lump microstates along their most probable paths, for a range of metastabilities
#[derive(clap::Args)]
#[command(
    infer_long_args = true,
    allow_negative_numbers = true,
    after_help = "Example:\n  clustering mpp -s microstates -D fe -l 50 -o mpp50"
)]
pub(crate) struct MppCommand {
    #[command(flatten)]
    trajectory: TrajectoryArgs,
    /// Free energy of each frame, as `density -d` writes it
    #[arg(short = 'D', long, value_name = "FILE")]
    free_energy_input: PathBuf,
    /// Count transitions between frames this far apart
    #[arg(short, long, value_name = "FRAMES", value_parser = parse_frames)]
    lagtime: NonZeroUsize,
    /// First metastability: a state less likely than this to stay is merged
    #[arg(long, default_value = "0.01", value_name = "Q")]
    qmin_from: Decimal,
    /// Last metastability
    #[arg(long, default_value = "1", value_name = "Q")]
    qmin_to: Decimal,
    /// Distance between metastabilities
    #[arg(long, default_value = "0.01", value_name = "Q")]
    qmin_step: Decimal,
    /// Take the transition matrix from lines "FROM TO PROBABILITY", in place of counting
    #[arg(long, value_name = "FILE")]
    tprob: Option<PathBuf>,
    /// Stem of the output files
    #[arg(short, long, default_value = "mpp", value_name = "STEM")]
    output: PathBuf,
    /// Threads that write the files; 0 takes all cores
    #[arg(short, long, default_value = "0", value_name = "N")]
    nthreads: usize,
    #[command(flatten)]
    progress: Progress,
}

/// The states at one metastability.
struct Stage {
    q: f64,
    assignment: Vec<State>,
    populations: Vec<(State, usize)>,
}

impl MppCommand {
    pub(crate) fn run(self) -> Result<()> {
        let mut header = self.progress.start("mpp");
        let grid = self.grid()?;
        start_threads(NonZeroUsize::new(self.nthreads))?;
        let transitions_file = create_dat(&self.output, "transitions")?;
        let (states, trajectories) = self.trajectory.read(&mut header)?;
        let energies = moldyn::read_free_energies(&self.free_energy_input, &CONTROL)?
            .matching(states.len(), &self.trajectory.states)?;
        inherit_keys(&mut header, &energies.keys, &self.free_energy_input);
        let microstates = Microstates::new(&states);
        if microstates.names[0] == 0 {
            log::warn!(
                "state 0 is lumped like any other; to `density` it means an unassigned frame"
            );
        }
        let matrix = if let Some(path) = &self.tprob {
            moldyn::read_transition_matrix(path, &microstates)?
        } else {
            let (lag, longest) = (self.lagtime.get(), trajectories.longest());
            ensure!(
                lag < longest,
                "at a lag of {lag} there is no transition to count: \
                 the longest trajectory has {longest} frames\n  Give -l in frames, not in units of time"
            );
            TransitionMatrix::count(&microstates, lag, &trajectories).normalised()
        };

        let mut lumping = MppLumping::new(&microstates, &energies.values, matrix);
        let mut vanished = BTreeMap::new();
        let mut last_seen = BTreeMap::new();
        let mut stages = Vec::new();
        let mut dead_ends = BTreeSet::new();
        for q in grid.thresholds() {
            vanished
                .extend(lumping.merge_below(q).into_iter().map(|(state, sink)| (state, (sink, q))));
            last_seen.extend(lumping.populations().map(|(state, frames)| (state, (frames, q))));
            dead_ends.extend(lumping.dead_ends(q));
            let populations = Vec::from_iter(lumping.populations());
            self.progress.say(format_args!("qmin {q:.3}: {} states", populations.len()));
            stages.push(Stage { q, assignment: lumping.assignment(), populations });
        }
        if let Some(first) = dead_ends.first() {
            let others = dead_ends.len() - 1;
            let others = if others > 0 { format!(" (like {others} more)") } else { String::new() };
            log::warn!("state {first}{others} is never seen to leave, and so counts as stable");
        }

        let create = |name: &str| create_dat(&self.output, name);
        let write_stage = |Stage { q, assignment, populations }: &Stage| {
            let file = create(&format!("traj_{q:.3}"))?;
            let legend = format!("state at qmin = {q:.3}");
            let state = |position| assignment[position as usize];
            let states = header.write_renamed(file, &legend, &microstates.positions, state)?;
            let lines = populations.iter().map(|(state, frames)| format!("{state} {frames}"));
            let legend = format!("state, population at qmin = {q:.3}");
            Ok([states, header.write_lines(create(&format!("pop_{q:.3}"))?, &legend, lines)?])
        };
        // The stages are written in parallel, as writing takes far longer than lumping.
        let mut files =
            stages.par_iter().map(write_stage).collect::<Result<Vec<_>>>()?.into_flattened();
        let lines =
            vanished.iter().map(|(state, (sink, q))| format!("{state} {sink} {}", format_g(*q)));
        let legend = "state, the state that it joined, qmin";
        files.push(header.write_lines(transitions_file, legend, lines)?);
        let lines = last_seen.iter().map(|(state, (frames, _))| format!("{state} {frames}"));
        files.push(header.write_lines(create("max_pop")?, "state, its last population", lines)?);
        let lines = last_seen.iter().map(|(state, (_, q))| format!("{state} {}", format_g(*q)));
        let legend = "state, the last qmin it survived";
        files.push(header.write_lines(create("max_qmin")?, legend, lines)?);
        table::commit_all(files)
    }

    fn grid(&self) -> Result<Grid> {
        let grid = Grid::within(self.qmin_from, self.qmin_step, self.qmin_to)
            .context("check --qmin-from, --qmin-step and --qmin-to")?;
        ensure!(
            self.qmin_from >= Decimal::ZERO,
            "--qmin-from is a probability, and cannot be negative"
        );
        let names = grid.thresholds().take(MOST_THRESHOLDS).map(|q| format!("{q:.3}"));
        ensure!(
            BTreeSet::from_iter(names).len() == grid.levels(),
            "--qmin-step {} is too fine: files are named by qmin to three decimals, \
             and there can be {MOST_THRESHOLDS} values at most",
            self.qmin_step
        );
        Ok(grid)
    }
}
