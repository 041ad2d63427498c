use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::shared::{Progress, TrajectoryArgs, create_if_named, record_limits, share_of_frames};
use crate::cli::messages::CONTROL;
use crate::kinetics::{self, CoringWindows};
use crate::moldyn::{self, format_g, with_suffix};
use crate::table::{self, Output};

/// Count a change of state only once the new state has lasted for a window of frames
#[derive(clap::Args)]
#[command(
    infer_long_args = true,
    group = clap::ArgGroup::new("outputs").required(true).multiple(true),
    after_help = "Example:\n  clustering coring -s microstates -w 10 -o cored"
)]
pub(crate) struct CoringCommand {
    #[command(flatten)]
    trajectory: TrajectoryArgs,
    /// One window for all states, or a file with lines "STATE WINDOW" and "* WINDOW"
    #[arg(short, long, value_name = "FRAMES|FILE", allow_negative_numbers = true)]
    windows: PathBuf,
    /// Write the cored trajectory here
    #[arg(short, long, value_name = "FILE", group = "outputs")]
    output: Option<PathBuf>,
    /// Write each frame's state if it is a core frame, else -1
    #[arg(long, value_name = "FILE", group = "outputs")]
    cores: Option<PathBuf>,
    /// Write each state's distribution of waiting times to STEM_STATE
    #[arg(short, long, value_name = "STEM", group = "outputs")]
    distribution: Option<PathBuf>,
    /// Widen the windows one frame at a time
    #[arg(long)]
    iterative: bool,
    #[command(flatten)]
    progress: Progress,
}

impl CoringCommand {
    pub(crate) fn run(self) -> Result<()> {
        let mut header = self.progress.start("coring");
        let output = create_if_named(&self.output)?;
        let cores = create_if_named(&self.cores)?;
        let windows = parse_windows(&self.windows)?;
        let (states, trajectories) = self.trajectory.read(&mut header)?;

        let method = if self.iterative { kinetics::iterative_coring } else { kinetics::coring };
        let cored = method(&states, &windows, &trajectories);

        if !cored.is_core.contains(&true) {
            log::warn!("no visit lasts as long as its window, so there is no core frame");
        }
        record_limits(&mut header, &trajectories);
        let changed = share_of_frames(cored.changed_frames(&states), states.len());
        for remark in [
            format!("states with a window of their own: {}", windows.by_state.len()),
            format!("window of the others, in frames: {}", windows.others),
            format!("iterative: {}", if self.iterative { "yes" } else { "no" }),
            format!("{changed} were changed"),
        ] {
            self.progress.remark(&mut header, remark);
        }
        let mut files = Vec::new();
        if let Some(output) = output {
            files.push(header.write_states(output, "state", &cored.states)?);
        }
        if let Some(cores) = cores {
            let legend = "state of a core frame, else -1";
            files.push(header.write_column(cores, legend, cored.cores())?);
        }
        if let Some(stem) = &self.distribution {
            let mut waiting_times = kinetics::waiting_times(&cored.states, &trajectories);
            for state in kinetics::state_stats(&states, &trajectories).into_keys() {
                let shares = waiting_times.remove(&state).unwrap_or_default().into_iter();
                let lines = shares.enumerate().map(|(k, share)| format!("{k} {}", format_g(share)));
                let file = Output::create(Some(&with_suffix(stem, &format!("_{state}"))))?;
                let legend = "frames, share of visits at least that long";
                files.push(header.write_lines(file, legend, lines)?);
            }
        }
        table::commit_all(files)
    }
}

/// A name such as `5ns.txt` is a file, though it starts like a number.
fn parse_windows(value: &Path) -> Result<CoringWindows> {
    let text = value.to_str().unwrap_or_default();
    let is_digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits && (value.exists() || text.parse::<f64>().is_err()) {
        return moldyn::read_windows(value, &CONTROL);
    }
    let frames = text.strip_suffix(".0").unwrap_or(text).parse::<NonZeroUsize>().ok();
    let error = || format!("-w is {text}, but a window is a whole number of frames, at least 1");
    frames.map(CoringWindows::uniform).with_context(error)
}
