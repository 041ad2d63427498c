//! Writes Parquet, a row group at a time. Kept columns get the types that they came with.

use std::io::Write;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::Result;
use chrono::{NaiveDate, NaiveDateTime};
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnPath, Type};
use rayon::prelude::*;

use super::field::{Entry, Field, visit};
use crate::table::cells::{Cell, CellType};

const GROUP_ROWS: usize = 1 << 20;
/// Lists may fill a group with fewer rows, so it is looked at after this many.
const BATCH_ROWS: usize = 1 << 12;
const GROUP_VALUES: usize = 1 << 23;

/// A value as Parquet stores it.
enum Stored {
    Boolean(bool),
    Short(i32),
    Long(i64),
    Single(f32),
    Double(f64),
    Decimal(i128),
    Text(ByteArray),
}

/// The values of a row group, of which one kind is in use.
#[derive(Default)]
struct Buffer {
    cell_type: CellType,
    /// 0 for a null, and 1 for a value or an empty list. In a list, 2 for a null and 3 for a value.
    definitions: Vec<i16>,
    /// For lists: 0 where one starts, else 1.
    repetitions: Vec<i16>,
    booleans: Vec<bool>,
    shorts: Vec<i32>,
    longs: Vec<i64>,
    singles: Vec<f32>,
    doubles: Vec<f64>,
    decimals: Vec<FixedLenByteArray>,
    texts: Vec<ByteArray>,
}

pub(super) struct ParquetWriter {
    /// It writes to memory, which is emptied after each group.
    file: SerializedFileWriter<Vec<u8>>,
    buffers: Vec<Buffer>,
    /// In the buffers.
    rows: usize,
}

impl ParquetWriter {
    /// Texts must come with all their `lines` at once.
    pub(super) fn new(names: &[String], fields: &[Field], lines: usize) -> Result<Self> {
        let types = Vec::from_iter(fields.iter().flat_map(|field| types_of(field, lines)));
        let columns = names.iter().zip(&types).map(|(name, &own)| Ok(Arc::new(column(name, own)?)));
        let schema =
            Type::group_type_builder("schema").with_fields(columns.collect::<Result<_>>()?);
        let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        // Floats seldom repeat.
        for (name, _) in names.iter().zip(&types).filter(|own| *own.1 == CellType::Double) {
            properties = properties
                .set_column_dictionary_enabled(ColumnPath::new(vec![name.clone()]), false);
        }
        let file = SerializedFileWriter::new(
            Vec::new(),
            schema.build()?.into(),
            properties.build().into(),
        )?;
        let buffer = |cell_type| Buffer { cell_type, ..Buffer::default() };
        Ok(Self { file, buffers: types.into_iter().map(buffer).collect(), rows: 0 })
    }

    pub(super) fn write(
        &mut self,
        fields: &[Field],
        lines: usize,
        out: &mut dyn Write,
    ) -> Result<()> {
        let (most, mut first) = (GROUP_ROWS.min(GROUP_VALUES.div_ceil(self.buffers.len())), 0);
        while first < lines {
            let end = lines.min(first + (most - self.rows).min(BATCH_ROWS));
            visit(fields, first..end, |column, entry| self.buffers[column].push(entry));
            self.rows += end - first;
            let values: usize = self.buffers.iter().map(|buffer| buffer.definitions.len()).sum();
            if self.rows == most || values >= GROUP_VALUES {
                self.close_group(out)?;
            }
            first = end;
        }
        Ok(())
    }

    pub(super) fn finish(mut self, out: &mut dyn Write) -> Result<()> {
        if self.rows > 0 {
            self.close_group(out)?;
        }
        Ok(out.write_all(&self.file.into_inner()?)?)
    }

    fn close_group(&mut self, out: &mut dyn Write) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for buffer in &mut self.buffers {
            let own = std::mem::replace(
                buffer,
                Buffer { cell_type: buffer.cell_type, ..Buffer::default() },
            );
            let (mut column, levels) =
                (group.next_column()?.expect("one for each"), Some(&own.definitions[..]));
            let starts = (!own.repetitions.is_empty()).then_some(&own.repetitions[..]);
            match column.untyped() {
                ColumnWriter::BoolColumnWriter(to) => to.write_batch(&own.booleans, levels, starts),
                ColumnWriter::Int32ColumnWriter(to) => to.write_batch(&own.shorts, levels, starts),
                ColumnWriter::Int64ColumnWriter(to) => to.write_batch(&own.longs, levels, starts),
                ColumnWriter::FloatColumnWriter(to) => to.write_batch(&own.singles, levels, starts),
                ColumnWriter::DoubleColumnWriter(to) => {
                    to.write_batch(&own.doubles, levels, starts)
                }
                ColumnWriter::ByteArrayColumnWriter(to) => {
                    to.write_batch(&own.texts, levels, starts)
                }
                ColumnWriter::FixedLenByteArrayColumnWriter(to) => {
                    to.write_batch(&own.decimals, levels, starts)
                }
                ColumnWriter::Int96ColumnWriter(_) => unreachable!("no column has this type"),
            }?;
            column.close()?;
        }
        group.close()?;
        self.rows = 0;
        Ok(out.write_all(&std::mem::take(self.file.inner_mut()))?)
    }
}

impl Buffer {
    #[inline(always)]
    fn push(&mut self, entry: Entry) {
        let stored = match entry {
            Entry::Integer(value) => value.map(Stored::Long),
            Entry::Float(value) => value.filter(|value| !value.is_nan()).map(Stored::Double),
            Entry::Text(cell) if let CellType::List(element) = self.cell_type => {
                return self.push_list(cell, *element);
            }
            Entry::Text(Cell { is_missing: true, .. }) => None,
            Entry::Text(Cell { text, .. }) => parse(text, self.cell_type),
        };
        self.store(stored, 0);
    }

    fn push_list(&mut self, list: Cell, element: CellType) {
        if list.is_missing || list.text == b"[]" {
            self.repetitions.push(0);
            return self.definitions.push((!list.is_missing).into());
        }
        for (at, text) in elements(list.text).enumerate() {
            self.repetitions.push((at > 0).into());
            self.store(text.and_then(|text| parse(text, element)), 2);
        }
    }

    #[inline(always)]
    fn store(&mut self, stored: Option<Stored>, null_level: i16) {
        self.definitions.push(null_level + i16::from(stored.is_some()));
        match stored {
            Some(Stored::Boolean(value)) => self.booleans.push(value),
            Some(Stored::Short(value)) => self.shorts.push(value),
            Some(Stored::Long(value)) => self.longs.push(value),
            Some(Stored::Single(value)) => self.singles.push(value),
            Some(Stored::Double(value)) => self.doubles.push(value),
            Some(Stored::Decimal(value)) => self.decimals.push(value.to_be_bytes().to_vec().into()),
            Some(Stored::Text(value)) => self.texts.push(value),
            None => {}
        }
    }
}

/// A column of texts gets its own type only if that holds every one of them.
fn types_of(field: &Field, lines: usize) -> Vec<CellType> {
    let (types, look) = match field {
        Field::Integers(width, _) => return vec![CellType::LONG; *width],
        Field::Floats(width, _) => return vec![CellType::Double; *width],
        Field::Texts(types, look) => (types, look),
    };
    let settle = |(column, &own): (usize, &CellType)| {
        let holds_all = |&candidate: &CellType| {
            let holds = |cell: Cell| match candidate {
                _ if cell.is_missing => true,
                CellType::List(element) => {
                    elements(cell.text).flatten().all(|own| parse(own, *element).is_some())
                }
                _ => parse(cell.text, candidate).is_some(),
            };
            (0..lines).into_par_iter().all(|line| holds(look(line, column)))
        };
        let candidates = match own {
            CellType::Text => &[][..],
            CellType::Number => &[CellType::LONG, CellType::Double],
            _ => &[own],
        };
        candidates.iter().copied().find(holds_all).unwrap_or(CellType::Text)
    };
    types.iter().enumerate().map(settle).collect()
}

/// Those of `[1, null]`.
fn elements(list: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    let words = list.split(|byte| b"[], ".contains(byte)).filter(|word| !word.is_empty());
    words.map(|word| (word != b"null").then_some(word))
}

/// The way back from the text that the reader makes of a value.
fn parse(text: &[u8], cell_type: CellType) -> Option<Stored> {
    fn read<T: FromStr>(text: &str) -> Option<T> {
        text.parse().ok()
    }
    let (bytes, text) = (text, &*String::from_utf8_lossy(text));
    Some(match cell_type {
        CellType::Text | CellType::Number => Stored::Text(text.into()),
        CellType::Bytes => Stored::Text(bytes.to_vec().into()),
        CellType::Boolean => Stored::Boolean(read(text)?),
        CellType::Integer { bits: 64, is_signed: true } => Stored::Long(read(text)?),
        CellType::Integer { bits: 64, .. } => Stored::Long(read::<u64>(text)? as i64),
        CellType::Integer { is_signed: true, .. } => Stored::Short(read(text)?),
        CellType::Integer { .. } => Stored::Short(read::<u32>(text)? as i32),
        CellType::Single => Stored::Single(read(text)?),
        CellType::Double => Stored::Double(read(text)?),
        CellType::Decimal { precision: ..=38, .. } => {
            Stored::Decimal(read(&text.replace('.', ""))?)
        }
        CellType::Decimal { .. } | CellType::List(_) => return None,
        CellType::Date => Stored::Short(read::<NaiveDate>(text)?.to_epoch_days()),
        CellType::Timestamp { decimals, .. } => {
            let time = read::<NaiveDateTime>(text.trim_end_matches('Z'))?.and_utc();
            Stored::Long(match decimals {
                3 => time.timestamp_millis(),
                6 => time.timestamp_micros(),
                _ => time.timestamp_nanos_opt()?,
            })
        }
    })
}

fn column(name: &str, cell_type: CellType) -> Result<Type> {
    let of = |physical, logical| {
        let builder = Type::primitive_type_builder(name, physical);
        builder.with_repetition(Repetition::OPTIONAL).with_logical_type(logical)
    };
    let builder = match cell_type {
        CellType::Text | CellType::Number => of(Physical::BYTE_ARRAY, Some(LogicalType::String)),
        CellType::Bytes => of(Physical::BYTE_ARRAY, None),
        CellType::List(element) => {
            let group = |name, repetition, inner| {
                Type::group_type_builder(name)
                    .with_repetition(repetition)
                    .with_fields(vec![Arc::new(inner)])
            };
            let elements =
                group("list", Repetition::REPEATED, column("element", *element)?).build()?;
            return Ok(group(name, Repetition::OPTIONAL, elements)
                .with_logical_type(Some(LogicalType::List))
                .build()?);
        }
        CellType::Boolean => of(Physical::BOOLEAN, None),
        CellType::Integer { bits, is_signed } => {
            let physical = if bits == 64 { Physical::INT64 } else { Physical::INT32 };
            of(physical, Some(LogicalType::integer(bits, is_signed)))
        }
        CellType::Single => of(Physical::FLOAT, None),
        CellType::Double => of(Physical::DOUBLE, None),
        CellType::Decimal { scale, precision } => {
            let builder =
                of(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(scale, precision)));
            builder.with_length(16).with_scale(scale).with_precision(precision)
        }
        CellType::Date => of(Physical::INT32, Some(LogicalType::Date)),
        CellType::Timestamp { decimals, is_utc } => {
            let unit = match decimals {
                3 => TimeUnit::MILLIS,
                6 => TimeUnit::MICROS,
                _ => TimeUnit::NANOS,
            };
            of(Physical::INT64, Some(LogicalType::timestamp(is_utc, unit)))
        }
    };
    Ok(builder.build()?)
}
