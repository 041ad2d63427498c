use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::shared::{
    Progress, TrajectoryArgs, create_if_named, inherit_keys, record_limits, share_of_frames,
};
use crate::cli::messages::CONTROL;
use crate::kinetics;
use crate::methods::Decimal;
use crate::moldyn::levels::LevelFiles;
use crate::moldyn::{self, keys};
use crate::table::{self, Output};

/// Give frames in small, isolated clusters the state that came before them
#[derive(clap::Args)]
#[command(
    infer_long_args = true,
    after_help = "Example:\n  clustering noise -s microstates -b clust -c 0.1 -o denoised"
)]
pub(crate) struct NoiseCommand {
    #[command(flatten)]
    trajectory: TrajectoryArgs,
    /// Write the reassigned trajectory here
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Stem of the level files that `density -T` wrote
    #[arg(short, long, default_value = "clust", value_name = "STEM")]
    basename: PathBuf,
    /// Clusters of the top level with less than this percentage of the frames are noise
    #[arg(short, long, default_value = "0.1", value_name = "PERCENT")]
    #[arg(allow_negative_numbers = true)]
    cmin: Decimal,
    /// Also write each frame's state, or -1 if it is noise
    #[arg(long, value_name = "FILE")]
    cores: Option<PathBuf>,
    #[command(flatten)]
    progress: Progress,
}

impl NoiseCommand {
    pub(crate) fn run(self) -> Result<()> {
        let Self { trajectory, cmin, progress, .. } = &self;
        let mut header = progress.start("noise");
        ensure!(
            (0.0..=100.0).contains(&cmin.get()),
            "-c is a percentage, from 0 to 100, not {cmin}"
        );
        let output = Output::create(Some(&self.output))?;
        let cores = create_if_named(&self.cores)?;
        let (states, trajectories) = trajectory.read(&mut header)?;
        let frames = states.len();
        let top_path = LevelFiles { stem: &self.basename }.top(&header.keys)?;
        let top = moldyn::read_states(&top_path, &CONTROL)?.matching(frames, &trajectory.states)?;

        let is_noise = kinetics::in_small_clusters(&top.values, cmin.percent_of(frames));
        let denoised = kinetics::reassign_noise(&states, &is_noise, &trajectories);

        let noise = is_noise.iter().filter(|&&noise| noise).count();
        if noise == frames {
            log::warn!("every frame is noise, so none was reassigned; lower -c");
        }
        inherit_keys(&mut header, &top.keys, &top_path);
        header.keys.set(keys::CMIN, cmin.get() / 100.0);
        record_limits(&mut header, &trajectories);
        let changed = share_of_frames(denoised.changed_frames(&states), frames);
        progress.remark(&mut header, format!("top level: {}", top_path.display()));
        progress.remark(&mut header, format!("{} are noise", share_of_frames(noise, frames)));
        progress.remark(&mut header, format!("{changed} were changed"));
        let mut files = vec![header.write_states(output, "state", &denoised.states)?];
        if let Some(cores) = cores {
            files.push(header.write_column(cores, "state, or -1 for noise", denoised.cores())?);
        }
        table::commit_all(files)
    }
}
