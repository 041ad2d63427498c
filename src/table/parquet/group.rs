//! Reads some top-level fields of one row group side by side, and turns their arrays into rows.

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, StringArray, UInt64Array};
use arrow_buffer::Buffer;
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use rayon::prelude::*;

use super::float_lists::{self, FloatLists};
use super::part::{PartFile, catch_damage};
use super::schema::Leaf;
use crate::control::{Setting, refuse};
use crate::points::Real;
use crate::table::Origin;
use crate::table::columns::quote;
use crate::table::kept::list_item;

/// The rows and columns of a tile, which is transposed as a whole so that it stays in the cache.
const TILE_ROWS: usize = 128;
const TILE_COLUMNS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct RowGroup {
    pub(super) part: usize,
    /// The number of the group and its first row, both counted within the part.
    pub(super) index: usize,
    pub(super) first_row: usize,
    /// The number of rows to read from the group, at least 1.
    pub(super) rows: usize,
}

pub(super) struct GroupReader {
    /// The rows of the group that have not been read yet.
    pub(super) group: RowGroup,
    batch_rows: usize,
    rows_read: usize,
    /// One reader for each thread, with the places of its fields in the part.
    readers: Vec<(Vec<usize>, FieldReader)>,
}

enum FieldReader {
    Arrow(ParquetRecordBatchReader),
    FloatLists(FloatLists),
}

/// Consecutive rows of the top-level fields that were read.
pub(super) struct Batch<'a> {
    part: &'a PartFile,
    /// An array for each field of the part, or `None` for a field that was not read.
    arrays: Vec<Option<ArrayRef>>,
    pub(super) rows: usize,
    pub(super) origin: Origin,
}

impl GroupReader {
    pub(super) fn open(
        part: &PartFile,
        group: RowGroup,
        roots: impl Iterator<Item = usize>,
        batch_rows: usize,
    ) -> Result<Self> {
        let places = roots.map(|root| part.places[root]);
        let mut places = Vec::from_iter(places.filter(|&place| place < part.stored_fields()));
        places.sort_unstable();
        places.dedup();
        let batch_rows = batch_rows.min(group.rows);
        let shares = places.par_chunks(places.len().div_ceil(rayon::current_num_threads()).max(1));
        let open = |share: &[usize]| {
            let lists = match *share {
                [only] => catch_damage(&part.name, || float_lists::open(part, group.index, only))?,
                _ => None,
            };
            let reader = match lists {
                Some(lists) => FieldReader::FloatLists(lists),
                None => FieldReader::Arrow(part.reader(group.index, share, 0, batch_rows)?),
            };
            Ok((share.to_vec(), reader))
        };
        Ok(Self {
            group,
            batch_rows,
            rows_read: 0,
            readers: shares.map(open).collect::<Result<_>>()?,
        })
    }

    /// Reads the next batch. Call this only while rows are left.
    pub(super) fn next<'a>(&mut self, part: &'a PartFile) -> Result<Batch<'a>> {
        let rows = self.batch_rows.min(self.group.rows);
        let read = |(places, reader): &mut (Vec<usize>, FieldReader)| loop {
            match reader {
                FieldReader::FloatLists(next) => {
                    if let Some(lists) = catch_damage(&part.name, || next(rows))? {
                        return Ok(vec![lists]);
                    }
                    let rest =
                        part.reader(self.group.index, places, self.rows_read, self.batch_rows);
                    *reader = FieldReader::Arrow(rest?);
                }
                FieldReader::Arrow(batches) => {
                    return catch_damage(&part.name, || match batches.next().transpose()? {
                        Some(batch)
                            if batch.num_rows() >= rows && batch.num_columns() == places.len() =>
                        {
                            Ok(batch.columns().to_vec())
                        }
                        _ => anyhow::bail!("a column ends before its rows do"),
                    });
                }
            }
        };
        let batches: Vec<_> = self.readers.par_iter_mut().map(read).collect();
        let mut arrays = vec![None; part.fields.len()];
        for ((places, _), batch) in self.readers.iter().zip(batches) {
            for (&place, array) in places.iter().zip(batch?) {
                arrays[place] = Some(cast(&array.slice(0, rows), part.fields[place].data_type())?);
            }
        }
        let origin = Origin::of_rows(&part.name, self.group.first_row);
        self.rows_read += rows;
        self.group.first_row += rows;
        self.group.rows -= rows;
        Ok(Batch { part, arrays, rows, origin })
    }
}

/// The values of a leaf, and where those of each row lie.
pub(super) struct LeafValues {
    values: ArrayRef,
    /// For a leaf within lists: the start of each row's values and the end of the last, and the
    /// outermost list, which says which rows are null.
    pub(super) lists: Option<(Vec<usize>, ArrayRef)>,
}

impl Batch<'_> {
    /// The array that holds a leaf, `depth` structs below the top level.
    pub(super) fn field(&self, leaf: &Leaf, depth: usize) -> ArrayRef {
        let place = self.part.places[leaf.root];
        let root = self.arrays[place].clone().unwrap_or_else(|| {
            let value = self.part.partition[place - self.part.stored_fields()].as_deref();
            std::sync::Arc::new(StringArray::from(vec![value; self.rows]))
        });
        leaf.path[..depth].iter().fold(root, |array, name| child(&array, name))
    }

    pub(super) fn leaf(&self, leaf: &Leaf) -> Result<LeafValues> {
        let mut found = LeafValues { values: self.field(leaf, 0), lists: None };
        let mut path = leaf.path.iter();
        loop {
            if let Some(item) = list_item(found.values.data_type()) {
                let lists = cast(&found.values, &DataType::LargeList(item.clone()))?;
                let offsets = lists.as_list::<i64>().offsets();
                let elements = lists.as_list::<i64>().values();
                let outermost = || (Vec::from_iter(0..=self.rows), lists.clone());
                let (starts, _) = found.lists.get_or_insert_with(outermost);
                starts.iter_mut().for_each(|start| *start = offsets[*start] as usize);
                found.values = elements.clone();
            } else if let Some(name) = path.next() {
                found.values = child(&found.values, name);
            } else {
                return Ok(found);
            }
        }
    }

    /// A leaf's values row by row, as many for each as it is wide. A null list gives nulls.
    pub(super) fn elements(&self, leaf: &Leaf) -> Result<ArrayRef> {
        let LeafValues { values, lists } = self.leaf(leaf)?;
        let Some((starts, lists)) = lists else { return Ok(values) };
        let width = leaf.width;
        let length = |row: usize| starts[row + 1] - starts[row];
        if let Some(row) = (0..self.rows).find(|&row| lists.is_valid(row) && length(row) != width) {
            let name = quote(&leaf.name);
            let length = length(row);
            refuse!(
                self.origin.place(row),
                ": the list in the column {name} has {length} values, but the first has {width}",
                "\n  Give all lists one length, or leave the column out with ",
                Setting::Drop
            );
        }
        if lists.null_count() == 0 {
            return Ok(values.slice(starts[0], self.rows * width));
        }
        let index = |at: usize| {
            lists.is_valid(at / width).then(|| (starts[at / width] + at % width) as u64)
        };
        Ok(take(&values, &UInt64Array::from_iter((0..self.rows * width).map(index)), None)?)
    }

    /// The values of [`Self::elements`] as the bytes of floats of the type `T`, with NaN for a
    /// null.
    pub(super) fn numbers<T: Real>(&self, leaf: &Leaf) -> Result<Buffer> {
        let elements = self.elements(leaf)?;
        let numbers = match size_of::<T>() {
            4 => floats::<Float32Type>(elements, leaf, f32::NAN),
            _ => floats::<Float64Type>(elements, leaf, f64::NAN),
        };
        let file = &self.part.name;
        let name = quote(&leaf.name);
        numbers
            .ok()
            .with_context(|| format!("{file}: {name} is no number\n  Leave that column out"))
    }
}

/// A field of a struct, which is null wherever the struct is.
fn child(array: &ArrayRef, name: &str) -> ArrayRef {
    let (fields, mut children) = array.as_struct().flatten();
    children.swap_remove(fields.find(name).expect("all parts have the same fields").0)
}

fn floats<F: ArrowPrimitiveType>(
    mut array: ArrayRef,
    leaf: &Leaf,
    missing: F::Native,
) -> Result<Buffer, ArrowError> {
    if let Some(unit) = &leaf.time {
        array = cast(&cast(&array, unit)?, &DataType::Int64)?;
    } else if array.data_type().is_decimal() {
        // Dividing by a power of ten would round twice.
        array = cast(&array, &DataType::Utf8)?;
    }
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let array = cast_with_options(&array, &F::DATA_TYPE, &strict)?;
    Ok(match array.null_count() {
        0 => array.as_primitive::<F>().values().inner().clone(),
        _ => array.as_primitive::<F>().iter().map(|value| value.unwrap_or(missing)).collect(),
    })
}

/// Fills whole rows. Each lane has a leaf's numbers and its width, and each column has a slot: its
/// lane and its element.
pub(super) fn fill_rows<T: Real>(
    targets: &mut [T],
    lanes: &[(&[T], usize)],
    slots: &[(usize, usize)],
) {
    if let [(numbers, width)] = *lanes
        && slots.iter().map(|slot| slot.1).eq(0..width)
    {
        return targets.copy_from_slice(numbers);
    }
    let tiles = targets.par_chunks_mut(TILE_ROWS * slots.len()).enumerate();
    tiles
        .with_min_len(1 + 256 / slots.len())
        .for_each(|(tile, targets)| fill_tile(targets, tile * TILE_ROWS, lanes, slots));
}

/// Fills one tile of rows. The lanes tend to lie a power of two apart, and read side by side they
/// would evict each other from the cache. So a stretch of each is copied first.
fn fill_tile<T: Real>(
    targets: &mut [T],
    first: usize,
    lanes: &[(&[T], usize)],
    slots: &[(usize, usize)],
) {
    let columns = slots.len();
    let rows = targets.len() / slots.len();
    let mut tile = [[T::zeroed(); TILE_ROWS]; TILE_COLUMNS];
    for (start, slots) in (0..).step_by(TILE_COLUMNS).zip(slots.chunks(TILE_COLUMNS)) {
        for (line, &(lane, element)) in tile.iter_mut().zip(slots) {
            match lanes[lane] {
                (numbers, 1) => line[..rows].copy_from_slice(&numbers[first..][..rows]),
                (numbers, width) => {
                    let column = numbers[first * width + element..].iter().step_by(width);
                    line.iter_mut().zip(column).for_each(|(slot, &number)| *slot = number);
                }
            }
        }
        for (row, targets) in (0..TILE_ROWS).zip(targets.chunks_exact_mut(columns)) {
            let targets = targets[start..][..slots.len()].iter_mut();
            targets.zip(&tile).for_each(|(target, line)| *target = line[row]);
        }
    }
}
