//! Reads state trajectories, from files or from saved results.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{InputArgs, reading};
use crate::cli::messages::CONTROL;
use crate::control::{Setting, message};
use crate::kinetics::Chain;
use crate::points::{Roster, Trajectories};
use crate::store::{self, SavedStates};
use crate::table::Series;

pub(crate) struct StateInput<'a> {
    flags: &'a InputArgs,
    /// The files to read.
    pub(crate) paths: Vec<PathBuf>,
    saved: Option<(PathBuf, SavedStates)>,
}

impl<'a> StateInput<'a> {
    pub(crate) fn find(flags: &'a InputArgs) -> Result<Self> {
        let paths = flags.paths();
        let Some(directory) = paths.iter().find(|path| store::has_record(path)) else {
            return Ok(Self { flags, paths, saved: None });
        };
        ensure!(
            paths.len() == 1,
            "{} numbers its states in its own way, so it must be the only input\n  Cluster all trajectories in one run",
            directory.display()
        );
        let saved = SavedStates::find(directory)?;
        Ok(Self { flags, paths: vec![saved.path.clone()], saved: Some((directory.clone(), saved)) })
    }

    pub(crate) fn directory(&self) -> Option<&Path> {
        self.saved.as_ref().map(|own| own.0.as_path())
    }

    pub(crate) fn read(&self) -> Result<(Chain, Roster)> {
        reading::announce_terminal(&self.paths);
        let options = self.flags.options();
        let series = Series::read(
            &self.paths,
            &options,
            message!("Choose the states with ", Setting::Columns),
        )?;
        let roster = match &self.saved {
            Some((_, saved)) => saved.roster(&series.roster, &CONTROL)?,
            None => series.roster.clone(),
        };
        let chain = Chain::new(&series.values, Trajectories::new(roster.lengths()), |frame| {
            series.place(frame)
        })?;
        Ok((chain, roster))
    }
}
