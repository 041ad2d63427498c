//! Gathers the chosen rows of the inputs, and lays them out as one matrix once its size is known.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::multi_reader::MultiReader;
use super::options::Purpose;
use super::provenance::Provenance;
use super::{ReadOptions, Schema};
use crate::control::{Note, Setting, memory, note, require};
use crate::neighbors::index_bytes;
use crate::points::{InputPart, MAX_ROWS, Metric, Real, RowMap};
use crate::table::{Block, Kept, Origin, RandomAccess, Table, display_name, paths_or_stdin};

enum MatrixPiece {
    Doubles(Vec<f64>),
    Singles(Vec<f32>),
    OnDisk(RandomAccess),
}

#[derive(Default)]
pub(super) struct MatrixBuilder {
    /// The latest input's name, and the indices of its picked columns.
    name: String,
    indices: Arc<[usize]>,
    /// The pieces of the matrix, each with its number of rows.
    pieces: Vec<(MatrixPiece, usize)>,
    /// Rows that were read, chosen or not.
    read: u64,
    parsed_bytes: usize,
    /// Memory that the work will take for each row, if the rows are to get an index.
    work_bytes: Option<usize>,
    is_scaled: bool,
    pub(super) needs_doubles: bool,
    pub(super) inputs: Vec<InputPart>,
    pub(super) kept: Kept,
    pub(super) provenance: Provenance,
    /// The `#` lines of the inputs.
    pub(super) comments: Vec<String>,
}

pub(super) fn passed_over(input: &str) -> Note {
    note!(Reading: Setting::Rows, " counts over all inputs, and leaves out {input}, which then is no trajectory")
}

impl MatrixBuilder {
    /// Reads all inputs, which must give at least one line. The reader knows their columns.
    pub(super) fn gather(
        paths: &[PathBuf],
        options: &ReadOptions,
        purpose: Purpose,
    ) -> Result<(Self, MultiReader)> {
        let ReadOptions { rows: range, schema, control, .. } = options;
        require!(
            range.len() > 0,
            Setting::Rows,
            " chooses no row\n  Give it a STOP beyond its START"
        );
        let transform_bytes = match schema.metric() {
            Metric::Euclidean => 0,
            Metric::Cosine => 8,
            Metric::Haversine(_) => 36,
        };
        let mut matrix = Self {
            provenance: Provenance { range: *range, runs: Vec::new() },
            work_bytes: options.work_bytes.map(|bytes| bytes + transform_bytes),
            is_scaled: match schema {
                Schema::Periods(_) => false,
                Schema::Fit(distance) => distance.scale.is_some(),
                Schema::Like(known) => known.transform.scale.is_some(),
            },
            ..Self::default()
        };
        let mut reader = MultiReader::new(options, purpose);
        let paths = paths_or_stdin(paths);
        for (number, path) in paths.iter().enumerate() {
            control.check()?;
            let next = paths.get(number + 1);
            let table = reader.open(path, matrix.read, next.is_none())?;
            matrix.add(table, display_name(path), &reader.latest)?;
            if let Some(next) = next.filter(|_| matrix.read >= range.stop()) {
                control.note(note!(Reading: Setting::Rows, " counts over all inputs, and ends before ", display_name(next)));
                break;
            }
        }
        let read = matrix.read;
        let start = range.number(0);
        require!(
            matrix.lines() > 0,
            Setting::Rows,
            " starts at row {start}, but there are only {read} rows\n  Give it a lower START"
        );
        let lengths = RowMap::new(matrix.inputs.clone(), *range, Vec::new()).lengths();
        if let Some(empty) = lengths.iter().position(|&lines| lines == 0) {
            control.note(passed_over(&matrix.inputs[empty].name));
        }
        let kept =
            reader.kept.iter().map(|(at, own)| (own.heading(*at).label(), own.cell_type.clone()));
        (matrix.kept.names, matrix.kept.types) = kept.unzip();
        Ok((matrix, reader))
    }

    pub(super) fn lines(&self) -> usize {
        self.provenance.range.before(self.read) as usize
    }

    /// `indices` are those of the columns that the table gives.
    fn add(&mut self, table: Table, name: String, indices: &[usize]) -> Result<()> {
        self.name = name.clone();
        self.indices = indices.into();
        self.needs_doubles |= !table.is_single();
        if let (Table::Parquet(table), []) = (&table, &self.inputs[..]) {
            self.kept.metadata = table.metadata();
        }
        let is_prefix = self.provenance.range.is_prefix();
        let names = if let Table::Arrays(arrays) = &table { arrays.names() } else { Vec::new() };
        let sets = match table {
            Table::Array(array) if is_prefix && let Some(stored) = array.stored() => {
                let runs = vec![(Origin::of_rows(&name.as_str().into(), 0), array.rows())];
                self.add_on_disk(RandomAccess::Array(stored.into()), runs)?
            }
            Table::Parquet(mut table) if is_prefix => {
                let runs = table.runs();
                let rows = runs.iter().map(|run| run.1 as u64).sum();
                self.ensure_fits(rows, 0)?;
                while let Some((lines, cells)) = table.next_kept()? {
                    self.kept.push(lines, cells);
                    self.ensure_fits(rows, 0)?;
                }
                self.add_on_disk(RandomAccess::Parquet(table), runs)?
            }
            table => self.add_blocks(table)?,
        };
        ensure!(
            sets.iter().any(|&rows| rows > 0),
            "{name}: it is empty, or holds no rows of numbers"
        );
        self.inputs.extend(sets.iter().enumerate().map(|(set, &rows)| match sets.len() {
            _ if !names.is_empty() => InputPart { name: names[set].clone(), rows },
            1 => InputPart { name: name.clone(), rows },
            _ => InputPart { name: format!("{name} (set {})", set + 1), rows },
        }));
        Ok(())
    }

    fn add_on_disk(
        &mut self,
        table: RandomAccess,
        runs: Vec<(Origin, usize)>,
    ) -> Result<Vec<usize>> {
        let rows: usize = runs.iter().map(|run| run.1).sum();
        self.ensure_fits(rows as u64, 0)?;
        for (origin, rows) in runs {
            self.provenance.runs.push((self.read, origin, self.indices.clone()));
            self.read += rows as u64;
        }
        self.pieces.push((MatrixPiece::OnDisk(table), rows));
        Ok(vec![rows])
    }

    /// Reads a table block by block, and gives the number of rows in each of its sets.
    fn add_blocks(&mut self, mut table: Table) -> Result<Vec<usize>> {
        let is_single = table.is_single();
        let mut sets = Vec::new();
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
            self.add_block(block, is_single)?;
        }
        self.comments.extend_from_slice(table.comments());
        Ok(sets)
    }

    fn add_block(&mut self, block: Block, is_single: bool) -> Result<()> {
        let range = self.provenance.range;
        let first = self.read;
        let count = block.rows();
        self.read += count as u64;
        let lines = range.before(first)..range.before(self.read);
        let rows = (lines.end - lines.start) as usize;
        if rows == 0 {
            return Ok(());
        }
        let Block { mut values, columns, mut kept, origin, .. } = block;
        if rows < count {
            let chosen = lines.map(|line| (range.number(line) - first) as usize);
            kept = kept.select_rows(chosen.clone())?;
            values = chosen.flat_map(|row| &values[row * columns..][..columns]).copied().collect();
        }
        self.parsed_bytes += values.len() * if is_single { 4 } else { 8 };
        let piece = match is_single {
            true => MatrixPiece::Singles(values.iter().map(|&value| value as f32).collect()),
            false => MatrixPiece::Doubles(values),
        };
        self.pieces.push((piece, rows));
        self.kept.push(rows, kept);
        self.provenance.runs.push((first, origin, self.indices.clone()));
        Ok(())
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
        let name = &self.name;
        let columns = self.indices.len();
        let rows = self.provenance.range.before(self.read.saturating_add(more)) as usize;
        ensure!(rows <= MAX_ROWS, "{name}: {rows} rows are more than the limit of {MAX_ROWS}");
        let value_bytes = if self.needs_doubles { 8 } else { 4 } + 8 * usize::from(self.is_scaled);
        // The allocator may keep the addresses of the parsed pieces, so they are never taken off.
        let held = self.parsed_bytes + (rows - self.lines()) * columns * held_bytes;
        let work = self.work_bytes.map_or(0, |work| rows * work + index_bytes(rows, columns));
        let bytes = rows * columns * value_bytes + held + self.kept.bytes + work;
        let what = format!("{name}: the work on {rows} rows of {columns} columns");
        Ok(memory::ensure_fits(bytes as u64, &what)?)
    }

    /// The matrix, row by row. Its values are not checked.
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
        let fill = |(piece, targets): (MatrixPiece, &mut [T])| match piece {
            MatrixPiece::Doubles(values) => copy(values, targets),
            MatrixPiece::Singles(values) => copy(values, targets),
            MatrixPiece::OnDisk(table) => table.read_into(targets),
        };
        let failure = jobs.into_par_iter().find_map_first(|job| fill(job).err());
        failure.map_or(Ok(values), Err)
    }
}
