//! The one reader of state trajectories, from files or from saved results.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::record::Record;
use super::{STATES, directory_of, is_saved};
use crate::control::{Message, note};
use crate::dataset::{ReadOptions, Series};
use crate::kinetics::{State, states_of};
use crate::methods::{RECORD, ensure_shape, in_file};
use crate::points::RowMap;

pub(crate) struct StateFiles {
    /// The files to read.
    pub(crate) paths: Vec<PathBuf>,
    /// The saved results that the files belong to, if any.
    pub(crate) directory: Option<PathBuf>,
}

pub(crate) struct States {
    /// Each line's state, or `NONE` for noise.
    pub(crate) values: Vec<State>,
    pub(crate) row_map: RowMap,
    /// The `#` lines of the files.
    pub(crate) comments: Vec<String>,
}

impl StateFiles {
    /// A path may be a saved directory, or the file of states in one.
    pub(crate) fn find(paths: Vec<PathBuf>) -> Result<Self> {
        if let [only] = &paths[..] {
            let is_within = only.ends_with(STATES) && directory_of(only).is_some();
            let directory = if is_within { only.parent().unwrap_or(only) } else { only };
            if directory.join(RECORD).exists() {
                return Ok(Self {
                    paths: vec![directory.join(STATES)],
                    directory: Some(directory.into()),
                });
            }
        }
        if let Some(directory) =
            paths.iter().map(PathBuf::as_path).find(|path| is_saved(path)).map(Path::display)
        {
            bail!(
                "{directory} numbers its states in its own way, so it must be the only input\n  Cluster all trajectories in one run"
            );
        }
        Ok(Self { paths, directory: None })
    }

    /// Reads the states. `cure` is the advice for a file of several columns.
    pub(crate) fn read(&self, options: &ReadOptions, cure: Message) -> Result<States> {
        let record = self.directory.as_deref().map(Record::read).transpose()?;
        let series = Series::read(&self.paths, options, cure)?;
        let values = states_of(&series.values, |line| series.place(line))?;
        let Series { mut row_map, comments, .. } = series;
        if let Some(record) = record {
            // The trajectory borders are rebuilt from the saved record.
            row_map =
                RowMap::new(record.row_map(Vec::new())?.sources(), row_map.range(), Vec::new());
            in_file(&self.paths[0], || ensure_shape([values.len(), 1], [row_map.lines(), 1]))?;
            if record.weighted {
                let name = self.paths[0].display();
                options.control.note(note!(
                    Kinetics: "{name} is from a run with weights, but frames and transitions count as they were sampled"
                ));
            }
        }
        Ok(States { values, row_map, comments })
    }
}
