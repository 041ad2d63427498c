//! What Parquet's types mean, as numbers and as text.

use std::io::Write;

use chrono::{DateTime, NaiveDate, NaiveTime};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::schema::types::ColumnDescriptor;

use crate::points::push_float;
use crate::table::cells::CellType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    Plain(CellType),
    Half,
    /// Counted in seconds to this many decimals.
    TimeOfDay(u32),
    /// Bytes that are no text.
    Opaque {
        is_uuid: bool,
    },
}

impl Meaning {
    pub(super) fn of(leaf: &ColumnDescriptor) -> Self {
        use ConvertedType as Old;
        let decimals = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 3,
            TimeUnit::MICROS => 6,
            TimeUnit::NANOS => 9,
        };
        let integer = |bits, is_signed| CellType::Integer { bits, is_signed };
        let timestamp = |decimals, is_utc| CellType::Timestamp { decimals, is_utc };
        // The library fills in the old annotation wherever there is one for the new.
        Self::Plain(match (leaf.logical_type_ref(), leaf.converted_type(), leaf.physical_type()) {
            (Some(LogicalType::Float16), ..) => return Self::Half,
            (Some(LogicalType::Uuid), ..) => return Self::Opaque { is_uuid: true },
            (Some(LogicalType::Time(time)), ..) => return Self::TimeOfDay(decimals(&time.unit)),
            (Some(LogicalType::Timestamp(time)), ..) => {
                timestamp(decimals(&time.unit), time.is_adjusted_to_u_t_c)
            }
            (_, Old::DECIMAL, _) => {
                CellType::Decimal { scale: leaf.type_scale(), precision: leaf.type_precision() }
            }
            (_, Old::DATE, _) => CellType::Date,
            (_, Old::TIME_MILLIS, _) => return Self::TimeOfDay(3),
            (_, Old::TIME_MICROS, _) => return Self::TimeOfDay(6),
            (_, Old::TIMESTAMP_MILLIS, _) => timestamp(3, true),
            (_, Old::TIMESTAMP_MICROS, _) => timestamp(6, true),
            (_, Old::INT_8, _) => integer(8, true),
            (_, Old::INT_16, _) => integer(16, true),
            (_, Old::UINT_8, _) => integer(8, false),
            (_, Old::UINT_16, _) => integer(16, false),
            (_, Old::UINT_32, _) => integer(32, false),
            (_, Old::UINT_64, _) => integer(64, false),
            (.., Physical::BOOLEAN) => CellType::Boolean,
            (.., Physical::INT32) => integer(32, true),
            (.., Physical::INT64) => integer(64, true),
            (.., Physical::INT96) => timestamp(6, false),
            (.., Physical::FLOAT) => CellType::Single,
            (.., Physical::DOUBLE) => CellType::Double,
            (None, Old::NONE, Physical::BYTE_ARRAY) => CellType::Bytes,
            (.., Physical::BYTE_ARRAY) => CellType::Text,
            (.., Physical::FIXED_LEN_BYTE_ARRAY) => return Self::Opaque { is_uuid: false },
        })
    }

    pub(super) fn cell_type(self) -> CellType {
        match self {
            Self::Plain(own) => own,
            Self::Half => CellType::Single,
            Self::TimeOfDay(_) | Self::Opaque { .. } => CellType::Text,
        }
    }

    pub(super) fn is_text(self) -> bool {
        matches!(self, Self::Plain(CellType::Text | CellType::Bytes) | Self::Opaque { .. })
    }

    pub(super) fn is_time(self) -> bool {
        matches!(
            self,
            Self::Plain(CellType::Date | CellType::Timestamp { .. }) | Self::TimeOfDay(_)
        )
    }

    fn is_unsigned(self) -> bool {
        matches!(self, Self::Plain(CellType::Integer { is_signed: false, .. }))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Whole(i64),
    /// One that may not fit 64 bits with a sign.
    Long(i128),
    Single(f32),
    Double(f64),
    Bytes(&'a [u8]),
}

/// A type that the library decodes to.
pub(super) trait Stored {
    fn value(&self, meaning: Meaning) -> Value<'_>;
}

macro_rules! stored {
    ($($stored:ty: |$own:ident, $meaning:pat_param| $value:expr),* $(,)?) => {$(
        impl Stored for $stored {
            #[inline(always)]
            fn value(&self, $meaning: Meaning) -> Value<'_> {
                let $own = self;
                $value
            }
        }
    )*};
}

stored! {
    bool: |own, _| Value::Whole((*own).into()),
    i32: |own, is| Value::Whole(if is.is_unsigned() { (*own as u32).into() } else { (*own).into() }),
    i64: |own, is| if is.is_unsigned() { Value::Long((*own as u64).into()) } else { Value::Whole(*own) },
    Int96: |own, _| Value::Whole(own.to_micros()),
    f32: |own, _| Value::Single(*own),
    f64: |own, _| Value::Double(*own),
    ByteArray: |own, is| of_bytes(own.data(), is),
    FixedLenByteArray: |own, is| of_bytes(own.data(), is),
}

#[inline(always)]
fn of_bytes(bytes: &[u8], meaning: Meaning) -> Value<'_> {
    match (meaning, bytes) {
        (Meaning::Half, &[low, high]) => {
            Value::Single(half::f16::from_le_bytes([low, high]).into())
        }
        (Meaning::Plain(CellType::Decimal { scale, .. }), [first, rest @ ..]) => {
            let top = i128::from(*first as i8);
            let append = |whole: i128, &byte: &u8| whole.checked_mul(256)?.checked_add(byte.into());
            rest.iter().try_fold(top, append).map(Value::Long).unwrap_or_else(|| {
                let whole = rest.iter().fold(top as f64, |x, &byte| 256.0 * x + f64::from(byte));
                Value::Double(whole / libm::exp10(scale.into()))
            })
        }
        _ => Value::Bytes(bytes),
    }
}

impl Value<'_> {
    /// A time is the count that is stored.
    #[inline(always)]
    pub(super) fn number(self, meaning: Meaning) -> f64 {
        match (self, meaning) {
            (Self::Single(value), _) => value.into(),
            (Self::Double(value), _) => value,
            (Self::Bytes(_), _) => f64::NAN,
            (_, Meaning::Plain(CellType::Decimal { .. })) => {
                let mut text = Vec::new();
                self.push_text(meaning, &mut text);
                fast_float2::parse(text).unwrap_or(f64::NAN)
            }
            (Self::Whole(whole), _) => whole as f64,
            (Self::Long(whole), _) => whole as f64,
        }
    }

    pub(super) fn push_text(self, meaning: Meaning, text: &mut Vec<u8>) {
        match (self, meaning) {
            (Self::Single(value), _) => push_float(text, value),
            (Self::Double(value), _) => push_float(text, value),
            (Self::Bytes(bytes), Meaning::Opaque { is_uuid }) => {
                for (at, byte) in bytes.iter().enumerate() {
                    let dash = if is_uuid && [4, 6, 8, 10].contains(&at) { "-" } else { "" };
                    let _ = write!(text, "{dash}{byte:02x}");
                }
            }
            (Self::Bytes(bytes), _) => text.extend_from_slice(bytes),
            (Self::Whole(whole), Meaning::Plain(CellType::Boolean)) => {
                text.extend(if whole == 0 { "false" } else { "true" }.bytes());
            }
            (Self::Whole(count), _) if let Some(time) = time_text(count, meaning) => {
                text.extend(time.bytes());
            }
            (Self::Whole(whole), _) => Self::Long(whole.into()).push_text(meaning, text),
            (
                Self::Long(whole),
                Meaning::Plain(CellType::Decimal { scale: scale @ 1..=76, .. }),
            ) => {
                let digits = format!("{:01$}", whole.unsigned_abs(), scale as usize + 1);
                let (before, after) = digits.split_at(digits.len() - scale as usize);
                let _ = write!(text, "{}{before}.{after}", if whole < 0 { "-" } else { "" });
            }
            (Self::Long(whole), _) => text.extend(itoa::Buffer::new().format(whole).bytes()),
        }
    }
}

/// As in ISO 8601.
fn time_text(count: i64, meaning: Meaning) -> Option<String> {
    let split = |decimals: u32| {
        let (second, step) = (10_i64.pow(decimals), 10_i64.pow(9 - decimals));
        (count.div_euclid(second), (count.rem_euclid(second) * step) as u32)
    };
    Some(match meaning {
        Meaning::Plain(CellType::Date) => {
            NaiveDate::from_epoch_days(count.try_into().ok()?)?.to_string()
        }
        Meaning::Plain(CellType::Timestamp { decimals, is_utc }) => {
            let (seconds, nanos) = split(decimals);
            let time = DateTime::from_timestamp(seconds, nanos)?.naive_utc();
            format!("{time:?}{}", if is_utc { "Z" } else { "" })
        }
        Meaning::TimeOfDay(decimals) => {
            let (seconds, nanos) = split(decimals);
            NaiveTime::from_num_seconds_from_midnight_opt(seconds.try_into().ok()?, nanos)?
                .to_string()
        }
        _ => return None,
    })
}
