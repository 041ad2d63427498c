//! Loads a whole matrix of coordinates, for the neighbour searches.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use ndarray::Array2;
use rayon::prelude::*;

use super::columns::{Column, list};
use super::input::display_name;
use super::npy::{Real, StoredArray};
use super::stack::{Purpose, Stack, Table, paths_or_stdin};
use super::{MAX_ROWS, ReadOptions, format_float, hints, memory};

/// In standard layout. Single precision only where every input stores that.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Matrix {
    F32(Array2<f32>),
    F64(Array2<f64>),
}

impl Matrix {
    pub(crate) fn rows(&self) -> usize {
        match self {
            Self::F32(values) => values.nrows(),
            Self::F64(values) => values.nrows(),
        }
    }

    pub(crate) fn columns(&self) -> usize {
        match self {
            Self::F32(values) => values.ncols(),
            Self::F64(values) => values.ncols(),
        }
    }

    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        match self {
            Self::F32(values) => values[[row, column]].into(),
            Self::F64(values) => values[[row, column]],
        }
    }
}

/// At least one row and one column, every value within [`super::MAX_MAGNITUDE`].
#[derive(Clone, Debug)]
pub(crate) struct Coordinates {
    pub(crate) matrix: Matrix,
    /// One per column of `matrix`: "column 3" where the file has none.
    pub(crate) names: Vec<String>,
    /// Where each column stands in the first file, from 1.
    pub(crate) positions: Vec<usize>,
    /// One per column, from the options or else from the file; 0 is not periodic.
    pub(crate) periods: Vec<f64>,
    /// The separate trajectories, in order: each input, or each set of an `.xvg` file.
    pub(crate) sources: Vec<Source>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) rows: usize,
}

pub(crate) fn read_coordinates(paths: &[PathBuf], options: &ReadOptions) -> Result<Coordinates> {
    let mut stack = Stack::new(options, Purpose::Coordinates);
    let mut pile = Pile::default();
    for path in paths_or_stdin(paths) {
        let table = stack.open(&path)?;
        check_period_count(options, stack.selected())?;
        pile.add(table, &display_name(&path), stack.selected().len())?;
    }
    let selected = stack.selected();
    let matrix = if pile.needs_doubles {
        Matrix::F64(assemble(pile.pieces, pile.rows, selected.len())?)
    } else {
        Matrix::F32(assemble(pile.pieces, pile.rows, selected.len())?)
    };
    let coordinates = Coordinates {
        matrix,
        names: stack.names(),
        positions: stack.positions(),
        periods: periods(options, selected, &pile.sources[0].name),
        sources: pile.sources,
    };
    hints::give(&coordinates, selected, options);
    Ok(coordinates)
}

fn check_period_count(options: &ReadOptions, selected: &[(usize, Column)]) -> Result<()> {
    match options.periods.as_ref().map(Vec::len) {
        Some(count) if count != 1 && count != selected.len() && !selected.is_empty() => bail!(
            "--period has {count} values, but the coordinates are {}\n  \
             Give one value for all, or one for each, with 0 for a column that is not periodic",
            list(selected.iter().map(|(index, column)| column.describe(*index))),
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
        log::info!("{name}: using the declared period {declared} (--period overrides this)");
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
    pieces: Vec<Piece>,
    sources: Vec<Source>,
    rows: usize,
    parsed_rows: usize,
    needs_doubles: bool,
}

impl Pile {
    fn add(&mut self, mut table: Table, name: &str, columns: usize) -> Result<()> {
        let rows_before = self.rows;
        self.needs_doubles |= !matches!(&table, Table::Array(array) if array.is_single());
        if let Table::Array(array) = &table {
            let (rows, stored) = (array.rows(), array.stored());
            let parsed_rows = if stored.is_some() { 0 } else { rows };
            let bytes = self.bytes_with(rows, parsed_rows, columns, name)?;
            self.ensure_fits(bytes, rows, columns, name)?;
            if let Some(stored) = stored.filter(|_| rows > 0) {
                self.pieces.push(Piece::Stored(stored));
                self.sources.push(Source { name: name.to_owned(), rows });
                self.rows += rows;
                return Ok(());
            }
        }
        let mut sets = Vec::new();
        while let Some(block) = table.next_block()? {
            let rows = block.rows();
            let bytes = self.bytes_with(rows, rows, columns, name)?;
            if !memory::fits(bytes) {
                return self.refuse_with_full_size(table, rows, columns, name);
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

    /// The memory needed once these rows are added, if their number is within the limit.
    fn bytes_with(
        &self,
        rows: usize,
        parsed_rows: usize,
        columns: usize,
        name: &str,
    ) -> Result<u64> {
        let rows = self.rows.saturating_add(rows);
        ensure!(rows <= MAX_ROWS, "{name}: {rows} rows are more than the limit of {MAX_ROWS}");
        let value_bytes = if self.needs_doubles { 8 } else { 4 };
        Ok((rows * value_bytes + (self.parsed_rows + parsed_rows) * 8) as u64 * columns as u64)
    }

    /// Counts the rest of the input without keeping it, so as to say how much would be enough.
    fn refuse_with_full_size(
        &mut self,
        mut table: Table,
        mut rows: usize,
        columns: usize,
        name: &str,
    ) -> Result<()> {
        // An endless pipe must be refused too.
        let most = 16 * (self.rows + rows);
        self.pieces.clear();
        while rows < most
            && let Some(block) = table.next_block()?
        {
            rows += block.rows();
        }
        let bytes = self.bytes_with(rows, rows, columns, name)?;
        let name = if rows < most { name.to_owned() } else { format!("the start of {name}") };
        self.ensure_fits(bytes, rows, columns, &name)
    }

    fn ensure_fits(&self, bytes: u64, new_rows: usize, columns: usize, name: &str) -> Result<()> {
        let rows = self.rows + new_rows;
        memory::ensure_fits(
            bytes,
            &format!("{name}: a matrix of {rows} rows and {columns} columns"),
        )
    }
}

fn assemble<T: Real>(pieces: Vec<Piece>, rows: usize, columns: usize) -> Result<Array2<T>> {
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
            T::narrow(&values, target);
            None
        }
        Piece::Stored(array) => array.read_into(target).err(),
    });
    match failure {
        Some(error) => Err(error),
        None => Ok(Array2::from_shape_vec((rows, columns), values)?),
    }
}
