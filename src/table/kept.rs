//! Columns that are copied from the input to the output, as the Arrow arrays that they were read as.
//! The cells of a text file are bytes, so that nothing is rounded.

use std::collections::HashMap;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, LargeStringArray, UInt64Array};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, FieldRef};
use arrow_select::take::take;

use crate::points::push_float;

/// The type of a column's cells, as far as the inputs state it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum CellType {
    #[default]
    Text,
    /// The cells are numbers, but the inputs state no single type for them.
    Number,
    Stored(FieldRef),
}

impl CellType {
    /// The type of a column whose cells come from two files.
    pub(crate) fn shared_with(&self, other: &Self) -> Self {
        let is_number = |cell_type: &Self| match cell_type {
            Self::Stored(field) => field.data_type().is_numeric(),
            _ => *cell_type == Self::Number,
        };
        if let (Self::Stored(first), Self::Stored(second)) = (self, other)
            && let Some(shared) = shared_type(first.data_type(), second.data_type())
        {
            let field = Field::clone(first).with_data_type(shared);
            Self::Stored(field.with_nullable(first.is_nullable() || second.is_nullable()).into())
        } else if *self == Self::Number || is_number(self) && is_number(other) {
            Self::Number
        } else {
            Self::Text
        }
    }
}

fn shared_type(first: &DataType, second: &DataType) -> Option<DataType> {
    use DataType::{Duration, Null, Struct, Timestamp};
    if let Some((one, other)) = list_item(first).zip(list_item(second)).filter(|_| first != second)
    {
        return Some(DataType::new_large_list(
            shared_type(one.data_type(), other.data_type())?,
            true,
        ));
    }
    match (first, second) {
        _ if first == second => Some(first.clone()),
        (Null, typed) | (typed, Null) => Some(typed.clone()),
        _ if first.is_string() && second.is_string() => Some(DataType::LargeUtf8),
        _ if first.is_binary() && second.is_binary() => Some(DataType::LargeBinary),
        (Duration(one), Duration(other)) => Some(Duration(*one.max(other))),
        (Timestamp(one, zone), Timestamp(other, its)) if zone.is_some() == its.is_some() => Some(
            Timestamp(*one.max(other), if zone == its { zone.clone() } else { Some("UTC".into()) }),
        ),
        (Struct(ones), Struct(others)) if ones.len() == others.len() => {
            let shared = |one: &FieldRef| {
                let data_type =
                    shared_type(one.data_type(), others.find(one.name())?.1.data_type())?;
                Some(Field::new(one.name(), data_type, true))
            };
            Some(Struct(ones.iter().map(shared).collect::<Option<_>>()?))
        }
        _ => None,
    }
}

/// The field of the elements, if the type is any kind of list.
pub(super) fn list_item(data_type: &DataType) -> Option<&FieldRef> {
    use DataType::{FixedSizeList, LargeList, List};
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

/// The kept cells of some consecutive rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct KeptCells {
    pub(super) arrays: Vec<ArrayRef>,
    /// The number of columns that each array holds, row by row. Text and NumPy put all in one,
    /// since a block of a wide table has too few rows to repay an array for each column.
    pub(super) stride: usize,
    /// True if the one array holds the bytes of a text file, in whatever encoding.
    pub(super) is_text: bool,
}

impl KeptCells {
    pub(crate) fn select_rows(&self, rows: impl Iterator<Item = usize>) -> Result<Self> {
        let cells = rows.flat_map(|row| row * self.stride..(row + 1) * self.stride);
        let indices = UInt64Array::from_iter_values(cells.map(|index| index as u64));
        let arrays = self.arrays.iter().map(|array| take(array, &indices, None));
        Ok(Self { arrays: arrays.collect::<Result<_, _>>()?, ..*self })
    }
}

/// The columns of the input that go before the results.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kept {
    pub(crate) names: Vec<String>,
    pub(crate) types: Vec<CellType>,
    /// The metadata of the first Parquet input, in which pandas and GeoParquet describe columns.
    pub(crate) metadata: HashMap<String, String>,
    /// The batches of cells, each with the range of lines that it covers.
    batches: Vec<(Range<usize>, KeptCells)>,
    pub(crate) bytes: usize,
    /// Whether the columns only describe the rows, and go to no output.
    pub(crate) is_for_profiles: bool,
}

impl Kept {
    /// Named columns that describe so many `lines`.
    pub(crate) fn of_text(
        columns: impl Iterator<Item = (String, Vec<String>)>,
        lines: usize,
    ) -> Self {
        let (names, arrays): (Vec<_>, _) = columns
            .map(|(name, cells)| (name, Arc::new(LargeStringArray::from(cells)) as ArrayRef))
            .unzip();
        let types = vec![CellType::Text; names.len()];
        let mut kept = Self { names, types, is_for_profiles: true, ..Self::default() };
        kept.push(lines, KeptCells { arrays, stride: 1, is_text: false });
        kept
    }

    /// Adds the cells of the next `lines` lines.
    pub(crate) fn push(&mut self, lines: usize, cells: KeptCells) {
        let first = self.batches.last().map_or(0, |(lines, _)| lines.end);
        self.bytes += cells.arrays.iter().map(Array::get_array_memory_size).sum::<usize>();
        self.batches.push((first..first + lines, cells));
    }

    fn batch_of(&self, line: usize) -> &(Range<usize>, KeptCells) {
        &self.batches[self.batches.partition_point(|(lines, _)| lines.end <= line)]
    }

    /// The runs of lines that are stored together.
    pub(super) fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.batches.iter().map(|(lines, _)| lines.clone())
    }

    /// The cells of a column on some lines of one run.
    pub(super) fn array(&self, column: usize, lines: Range<usize>) -> Result<ArrayRef> {
        let (run, KeptCells { arrays, stride, .. }) = self.batch_of(lines.start);
        if *stride == 1 {
            return Ok(arrays[column].slice(lines.start - run.start, lines.len()));
        }
        let indices = lines.map(|line| ((line - run.start) * stride + column) as u64);
        Ok(take(&arrays[0], &UInt64Array::from_iter_values(indices), None)?)
    }

    /// Appends a cell as text. For a null, it appends nothing and returns false.
    pub(crate) fn push_text(&self, line: usize, column: usize, text: &mut Vec<u8>) -> bool {
        let (run, KeptCells { arrays, stride, is_text }) = self.batch_of(line);
        let array = &arrays[column / stride];
        let index = (line - run.start) * stride + column % stride;
        if *is_text {
            text.extend(array.as_binary::<i32>().value(index));
            return true;
        }
        let start = text.len();
        let is_present = push_value(array, index, text);
        if let CellType::Stored(field) = &self.types[column]
            && field.extension_type_name() == Some("arrow.uuid")
            && text.len() == start + 32
        {
            [20, 16, 12, 8].into_iter().for_each(|at| text.insert(start + at, b'-'));
        }
        is_present
    }

    /// The same columns, with each struct replaced by its fields, as a table of text needs.
    pub(crate) fn flattened(&self) -> Self {
        let mut flat = self.clone();
        let mut column = 0;
        while let Some(cell_type) = flat.types.get(column).cloned() {
            if let CellType::Stored(field) = cell_type
                && let DataType::Struct(fields) = field.data_type()
            {
                let name = flat.names[column].clone();
                let names = fields.iter().map(|field| format!("{name}.{}", field.name()));
                flat.names.splice(column..=column, names);
                flat.types.splice(column..=column, fields.iter().cloned().map(CellType::Stored));
                for (_, KeptCells { arrays, .. }) in &mut flat.batches {
                    let shared = cast(&arrays[column], field.data_type());
                    let (_, children) =
                        shared.expect("all inputs share this type").as_struct().flatten();
                    arrays.splice(column..=column, children);
                }
            } else {
                column += 1;
            }
        }
        flat
    }
}

/// Appends a value as text, or returns false for a null. Floats are written as our results are,
/// lists as `[1, null]`, and times in ISO 8601, in UTC if they have a zone.
fn push_value(array: &dyn Array, index: usize, text: &mut Vec<u8>) -> bool {
    if array.is_null(index) {
        return false;
    }
    match array.data_type() {
        DataType::Null => return false,
        DataType::BinaryView => push_bytes(array.as_binary_view().value(index), text),
        DataType::Utf8 => text.extend(array.as_string::<i32>().value(index).bytes()),
        DataType::LargeUtf8 => text.extend(array.as_string::<i64>().value(index).bytes()),
        DataType::Binary => push_bytes(array.as_binary::<i32>().value(index), text),
        DataType::LargeBinary => push_bytes(array.as_binary::<i64>().value(index), text),
        DataType::Float16 => {
            push_float(text, array.as_primitive::<Float16Type>().value(index).to_f32())
        }
        DataType::Float32 => push_float(text, array.as_primitive::<Float32Type>().value(index)),
        DataType::Float64 => push_float(text, array.as_primitive::<Float64Type>().value(index)),
        DataType::List(_) => push_list(&array.as_list::<i32>().value(index), text),
        DataType::LargeList(_) => push_list(&array.as_list::<i64>().value(index), text),
        DataType::FixedSizeList(..) => push_list(&array.as_fixed_size_list().value(index), text),
        DataType::Map(..) => push_list(&array.as_map().value(index), text),
        DataType::Struct(fields) => {
            for (at, (field, child)) in fields.iter().zip(array.as_struct().columns()).enumerate() {
                let _ = write!(text, "{}{}: ", if at == 0 { "{" } else { ", " }, field.name());
                push_or_null(child, index, text);
            }
            text.push(b'}');
        }
        DataType::Timestamp(unit, Some(_)) => {
            let in_utc = cast(&array.slice(index, 1), &DataType::Timestamp(*unit, None));
            in_utc.iter().for_each(|time| push_or_null(time, 0, text));
            text.push(b'Z');
        }
        _ => match array_value_to_string(array, index) {
            Ok(shown) => text.extend(shown.bytes()),
            // A time beyond the calendar is shown as the count that is stored.
            Err(_) => {
                let count = cast(&array.slice(index, 1), &DataType::Int64);
                return count.is_ok_and(|count| push_value(&count, 0, text));
            }
        },
    }
    true
}

fn push_or_null(array: &dyn Array, index: usize, text: &mut Vec<u8>) {
    if !push_value(array, index, text) {
        text.extend(b"null");
    }
}

fn push_list(elements: &dyn Array, text: &mut Vec<u8>) {
    text.push(b'[');
    for index in 0..elements.len() {
        text.extend(if index > 0 { ", " } else { "" }.bytes());
        push_or_null(elements, index, text);
    }
    text.push(b']');
}

/// Older writers store strings as bare bytes. Any other bytes, such as a geometry, become hexadecimal.
fn push_bytes(bytes: &[u8], text: &mut Vec<u8>) {
    let is_binary = |character: char| character.is_control() && !character.is_whitespace();
    match str::from_utf8(bytes) {
        Ok(string) if !string.contains(is_binary) => text.extend(bytes),
        _ => bytes.iter().for_each(|byte| drop(write!(text, "{byte:02x}"))),
    }
}
