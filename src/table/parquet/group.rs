//! Reads the wanted columns of one row group, side by side, and turns them into rows.

use anyhow::{Error, Result, anyhow};
use rayon::prelude::*;

use super::decoder::{self, Constant, Decode, Fault};
use super::part::damaged;
use super::{Group, ParquetTable, Wanted};
use crate::control::{self, Setting, message};
use crate::points::{FIRST_SPARSE_WHOLE, Real};
use crate::table::cells::{CellType, Cells};
use crate::table::columns::{quote, rounded};

/// Rows and columns that are turned together.
const TILE_ROWS: usize = 128;
const TILE_COLUMNS: usize = 16;

struct Lane<T> {
    leaf: usize,
    /// Whether each list is one cell.
    is_joined: bool,
    decoder: Box<dyn Decode<T>>,
    numbers: Vec<T>,
}

pub(super) struct GroupReader<T> {
    pub(super) group: Group,
    /// Rows that have been read.
    pub(super) done: usize,
    lanes: Vec<Lane<T>>,
    /// The lane and the element of each wanted column.
    slots: Vec<(usize, usize)>,
}

impl<T: Real> GroupReader<T> {
    pub(super) fn open(table: &ParquetTable, group: Group, columns: &[Wanted]) -> Result<Self> {
        let (part, places) = &table.parts[group.part];
        let (content, stored) = (part.open()?, part.footer.row_group(group.index));
        let mut reader = Self { group, done: 0, lanes: Vec::new(), slots: Vec::new() };
        let mut lane_of = vec![None; table.leaves.len()];
        for &(leaf, element) in columns {
            if lane_of[leaf].is_none() {
                let decoder: Box<dyn Decode<T>> =
                    match places[leaf].checked_sub(part.leaves().len()) {
                        Some(key) => {
                            Box::new(Constant { text: part.partition[key].1.clone(), rows: 0 })
                        }
                        None => decoder::open(&content, stored, places[leaf])
                            .map_err(|fault| table.explain(fault, group, 0, leaf))?,
                    };
                lane_of[leaf] = Some(reader.lanes.len());
                reader.lanes.push(Lane {
                    leaf,
                    is_joined: element.is_none(),
                    decoder,
                    numbers: Vec::new(),
                });
            }
            reader.slots.extend(lane_of[leaf].map(|lane| (lane, element.unwrap_or(0))));
        }
        Ok(reader)
    }

    /// How many rows to read next: few enough for the cache, and enough for each column.
    pub(super) fn batch_rows(&self, table: &ParquetTable) -> usize {
        let width: usize = self.lanes.iter().map(|lane| table.leaves[lane.leaf].width).sum();
        let values = (self.lanes.len() << 12).clamp(1 << 17, 1 << 22);
        values.div_ceil(width.max(1)).min(self.group.rows - self.done)
    }

    /// Does the same to the next rows of each lane, and fails as the first that does.
    fn advance<R: Send>(
        &mut self,
        table: &ParquetTable,
        rows: usize,
        take: impl Fn(&mut Lane<T>, usize) -> Result<R, Fault> + Sync,
    ) -> Result<Vec<R>> {
        table.control.check()?;
        let (group, first) = (self.group, self.done);
        self.done += rows;
        let outcomes: Vec<_> = (self.lanes.par_iter_mut())
            .map(|lane| {
                let taken = lane
                    .decoder
                    .advance(rows)
                    .and_then(|()| take(lane, table.leaves[lane.leaf].width));
                taken.map_err(|fault| table.explain(fault, group, first, lane.leaf))
            })
            .collect();
        outcomes.into_iter().collect()
    }

    /// Fills whole rows.
    pub(super) fn numbers(&mut self, table: &ParquetTable, targets: &mut [T]) -> Result<()> {
        let (columns, first) = (self.slots.len(), self.done);
        let rows = targets.len() / columns;
        self.advance(table, rows, |lane, width| {
            lane.numbers.resize(rows * width, T::zeroed());
            lane.decoder.numbers(width, &mut lane.numbers)
        })?;
        let lanes = Vec::from_iter(
            self.lanes.iter().map(|lane| (&lane.numbers[..], table.leaves[lane.leaf].width)),
        );
        match lanes[..] {
            [(numbers, width)] if self.slots.iter().map(|slot| slot.1).eq(0..width) => {
                targets.copy_from_slice(numbers);
            }
            _ => {
                let tiles = targets.par_chunks_mut(TILE_ROWS * columns).enumerate();
                tiles.with_min_len(1 + 256 / columns).for_each(|(tile, targets)| {
                    fill_rows(targets, tile * TILE_ROWS, &lanes, &self.slots)
                });
            }
        }
        self.warn_of_rounding(table, first);
        Ok(())
    }

    fn warn_of_rounding(&self, table: &ParquetTable, first: usize) {
        for Lane { leaf, numbers, .. } in &self.lanes {
            let (leaf, is_long) =
                (&table.leaves[*leaf], |&x: &T| x.into().abs() >= FIRST_SPARSE_WHOLE);
            if matches!(leaf.meaning.cell_type(), CellType::Integer { bits: 64, .. })
                && let Some(at) = numbers.iter().position(is_long)
            {
                let place = table.origin(self.group, first).place(at / leaf.width);
                let note = rounded(&place, &format!("the column {}", quote(&leaf.name)));
                table.has_rounded.call_once(|| table.control.note(note));
            }
        }
    }

    /// Row by row.
    pub(super) fn cells(&mut self, table: &ParquetTable, rows: usize) -> Result<Cells> {
        let lanes = self.advance(table, rows, |lane, width| {
            let width = (!lane.is_joined).then_some(width);
            Ok((lane.decoder.cells(width)?, width.unwrap_or(1)))
        })?;
        let mut cells = Cells::default();
        for row in 0..if lanes.is_empty() { 0 } else { rows } {
            for &(lane, element) in &self.slots {
                let (own, width) = &lanes[lane];
                cells.push(own.get(row * width + element));
            }
        }
        Ok(cells)
    }
}

/// Fills up to a tile's rows, from `first` on. Each lane has its numbers and its width.
///
/// The lanes tend to lie a power of two apart, and read side by side they would evict each other from
/// the cache. So a stretch of each is copied first.
fn fill_rows<T: Real>(
    targets: &mut [T],
    first: usize,
    lanes: &[(&[T], usize)],
    slots: &[(usize, usize)],
) {
    let (columns, rows) = (slots.len(), targets.len() / slots.len());
    let mut tile = [[T::zeroed(); TILE_ROWS]; TILE_COLUMNS];
    for (start, slots) in (0..).step_by(TILE_COLUMNS).zip(slots.chunks(TILE_COLUMNS)) {
        for (line, &(lane, element)) in tile.iter_mut().zip(slots) {
            match lanes[lane] {
                (numbers, 1) => line[..rows].copy_from_slice(&numbers[first..][..rows]),
                (numbers, width) => {
                    let own = numbers[first * width + element..].iter().step_by(width);
                    line.iter_mut().zip(own).for_each(|(slot, &number)| *slot = number);
                }
            }
        }
        for (row, targets) in (0..TILE_ROWS).zip(targets.chunks_exact_mut(columns)) {
            let targets = targets[start..][..slots.len()].iter_mut();
            targets.zip(&tile).for_each(|(target, line)| *target = line[row]);
        }
    }
}

impl ParquetTable {
    /// For a fault in the rows of a group from `first` on.
    fn explain(&self, fault: Fault, group: Group, first: usize, leaf: usize) -> Error {
        let (origin, leaf) = (self.origin(group, first), &self.leaves[leaf]);
        let (name, width) = (quote(&leaf.name), leaf.width);
        match fault {
            Fault::Damage(why) => damaged(&format!("{}, column {name}", origin.file), why),
            Fault::NoNumber => anyhow!(
                "{}: its directory's {name} is no number\n  Leave that column out",
                origin.file
            ),
            Fault::Uneven { row, length } => control::Error::from(message!(
                origin.place(row),
                ": the list in the column {name} has {length} values, but the first has {width}",
                "\n  Give all lists one length, or leave the column out with ",
                Setting::Drop
            ))
            .into(),
        }
    }
}
