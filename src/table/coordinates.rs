//! Loads a whole matrix of coordinates, for the neighbour searches.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::columns::{Column, list, overridden_by};
use super::input::display_name;
use super::npy::StoredArray;
use super::options::Purpose;
use super::stack::{Stack, Table, paths_or_stdin};
use super::{ReadOptions, hints};
use crate::control::{Setting, memory, note, refuse};
use crate::neighbors::index_bytes;
use crate::points::{Heading, MAX_ROWS, Points, Real, Trajectories, format_float};

#[derive(Clone, Debug)]
pub(crate) struct Coordinates {
    /// At least one row. Single precision only where every input stores that.
    pub(crate) points: Points<'static>,
    /// As in the first file.
    pub(crate) headings: Vec<Heading>,
    /// Whether the user picked these columns.
    pub(crate) are_chosen: bool,
    /// The separate trajectories, in order: each input, or each set of an `.xvg` file.
    pub(crate) sources: Vec<Source>,
}

/// Saved directories hold these names.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) rows: usize,
}

impl Coordinates {
    pub(crate) fn trajectories(&self) -> Trajectories {
        Trajectories::new(self.sources.iter().map(|source| source.rows))
    }
}

pub(crate) fn read_coordinates(paths: &[PathBuf], options: &ReadOptions) -> Result<Coordinates> {
    let mut stack = Stack::new(options, Purpose::Coordinates);
    let mut pile = Pile { work_bytes: options.work_bytes, ..Pile::default() };
    for path in paths_or_stdin(paths) {
        options.control.check()?;
        let table = stack.open(&path)?;
        check_period_count(options, stack.selected())?;
        (pile.name, pile.columns) = (display_name(&path), stack.selected().len());
        pile.add(table)?;
    }
    let periods = periods(options, stack.selected(), &pile.sources[0].name);
    let assemble = if pile.needs_doubles { assemble::<f64> } else { assemble::<f32> };
    let coordinates = Coordinates {
        points: assemble(pile.pieces, pile.rows, periods)?,
        headings: stack.headings(),
        are_chosen: options.columns.is_some(),
        sources: pile.sources,
    };
    hints::give(&coordinates, stack.selected(), options);
    Ok(coordinates)
}

fn check_period_count(options: &ReadOptions, selected: &[(usize, Column)]) -> Result<()> {
    match options.periods.as_ref().map(Vec::len) {
        Some(count) if count != 1 && count != selected.len() && !selected.is_empty() => refuse!(
            Setting::Period,
            " has {count} values, but the coordinates are ",
            list(selected.iter().map(|(index, column)| column.describe(*index))),
            "\n  Give one value for all, or one for each, with 0 for a column that is not periodic",
        ),
        _ => Ok(()),
    }
}

fn periods(options: &ReadOptions, selected: &[(usize, Column)], name: &str) -> Vec<f64> {
    if let Some(periods) = &options.periods {
        return periods.iter().copied().cycle().take(selected.len()).collect();
    }
    let periodic = selected.iter().filter(|(_, column)| column.period > 0.0);
    let declared = list(periodic.map(|(index, column)| {
        let is_full_turn = column.period == std::f64::consts::TAU;
        let period = if is_full_turn { "2pi".to_owned() } else { format_float(column.period) };
        format!("{period} for {}", column.describe(*index))
    }));
    if !declared.is_empty() {
        let overridden = overridden_by(Setting::Period);
        options
            .control
            .note(note!(Reading: "{name}: using the declared period {declared}", overridden));
    }
    selected.iter().map(|(_, column)| column.period).collect()
}

enum Piece {
    Parsed(Vec<f64>),
    /// Still on disk, to be read straight into its place.
    Stored(StoredArray),
}

/// The inputs so far, kept apart until the size of the matrix is known.
#[derive(Default)]
struct Pile {
    /// Of the latest input.
    name: String,
    columns: usize,
    pieces: Vec<Piece>,
    sources: Vec<Source>,
    rows: usize,
    parsed_rows: usize,
    needs_doubles: bool,
    work_bytes: Option<usize>,
}

impl Pile {
    fn add(&mut self, mut table: Table) -> Result<()> {
        let (rows_before, name) = (self.rows, self.name.clone());
        self.needs_doubles |= !matches!(&table, Table::Array(array) if array.is_single());
        if let Table::Array(array) = &table {
            let (rows, stored) = (array.rows(), array.stored());
            self.ensure_fits(rows, if stored.is_some() { 0 } else { rows })?;
            if let Some(stored) = stored.filter(|_| rows > 0) {
                self.pieces.push(Piece::Stored(stored));
                self.sources.push(Source { name, rows });
                self.rows += rows;
                return Ok(());
            }
        }
        let mut sets = Vec::new();
        while let Some(block) = table.next_block()? {
            let rows = block.rows();
            if self.ensure_fits(rows, rows).is_err() {
                return self.refuse_with_full_size(table, rows);
            }
            sets.resize(block.set + 1, 0);
            sets[block.set] += rows;
            self.rows += rows;
            self.parsed_rows += rows;
            self.pieces.push(Piece::Parsed(block.values));
        }
        ensure!(self.rows > rows_before, "{name}: it is empty, or holds no rows of numbers");
        self.sources.extend(sets.iter().enumerate().map(|(set, &rows)| match sets.len() {
            1 => Source { name: name.to_owned(), rows },
            _ => Source { name: format!("{name} (set {})", set + 1), rows },
        }));
        Ok(())
    }

    /// Counts the rest of the input without keeping it, so as to say how much would be enough.
    fn refuse_with_full_size(&mut self, mut table: Table, mut rows: usize) -> Result<()> {
        // An endless pipe must be refused too.
        let most = (16 * (self.rows + rows)).min(MAX_ROWS - self.rows);
        self.pieces.clear();
        while rows < most
            && let Some(block) = table.next_block()?
        {
            rows += block.rows();
        }
        if rows >= most {
            self.name.insert_str(0, "the start of ");
        }
        self.ensure_fits(rows, rows)
    }

    /// Whether there is room for more rows, some of which are held twice until they are assembled.
    fn ensure_fits(&self, rows: usize, parsed_rows: usize) -> Result<()> {
        let (name, rows, columns) = (&self.name, self.rows.saturating_add(rows), self.columns);
        ensure!(rows <= MAX_ROWS, "{name}: {rows} rows are more than the limit of {MAX_ROWS}");
        let value_bytes = if self.needs_doubles { 8 } else { 4 };
        // The allocator may keep the addresses of the parsed pieces, so they are never taken off.
        let matrix = (rows * value_bytes + (self.parsed_rows + parsed_rows) * 8) * columns;
        let bytes =
            matrix + self.work_bytes.map_or(0, |work| rows * work + index_bytes(rows, columns));
        let what = format!("{name}: the work on {rows} rows of {columns} columns");
        Ok(memory::ensure_fits(bytes as u64, &what)?)
    }
}

fn assemble<T: Real>(
    pieces: Vec<Piece>,
    rows: usize,
    periods: Vec<f64>,
) -> Result<Points<'static>> {
    let columns = periods.len();
    // Zeroed memory is not touched here, so its pages are first met by the threads that fill them.
    let mut values = vec![T::zeroed(); rows * columns];
    let mut rest = values.as_mut_slice();
    let mut jobs = Vec::with_capacity(pieces.len());
    for piece in pieces {
        let length = match &piece {
            Piece::Parsed(values) => values.len(),
            Piece::Stored(array) => array.rows() * columns,
        };
        let (target, after) = rest.split_at_mut(length);
        jobs.push((piece, target));
        rest = after;
    }
    let failure = jobs.into_par_iter().find_map_first(|(piece, target)| match piece {
        Piece::Parsed(values) => {
            target.iter_mut().zip(values).for_each(|(target, value)| *target = T::narrow(value));
            None
        }
        Piece::Stored(array) => array.read_into(target).err(),
    });
    failure.map_or(Ok(Points::checked(values.into(), periods)), Err)
}
