//! Files of one value per frame, or per trajectory.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Keys;
use super::fields::{Kind, STATE, whole_number};
use crate::control::{Control, memory, note};
use crate::kinetics::State;
use crate::points::{RowMap, Source, Trajectories, format_float};
use crate::store::SavedStates;
use crate::table::{Lines, ReadOptions, RowReader, display_name};

/// At least one value.
pub(crate) struct Column<T> {
    pub(crate) values: Vec<T>,
    pub(crate) keys: Keys,
    /// More than one only from an `.npz` file or a saved directory.
    pub(crate) trajectories: Trajectories,
    name: String,
}

impl<T> Column<T> {
    /// Refuses a column that has not as many frames as the file `other`.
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

pub(crate) fn read_states(path: &Path, control: &Control) -> Result<Column<State>> {
    let saved = SavedStates::find(path)?;
    let file = saved.as_ref().map_or(path, |saved| &saved.path);
    if !is_table(file) {
        return read(file, &STATE, control);
    }
    let convert =
        |value: f64| if value == -1.0 { Some(None) } else { whole_number(value).map(Some) };
    let Column { values, keys, mut trajectories, name } =
        read(file, &Kind { name: STATE.name, rule: STATE.rule, convert }, control)?;
    if values.contains(&None) {
        ensure!(
            !values.contains(&Some(0)),
            "{name} has noise (-1), which is state 0 here, and a state 0 too\n  Number the states from 1"
        );
        control.note(note!(SuspectInput: "{name} has noise, which is state 0 here"));
    }
    if let Some(saved) = &saved {
        let whole = vec![Source { name: String::new(), rows: values.len() }];
        let row_map =
            saved.row_map(&RowMap::new(whole, Default::default(), Vec::new()), control)?;
        trajectories = Trajectories::new(row_map.lengths());
    }
    Ok(Column {
        values: values.into_iter().map(|state| state.unwrap_or(0)).collect(),
        keys,
        trajectories,
        name,
    })
}

fn is_table(path: &Path) -> bool {
    let is_known = |part: &str| ["npy", "npz", "csv", "tsv", "parquet"].contains(&part);
    display_name(path).to_ascii_lowercase().rsplit('.').take(2).any(is_known)
}

pub(crate) fn read_free_energies(path: &Path, control: &Control) -> Result<Column<f64>> {
    // Adding 0 drops the sign of a zero.
    let convert = |value: f64| value.is_finite().then_some(value + 0.0);
    read(path, &Kind { name: "a free energy", rule: "a finite number", convert }, control)
}

pub(crate) fn read_lengths(path: &Path, control: &Control) -> Result<Vec<usize>> {
    let convert = |value| whole_number(value).filter(|&frames| frames > 0).map(|n| n as usize);
    let rule = "a positive whole number of frames";
    Ok(read(path, &Kind { name: "the length of a trajectory", rule, convert }, control)?.values)
}

fn read<T>(path: &Path, kind: &Kind<T>, control: &Control) -> Result<Column<T>> {
    let name = display_name(path);
    let mut ends = vec![0];
    let (values, keys) = if is_table(path) {
        read_table(path, kind, &mut ends, control)?
    } else {
        read_stream(path, kind, control)?
    };
    ensure!(!values.is_empty(), "{name} holds no numbers");
    ends.push(values.len());
    let trajectories = Trajectories::new(ends.array_windows().map(|[start, end]| end - start));
    Ok(Column { values, keys, trajectories, name })
}

fn ensure_room(path: &Path, frames: usize) -> Result<()> {
    /// The most that any mode takes.
    const FRAME_BYTES: u64 = 48;
    let bytes = frames as u64 * FRAME_BYTES;
    if !memory::fits(bytes) {
        let name = display_name(path);
        memory::ensure_fits(
            bytes,
            &format!("{name}: the work on its first {frames} frames, at {FRAME_BYTES} bytes each,"),
        )?;
    }
    Ok(())
}

/// The numbers of a text file, in any layout.
fn read_stream<T>(path: &Path, kind: &Kind<T>, control: &Control) -> Result<(Vec<T>, Keys)> {
    let (mut lines, mut keys) = (Lines::open(path)?, Keys::default());
    let (mut values, mut line_count) = (Vec::new(), 0);
    while lines.advance(|comment| keys.read_comment(comment))? {
        line_count += 1;
        for field in lines.fields() {
            values.push(kind.parse(&lines, field)?);
        }
        line_count += lines.take_digit_lines(|n| {
            (kind.convert)(n.into()).map(|value| values.push(value)).is_some()
        });
        ensure_room(path, values.len())?;
    }
    if line_count > 1 && values.len() > line_count {
        let (name, count) = (display_name(path), values.len());
        control.note(note!(SuspectInput: "{name} has several values on a line; reading all {count} as one column"));
    }
    Ok((values, keys))
}

/// The formats in which `cluster` and NumPy also save a column. `borders` gets those between trajectories.
fn read_table<T>(
    path: &Path,
    kind: &Kind<T>,
    borders: &mut Vec<usize>,
    control: &Control,
) -> Result<(Vec<T>, Keys)> {
    let options = ReadOptions { control: control.clone(), ..ReadOptions::default() };
    let mut reader = RowReader::open(&[path.to_owned()], &options)?;
    let (name, columns) = (display_name(path), reader.labels().len());
    ensure!(columns <= 1, "{name} has {columns} columns\n  Give a file of just one");
    let mut keys = Keys::default();
    reader.comments().iter().for_each(|comment| keys.read_comment(comment.as_bytes()));
    let mut values = Vec::new();
    while let Some(block) = reader.next_block()? {
        borders.extend(reader.is_at_border().then_some(values.len()));
        for (row, &value) in block.values.iter().enumerate() {
            let refusal = || kind.refusal(&block.place(row), &format_float(value));
            values.push((kind.convert)(value).ok_or_else(refusal)?);
        }
        ensure_room(path, values.len())?;
    }
    Ok((values, keys))
}
