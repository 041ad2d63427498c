//! Reads equally long inputs in step, and joins their rows end to end.

use std::collections::HashMap;
use std::slice;

use anyhow::{Result, ensure};

use super::feed::ReaderFeed;
use super::request::{Arrangement, Request};
use super::spool::Spool;
use crate::array::Feed;
use crate::control::{Setting, note, refuse};
use crate::dataset::RowReader;
use crate::points::SharedTrajectories;
use crate::table::{display_name, paths_or_stdin};

/// More inputs than this are spooled, as each open reader takes a file and megabytes of memory.
const MOST_OPEN: usize = 4;

pub(super) struct Side {
    pub(super) name: String,
    pub(super) first_comment: Option<String>,
    pub(super) positions: Vec<usize>,
    pub(super) columns: Vec<String>,
    pub(super) periods: Vec<[f64; 2]>,
    pub(super) has_borders: bool,
    feed: Box<dyn Feed>,
}

impl Side {
    /// The positions of these columns among `other`, if that has the same names in another order.
    fn order_in(&self, other: &[String]) -> Option<Vec<usize>> {
        let mut places: HashMap<_, _> = other.iter().zip(0..).collect();
        let order: Option<Vec<_>> = self.columns.iter().map(|name| places.remove(name)).collect();
        order.filter(|order| order.len() == other.len() && !order.is_sorted())
    }
}

pub(super) struct SideBySide {
    pub(super) inputs: Vec<Side>,
    given: u64,
}

impl SideBySide {
    /// Opens all inputs. `trajectories` receives the borders of the first.
    pub(super) fn open(request: &Request, trajectories: &SharedTrajectories) -> Result<Self> {
        let paths = &paths_or_stdin(&request.paths);
        let from_stdin = paths.iter().filter(|path| *path == "-").count();
        ensure!(from_stdin < 2, "standard input is named {from_stdin} times, but can be read once");
        let spool = (paths.len() > MOST_OPEN).then(Spool::new).transpose()?;
        let mut inputs: Vec<Side> = Vec::new();
        for path in paths {
            let name = display_name(path);
            let options = &request.options;
            let mut reader = RowReader::open(slice::from_ref(path), options)?;
            if request.arrangement != Arrangement::Pasted
                && request.options.columns.is_none()
                && let Some(first) = inputs.first()
                && let Some(order) = first.order_in(&reader.labels())
            {
                let first = &first.name;
                options.control.note(
                    note!(Reading: "{name}: matching its columns to those of {first} by name"),
                );
                reader.keep(order);
            }
            let columns = reader.labels();
            let positions = reader.positions();
            let first_comment = reader.comments().first().cloned();
            let periods = reader.declared_ranges();
            let has_borders = reader.has_borders()? == Some(true);
            let trajectories = if inputs.is_empty() {
                trajectories.clone()
            } else {
                SharedTrajectories::default()
            };
            let mut feed = ReaderFeed::new(reader, options.rows, None, trajectories, request);
            let feed: Box<dyn Feed> = match &spool {
                Some(spool) => Box::new(spool.store(&mut feed, columns.len())?),
                None => Box::new(feed),
            };
            inputs.push(Side {
                name,
                first_comment,
                positions,
                columns,
                periods,
                has_borders,
                feed,
            });
        }
        Ok(Self { inputs, given: 0 })
    }

    pub(super) fn width(&self) -> usize {
        self.inputs.iter().map(|input| input.columns.len()).sum()
    }

    pub(super) fn ensure_equal_widths(&self) -> Result<()> {
        let first = &self.inputs[0];
        let differs = |other: &&Side| other.columns.len() != first.columns.len();
        let Some(other) = self.inputs.iter().find(differs) else { return Ok(()) };
        let [odd, usual] =
            [other, first].map(|file| format!("{} has {}", file.name, file.columns.len()));
        refuse!(
            "{odd} columns, but {usual}\n  Cell on cell, files need one shape; ",
            Setting::Columns,
            " can choose what they share"
        )
    }
}

impl Feed for SideBySide {
    fn read(&mut self, rows: usize, values: &mut Vec<f64>) -> Result<usize> {
        let start = values.len();
        let width = self.width();
        let mut count = 0;
        let mut offset = 0;
        let mut own = Vec::new();
        for index in 0..self.inputs.len() {
            own.clear();
            let own_count = self.inputs[index].feed.read(rows, &mut own)?;
            if index == 0 {
                count = own_count;
                values.resize(start + count * width, 0.0);
            } else if own_count != count {
                let (short, long) = if own_count < count { (index, 0) } else { (0, index) };
                let [short, long] = [short, long].map(|index| &self.inputs[index].name);
                let rows = self.given + own_count.min(count) as u64;
                let cure = "The files must be equally long";
                refuse!(
                    "{short} ends after {rows} rows, but {long} goes on\n  {cure}; ",
                    Setting::Rows,
                    " can choose what they share"
                );
            }
            if let Some(own_width) = own.len().checked_div(count) {
                let joined = values[start..].chunks_exact_mut(width);
                for (row, own) in joined.zip(own.chunks_exact(own_width)) {
                    row[offset..][..own_width].copy_from_slice(own);
                }
                offset += own_width;
            }
        }
        self.given += count as u64;
        Ok(count)
    }
}
