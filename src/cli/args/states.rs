//! Reads state trajectories, from files or from saved results.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{InputArgs, reading};
use crate::cli::messages::CONTROL;
use crate::control::{Setting, message};
use crate::kinetics::DiscreteTrajectory;
use crate::moldyn::keys::{Keys, LIMITS};
use crate::points::{RowMap, Trajectories};
use crate::store::{self, SavedStates};
use crate::table::Series;

pub(crate) struct StateInput<'a> {
    flags: &'a InputArgs,
    /// The files to read.
    pub(crate) paths: Vec<PathBuf>,
    saved: Option<SavedStates>,
}

impl<'a> StateInput<'a> {
    pub(crate) fn find(flags: &'a InputArgs) -> Result<Self> {
        let paths = flags.paths();
        let saved = match &paths[..] {
            [only] => SavedStates::find(only)?,
            _ => None,
        };
        if let Some(directory) = paths.iter().find(|path| saved.is_none() && store::is_saved(path))
        {
            bail!(
                "{} numbers its states in its own way, so it must be the only input\n  Cluster all trajectories in one run",
                directory.display()
            );
        }
        let paths = saved.as_ref().map_or(paths, |saved| vec![saved.path.clone()]);
        Ok(Self { flags, paths, saved })
    }

    pub(crate) fn directory(&self) -> Option<&Path> {
        self.saved.as_ref().map(|saved| saved.directory.as_path())
    }

    pub(crate) fn read(&self) -> Result<(DiscreteTrajectory, RowMap)> {
        reading::announce_terminal(&self.paths);
        for path in self.paths.iter().filter(|path| path.is_file()) {
            if let Some(count) = Keys::of_file(path).get(LIMITS).filter(|&count| count > 1.0) {
                let name = path.display();
                log::warn!(
                    "{name} was made as {count} trajectories, but is now read as one\n  Write it with -o NAME.npz"
                );
            }
        }
        let options = self.flags.options();
        let series = Series::read(
            &self.paths,
            &options,
            message!(
                "Choose the states with ",
                Setting::Columns,
                "; if the rows are trajectories, save them with numpy.savez(FILE, *array)"
            ),
        )?;
        let row_map = match &self.saved {
            Some(saved) => saved.row_map(&series.row_map, &CONTROL)?,
            None => series.row_map.clone(),
        };
        let trajectory = DiscreteTrajectory::new(
            &series.values,
            Trajectories::new(row_map.lengths()),
            |frame| series.place(frame),
        )?;
        Ok((trajectory, row_map))
    }
}
