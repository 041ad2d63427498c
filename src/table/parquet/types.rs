//! The types that fields are read as, where Arrow's own choice would lose or garble values.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use parquet::basic::Type;

/// The field with its types corrected. `stored` gives the Parquet type of each leaf in turn.
pub(super) fn corrected(field: &FieldRef, stored: &mut dyn Iterator<Item = Type>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| corrected(field, stored)).collect())
        }
        DataType::List(item) => DataType::List(corrected(item, stored)),
        DataType::LargeList(item) => DataType::LargeList(corrected(item, stored)),
        DataType::ListView(item) => DataType::List(corrected(item, stored)),
        DataType::LargeListView(item) => DataType::LargeList(corrected(item, stored)),
        DataType::FixedSizeList(item, size) => {
            DataType::FixedSizeList(corrected(item, stored), *size)
        }
        DataType::Map(entries, is_sorted) => DataType::Map(corrected(entries, stored), *is_sorted),
        leaf => corrected_leaf(leaf, stored.next()),
    };
    // The writer lists categories as they come, so it cannot keep an order among them.
    Arc::new(Field::clone(field).with_data_type(data_type).with_dict_is_ordered(false))
}

fn corrected_leaf(leaf: &DataType, stored: Option<Type>) -> DataType {
    match (leaf, stored) {
        // The library reads dictionaries reliably only if they hold strings.
        (DataType::Dictionary(_, values), _) if !values.is_string() => {
            corrected_leaf(values, stored)
        }
        // Several parts together may have more categories than short keys can number.
        (DataType::Dictionary(keys, values), _) if keys.is_signed_integer() => {
            DataType::Dictionary(DataType::Int32.into(), values.clone())
        }
        // Spark's times reach the year 9999, but nanoseconds end in 2262.
        (DataType::Timestamp(TimeUnit::Nanosecond, zone), Some(Type::INT96)) => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        (DataType::Date64, Some(Type::INT32)) => DataType::Date32,
        _ => leaf.clone(),
    }
}
