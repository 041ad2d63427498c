//! Decodes one stored column of one row group, some rows at a time.

use parquet::basic::Type as Physical;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{self as kinds, DataType};
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;

use super::pages::{Content, damage, guarded};
use super::value::{Meaning, Stored};
use crate::points::Real;
use crate::table::cells::{Cell, Cells};

pub(super) enum Fault {
    Damage(ParquetError),
    /// The list in this one of the rows that were read last has another length.
    Uneven {
        row: usize,
        length: usize,
    },
    NoNumber,
}

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        Self::Damage(error)
    }
}

/// A list of numbers gives `width` values for each row. A list of anything else is one cell.
pub(super) trait Decode<T>: Send {
    /// The other methods tell of these rows.
    fn advance(&mut self, rows: usize) -> Result<(), Fault>;

    fn first_length(&self) -> Option<usize> {
        None
    }

    fn numbers(&self, width: usize, targets: &mut [T]) -> Result<(), Fault>;

    /// With no width, each list is one cell.
    fn cells(&self, width: Option<usize>) -> Result<Cells, Fault>;
}

pub(super) fn open<T: Real>(
    content: &Content,
    group: &RowGroupMetaData,
    leaf: usize,
) -> Result<Box<dyn Decode<T>>, Fault> {
    let open = match group.column(leaf).column_descr().physical_type() {
        Physical::BOOLEAN => Decoder::<kinds::BoolType>::open,
        Physical::INT32 => Decoder::<kinds::Int32Type>::open,
        Physical::INT64 => Decoder::<kinds::Int64Type>::open,
        Physical::INT96 => Decoder::<kinds::Int96Type>::open,
        Physical::FLOAT => Decoder::<kinds::FloatType>::open,
        Physical::DOUBLE => Decoder::<kinds::DoubleType>::open,
        Physical::BYTE_ARRAY => Decoder::<kinds::ByteArrayType>::open,
        Physical::FIXED_LEN_BYTE_ARRAY => Decoder::<kinds::FixedLenByteArrayType>::open,
    };
    Ok(guarded(|| open(content, group, leaf))?)
}

struct Decoder<D: DataType> {
    reader: ColumnReaderImpl<D>,
    meaning: Meaning,
    /// The definition level of a value that is there.
    present: i16,
    /// That of any element of a list, null or not; 0 if this is no list.
    in_list: i16,
    rows: usize,
    values: Vec<D::T>,
    /// Empty if nothing can be null.
    definitions: Vec<i16>,
    /// 0 where a row starts; empty if this is no list.
    repetitions: Vec<i16>,
}

impl<D: DataType<T: Stored>> Decoder<D> {
    fn open<T: Real>(
        content: &Content,
        group: &RowGroupMetaData,
        leaf: usize,
    ) -> Result<Box<dyn Decode<T>>, ParquetError> {
        let column = group.column(leaf).column_descr_ptr();
        let (meaning, present) = (Meaning::of(&column), column.max_def_level());
        let in_list =
            if column.max_rep_level() > 0 { column.repeated_ancestor_def_level() } else { 0 };
        let reader = ColumnReaderImpl::new(column, content.pages(group, leaf)?);
        let (rows, values, definitions, repetitions) = Default::default();
        Ok(Box::new(Self {
            reader,
            meaning,
            present,
            in_list,
            rows,
            values,
            definitions,
            repetitions,
        }))
    }

    /// The definition levels of each row's elements, or `None` for a list that is null itself.
    fn levels(&self) -> impl Iterator<Item = Option<&[i16]>> {
        let mut start = 0;
        (0..self.rows).map(move |_| {
            let later = self.repetitions.get(start + 1..).unwrap_or_default();
            let length = 1 + later.iter().take_while(|&&level| level > 0).count();
            let levels = self.definitions.get(start..start + length).unwrap_or(&[0]);
            start += length;
            match levels {
                [level] if level + 1 < self.in_list => None,
                [level] if *level < self.in_list => Some(&[][..]),
                _ => Some(levels),
            }
        })
    }

    /// Visits `width` elements for each row, with `None` for a null.
    fn visit(&self, width: usize, mut visit: impl FnMut(Option<&D::T>)) -> Result<(), Fault> {
        let mut values = self.values.iter();
        for (row, levels) in self.levels().enumerate() {
            match levels {
                None => (0..width).for_each(|_| visit(None)),
                Some(all) if all.len() != width => {
                    return Err(Fault::Uneven { row, length: all.len() });
                }
                Some(all) => all.iter().for_each(|&level| {
                    visit(if level == self.present { values.next() } else { None })
                }),
            }
        }
        Ok(())
    }

    /// Whether each row has `width` elements, and none is null.
    fn is_dense(&self, width: usize) -> bool {
        let levels = self.definitions.len().max(self.rows);
        (self.values.len(), levels) == (self.rows * width, self.rows * width)
            && self.repetitions.iter().step_by(width).all(|&level| level == 0)
    }

    /// As `[a, b]`.
    fn joined_lists(&self) -> Cells {
        let (mut cells, mut values) = (Cells::default(), self.values.iter());
        for levels in self.levels() {
            cells.push_with(levels.is_none(), |text| {
                let Some(levels) = levels else { return };
                text.push(b'[');
                for (at, &level) in levels.iter().enumerate() {
                    text.extend(if at > 0 { ", " } else { "" }.bytes());
                    if let Some(value) = (level == self.present).then(|| values.next()).flatten() {
                        value.value(self.meaning).push_text(self.meaning, text);
                    } else {
                        text.extend(b"null");
                    }
                }
                text.push(b']');
            });
        }
        cells
    }
}

impl<D: DataType<T: Stored>, T: Real> Decode<T> for Decoder<D> {
    fn advance(&mut self, rows: usize) -> Result<(), Fault> {
        let Self { reader, values, definitions, repetitions, .. } = self;
        values.clear();
        definitions.clear();
        repetitions.clear();
        let read = || reader.read_records(rows, Some(definitions), Some(repetitions), values);
        (self.rows, ..) = guarded(read)?;
        if self.rows == rows {
            Ok(())
        } else {
            Err(damage("a column ends before its rows do").into())
        }
    }

    fn first_length(&self) -> Option<usize> {
        self.levels().flatten().map(<[i16]>::len).find(|&length| length > 0)
    }

    fn numbers(&self, width: usize, targets: &mut [T]) -> Result<(), Fault> {
        let meaning = self.meaning;
        let number = |value: &D::T| T::narrow(value.value(meaning).number(meaning));
        if self.is_dense(width) {
            targets
                .iter_mut()
                .zip(&self.values)
                .for_each(|(target, value)| *target = number(value));
            return Ok(());
        }
        let mut targets = targets.iter_mut();
        self.visit(width, |value| {
            *targets.next().expect("one for each element") =
                value.map_or(T::narrow(f64::NAN), number);
        })
    }

    fn cells(&self, width: Option<usize>) -> Result<Cells, Fault> {
        let Some(width) = width.filter(|_| self.in_list == 0 || !self.meaning.is_text()) else {
            return Ok(self.joined_lists());
        };
        let mut cells = Cells::default();
        self.visit(width, |value| {
            cells.push_with(value.is_none(), |text| {
                value.iter().for_each(|own| own.value(self.meaning).push_text(self.meaning, text))
            });
        })?;
        Ok(cells)
    }
}

/// The value that the name of a directory gives to all rows in it.
pub(super) struct Constant {
    pub(super) text: Option<String>,
    pub(super) rows: usize,
}

impl<T: Real> Decode<T> for Constant {
    fn advance(&mut self, rows: usize) -> Result<(), Fault> {
        self.rows = rows;
        Ok(())
    }

    fn numbers(&self, _: usize, targets: &mut [T]) -> Result<(), Fault> {
        let number = self.text.as_ref().map_or(Ok(f64::NAN), |text| text.parse());
        targets.fill(T::narrow(number.map_err(|_| Fault::NoNumber)?));
        Ok(())
    }

    fn cells(&self, _: Option<usize>) -> Result<Cells, Fault> {
        let text = self.text.as_deref().unwrap_or_default().as_bytes();
        let mut cells = Cells::default();
        (0..self.rows).for_each(|_| cells.push(Cell { text, is_missing: self.text.is_none() }));
        Ok(cells)
    }
}
