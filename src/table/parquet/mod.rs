//! Reads Parquet: one file, or a directory of parts. A list of numbers is that many columns.

mod decoder;
mod group;
mod pages;
mod part;
mod value;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use decoder::Fault;
use group::GroupReader;
use pages::Home;
pub(crate) use pages::hush_caught_panics;
pub(super) use part::is_parquet;
use part::{Part, damaged};
pub(crate) use part::{is_named, parts_of};
use value::Meaning;

use super::block::{Block, Origin};
use super::cells::{CellType, Cells};
use super::columns::{Column, ColumnRole, List, quote, without_text};
use super::input::{Input, read_whole};
use super::options::Span;
use crate::control::{Control, lock, message, refuse};
use crate::points::{MAX_COLUMNS, Real};

/// Null lists that are passed over in search of the length of the others.
const MOST_NULL_LISTS: usize = 1 << 22;

/// A column as it is stored.
struct Leaf {
    name: String,
    meaning: Meaning,
    /// How many columns it gives.
    width: usize,
}

/// A leaf and one of its elements, or else all of them as one cell.
type Wanted = (usize, Option<usize>);

#[derive(Clone, Copy)]
struct Group {
    part: usize,
    /// Among those of its part.
    index: usize,
    first_row: usize,
    /// Those that are wanted, at least 1.
    rows: usize,
}

/// How far the rows have been streamed.
#[derive(Default)]
struct Progress {
    next_group: usize,
    /// For the picked and for the copied columns.
    readers: Option<[GroupReader<f64>; 2]>,
}

pub(super) struct ParquetTable {
    /// Each with the places of the leaves in it.
    parts: Vec<(Part, Vec<usize>)>,
    groups: Vec<Group>,
    leaves: Vec<Leaf>,
    columns: Vec<Column>,
    /// The leaf and the element of each column.
    elements: Vec<(usize, usize)>,
    picked: Vec<usize>,
    copied: Vec<Wanted>,
    offers_keep: bool,
    progress: Mutex<Progress>,
    control: Control,
    has_rounded: Once,
}

impl ParquetTable {
    pub(super) fn of_file(
        input: Input,
        name: Arc<str>,
        control: &Control,
        span: Span,
    ) -> Result<Self> {
        let home = match input.random_access() {
            Some(path) => Home::Path(path.to_owned()),
            // What a file holds is told at its end.
            None => Home::Memory(read_whole(input.bytes, Vec::new()).context(name.clone())?.into()),
        };
        Self::new(vec![Part::new(name, home)?], control, span)
    }

    /// There is at least one.
    pub(super) fn of_parts(
        directory: &Path,
        paths: &[PathBuf],
        control: &Control,
        span: Span,
    ) -> Result<Self> {
        let parts = paths.iter().map(|path| Part::within(directory, path));
        Self::new(parts.collect::<Result<_>>()?, control, span)
    }

    fn new(mut parts: Vec<Part>, control: &Control, span: Span) -> Result<Self> {
        // Spark writes parts with no rows, and those lack the directories of a partition.
        if parts.iter().any(|part| part.rows > 0) {
            parts.retain(|part| part.rows > 0);
        }
        let (names, first) = (parts[0].leaf_names(), parts[0].name.clone());
        let with_places = |part: Part| part.places_of(&names, &first).map(|places| (part, places));
        let parts: Vec<_> = parts.into_iter().map(with_places).collect::<Result<_>>()?;
        let (mut groups, mut rows_left) = (Vec::new(), span.most_rows);
        for (part, (own, _)) in parts.iter().enumerate() {
            let mut first_row = 0;
            for (index, group) in own.footer.row_groups().iter().enumerate() {
                let rows = (group.num_rows() as usize).min(rows_left);
                groups.extend((rows > 0).then_some(Group { part, index, first_row, rows }));
                (first_row, rows_left) = (first_row + rows, rows_left - rows);
            }
        }
        let (leaves, columns, elements, picked, copied, progress) = Default::default();
        let (offers_keep, control, has_rounded) = (false, control.clone(), Once::new());
        let mut table = Self {
            parts,
            groups,
            leaves,
            columns,
            elements,
            picked,
            copied,
            offers_keep,
            progress,
            control,
            has_rounded,
        };
        let row_names = table.parts[0].0.index_names();
        for name in names {
            let is_row_name = row_names.contains(&name);
            table.add_leaf(name, is_row_name)?;
        }
        Ok(table)
    }

    fn add_leaf(&mut self, name: String, is_row_name: bool) -> Result<()> {
        let (leaf, first) = (self.leaves.len(), &self.parts[0].0);
        let stored = first.leaves().get(leaf);
        let meanings = self.parts.iter().filter_map(|(part, at)| part.leaves().get(at[leaf]));
        let meanings = Vec::from_iter(meanings.map(|own| Meaning::of(own)));
        let meaning = match meanings[..] {
            [one, ..] if meanings.iter().all(|&other| other == one) => one,
            [_, ..] if !meanings.iter().any(|own| own.is_text()) => {
                Meaning::Plain(CellType::Number)
            }
            _ => Meaning::Plain(CellType::Text),
        };
        let is_vector = stored.is_some_and(|own| own.max_rep_level() > 0) && !meaning.is_text();
        let width = if is_vector { self.list_length(leaf)? } else { 1 };
        ensure!(
            self.columns.len() + width <= MAX_COLUMNS,
            "{}: with {} it has more than the limit of {MAX_COLUMNS} columns",
            first.name,
            quote(&name)
        );
        let named = Column::named(&name);
        let role = match named.role {
            _ if first.keys.contains(&name) => ColumnRole::Partition,
            _ if meaning.is_time() => ColumnRole::Time,
            _ if is_row_name => ColumnRole::RowName,
            own => own,
        };
        let holds_text = meaning.is_text() && stored.is_some();
        let whole = Column { cell_type: meaning.cell_type().in_list(), ..named.clone() };
        let mut starts_list = is_vector.then(|| Arc::new(List { length: width, whole }));
        for element in 0..width {
            let name = is_vector.then(|| format!("{name}[{}]", element + 1)).or(named.name.clone());
            self.columns.push(Column {
                name,
                role,
                holds_text,
                cell_type: meaning.cell_type(),
                starts_list: starts_list.take(),
                ..Column::default()
            });
            self.elements.push((leaf, element));
        }
        self.leaves.push(Leaf { name, meaning, width });
        Ok(())
    }

    /// That of the first list that has any elements.
    fn list_length(&self, leaf: usize) -> Result<usize> {
        let mut budget = 0..MOST_NULL_LISTS;
        for group in &self.groups {
            let (part, places) = &self.parts[group.part];
            let content = part.open()?;
            let mut search = || {
                let stored = part.footer.row_group(group.index);
                if places[leaf] >= stored.num_columns() {
                    return Ok(None);
                }
                let mut decoder = decoder::open::<f64>(&content, stored, places[leaf])?;
                for _ in budget.by_ref().take(group.rows) {
                    decoder.advance(1)?;
                    if let found @ Some(_) = decoder.first_length() {
                        return Ok(found);
                    }
                }
                Ok(None)
            };
            match search() {
                Ok(Some(length)) => return Ok(length),
                Err(Fault::Damage(why)) => return Err(damaged(&part.name, why)),
                _ => {}
            }
        }
        Ok(1)
    }

    pub(super) fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(super) fn select(
        &mut self,
        picked: Vec<usize>,
        kept: &[(usize, Column)],
        offers_keep: bool,
    ) {
        let wanted = |(index, column): &(usize, Column)| {
            let (leaf, element) = self.elements[*index];
            (leaf, (!matches!(column.cell_type, CellType::List(_))).then_some(element))
        };
        (self.picked, self.copied, self.offers_keep) =
            (picked, kept.iter().map(wanted).collect(), offers_keep);
    }

    fn wanted(&self, columns: &[usize]) -> Vec<Wanted> {
        columns
            .iter()
            .map(|&column| (self.elements[column].0, Some(self.elements[column].1)))
            .collect()
    }

    pub(super) fn is_single(&self) -> bool {
        self.picked.iter().all(|&column| self.columns[column].cell_type == CellType::Single)
    }

    pub(super) fn rows(&self) -> usize {
        if self.picked.is_empty() { 0 } else { self.groups.iter().map(|group| group.rows).sum() }
    }

    fn origin(&self, group: Group, row: usize) -> Origin {
        Origin::of_rows(&self.parts[group.part].0.name, group.first_row + row)
    }

    /// Of each run of rows, with the first of them.
    pub(super) fn origins(&self) -> Vec<(usize, Origin)> {
        let runs = self.groups.iter().scan(0, |end, &group| {
            *end += group.rows;
            Some((*end - group.rows, self.origin(group, 0)))
        });
        runs.collect()
    }

    fn refuse_text(&self) -> Result<()> {
        let (texts, others): (Vec<usize>, Vec<usize>) =
            self.picked.iter().partition(|&&column| self.columns[column].holds_text);
        let Some(&index) = texts.first() else { return Ok(()) };
        let (name, column) = (&self.parts[0].0.name, self.columns[index].describe(index));
        let cure = match others.is_empty() {
            true => message!("Store numbers, or lists of numbers"),
            false => without_text(&others, self.offers_keep),
        };
        refuse!("{name}: {column} holds text, not numbers\n  ", cure)
    }

    pub(super) fn next_block(&mut self) -> Result<Option<Block>> {
        if self.picked.is_empty() { Ok(None) } else { self.stream(&self.picked) }
    }

    /// The copied cells alone, in place of the blocks.
    pub(super) fn next_cells(&mut self) -> Result<Option<Cells>> {
        self.refuse_text()?;
        let block = if self.copied.is_empty() { None } else { self.stream(&[])? };
        Ok(block.map(|block| block.cells))
    }

    fn stream(&self, picked: &[usize]) -> Result<Option<Block>> {
        let Progress { next_group, readers } = &mut *lock(&self.progress);
        readers.take_if(|[reader, _]| reader.done == reader.group.rows);
        let [numbers, copies] = match (readers, self.groups.get(*next_group)) {
            (Some(readers), _) => readers,
            (None, None) => return Ok(None),
            (readers, Some(&group)) => {
                self.refuse_text()?;
                *next_group += 1;
                let open = |columns: &[Wanted]| GroupReader::open(self, group, columns);
                readers.insert([open(&self.wanted(picked))?, open(&self.copied)?])
            }
        };
        let rows = numbers.batch_rows(self).min(copies.batch_rows(self));
        let (origin, columns) = (self.origin(numbers.group, numbers.done), picked.len());
        let mut values = vec![0.0; rows * columns];
        match columns {
            0 => numbers.done += rows,
            _ => numbers.numbers(self, &mut values)?,
        }
        Ok(Some(Block { values, columns, cells: copies.cells(self, rows)?, set: 0, origin }))
    }

    /// Reads the picked columns of all rows.
    pub(super) fn read_into<T: Real>(&self, mut targets: &mut [T]) -> Result<()> {
        let columns = self.picked.len();
        let place = |&group: &Group| Some((group, targets.split_off_mut(..group.rows * columns)?));
        let jobs: Vec<_> = self.groups.iter().filter_map(place).collect();
        let read = |(group, targets): (Group, &mut [T])| {
            let mut reader = GroupReader::open(self, group, &self.wanted(&self.picked))?;
            let length = reader.batch_rows(self) * columns;
            targets.chunks_mut(length).try_for_each(|batch| reader.numbers(self, batch))
        };
        // Each open column holds a page, and many columns keep the threads busy by themselves.
        let leaves =
            self.picked.chunk_by(|&a, &b| self.elements[a].0 == self.elements[b].0).count();
        let together = if leaves > 4 * rayon::current_num_threads() { jobs.len() } else { 1 };
        let failure =
            jobs.into_par_iter().with_min_len(together).find_map_first(|job| read(job).err());
        failure.map_or(Ok(()), Err)
    }
}
