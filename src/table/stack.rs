//! Opens inputs one after another, and makes each deliver the same columns as the first.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::columns::{Column, Role, choice_of, list, overridden_by, quote};
use super::input::{Input, display_name, refuse_foreign};
use super::npy::{self, ArrayTable};
use super::options::Purpose;
use super::text::TextTable;
use super::{Block, ReadOptions};
use crate::control::{Note, Setting, memory, message, note, refuse, require};
use crate::points::Heading;

/// Memory for each column: its name, and a few partial results of any reduction.
const COLUMN_BYTES: usize = 2048;

/// One open input.
pub(super) enum Table {
    Text(Box<TextTable>),
    Array(Box<ArrayTable>),
}

impl Table {
    pub(super) fn new(input: Input, name: Arc<str>, options: &ReadOptions) -> Result<Self> {
        let array = if npy::is_array(&input.head) {
            ArrayTable::open(input, name.clone(), &options.control)
        } else if npy::is_archive(&input.head) {
            npy::open_member(input, options.array.as_deref())
                .and_then(|member| ArrayTable::open(member, name.clone(), &options.control))
        } else {
            refuse_foreign(&input.head).context(name.clone())?;
            return Ok(Self::Text(Box::new(TextTable::open(input, name, options)?)));
        };
        Ok(Self::Array(Box::new(array.context(name)?)))
    }

    /// Empty for an input with neither rows nor names.
    fn columns(&self) -> &[Column] {
        match self {
            Self::Text(table) => table.columns(),
            Self::Array(table) => table.columns(),
        }
    }

    fn select(&mut self, picked: Vec<usize>, purpose: Purpose) {
        match self {
            Self::Text(table) => table.select(picked, purpose),
            Self::Array(table) => table.select(picked, purpose),
        }
    }

    pub(super) fn next_block(&mut self) -> Result<Option<Block>> {
        match self {
            Self::Text(table) => table.next_block(),
            Self::Array(table) => table.next_block(),
        }
    }
}

pub(crate) fn paths_or_stdin(paths: &[PathBuf]) -> Vec<PathBuf> {
    if paths.is_empty() { vec!["-".into()] } else { paths.to_vec() }
}

pub(super) struct Stack {
    options: ReadOptions,
    purpose: Purpose,
    /// The selected columns of the first input that has any, each with its index in that file.
    selected: Vec<(usize, Column)>,
    /// Which of those to deliver, if not all in their order.
    kept: Option<Vec<usize>>,
    first_name: String,
}

impl Stack {
    pub(super) fn new(options: &ReadOptions, purpose: Purpose) -> Self {
        let (selected, kept, first_name) = Default::default();
        Self { options: options.clone(), purpose, selected, kept, first_name }
    }

    pub(super) fn selected(&self) -> &[(usize, Column)] {
        &self.selected
    }

    pub(super) fn headings(&self) -> Vec<Heading> {
        let heading =
            |(at, column): &(usize, Column)| Heading::read(column.name.as_deref(), at + 1);
        self.kept_of(self.selected.iter().map(heading).collect())
    }

    /// From now on delivers only these of the selected columns. `first` is the input that has them.
    pub(super) fn keep(&mut self, kept: Vec<usize>, first: &mut Table) {
        first.select(kept.iter().map(|&at| self.selected[at].0).collect(), self.purpose);
        self.kept = Some(kept);
    }

    fn kept_of<T: Clone>(&self, all: Vec<T>) -> Vec<T> {
        let Some(kept) = &self.kept else { return all };
        kept.iter().map(|&at| all[at].clone()).collect()
    }

    pub(super) fn open(&mut self, path: &Path) -> Result<Table> {
        let name = display_name(path);
        let input = Input::open(path).with_context(|| name.clone())?;
        self.admit(input, &name)
    }

    pub(super) fn admit(&mut self, input: Input, name: &str) -> Result<Table> {
        let mut table = Table::new(input, name.into(), &self.options)?;
        let width = table.columns().len();
        memory::ensure_fits(
            (width * COLUMN_BYTES) as u64,
            &format!("{name}: the work on {width} columns"),
        )?;
        if width > 0 {
            let picked = self.pick(table.columns(), name).with_context(|| name.to_owned())?;
            table.select(self.kept_of(picked), self.purpose);
        }
        Ok(table)
    }

    fn pick(&mut self, columns: &[Column], name: &str) -> Result<Vec<usize>> {
        let all = 0..columns.len();
        let (mut picked, left_out): (Vec<_>, Vec<_>) = match (&self.options.columns, self.purpose) {
            (Some(chosen), _) => (chosen.resolve(columns)?, Vec::new()),
            (None, Purpose::Values) => (all.collect(), Vec::new()),
            (None, Purpose::Coordinates) => all.partition(|&i| columns[i].role == Role::Data),
        };
        let cause = "every column is time, a row name or bookkeeping";
        require!(
            !picked.is_empty(),
            "{cause}\n  To use them as coordinates, pass ",
            choice_of(&left_out)
        );
        if self.selected.is_empty() {
            note_left_out(columns, &left_out, name)
                .into_iter()
                .for_each(|note| self.options.control.note(note));
            self.selected = picked.iter().map(|&index| (index, columns[index].clone())).collect();
            self.first_name = name.to_owned();
        } else {
            self.match_first(columns, &mut picked, name)?;
        }
        Ok(picked)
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
            && let Some(reordered) = self.in_order_of_first(columns, picked)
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

    /// `picked` in the order of the first input's names, if it has the same names.
    fn in_order_of_first(&self, columns: &[Column], picked: &[usize]) -> Option<Vec<usize>> {
        let mut by_name: std::collections::HashMap<_, _> =
            picked.iter().map(|&index| (&columns[index].name, index)).collect();
        self.selected.iter().map(|(_, first)| by_name.remove(&first.name)).collect()
    }
}

fn note_left_out(columns: &[Column], left_out: &[usize], name: &str) -> Option<Note> {
    let reasons = [
        (Role::Time, "time"),
        (Role::RowName, "row names"),
        (Role::Bookkeeping, "bookkeeping"),
        (Role::Attribute, "no position"),
    ];
    let parts = reasons.into_iter().filter_map(|(role, reason)| {
        let indices = left_out.iter().filter(|&&index| columns[index].role == role);
        let described = list(indices.map(|&index| columns[index].describe(index)));
        (!described.is_empty()).then(|| format!("{described} as {reason}"))
    });
    let parts = parts.collect::<Vec<_>>().join("; ");
    (!parts.is_empty())
        .then(|| note!(Reading: "{name}: leaving out {parts}", overridden_by(Setting::Columns)))
}
