//! Reads NumPy arrays: the first axis is the rows, and the others are flattened into the columns.

mod archive;
mod element;
mod header;

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

pub(super) use archive::{is_archive, open_member};
pub(super) use element::Real;
use header::Header;
pub(super) use header::encode_header;

use super::block::{Block, Places};
use super::columns::{Column, unfit_coordinate};
use super::input::{Bytes, DAMAGED, Input, read_whole};
use super::memory::{self, format_size};
use super::stack::Purpose;

/// Small enough to be checked while it is still in the cache.
const BLOCK_BYTES: usize = 1 << 19;

pub(super) fn is_array(head: &[u8]) -> bool {
    head.starts_with(header::MAGIC)
}

/// An array and the columns wanted of it.
#[derive(Clone)]
struct Array {
    name: Arc<str>,
    header: Header,
    picked: Vec<usize>,
}

impl Array {
    fn block_rows(&self) -> usize {
        (BLOCK_BYTES / self.header.row_bytes().max(1)).max(1)
    }

    fn takes_whole_rows(&self) -> bool {
        self.picked.iter().copied().eq(0..self.header.columns)
    }

    /// Converts whole rows that are stored in C order.
    fn decode(&self, bytes: &[u8]) -> Vec<f64> {
        let (element, width) = (self.header.element, self.picked.len());
        let mut values = vec![0.0; bytes.len() / self.header.row_bytes() * width];
        if self.takes_whole_rows() {
            element.gather(bytes, 0.., values.iter_mut());
        } else {
            for (row, targets) in
                bytes.chunks(self.header.row_bytes()).zip(values.chunks_mut(width))
            {
                element.gather(row, self.picked.iter().copied(), targets.iter_mut());
            }
        }
        values
    }

    /// Converts some rows of a whole array that is stored in Fortran order.
    fn decode_transposed(&self, whole: &[u8], first_row: usize, rows: usize) -> Vec<f64> {
        let width = self.picked.len();
        let mut values = vec![0.0; rows * width];
        for (slot, &column) in self.picked.iter().enumerate() {
            let first = self.header.fortran_rank(column) * self.header.rows + first_row;
            self.header.element.gather(whole, first.., values[slot..].iter_mut().step_by(width));
        }
        values
    }

    fn check_coordinates<T: Real>(&self, values: &[T], first_row: usize) -> Result<()> {
        // Without an early exit, this loop is vectorised.
        if !values.iter().fold(true, |fit, value| fit & value.is_coordinate())
            && let Some(at) = values.iter().position(|value| !value.is_coordinate())
        {
            bail!(
                "{}, row {}: column {} {}\n  \
                 Remove such rows, or choose other columns with --columns",
                self.name,
                first_row + at / self.picked.len(),
                self.picked[at % self.picked.len()] + 1,
                unfit_coordinate(values[at].into()),
            );
        }
        Ok(())
    }
}

fn check_length(header: &Header, found: u64) -> Result<()> {
    let promised = header.data_bytes();
    ensure!(
        found >= promised,
        "its header promises {} rows ({}), but only {} follow: the file is cut short",
        header.rows,
        format_size(promised),
        format_size(found),
    );
    // Calling numpy.save again and again on one open file makes these.
    ensure!(
        found == promised,
        "more data follows the end of its array\n  Save one array per file, and name them all as inputs"
    );
    Ok(())
}

pub(super) struct ArrayTable {
    array: Array,
    columns: Vec<Column>,
    purpose: Purpose,
    bytes: Bytes,
    path: Option<PathBuf>,
    /// The last block; in Fortran order, the whole array.
    buffer: Vec<u8>,
    next_row: usize,
}

impl ArrayTable {
    pub(super) fn open(mut input: Input, name: Arc<str>) -> Result<Self> {
        let header = Header::read(&mut input.bytes)?;
        let path = input.random_access().map(PathBuf::from);
        if let Some(path) = &path {
            check_length(&header, fs::metadata(path)?.len().saturating_sub(header.data_offset))?;
        }
        let mut buffer = Vec::new();
        if header.fortran_order {
            memory::ensure_fits(header.data_bytes(), "an array of this shape in Fortran order")?;
            buffer = read_whole(input.bytes.by_ref().take(header.data_bytes() + 1), buffer)?;
            check_length(&header, buffer.len() as u64)?;
        }
        Ok(Self {
            columns: vec![Column::default(); header.columns],
            array: Array { name, header, picked: Vec::new() },
            purpose: Purpose::Values,
            bytes: input.bytes,
            path,
            buffer,
            next_row: 0,
        })
    }

    pub(super) fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(super) fn rows(&self) -> usize {
        if self.columns.is_empty() { 0 } else { self.array.header.rows }
    }

    pub(super) fn is_single(&self) -> bool {
        self.array.header.element.is_float_of(4)
    }

    pub(super) fn select(&mut self, picked: Vec<usize>, purpose: Purpose) {
        (self.array.picked, self.purpose) = (picked, purpose);
    }

    /// A way to read all rows later and in parallel, where the file allows that.
    pub(super) fn stored(&self) -> Option<StoredArray> {
        let path = self.path.clone().filter(|_| !self.array.header.fortran_order)?;
        Some(StoredArray { array: self.array.clone(), path })
    }

    pub(super) fn next_block(&mut self) -> Result<Option<Block>> {
        let first = self.next_row;
        let rows = self.array.block_rows().min(self.rows() - first);
        if rows == 0 {
            return Ok(None);
        }
        let values = if self.array.header.fortran_order {
            self.array.decode_transposed(&self.buffer, first, rows)
        } else {
            self.fill_buffer(rows).context(self.array.name.clone())?;
            self.array.decode(&self.buffer)
        };
        if self.purpose == Purpose::Coordinates {
            self.array.check_coordinates(&values, first)?;
        }
        self.next_row += rows;
        let (columns, file) = (self.array.picked.len(), self.array.name.clone());
        Ok(Some(Block { values, columns, set: 0, file, places: Places::ArrayRows { first } }))
    }

    fn fill_buffer(&mut self, rows: usize) -> Result<()> {
        let header = &self.array.header;
        let is_last = self.next_row + rows == header.rows;
        let wanted = rows * header.row_bytes();
        // Reading past the end also makes a decoder verify its checksum.
        let mut bytes = self.bytes.by_ref().take(wanted as u64 + u64::from(is_last));
        self.buffer.clear();
        let found = bytes.read_to_end(&mut self.buffer).context(DAMAGED)?;
        if found != wanted {
            check_length(header, (self.next_row * header.row_bytes() + found) as u64)?;
        }
        Ok(())
    }
}

/// An array in C order in a regular file. It holds no open file, as there may be thousands.
pub(super) struct StoredArray {
    array: Array,
    path: PathBuf,
}

impl StoredArray {
    pub(super) fn rows(&self) -> usize {
        self.array.header.rows
    }

    /// Reads all rows as coordinates.
    pub(super) fn read_into<T: Real>(&self, targets: &mut [T]) -> Result<()> {
        let (array, header) = (&self.array, &self.array.header);
        let file = File::open(&self.path).with_context(|| array.name.clone())?;
        let is_direct = header.element.is::<T>() && array.takes_whole_rows();
        let read_block = |block: usize, targets: &mut [T]| {
            let first_row = block * array.block_rows();
            let offset = header.data_offset + (first_row * header.row_bytes()) as u64;
            let read = |bytes: &mut [u8]| {
                file.read_exact_at(bytes, offset)
                    .context(DAMAGED)
                    .with_context(|| array.name.clone())
            };
            if is_direct {
                read(bytemuck::cast_slice_mut(targets))?;
            } else {
                let mut bytes = vec![0; targets.len() / array.picked.len() * header.row_bytes()];
                read(&mut bytes)?;
                T::narrow(&array.decode(&bytes), targets);
            }
            array.check_coordinates(targets, first_row)
        };
        // Several blocks in a row, so that threads seldom wait on the fault of one huge page.
        let blocks =
            targets.par_chunks_mut(array.block_rows() * array.picked.len()).with_min_len(8);
        let failure =
            blocks.enumerate().find_map_first(|(i, targets)| read_block(i, targets).err());
        failure.map_or(Ok(()), Err)
    }
}
