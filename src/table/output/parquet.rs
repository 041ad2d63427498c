//! Writes Parquet through Arrow. Kept columns get the types that they came with.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::builder::{PrimitiveBuilder, StringBuilder};
use arrow_array::types::{ArrowPrimitiveType, Float64Type, Int64Type};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field as ArrowField, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use serde_json::Value;

use super::field::{Field, Fill};
use crate::table::columns::{NOT_UTF8, quote};
use crate::table::text::is_missing;
use crate::table::{CellType, Kept};

const BATCH_VALUES: usize = 1 << 20;
const GROUP_BYTES: usize = 64 << 20;

pub(super) struct ParquetWriter {
    /// The Arrow writer writes to a buffer, which is emptied after each batch.
    file: ArrowWriter<Vec<u8>>,
    schema: SchemaRef,
}

impl ParquetWriter {
    pub(super) fn new(names: &[String], fields: &[Field]) -> Result<Self> {
        let plain = |data_type| ArrowField::new("", data_type, true);
        let mut metadata = HashMap::new();
        let columns = fields.iter().flat_map(|field| match field {
            Field::Integers(width, _) => vec![plain(DataType::Int64); *width],
            Field::Floats(width, _) => vec![plain(DataType::Float64); *width],
            Field::Text(_) => vec![plain(DataType::Utf8)],
            Field::Kept(kept) => {
                metadata = kept_metadata(kept);
                let column = |(column, cell_type): (usize, &CellType)| match cell_type {
                    CellType::Stored(field) => ArrowField::clone(field),
                    CellType::Number => plain(number_type(kept, column)),
                    CellType::Text => plain(DataType::Utf8),
                };
                kept.types.iter().enumerate().map(column).collect()
            }
        });
        let columns = Vec::from_iter(columns.zip(names).map(|(field, name)| field.with_name(name)));
        let entries = metadata.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let mut entries = Vec::from_iter(entries);
        entries.sort_by(|a, b| a.key.cmp(&b.key));
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_bytes(Some(GROUP_BYTES))
            .set_key_value_metadata(Some(entries));
        // Floats seldom repeat, so a dictionary would not pay.
        for column in columns.iter().filter(|column| column.data_type().is_floating()) {
            properties =
                properties.set_column_dictionary_enabled(vec![column.name().clone()].into(), false);
        }
        let schema = Arc::new(Schema::new_with_metadata(columns, metadata));
        let file = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build()))?;
        Ok(Self { file, schema })
    }

    /// Writes rows in batches. Kept columns must be the first field, and come with all their lines
    /// in one call.
    pub(super) fn write(
        &mut self,
        fields: &[Field],
        lines: usize,
        out: &mut dyn Write,
    ) -> Result<()> {
        let runs = match fields {
            [Field::Kept(kept), ..] => kept.runs().collect(),
            _ => Vec::from_iter(Some(0..lines)),
        };
        let length = BATCH_VALUES.div_ceil(self.schema.fields().len());
        let pieces = |run: Range<usize>| {
            run.clone().step_by(length).map(move |at| at..run.end.min(at + length))
        };
        for lines in runs.into_iter().flat_map(pieces) {
            let mut arrays = Vec::new();
            for field in fields {
                match field {
                    Field::Integers(width, fill) => {
                        arrays.extend(numbers::<Int64Type>(*width, fill, &lines))
                    }
                    Field::Floats(width, fill) => {
                        arrays.extend(numbers::<Float64Type>(*width, fill, &lines))
                    }
                    Field::Text(text) => arrays
                        .push(Arc::new(StringArray::from_iter_values(lines.clone().map(text)))),
                    Field::Kept(kept) => {
                        for column in 0..kept.names.len() {
                            let data_type = self.schema.field(column).data_type();
                            arrays.push(kept_array(kept, column, lines.clone(), data_type)?);
                        }
                    }
                }
            }
            self.file.write(&RecordBatch::try_new(self.schema.clone(), arrays)?)?;
            out.write_all(&std::mem::take(self.file.inner_mut()))?;
        }
        Ok(())
    }

    pub(super) fn finish(self, out: &mut dyn Write) -> Result<()> {
        Ok(out.write_all(&self.file.into_inner()?)?)
    }
}

/// An array for each column of results. A missing value or a NaN is null.
fn numbers<T: ArrowPrimitiveType>(
    width: usize,
    fill: &Fill<T::Native>,
    lines: &Range<usize>,
) -> Vec<ArrayRef> {
    let mut columns =
        Vec::from_iter((0..width).map(|_| PrimitiveBuilder::<T>::with_capacity(lines.len())));
    let mut cells = vec![T::Native::default(); width];
    for line in lines.clone() {
        let is_present = fill(line, &mut cells);
        for (column, &cell) in columns.iter_mut().zip(&cells) {
            column.append_option((is_present && cell.partial_cmp(&cell).is_some()).then_some(cell));
        }
    }
    columns.iter_mut().map(|column| Arc::new(column.finish()) as ArrayRef).collect()
}

/// Some cells of a kept column, cast to `to`. A column of no stated type is parsed from its text.
fn kept_array(kept: &Kept, column: usize, lines: Range<usize>, to: &DataType) -> Result<ArrayRef> {
    let array = if let CellType::Stored(_) = kept.types[column] {
        kept.array(column, lines)?
    } else {
        let mut strings = StringBuilder::with_capacity(lines.len(), 0);
        let mut text = Vec::new();
        for line in lines {
            text.clear();
            let is_present = kept.push_text(line, column, &mut text)
                && !(kept.types[column] == CellType::Number && is_missing(&text));
            let Ok(text) = str::from_utf8(&text) else {
                let [cell, name] =
                    [&*String::from_utf8_lossy(&text), &kept.names[column]].map(quote);
                anyhow::bail!("in the input's column {name}, the cell {cell} {NOT_UTF8}");
            };
            strings.append_option(is_present.then_some(text));
        }
        Arc::new(strings.finish())
    };
    Ok(cast_with_options(&array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// The narrowest type that holds every cell of a column.
fn number_type(kept: &Kept, column: usize) -> DataType {
    let holds_all =
        |to: &DataType| kept.runs().all(|run| kept_array(kept, column, run, to).is_ok());
    [DataType::Int64, DataType::Float64].into_iter().find(holds_all).unwrap_or(DataType::Utf8)
}

/// The pandas and GeoParquet metadata of the kept columns. Other metadata is dropped, because it
/// may list all columns and would then hide the results.
fn kept_metadata(kept: &Kept) -> HashMap<String, String> {
    let names = HashSet::<&str>::from_iter(kept.names.iter().map(String::as_str));
    let is_kept = |name: &str| names.contains(name);
    let geo = || {
        let mut geo: Value = serde_json::from_str(kept.metadata.get("geo")?).ok()?;
        let columns = geo.get_mut("columns")?.as_object_mut()?;
        columns.retain(|name, _| is_kept(name));
        // The bounding box is dropped, because it covers only the first input.
        for column in columns.values_mut().filter_map(Value::as_object_mut) {
            column.remove("bbox");
        }
        let first = columns.keys().next()?.clone();
        if !geo["primary_column"].as_str().is_some_and(is_kept) {
            geo["primary_column"] = first.into();
        }
        Some(geo.to_string())
    };
    let pandas = || {
        let mut pandas: Value = serde_json::from_str(kept.metadata.get("pandas")?).ok()?;
        let columns = pandas.get_mut("columns")?.as_array_mut()?;
        columns.retain(|column| column["field_name"].as_str().is_some_and(is_kept));
        let index = pandas.get_mut("index_columns")?.as_array_mut()?;
        index.retain(|column| column.as_str().is_none_or(is_kept));
        // The names of the results are strings, whatever the other names were.
        pandas["column_indexes"] = Value::Array(Vec::new());
        Some(pandas.to_string())
    };
    let entries = [("geo", geo()), ("pandas", pandas())];
    entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}
