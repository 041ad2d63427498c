use std::cmp::Reverse;
use std::io::{BufWriter, Write};

use anyhow::Result;

use super::shared::{Progress, TrajectoryArgs};
use crate::kinetics;

/// Print each state's population, and how often it is entered and left
#[derive(clap::Args)]
#[command(infer_long_args = true, after_help = "Example:\n  clustering stats -s microstates")]
pub(crate) struct StatsCommand {
    #[command(flatten)]
    trajectory: TrajectoryArgs,
}

impl StatsCommand {
    pub(crate) fn run(self) -> Result<()> {
        let mut header = Progress::default().start("stats");
        let (states, trajectories) = self.trajectory.read(&mut header)?;
        let mut table = Vec::from_iter(kinetics::state_stats(&states, &trajectories));
        table.sort_by_key(|&(state, stats)| Reverse((stats.frames, state)));

        let mut out = BufWriter::new(std::io::stdout().lock());
        writeln!(out, "~~~ clustering v{} - stats", env!("CARGO_PKG_VERSION"))?;
        writeln!(out, "    states from: {:?}", self.trajectory.states)?;
        writeln!(out, "    trajectories: {}", trajectories.count())?;
        // Scripts parse what follows, so it is the old tool's text to the letter.
        writeln!(out, "~~~ state stats")?;
        writeln!(out, "    state  population  pop [%]  tot [%]  entered     left")?;
        let percent = |frames: usize| 100.0 * frames as f64 / states.len() as f64;
        let (mut running, mut transitions) = (0, 0);
        for &(state, kinetics::StateStats { frames, entered, left, .. }) in &table {
            running += frames;
            transitions += entered;
            let (own, total) = (percent(frames), percent(running));
            writeln!(out, "    {state:5}{frames:12}{own:9.3}{total:9.3}{entered:9}{left:9}")?;
        }
        writeln!(out, "\n~~~ total number of microstates: {}", table.len())?;
        writeln!(out, "                    transitions: {transitions}")?;
        Ok(out.flush()?)
    }
}
