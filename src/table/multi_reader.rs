//! Opens inputs one after another, and makes each deliver the same columns as the first.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::cells::{CellType, Kept};
use super::choice::Choice;
use super::columns::{Column, List, quote};
use super::input::{Input, display_name, refuse_foreign};
use super::npy::{self, Archive, ArraySequence, ArrayTable};
use super::options::{Purpose, Role, Schema, Span};
use super::parquet::{self, ParquetTable};
use super::text::TextTable;
use super::{Block, ReadOptions, places};
use crate::control::{Setting, memory, message, note, refuse, require};
use crate::points::Heading;

/// Memory for each column: its name, and a few partial results of any reduction.
const COLUMN_BYTES: usize = 2048;

/// One open input.
pub(super) enum Table {
    Text(Box<TextTable>),
    Array(Box<ArrayTable>),
    Arrays(Box<ArraySequence>),
    Parquet(Box<ParquetTable>),
}

impl Table {
    fn new(input: Input, name: Arc<str>, options: &ReadOptions, span: Span) -> Result<Self> {
        let open_array = |input| ArrayTable::open(input, name.clone(), &options.control, span);
        let foreign = refuse_foreign(&input.head);
        let array = if npy::is_array(&input.head) {
            open_array(input)
        } else if npy::is_archive(&input.head) {
            let (archive, members) =
                Archive::open(input, options.array.as_deref()).context(name.clone())?;
            if members.len() > 1 {
                let arrays = ArraySequence::open(archive, members, &name, &options.control, span);
                let arrays = arrays.context(name)?;
                arrays.table.remark_on_shape();
                return Ok(Self::Arrays(Box::new(arrays)));
            }
            archive.input(&members[0]).and_then(open_array)
        } else if parquet::is_parquet(&input.head) || foreign.is_err() && parquet::is_named(&*name)
        {
            let table = ParquetTable::of_file(input, name, &options.control, span)?;
            return Ok(Self::Parquet(Box::new(table)));
        } else {
            foreign.context(name.clone())?;
            return Ok(Self::Text(Box::new(TextTable::open(input, name, options, span)?)));
        };
        let array = array.context(name)?;
        array.remark_on_shape();
        Ok(Self::Array(Box::new(array)))
    }

    /// Empty for an input with neither rows nor names.
    fn columns(&self) -> &[Column] {
        match self {
            Self::Text(table) => table.columns(),
            Self::Array(table) => table.columns(),
            Self::Arrays(arrays) => arrays.table.columns(),
            Self::Parquet(table) => table.columns(),
        }
    }

    fn select(
        &mut self,
        picked: Vec<usize>,
        kept: Vec<(usize, Column)>,
        MultiReader { purpose, options, .. }: &MultiReader,
    ) {
        let copied = kept.iter().map(|own| own.0).collect();
        match self {
            Self::Text(table) => table.select(picked, copied, *purpose),
            Self::Array(table) => table.select(picked, copied),
            Self::Arrays(arrays) => arrays.table.select(picked, copied),
            Self::Parquet(table) => table.select(picked, &kept, options.offers_keep()),
        }
    }

    /// Whether single precision holds the selected columns.
    pub(super) fn is_single(&self) -> bool {
        match self {
            Self::Text(_) => false,
            Self::Array(table) => table.is_single(),
            Self::Arrays(arrays) => arrays.is_single,
            Self::Parquet(table) => table.is_single(),
        }
    }

    pub(super) fn next_block(&mut self) -> Result<Option<Block>> {
        match self {
            Self::Text(table) => table.next_block(),
            Self::Array(table) => table.next_block(),
            Self::Arrays(arrays) => arrays.next_block(),
            Self::Parquet(table) => table.next_block(),
        }
    }
}

pub(crate) fn paths_or_stdin(paths: &[PathBuf]) -> Vec<PathBuf> {
    if paths.is_empty() { vec!["-".into()] } else { paths.to_vec() }
}

pub(super) struct MultiReader {
    options: ReadOptions,
    purpose: Purpose,
    /// The selected columns of the first input that has any, each with its index in that file.
    selected: Vec<(usize, Column)>,
    /// Which of those to deliver, if not all in their order.
    narrowed: Option<Vec<usize>>,
    /// The columns to copy, in the same way as `selected`.
    copied: Vec<(usize, Column)>,
    /// The column of weights, with its place in a row of values: that of a selected one, or after them.
    pub(super) weight: Option<(usize, Column)>,
    /// Where the values of a row stand in the latest input.
    pub(super) latest: Vec<usize>,
    first_name: String,
}

type PlacedColumn = (usize, Column);

impl MultiReader {
    pub(super) fn new(options: &ReadOptions, purpose: Purpose) -> Self {
        let (selected, narrowed, copied, weight, latest, first_name) = Default::default();
        Self {
            options: options.clone(),
            purpose,
            selected,
            narrowed,
            copied,
            weight,
            latest,
            first_name,
        }
    }

    pub(super) fn selected(&self) -> &[(usize, Column)] {
        &self.selected
    }

    pub(super) fn headings(&self) -> Vec<Heading> {
        let heading =
            |(at, column): &(usize, Column)| Heading::read(column.name.as_deref(), at + 1);
        self.narrowed_of(self.selected.iter().map(heading).collect())
    }

    /// As the inputs so far declare them.
    pub(super) fn periods(&self) -> Vec<f64> {
        self.narrowed_of(self.selected.iter().map(|(_, column)| column.period).collect())
    }

    /// With no cells yet.
    pub(super) fn kept(&self) -> Kept {
        let label =
            |(at, own): &(usize, Column)| Heading::read(own.name.as_deref(), at + 1).label();
        let types = self.copied.iter().map(|(_, column)| column.cell_type).collect();
        Kept { names: self.copied.iter().map(label).collect(), types, ..Kept::default() }
    }

    /// From now on delivers only these of the selected columns. `first` is the input that has them.
    pub(super) fn narrow(&mut self, narrowed: Vec<usize>, first: &mut Table) {
        let picked = narrowed.iter().map(|&at| self.selected[at].0).collect();
        first.select(picked, Vec::new(), self);
        self.narrowed = Some(narrowed);
    }

    fn narrowed_of<T: Clone>(&self, all: Vec<T>) -> Vec<T> {
        let Some(narrowed) = &self.narrowed else { return all };
        narrowed.iter().map(|&at| all[at].clone()).collect()
    }

    /// The earlier inputs have `rows_before` rows.
    pub(super) fn open(&mut self, path: &Path, rows_before: u64, is_last: bool) -> Result<Table> {
        let (name, span) = (display_name(path), self.span(rows_before, is_last));
        let parts = parquet::parts_of(path).with_context(|| name.clone())?;
        if parts.is_empty() {
            let input = Input::open(path).with_context(|| name.clone())?;
            return self.admit(input, &name, span);
        }

        let table = ParquetTable::of_parts(path, &parts, &self.options.control, span)?;
        self.select(Table::Parquet(Box::new(table)), &name)
    }

    pub(super) fn admit(&mut self, input: Input, name: &str, span: Span) -> Result<Table> {
        self.select(Table::new(input, name.into(), &self.options, span)?, name)
    }

    pub(super) fn span(&self, rows_before: u64, is_last: bool) -> Span {
        let most_rows = self.options.rows.stop().saturating_sub(rows_before);
        let is_last = is_last && self.options.side == Role::Only;
        Span { rows_before, is_last, most_rows: most_rows.try_into().unwrap_or(usize::MAX) }
    }

    fn select(&mut self, mut table: Table, name: &str) -> Result<Table> {
        let width = table.columns().len();
        memory::ensure_fits(
            (width * COLUMN_BYTES) as u64,
            &format!("{name}: the work on {width} columns"),
        )?;
        if width > 0 {
            let (picked, copied) =
                self.choose(table.columns(), name).with_context(|| name.to_owned())?;
            table.select(self.narrowed_of(picked.clone()), copied, self);
            self.latest = picked;
        }
        Ok(table)
    }

    /// The columns to read as numbers, and those to copy.
    fn choose(
        &mut self,
        columns: &[Column],
        name: &str,
    ) -> Result<(Vec<usize>, Vec<PlacedColumn>)> {
        let mut choice = Choice::new(columns, &self.options, self.purpose)?;
        if self.options.metric().unit().is_some() {
            let is_reversed = match (&self.selected[..], &self.options.schema) {
                ([(first, _), (second, _)], _) => second < first,
                (_, Schema::Like(pattern)) => {
                    pattern.is_reversed() && self.options.columns.is_none()
                }
                _ => false,
            };
            let is_swapped = is_reversed && choice.picked.is_sorted();
            let assumed = places::put_latitude_first(columns, &mut choice.picked, is_swapped)?;
            assumed
                .into_iter()
                .for_each(|what| self.options.control.note(note!(Reading: "{name}: ", what)));
        }
        let copied = whole_lists(columns, &choice.copied);
        if !self.selected.is_empty() {
            self.match_first(columns, &mut choice.picked, name)?;
            let copied = self.match_copied(copied)?;
            let (first_name, slot) = (&self.first_name, choice.place_weight());
            require!(
                slot == self.weight.as_ref().map(|own| own.0),
                "it does not have its weights where {first_name} does\n  Name a column that all inputs have, or a file"
            );
            return Ok((choice.picked, copied));
        }
        for remark in &choice.remarks {
            self.options.control.note(note!(Reading: "{name}: ", remark.clone()));
        }
        let with_column = |&index: &usize| (index, columns[index].clone());
        self.selected = choice.picked.iter().map(with_column).collect();
        self.copied = copied.clone();
        let picked: HashSet<_> = choice.picked.iter().collect();
        for (_, column) in self.copied.iter_mut().filter(|(index, _)| picked.contains(index)) {
            if column.cell_type == CellType::Text {
                column.cell_type = CellType::Number;
            }
        }
        self.first_name = name.to_owned();
        self.weight =
            choice.place_weight().map(|slot| (slot, columns[choice.picked[slot]].clone()));
        let hint = self
            .options
            .weight_source
            .hint(columns, name)
            .filter(|_| self.options.side != Role::Query);
        hint.into_iter().for_each(|hint| self.options.control.note(hint));
        Ok((choice.picked, copied))
    }

    fn match_copied(&mut self, mut copied: Vec<(usize, Column)>) -> Result<Vec<(usize, Column)>> {
        let (first_name, found, expected) = (&self.first_name, copied.len(), self.copied.len());
        let cure = message!("\n  Name columns that all inputs have in ", Setting::Keep);
        require!(
            found == expected,
            "it has {found} columns to keep, but {first_name} has {expected}",
            cure
        );
        let columns = Vec::from_iter(copied.iter().map(|own| own.1.clone()));
        if let Some(order) = in_order_of(&self.copied, &columns, &Vec::from_iter(0..found)) {
            copied = order.into_iter().map(|at| copied[at].clone()).collect();
        }
        for ((_, first), (index, column)) in self.copied.iter_mut().zip(&copied) {
            if let (Some(expected), Some(found)) = (&first.name, &column.name) {
                require!(
                    expected.eq_ignore_ascii_case(found)
                        || first.name_is_guess
                        || column.name_is_guess,
                    column.describe(*index),
                    " would be kept under ",
                    quote(expected),
                    " of {first_name}",
                    cure
                );
            }
            first.cell_type = first.cell_type.shared_with(column.cell_type);
        }
        Ok(copied)
    }

    fn match_first(&mut self, columns: &[Column], picked: &mut [usize], name: &str) -> Result<()> {
        let (first_name, found, expected) = (&self.first_name, picked.len(), self.selected.len());
        require!(
            found == expected,
            "it gives {found} columns, but {first_name} gives {expected}\n  \
             Inputs are stacked as rows: choose columns that all have with ",
            Setting::Columns
        );
        if self.options.columns.is_none()
            && let Some(reordered) = in_order_of(&self.selected, columns, picked)
            && reordered != *picked
        {
            self.options.control.note(
                note!(Reading: "{name}: matching its columns to those of {first_name} by name"),
            );
            picked.copy_from_slice(&reordered);
        }
        let mut warned = false;
        for ((_, first), &index) in self.selected.iter_mut().zip(picked.iter()) {
            let column = &columns[index];
            if let (Some(expected), Some(found)) = (&first.name, &column.name)
                && !expected.eq_ignore_ascii_case(found)
                && !(warned || first.name_is_guess || column.name_is_guess)
            {
                let (column, expected) = (column.describe(index), quote(expected));
                self.options.control.note(note!(SuspectInput: "{name}: {column} is stacked under {expected} of {first_name}"));
                warned = true;
            }
            if first.period == 0.0 {
                first.period = column.period;
            } else if ![0.0, first.period].contains(&column.period)
                && self.options.periods.is_none()
                && self.purpose == Purpose::Coordinates
            {
                let (column, own, earlier) = (column.describe(index), column.period, first.period);
                let cure = message!("Choose one with ", Setting::Period);
                refuse!("{column} has period {own}, but {earlier} in an earlier input\n  ", cure);
            }
        }
        Ok(())
    }
}

/// `indices` in the order of the first input's names, if they have the same names.
fn in_order_of(
    first: &[(usize, Column)],
    columns: &[Column],
    indices: &[usize],
) -> Option<Vec<usize>> {
    let mut by_name: HashMap<_, _> =
        indices.iter().map(|&index| (&columns[index].name, index)).collect();
    first.iter().map(|(_, first)| by_name.remove(&first.name)).collect()
}

/// These columns, except that all those of a list in their order become one, under the first's index.
fn whole_lists(columns: &[Column], mut indices: &[usize]) -> Vec<(usize, Column)> {
    let mut copied = Vec::new();
    while let Some(&first) = indices.first() {
        let is_whole = |list: &&Arc<List>| {
            indices.iter().copied().take(list.length).eq(first..first + list.length)
        };
        let list = columns[first].starts_list.as_ref().filter(is_whole);
        copied.push((first, list.map_or(&columns[first], |list| &list.whole).clone()));
        indices = &indices[list.map_or(1, |list| list.length)..];
    }
    copied
}
