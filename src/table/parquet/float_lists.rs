//! Reads a field that holds a full list of floats in each row, as embeddings are stored. Arrow's
//! reader looks at each element's levels in turn, which doubles the time.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::types::{ArrowPrimitiveType, Float32Type, Float64Type};
use arrow_array::{ArrayRef, FixedSizeListArray, PrimitiveArray};
use arrow_schema::DataType;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{self, DoubleType, FloatType};
use parquet::file::serialized_reader::SerializedPageReader;

use super::part::PartFile;
use crate::table::kept::list_item;

/// Gives the next rows as Arrow would, or `None` if they hold a null or lists of unequal lengths.
pub(super) type FloatLists = Box<dyn FnMut(usize) -> Result<Option<ArrayRef>> + Send>;

/// Opens the field at this place of a row group, if it is a list of floats.
pub(super) fn open(part: &PartFile, group: usize, place: usize) -> Result<Option<FloatLists>> {
    match list_item(part.metadata.schema().field(place).data_type()).map(|item| item.data_type()) {
        Some(DataType::Float32) => open_as::<FloatType, Float32Type>(part, group, place),
        Some(DataType::Float64) => open_as::<DoubleType, Float64Type>(part, group, place),
        _ => Ok(None),
    }
}

fn open_as<Stored, Float>(part: &PartFile, group: usize, place: usize) -> Result<Option<FloatLists>>
where
    Stored: data_type::DataType<T = Float::Native>,
    Float: ArrowPrimitiveType,
{
    let schema = part.metadata.parquet_schema();
    let leaf = (0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == place);
    let Some(leaf) = leaf else { return Ok(None) };
    let group = part.metadata.metadata().row_group(group);
    let content = Arc::new(part.content()?);
    let pages =
        SerializedPageReader::new(content, group.column(leaf), group.num_rows() as usize, None)?;
    let mut reader = ColumnReaderImpl::<Stored>::new(schema.column(leaf), Box::new(pages));
    let list_type = part.fields[place].data_type().clone();
    let mut definitions = Vec::new();
    let mut repetitions = Vec::new();
    Ok(Some(Box::new(move |rows| {
        let mut values = Vec::with_capacity(repetitions.len());
        definitions.clear();
        repetitions.clear();
        let (lists, floats, levels) = reader.read_records(
            rows,
            Some(&mut definitions),
            Some(&mut repetitions),
            &mut values,
        )?;
        let width = (floats / rows).max(1);
        // A repetition level of 0 starts a list.
        if [lists, floats, levels] != [rows, rows * width, rows * width]
            || repetitions.iter().step_by(width).any(|&level| level != 0)
        {
            return Ok(None);
        }
        let item = list_item(&list_type).expect("the field is a list").clone();
        let values = Arc::new(PrimitiveArray::<Float>::new(values.into(), None));
        let lists = FixedSizeListArray::try_new(item, width.try_into()?, values, None)?;
        Ok(Some(arrow_cast::cast(&lists, &list_type)?))
    })))
}
