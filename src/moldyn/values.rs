//! Files of one value per frame, or per trajectory.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Keys;
use super::fields::{FieldType, whole_number};
use crate::control::{Control, memory, message, note};
use crate::dataset::{ReadOptions, Series};
use crate::kinetics::State;
use crate::points::{NONE, RowMap, Trajectories, format_float};
use crate::store::StateFiles;
use crate::table::display_name;

const ONE_COLUMN: &str = "Give a file of just one";

/// The values of a file, of which there is at least one.
pub(crate) struct FrameValues<T> {
    pub(crate) values: Vec<T>,
    pub(crate) keys: Keys,
    /// The trajectory borders. Only an `.npz` file or a saved directory has several trajectories.
    pub(crate) trajectories: Trajectories,
    name: String,
}

impl<T> FrameValues<T> {
    fn new(name: String, values: Vec<T>, row_map: &RowMap, comments: &[String]) -> Result<Self> {
        /// The most memory that any mode takes for each frame.
        const FRAME_BYTES: usize = 48;
        let work =
            format!("{name}: the work on {} frames, at {FRAME_BYTES} bytes each,", values.len());
        memory::ensure_fits((values.len() * FRAME_BYTES) as u64, &work)?;
        Ok(Self {
            values,
            keys: Keys::of(comments),
            trajectories: row_map.line_trajectories(),
            name,
        })
    }

    /// Fails unless there are as many values as the file `other` has frames.
    pub(crate) fn matching(self, frames: usize, other: &Path) -> Result<Self> {
        ensure_frames(&self.name, self.values.len(), other, frames)?;
        Ok(self)
    }
}

pub(super) fn ensure_frames(name: &str, found: usize, other: &Path, frames: usize) -> Result<()> {
    ensure!(
        found == frames,
        "{name} has {found} frames, but {} has {frames}\n  Both must come from the same trajectory",
        display_name(other),
    );
    Ok(())
}

/// Reads a state trajectory. The old modes have no noise, so noise becomes state 0.
pub(crate) fn read_states(path: &Path, control: &Control) -> Result<FrameValues<State>> {
    let files = StateFiles::find(vec![path.to_owned()])?;
    let mut states = files.read(&options(&files.paths[0], control), message!("{ONE_COLUMN}"))?;
    let name = display_name(&files.paths[0]);
    if states.values.contains(&NONE) {
        ensure!(
            !states.values.contains(&0),
            "{name} has noise (-1), which is state 0 here, and a state 0 too\n  Number the states from 1"
        );
        control.note(note!(SuspectInput: "{name} has noise, which is state 0 here"));
        states.values.iter_mut().filter(|state| **state == NONE).for_each(|state| *state = 0);
    }
    FrameValues::new(name, states.values, &states.row_map, &states.comments)
}

/// The old tool takes the numbers of a text file in any layout. It knows none of the other formats.
fn options(path: &Path, control: &Control) -> ReadOptions {
    let is_table =
        |part: &str| ["npy", "npz", "csv", "tsv", "parquet", "xvg", "colvar"].contains(&part);
    let mut options = ReadOptions::new(control);
    options.format.is_list =
        !display_name(path).to_ascii_lowercase().rsplit('.').take(2).any(is_table);
    options
}

pub(crate) fn read_free_energies(path: &Path, control: &Control) -> Result<FrameValues<f64>> {
    // Adding 0 drops the sign of a zero.
    let convert = |value: f64| value.is_finite().then_some(value + 0.0);
    read(path, &FieldType { name: "a free energy", rule: "a finite number", convert }, control)
}

pub(crate) fn read_lengths(path: &Path, control: &Control) -> Result<Vec<usize>> {
    let convert = |value| whole_number(value).filter(|&frames| frames > 0).map(|n| n as usize);
    let rule = "a positive whole number of frames";
    let length = FieldType { name: "the length of a trajectory", rule, convert };
    Ok(read(path, &length, control)?.values)
}

fn read<T>(path: &Path, field_type: &FieldType<T>, control: &Control) -> Result<FrameValues<T>> {
    let series =
        Series::read(&[path.to_owned()], &options(path, control), message!("{ONE_COLUMN}"))?;
    let convert = |(row, &value): (usize, &f64)| {
        (field_type.convert)(value)
            .ok_or_else(|| field_type.error(&series.place(row), &format_float(value)))
    };
    let values = series.values.iter().enumerate().map(convert).collect::<Result<_>>()?;
    FrameValues::new(display_name(path), values, &series.row_map, &series.comments)
}
