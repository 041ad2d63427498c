//! One input whose columns are chosen, in blocks that each lie within one trajectory.

use std::collections::VecDeque;

use anyhow::Result;

use super::clock::Clock;
use crate::points::InputPart;
use crate::table::{Block, ColumnProjection, Table};

pub(super) struct OpenInput {
    pub(super) table: Table,
    pub(super) name: String,
    /// The clock, and the index of its column.
    clock: Option<(Clock, usize)>,
    /// Where the blocks have the clock's values, and whether those were added for it alone.
    slot: Option<(usize, bool)>,
    ready: VecDeque<Block>,
    /// The rows and the time step of each trajectory so far.
    parts: Vec<(usize, Option<f64>)>,
    /// The rows so far, the set of the latest, and how many of the clock's trajectories have begun.
    rows: u64,
    set: usize,
    begun: usize,
}

impl OpenInput {
    pub(super) fn new(
        mut table: Table,
        name: &str,
        mut clock: Option<(Clock, usize)>,
    ) -> Result<Self> {
        // Parquet gives one column alone, so the others can still go straight into their places.
        if let (Table::Parquet(table), Some((clock, column))) = (&mut table, &mut clock) {
            table.visit(&[*column], |values| {
                clock.add(values);
                !clock.is_silent()
            })?;
        }
        let name = name.to_owned();
        let ready = VecDeque::new();
        Ok(Self {
            table,
            name,
            clock,
            slot: None,
            ready,
            parts: Vec::new(),
            rows: 0,
            set: 0,
            begun: 0,
        })
    }

    /// Chooses the columns that the blocks will hold. Call this before the first block.
    pub(super) fn select(&mut self, mut projection: ColumnProjection) {
        if let (Table::Text(_), Some((_, column))) = (&self.table, &self.clock) {
            let place = projection.picked.iter().position(|index| index == column);
            self.slot = Some((place.unwrap_or(projection.picked.len()), place.is_none()));
            projection.picked.extend(place.is_none().then_some(column));
            projection.unchecked = place.is_none().into();
        }
        self.table.select(projection);
    }

    /// Whether a second trajectory is known to come. This reads ahead by one block.
    pub(super) fn has_borders(&mut self) -> Result<bool> {
        self.fill()?;
        Ok(self.table.has_sets() || self.clock.as_ref().is_some_and(|own| own.0.starts.len() > 1))
    }

    /// A block's `set` is its trajectory.
    pub(super) fn next_block(&mut self) -> Result<Option<Block>> {
        self.fill()?;
        Ok(self.ready.pop_front())
    }

    fn fill(&mut self) -> Result<()> {
        if !self.ready.is_empty() {
            return Ok(());
        }
        let Some(mut block) = self.table.next_block()? else { return Ok(()) };
        if let (Some((clock, _)), Some((slot, is_added))) = (&mut self.clock, self.slot) {
            clock.add(&Vec::from_iter(block.values[slot..].iter().step_by(block.columns).copied()));
            if is_added {
                block.drop_last_column();
            }
        }
        let pieces = self.count(block.rows(), block.set);
        if let [(_, set)] = pieces[..] {
            self.ready.push_back(Block { set, ..block });
        } else {
            for (rows, set) in pieces {
                self.ready.push_back(Block { set, ..block.part(rows)? });
            }
        }
        Ok(())
    }

    /// Counts the next rows, which lie in this `set` of the table. Gives their pieces, each with its trajectory.
    pub(super) fn count(
        &mut self,
        rows: usize,
        set: usize,
    ) -> Vec<(std::ops::Range<usize>, usize)> {
        let starts = self.clock.as_ref().map_or(&[][..], |own| &own.0.starts);
        let mut pieces = Vec::new();
        let mut done = 0;
        while done < rows {
            let begins = starts.get(self.begun).is_some_and(|start| start.0 == self.rows);
            self.begun += usize::from(begins);
            if begins || set != self.set || self.parts.is_empty() {
                self.parts.push((0, None));
            }
            self.set = set;
            let until_next = starts.get(self.begun).map_or(u64::MAX, |start| start.0 - self.rows);
            let count = until_next.min((rows - done) as u64) as usize;
            let part = self.parts.len() - 1;
            self.parts[part] =
                (self.parts[part].0 + count, starts[..self.begun].last().and_then(|start| start.1));
            pieces.push((done..done + count, part));
            done += count;
            self.rows += count as u64;
        }
        pieces
    }

    /// The trajectories that have been read.
    pub(super) fn parts(&self) -> Vec<InputPart> {
        let arrays =
            if let Table::Arrays(arrays) = &self.table { arrays.names() } else { Vec::new() };
        let word = if self.table.has_sets() { "set" } else { "run" };
        let part = |(at, &(rows, time_step)): (usize, &(usize, Option<f64>))| {
            let name = match self.parts.len() {
                _ if arrays.len() == self.parts.len() => arrays[at].clone(),
                1 => self.name.clone(),
                _ => format!("{} ({word} {})", self.name, at + 1),
            };
            InputPart { name, rows, time_step }
        };
        self.parts.iter().enumerate().map(part).collect()
    }

    /// The column of time or of trajectories, if it has shown several runs.
    pub(super) fn dividing_column(&self) -> Option<String> {
        let (_, index) =
            self.clock.as_ref().filter(|_| self.begun > 1 && !self.table.has_sets())?;
        Some(self.table.columns().get(*index)?.describe(*index))
    }
}
