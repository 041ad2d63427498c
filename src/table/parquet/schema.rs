//! Turns the Arrow fields of a Parquet file into columns. A struct gives its fields, as `point.x`,
//! and a list of numbers its elements, as `v[1]`.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_schema::{DataType, FieldRef};

use super::part::PartFile;
use crate::points::MAX_COLUMNS;
use crate::table::columns::{Column, ColumnGroup, ColumnRole, quote};
use crate::table::kept::{CellType, list_item};

/// The fields of a vector of Spark. A dense one has only its values.
const SPARK_VECTOR: [&str; 4] = ["type", "size", "indices", "values"];
const SPARSE_VECTORS: &str = "sparse vectors of Spark\n  Convert them in Python: numpy.save('rows.npy', [v['values'] if v['type'] \
    else numpy.bincount(v['indices'], v['values'], int(v['size'])) for v in pandas.read_parquet(FILE)[COLUMN]])";
const MAPS: &str = "maps, not numbers\n  Store a column for each key, or leave the column out";

/// A field that has no fields inside it.
#[derive(Clone, Default)]
pub(super) struct Leaf {
    pub(super) name: String,
    /// The top-level field that holds it, and the fields of structs from there down to it.
    pub(super) root: usize,
    pub(super) path: Vec<String>,
    /// The number of columns that the leaf gives.
    pub(super) width: usize,
    pub(super) is_single: bool,
    /// For a date or a time, the type that every part is cast to, so that all use the finest unit.
    pub(super) time: Option<DataType>,
}

#[derive(Default)]
pub(crate) struct ParquetSchema {
    pub(crate) columns: Vec<Column>,
    pub(super) leaves: Vec<Leaf>,
    /// The leaf and the element of each column.
    pub(super) elements: Vec<(usize, usize)>,
}

struct SchemaBuilder<'a> {
    schema: ParquetSchema,
    parts: &'a [PartFile],
    row_names: Vec<String>,
    list_length: &'a dyn Fn(&Leaf) -> Result<Option<usize>>,
}

impl ParquetSchema {
    /// `list_length` gives the length of a leaf's first list.
    pub(super) fn new(
        parts: &[PartFile],
        list_length: &dyn Fn(&Leaf) -> Result<Option<usize>>,
    ) -> Result<Self> {
        let row_names = parts[0].index_names();
        let mut builder = SchemaBuilder { schema: Self::default(), parts, row_names, list_length };
        for (root, first) in parts[0].fields.iter().enumerate() {
            let fields = Vec::from_iter(parts.iter().map(|part| &part.fields[part.places[root]]));
            builder.add(
                &fields,
                Leaf { name: first.name().clone(), root, ..Leaf::default() },
                None,
            )?;
        }
        Ok(builder.schema)
    }
}

impl SchemaBuilder<'_> {
    /// Adds the columns of a field, which `fields` gives once for each part. `list` is the
    /// outermost list around them, as one column.
    fn add(&mut self, fields: &[&FieldRef], leaf: Leaf, list: Option<&Column>) -> Result<()> {
        let types = fields.iter().map(|&field| CellType::Stored(field.clone()));
        let whole = Column {
            cell_type: types.reduce(|shared, next| shared.shared_with(&next)).unwrap_or_default(),
            depth: Some(leaf.path.len()),
            ..Column::named(&leaf.name)
        };
        let first = self.schema.columns.len();
        if let DataType::Struct(children) = fields[0].data_type() {
            let names = Vec::from_iter(children.iter().map(|child| child.name()));
            let is_vector = list.is_none()
                && names == SPARK_VECTOR
                && list_item(children[2].data_type()).is_some();
            for name in names.into_iter().filter(|name| !is_vector || *name == "values") {
                let children = self.inner(fields, |data_type| match data_type {
                    DataType::Struct(inner) if inner.len() == children.len() => {
                        Some(inner.find(name)?.1)
                    }
                    _ => None,
                })?;
                let path = [&leaf.path[..], std::slice::from_ref(name)].concat();
                let name = format!("{}.{name}", leaf.name);
                self.add(&children, Leaf { name, path, ..leaf.clone() }, list)?;
            }
            let path = [&leaf.path[..], &["indices".to_owned()]].concat();
            if is_vector && (self.list_length)(&Leaf { path, ..leaf })?.is_some() {
                for column in &mut self.schema.columns[first..] {
                    (column.holds_text, column.flaw) = (true, Some(SPARSE_VECTORS));
                }
            }
        } else if list_item(fields[0].data_type()).is_some() {
            self.add(&self.inner(fields, list_item)?, leaf, list.or(Some(&whole)))?;
        } else {
            self.inner(fields, |data_type| {
                Some(fields[0])
                    .filter(|_| data_type.is_nested() == fields[0].data_type().is_nested())
            })?;
            return self.add_leaf(fields, leaf, whole, list);
        }
        let length = self.schema.columns.len() - first;
        if list.is_none() && length > 0 {
            self.schema.columns[first].groups.insert(0, Arc::new(ColumnGroup { length, whole }));
        }
        Ok(())
    }

    /// Applies `find` to each part's field, and fails if it finds nothing in one of them.
    fn inner<'f>(
        &self,
        fields: &[&'f FieldRef],
        find: impl Fn(&'f DataType) -> Option<&'f FieldRef>,
    ) -> Result<Vec<&'f FieldRef>> {
        let inner = |(field, part): (&&'f FieldRef, &PartFile)| {
            find(field.data_type()).with_context(|| part.differs_from(&self.parts[0]))
        };
        fields.iter().zip(self.parts).map(inner).collect()
    }

    fn add_leaf(
        &mut self,
        fields: &[&FieldRef],
        mut leaf: Leaf,
        mut column: Column,
        list: Option<&Column>,
    ) -> Result<()> {
        let all = |holds: fn(&DataType) -> bool| {
            fields.iter().all(|field| match field.data_type() {
                DataType::Dictionary(_, values) => holds(values),
                data_type => holds(data_type),
            })
        };
        let is_time =
            all(|data_type| data_type.is_temporal() && !matches!(data_type, DataType::Interval(_)));
        let is_number = all(|data_type| {
            data_type.is_numeric() || matches!(data_type, DataType::Boolean | DataType::Null)
        });
        let first = &self.parts[0];
        column.holds_text = !is_time && !is_number && leaf.root < first.stored_fields();
        column.flaw = matches!(fields[0].data_type(), DataType::Map(..)).then_some(MAPS);
        column.role = match column.role {
            _ if first.keys.contains(&leaf.name) => ColumnRole::Partition,
            _ if is_time => ColumnRole::Time,
            _ if self.row_names.contains(&leaf.name) => ColumnRole::RowName,
            by_name => by_name,
        };
        leaf.is_single =
            all(|data_type| matches!(data_type, DataType::Float16 | DataType::Float32));
        let types = fields.iter().map(|field| field.data_type());
        // A timestamp is finer than a date, and types of one kind sort from coarse to fine units.
        let finest = types.max_by_key(|&kind| (matches!(kind, DataType::Timestamp(..)), kind));
        leaf.time = finest.filter(|_| is_time).cloned();
        column.tick = leaf.time.as_ref().map(seconds_per_tick);
        let is_vector = list.is_some() && !column.holds_text;
        leaf.width = if is_vector { (self.list_length)(&leaf)?.unwrap_or(1) } else { 1 };
        let ParquetSchema { columns, leaves, elements } = &mut self.schema;
        ensure!(
            columns.len() + leaf.width <= MAX_COLUMNS,
            "{}: with {} it has more than the limit of {MAX_COLUMNS} columns",
            first.name,
            quote(&leaf.name)
        );
        columns.extend((1..=leaf.width).map(|element| match list {
            Some(_) if is_vector => {
                let name = Some(format!("{}[{element}]", leaf.name));
                Column { name, depth: None, ..column.clone() }
            }
            Some(list) => {
                Column { cell_type: list.cell_type.clone(), depth: list.depth, ..column.clone() }
            }
            None => column.clone(),
        }));
        elements.extend((0..leaf.width).map(|element| (leaves.len(), element)));
        leaves.push(leaf);
        Ok(())
    }
}

fn seconds_per_tick(time: &DataType) -> f64 {
    match time {
        DataType::Timestamp(unit, _)
        | DataType::Duration(unit)
        | DataType::Time32(unit)
        | DataType::Time64(unit) => [1.0, 1e-3, 1e-6, 1e-9][*unit as usize],
        DataType::Date32 => 86_400.0,
        _ => 1e-3,
    }
}
