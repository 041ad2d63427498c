//! Gathers the chosen rows of the inputs, and lays them out as one matrix once its size is known.

use std::sync::Arc;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::block::{Block, Origin};
use super::cells::Cells;
use super::multi_reader::Table;
use super::npy::StoredArray;
use super::parquet::ParquetTable;
use crate::control::memory;
use crate::neighbors::index_bytes;
use crate::points::{MAX_ROWS, Real, RowRange, Source};

enum Piece {
    Doubles(Vec<f64>),
    Singles(Vec<f32>),
    /// These two are still on disk, to be read straight into their places.
    Array(StoredArray),
    Parquet(Box<ParquetTable>),
}

/// Where the rows came from.
#[derive(Default)]
pub(super) struct Provenance {
    range: RowRange,
    /// The number of the first row of each run, and where the coordinates stand in its file.
    runs: Vec<(u64, Origin, Arc<[usize]>)>,
}

impl Provenance {
    /// Names a line of the output for a message, and gives the indices of its coordinates.
    pub(super) fn place(&self, line: usize) -> (String, &[usize]) {
        let number = self.range.number(line as u64);
        let (first, origin, indices) =
            &self.runs[self.runs.partition_point(|run| run.0 <= number) - 1];
        (origin.place((number - first) as usize), indices)
    }
}

#[derive(Default)]
pub(super) struct MatrixBuilder {
    /// Of the latest input.
    name: String,
    indices: Arc<[usize]>,
    /// Each with its number of rows.
    pieces: Vec<(Piece, usize)>,
    /// Rows that were read, chosen or not.
    pub(super) read: u64,
    parsed_bytes: usize,
    /// Memory that the work will take for each row, if the rows are to get an index.
    work_bytes: Option<usize>,
    is_scaled: bool,
    pub(super) needs_doubles: bool,
    pub(super) inputs: Vec<Source>,
    pub(super) cells: Cells,
    pub(super) provenance: Provenance,
}

impl MatrixBuilder {
    pub(super) fn new(range: RowRange, work_bytes: Option<usize>, is_scaled: bool) -> Self {
        let provenance = Provenance { range, runs: Vec::new() };
        Self { provenance, work_bytes, is_scaled, ..Self::default() }
    }

    pub(super) fn lines(&self) -> usize {
        self.provenance.range.before(self.read) as usize
    }

    /// `indices` are those of the columns that the table gives.
    pub(super) fn add(&mut self, table: Table, name: String, indices: &[usize]) -> Result<()> {
        (self.name, self.indices) = (name.clone(), indices.into());
        self.needs_doubles |= !table.is_single();
        let is_prefix = self.provenance.range.is_prefix();
        let names = if let Table::Arrays(arrays) = &table { arrays.names() } else { Vec::new() };
        let sets = match table {
            Table::Array(array) if is_prefix && let Some(stored) = array.stored() => {
                let origins = vec![(0, Origin::of_rows(&name.as_str().into(), 0))];
                self.add_stored(Piece::Array(stored), array.rows(), origins)?
            }
            Table::Parquet(mut table) if is_prefix => {
                let (rows, origins) = (table.rows(), table.origins());
                self.ensure_fits(rows as u64, 0)?;
                while let Some(cells) = table.next_cells()? {
                    (0..cells.len()).for_each(|index| self.cells.push(cells.get(index)));
                    self.ensure_fits(rows as u64, 0)?;
                }
                self.add_stored(Piece::Parquet(table), rows, origins)?
            }
            table => self.add_blocks(table)?,
        };
        ensure!(
            sets.iter().any(|&rows| rows > 0),
            "{name}: it is empty, or holds no rows of numbers"
        );
        self.inputs.extend(sets.iter().enumerate().map(|(set, &rows)| match sets.len() {
            _ if !names.is_empty() => Source { name: names[set].clone(), rows },
            1 => Source { name: name.clone(), rows },
            _ => Source { name: format!("{name} (set {})", set + 1), rows },
        }));
        Ok(())
    }

    fn add_stored(
        &mut self,
        piece: Piece,
        rows: usize,
        origins: Vec<(usize, Origin)>,
    ) -> Result<Vec<usize>> {
        self.ensure_fits(rows as u64, 0)?;
        let run = |(row, origin)| (self.read + row as u64, origin, self.indices.clone());
        self.provenance.runs.extend(origins.into_iter().map(run));
        self.pieces.push((piece, rows));
        self.read += rows as u64;
        Ok(vec![rows])
    }

    /// Gives the rows of each set.
    fn add_blocks(&mut self, mut table: Table) -> Result<Vec<usize>> {
        let (is_single, mut sets) = (table.is_single(), Vec::new());
        let value_bytes = if is_single { 4 } else { 8 };
        if let Table::Array(array) = &table {
            self.ensure_fits(array.rows() as u64, value_bytes)?;
        }
        while let Some(block) = table.next_block()? {
            if self.ensure_fits(block.rows() as u64, value_bytes).is_err() {
                self.refuse_with_full_size(&mut table, block.rows() as u64, value_bytes)?;
            }
            sets.resize(block.set + 1, 0);
            sets[block.set] += block.rows();
            self.add_block(block, is_single);
        }
        Ok(sets)
    }

    fn add_block(&mut self, block: Block, is_single: bool) {
        let (range, first, count) = (self.provenance.range, self.read, block.rows());
        self.read += count as u64;
        let lines = range.before(first)..range.before(self.read);
        let chosen = lines.clone().map(|line| (range.number(line) - first) as usize);
        let Block { mut values, columns, cells, origin, .. } = block;
        let (rows, width) = ((lines.end - lines.start) as usize, cells.len() / count);
        for index in chosen.clone().flat_map(|row| row * width..(row + 1) * width) {
            self.cells.push(cells.get(index));
        }
        if rows < count {
            values = chosen.flat_map(|row| &values[row * columns..][..columns]).copied().collect();
        }
        if rows > 0 {
            self.parsed_bytes += values.len() * if is_single { 4 } else { 8 };
            let piece = match is_single {
                true => Piece::Singles(values.iter().map(|&value| value as f32).collect()),
                false => Piece::Doubles(values),
            };
            self.pieces.push((piece, rows));
            self.provenance.runs.push((first, origin, self.indices.clone()));
        }
    }

    /// Counts the rest of the input without keeping it, so as to say how much would be enough.
    fn refuse_with_full_size(
        &mut self,
        table: &mut Table,
        mut rows: u64,
        value_bytes: usize,
    ) -> Result<()> {
        // An endless pipe must be refused too.
        let most = (16 * (self.read + rows)).min((MAX_ROWS - self.lines()) as u64);
        self.pieces.clear();
        while rows < most
            && let Some(block) = table.next_block()?
        {
            rows += block.rows() as u64;
        }
        if rows >= most {
            self.name.insert_str(0, "the start of ");
        }
        self.ensure_fits(rows, value_bytes)
    }

    /// Whether there is room for the chosen ones of more rows, whose values take `held_bytes` each
    /// until they are assembled.
    fn ensure_fits(&self, more: u64, held_bytes: usize) -> Result<()> {
        let (name, columns) = (&self.name, self.indices.len());
        let rows = self.provenance.range.before(self.read.saturating_add(more)) as usize;
        ensure!(rows <= MAX_ROWS, "{name}: {rows} rows are more than the limit of {MAX_ROWS}");
        let value_bytes = if self.needs_doubles { 8 } else { 4 } + 8 * usize::from(self.is_scaled);
        // The allocator may keep the addresses of the parsed pieces, so they are never taken off.
        let held = self.parsed_bytes + (rows - self.lines()) * columns * held_bytes;
        let work = self.work_bytes.map_or(0, |work| rows * work + index_bytes(rows, columns));
        let bytes = rows * columns * value_bytes + held + self.cells.memory() + work;
        let what = format!("{name}: the work on {rows} rows of {columns} columns");
        Ok(memory::ensure_fits(bytes as u64, &what)?)
    }

    /// Row by row. The values are not checked.
    pub(super) fn assemble<T: Real>(&mut self) -> Result<Vec<T>> {
        fn copy<T: Real>(values: Vec<impl Real>, targets: &mut [T]) -> Result<()> {
            targets.iter_mut().zip(values).for_each(|(to, value)| *to = T::narrow(value.into()));
            Ok(())
        }
        let columns = self.indices.len();
        // Zeroed memory is not touched here, so its pages are first met by the threads that fill them.
        let mut values = vec![T::zeroed(); self.lines() * columns];
        let mut rest = values.as_mut_slice();
        let place = |(piece, rows)| Some((piece, rest.split_off_mut(..rows * columns)?));
        let jobs: Vec<_> = self.pieces.drain(..).filter_map(place).collect();
        let fill = |(piece, targets): (Piece, &mut [T])| match piece {
            Piece::Doubles(values) => copy(values, targets),
            Piece::Singles(values) => copy(values, targets),
            Piece::Array(array) => array.read_into(targets),
            Piece::Parquet(table) => table.read_into(targets),
        };
        let failure = jobs.into_par_iter().find_map_first(|job| fill(job).err());
        failure.map_or(Ok(values), Err)
    }
}
